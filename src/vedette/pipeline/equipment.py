"""What a scan is given beside its evidence, loaded and checked before any is read."""

import os
from collections.abc import Iterable

from vedette.baseline import baseline_file
from vedette.baseline.profile import Baseline
from vedette.detectors import log_model, user_model
from vedette.errors import ModelError, RuleError
from vedette.learning.model import Model, ModelOrPath, model_of_rows
from vedette.paths import Paths, listed
from vedette.progress import Progress
from vedette.rules.intel.loading import Indicators, load_intel
from vedette.rules.rulebook import Rulebook, load_rules
from vedette.settings import Settings


def loaded_baseline(baseline: Baseline | str | os.PathLike[str] | None) -> Baseline | None:
    return baseline if isinstance(baseline, Baseline | None) else baseline_file.read(baseline)


def loaded_rulebook(rules: Rulebook | Paths, settings: Settings, progress: Progress) -> Rulebook:
    if not isinstance(rules, Rulebook):
        paths = listed(rules) or listed(settings.rules)
        rules = load_rules(paths, settings=settings, progress=progress) if paths else Rulebook()
    if rules.suricata and not rules.suricata.is_for(settings):
        raise RuleError("these rules were loaded for other networks; give load_rules the settings")
    if rules.refusals and not any(rules.loaded.values()):
        first = rules.refusals[0]
        raise RuleError(f"no rule can be used. {first.file}:{first.line}: {first.reason}.")
    return rules


def loaded_indicators(intel: Indicators | Paths, settings: Settings) -> Indicators | None:
    if isinstance(intel, Indicators):
        return intel
    paths = listed(intel) or listed(settings.intel)
    return load_intel(paths) if paths else None


def loaded_models(models: Iterable[ModelOrPath]) -> list[Model]:
    loaded = []
    for given in models:
        loaded.append(model_of_rows(given))
        detector = log_model if loaded[-1].card.sequences else user_model
        if reason := detector.why_unusable(loaded[-1]):
            raise ModelError(reason, None if isinstance(given, Model) else given)
    return loaded
