"""Jinja, set up so that whatever a template prints is text, whichever template it is."""

import re
from collections.abc import Callable
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from vedette import phrases
from vedette.outputs import terminal
from vedette.outputs.pages import story, text
from vedette.results import Severity

_TECHNIQUE = re.compile(r"T\d{4}(\.\d{3})?", re.ASCII)


def stylesheet() -> str:
    return files(__package__).joinpath("templates/page.css").read_text(encoding="utf-8")


def environment(shown: Callable[[str], str], *packages: str) -> jinja2.Environment:
    """All text passes through `shown` and is then escaped. `packages` hold further templates."""

    def finalize(value: object) -> object:
        return value if isinstance(value, Markup | int | float) else shown(str(value))

    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(each) for each in (*packages, __package__)]
        ),
        autoescape=True,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        count=phrases.count,
        size=phrases.size,
        number="{:,}".format,
        lasted=story.lasted,
        worded=text.worded,
        label=text.label,
        cut=lambda words, most: text.cut(shown(words), most),  # a cut may not split a secret
        uncut=escape,  # for Vedette's own paths and ids, which may be longer than any text
        attack_url=_attack_url,
    )
    pages.globals.update(terminal=terminal, severities=[*reversed(Severity)], party_url=None)
    return pages


def _attack_url(technique: str) -> str:
    """Empty unless it is a technique's id, since a rule's author may have written anything."""
    path = technique.replace(".", "/")
    return f"https://attack.mitre.org/techniques/{path}/" if _TECHNIQUE.fullmatch(technique) else ""
