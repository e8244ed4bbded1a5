"""Scanning evidence, and learning a baseline from it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from vedette.baseline import baseline_file, learning
from vedette.baseline.profile import Baseline, Learned
from vedette.case import folder as cases
from vedette.detectors import log_model, user_model
from vedette.errors import CaseError, ModelError, SettingsError
from vedette.events.store import Events, EventStore
from vedette.events.tables import Table
from vedette.incidents.analysis import Analysis
from vedette.incidents.narrowing import Narrowing, Time
from vedette.incidents.parties import is_alarm
from vedette.incidents.suppression import habits_of
from vedette.learning.model import Model, ModelOrPath, model_of_rows
from vedette.paths import Paths, check_outputs, listed
from vedette.progress import Progress
from vedette.readers.evidence import EvidenceReader
from vedette.results import Report
from vedette.rules.intel.loading import Indicators, load_intel
from vedette.rules.rulebook import Rulebook, load_rules
from vedette.settings import Settings

_DEFAULTS, _SILENT = Settings(), Progress()
_OPINIONS = ("anomaly", "flow-model")  # too unsure to keep anything out of a baseline


@dataclass(frozen=True)
class ScanResult(Report):
    """A report, with the events behind it."""

    _events: Events = field(repr=False)
    _store: EventStore | None = field(default=None, repr=False)  # keeps spilled events on disk

    def events(self, table: str) -> pl.DataFrame:
        """One of the event tables, such as "flow" or "dns", in order of time."""
        if table not in list(Table):
            raise SettingsError(f"no event table is called {table}; there are {', '.join(Table)}")
        try:
            return self._events[Table(table)].sort("time", maintain_order=True).collect()
        except FileNotFoundError:
            raise CaseError("the case has changed since this result; open it again") from None


def scan(
    paths: Paths,
    *,
    settings: Settings = _DEFAULTS,
    case: str | os.PathLike[str] | None = None,
    models: ModelOrPath | Iterable[ModelOrPath] = (),
    baseline: Baseline | str | os.PathLike[str] | None = None,
    rules: Rulebook | Paths = (),
    intel: Indicators | Paths = (),
    since: Time = None,
    until: Time = None,
    hosts: str | Iterable[str] = (),
    progress: Progress = _SILENT,
) -> ScanResult:
    """Find the incidents in files, folders and archives; "-" is standard input.

    With `case`, the evidence joins what that folder holds and the result covers all of it.
    `models` are your own, of flows or of logs; they run beside the shipped ones.
    `baseline` is what `learn_baseline` made, or its file; departures from it are reported too.
    `rules` are Suricata, Snort or Sigma rules and `intel` lists of indicators: paths, or loaded.
    `since`, `until` (UTC unless they have a zone) and `hosts` narrow the result, never the case.
    """
    narrowing = Narrowing(since, until, hosts)
    rulebook, indicators = _rulebook(rules, settings, progress), _indicators(intel, settings)
    analyse = Analysis(
        settings, progress, _for_scanning(models), _loaded(baseline), rulebook, indicators
    )
    outcome = None
    if case is None:
        store = EventStore(settings.event_memory_bytes)
        reading = EvidenceReader(
            store.add, settings, progress, matcher=rulebook.matching(store.add)
        ).read(listed(paths))
    else:
        with cases.opened(Path(case), to_write=True) as opened:
            store = EventStore(settings.event_memory_bytes, opened.events_folder)
            reader = EvidenceReader(
                store.add,
                settings,
                progress,
                opened.input_sizes(),
                matcher=rulebook.matching(store.add),
            )
            reading = reader.read(listed(paths))
            opened.add(store, reading.inputs, reading.digests)
            reading = replace(reading, inputs=opened.inputs())
            outcome = analyse(store.tables())
            outcome = replace(outcome, incidents=opened.record(outcome.incidents))
    events = narrowing.events(store.tables())
    if outcome is None or narrowing.has_range:
        outcome = analyse(events)
    return ScanResult(
        *(reading.inputs, reading.passed_over, reading.notes + outcome.notes),
        *(narrowing.incidents(outcome.incidents, events), events, store),
        suppressed=outcome.suppressed,
        still_learning=outcome.still_learning,
    )


def learn_baseline(
    paths: Paths,
    output: str | os.PathLike[str] | None = None,
    *,
    settings: Settings = _DEFAULTS,
    since: Time = None,
    until: Time = None,
    progress: Progress = _SILENT,
) -> Learned:
    """Learn what is normal from evidence of an ordinary time, and write it to `output` if given."""
    paths, narrowing = listed(paths), Narrowing(since, until, ())
    analysis = Analysis(settings.changed(disabled=(*settings.disabled, *_OPINIONS)), progress)
    if output is not None:
        check_outputs([output], paths)
    store = EventStore(settings.event_memory_bytes)
    reading = EvidenceReader(store.add, settings, progress).read(paths)
    site = analysis.site(narrowing.events(store.tables()))
    findings = analysis.findings(site)
    progress.stage("Learning", 0)
    alarms = [each for each in analysis.suppressions.apply(findings, site)[0] if is_alarm(each)]
    attacks = [each for each in alarms if not habits_of(each)]
    baseline = learning.learn(site, set().union(*map(habits_of, findings)), attacks)
    if output is not None:
        check_outputs([output], [each.path for each in reading.inputs])
        baseline_file.write(baseline, Path(output))
    report = Report(reading.inputs, reading.passed_over, reading.notes, [])
    return Learned(baseline, [each for each in alarms if habits_of(each)], attacks, report)


def open_case(folder: str | os.PathLike[str]) -> ScanResult:
    """What earlier scans left in a case."""
    with cases.opened(Path(folder)) as case:
        return ScanResult(case.inputs(), [], [], case.incidents(), case.events())


def _loaded(baseline: Baseline | str | os.PathLike[str] | None) -> Baseline | None:
    return baseline if isinstance(baseline, Baseline | None) else baseline_file.read(baseline)


def _rulebook(rules: Rulebook | Paths, settings: Settings, progress: Progress) -> Rulebook:
    if isinstance(rules, Rulebook):
        return rules
    paths = listed(rules) or listed(settings.rules)
    return load_rules(paths, settings=settings, progress=progress) if paths else Rulebook()


def _indicators(intel: Indicators | Paths, settings: Settings) -> Indicators | None:
    if isinstance(intel, Indicators):
        return intel
    paths = listed(intel) or listed(settings.intel)
    return load_intel(paths) if paths else None


def _for_scanning(models: ModelOrPath | Iterable[ModelOrPath]) -> list[Model]:
    loaded = []
    for given in [models] if isinstance(models, Model | str | os.PathLike) else models:
        loaded.append(model_of_rows(given))
        detector = log_model if loaded[-1].card.sequences else user_model
        if reason := detector.why_unusable(loaded[-1]):
            raise ModelError(reason, None if isinstance(given, Model) else given)
    return loaded
