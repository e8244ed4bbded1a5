"""Sigma files to rules that are ready to run, by way of the cache."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from vedette.atomic import replacing
from vedette.cache import cache_folder
from vedette.errors import OutputError
from vedette.rules.files import RuleFile
from vedette.rules.sigma.rule_set import SigmaRules, from_json

__all__ = ["SigmaRules", "load"]


def load(
    files: Sequence[RuleFile], placeholders: Mapping[str, Sequence[str]] | None = None
) -> SigmaRules:
    """`placeholders` has the values for the `expand` modifier."""
    given = json.dumps([version("pysigma"), version("polars"), placeholders or {}])
    contents = (part for file in files for part in (file.name.encode(), file.content))
    folder = cache_folder("sigma", Path(__file__).parent, given.encode(), *contents)
    if folder:
        with suppress(OSError, ValueError, TypeError):
            return from_json((folder / "rules.json").read_bytes())
    from vedette.rules.sigma.compiling import compiled

    rules = compiled(files, placeholders or {})
    if folder:
        with suppress(OutputError), replacing(folder / "rules.json") as draft:
            draft.write_text(json.dumps(rules, separators=(",", ":")))
    return rules
