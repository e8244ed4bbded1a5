"""Evidence as it is safe to show and to send: visible, of bounded length, and less its secrets."""

import re
from datetime import datetime
from typing import Any

from vedette.outputs.pages.secrets import SECRET_NAME, withheld
from vedette.phrases import printable

_LONGEST, _MOST_ITEMS = 2000, 10
_NAMES_SECRET = re.compile(rf"(?i){SECRET_NAME}$")


def visible(text: str) -> str:
    """Control and direction marks are spelled out, so that text cannot pose as other text."""
    text = cut(text, _LONGEST)
    return text if text.isprintable() else printable(text)


def without_secrets(text: str) -> str:
    return visible(withheld(cut(text, _LONGEST)))


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def worded(value: Any) -> str:
    """Any value of an event, a finding's evidence, a setting or a model's card."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return str(value)
        case float():
            return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
        case list() | tuple():
            more = f" and {len(value) - _MOST_ITEMS:,} more" * (len(value) > _MOST_ITEMS)
            return ", ".join(map(worded, value[:_MOST_ITEMS])) + more
        case dict():
            words = ((name, field_worded(name, each)) for name, each in value.items())
            return "; ".join(f"{label(name)}: {each}" for name, each in words if each)
    return str(value)


def field_worded(name: object, value: Any) -> str:
    """A value apart from its name is in no form that masking knows, so the name decides."""
    return "***" if isinstance(value, str) and _NAMES_SECRET.search(str(name)) else worded(value)


def label(name: object) -> str:
    return str(name).replace("_", " ")
