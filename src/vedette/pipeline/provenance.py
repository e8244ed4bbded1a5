"""With what a scan was made: versions, settings, models, baseline, rules and indicators."""

import hashlib
import os
import platform
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import vedette
from vedette import pretrained
from vedette.baseline.profile import Baseline
from vedette.learning import model_file
from vedette.learning.card import Card
from vedette.learning.model import Model
from vedette.paths import Paths, listed
from vedette.phrases import count, listing
from vedette.results import Provenance, Used
from vedette.rules.intel.loading import Indicators
from vedette.rules.rulebook import Rulebook
from vedette.settings import Settings

_LIBRARIES = ("polars", "numpy")


def provenance(
    settings: Settings,
    models: Iterable[tuple[object, Model]],
    baseline: tuple[object, Baseline | None],
    rules: Rulebook | Paths,
    intel: Indicators | Paths,
    hashes: bool,
) -> Provenance:
    """Models and the baseline come as they were given, and as they were loaded.

    Rules and lists can be long, so they are read for their `hashes` only on request.
    """
    values, defaults = (each.model_dump(mode="json") for each in (settings, Settings()))
    versions = {"vedette": vedette.__version__, "python": platform.python_version()}
    shipped = sorted(Path(pretrained.__file__).parent.glob("*.vedette"))
    return Provenance(
        time=datetime.now(UTC),
        versions=versions | {name: sys.modules[name].__version__ for name in _LIBRARIES},
        settings=values,
        changed_settings=[name for name in values if values[name] != defaults[name]],
        models=[
            *(_model(given, model.card) for given, model in models),
            *(_model(None, model_file.read_card(path), is_shipped=True) for path in shipped),
        ],
        baseline=_baseline(*baseline),
        rules=_rules(rules, settings, hashes),
        intel=[Used(summary="Loaded by the caller")]
        if isinstance(intel, Indicators)
        else [_file(path, hashes=hashes) for path in listed(intel) or listed(settings.intel)],
    )


def _file(given: object, summary: str = "", hashes: bool = True) -> Used:
    if not isinstance(given, str | os.PathLike):
        return Used(summary=summary)
    path, sha256 = Path(given).absolute(), None
    if hashes and path.is_file():
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Used(
        path=os.fsencode(path).decode(errors="backslashreplace"), sha256=sha256, summary=summary
    )


def _model(given: object, card: Card, is_shipped: bool = False) -> Used:
    described = card.model_dump(mode="json", exclude={"row_sketch"})
    return _file(given, card.name).model_copy(update={"card": described, "is_shipped": is_shipped})


def _baseline(given: object, baseline: Baseline | None) -> Used | None:
    if baseline is None:
        return None
    when = f"{baseline.start:%Y-%m-%d %H:%M} to {baseline.end:%Y-%m-%d %H:%M} UTC"
    return _file(given, f"{count(len(baseline.hosts), 'host')}, from {when}")


def _rules(rules: Rulebook | Paths, settings: Settings, hashes: bool) -> list[Used]:
    if isinstance(rules, Rulebook):
        loaded = [count(number, f"{language} rule") for language, number in rules.loaded.items()]
        return [Used(summary=listing(loaded))] if loaded else []
    return [_file(path, hashes=hashes) for path in listed(rules) or listed(settings.rules)]
