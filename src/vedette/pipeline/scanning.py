"""Scanning evidence, and learning a baseline from it."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from vedette.baseline import baseline_file, learning
from vedette.baseline.profile import Baseline, Learned
from vedette.case import behind
from vedette.case import folder as cases
from vedette.case.journal import Journal
from vedette.case.standing import judged
from vedette.errors import CaseError, SettingsError
from vedette.events.store import Events, EventStore
from vedette.events.tables import Table
from vedette.incidents.analysis import Analysis
from vedette.incidents.narrowing import Narrowing, Time
from vedette.incidents.parties import is_alarm
from vedette.incidents.suppression import Tied, habits_of
from vedette.learning.model import Model, ModelOrPath
from vedette.paths import Paths, check_outputs, listed
from vedette.pipeline import equipment
from vedette.pipeline.provenance import provenance
from vedette.progress import Progress
from vedette.readers.evidence import EvidenceReader, Reading
from vedette.results import Finding, Report
from vedette.rules.intel.loading import Indicators
from vedette.rules.rulebook import Rulebook
from vedette.settings import Settings

_DEFAULTS, _SILENT = Settings(), Progress()
_OPINIONS = ("anomaly", "flow-model")  # too unsure to keep anything out of a baseline


@dataclass(frozen=True)
class ScanResult(Report):
    """A report, with the events behind it."""

    _events: Events = field(repr=False)
    _store: EventStore | None = field(default=None, repr=False)  # keeps spilled events on disk
    _tied: Tied = field(default_factory=dict, repr=False)

    def events(self, table: str) -> pl.DataFrame:
        """One of the event tables, such as "flow" or "dns", in order of time."""
        if table not in list(Table):
            raise SettingsError(f"no event table is called {table}; there are {', '.join(Table)}")
        with _unchanged():
            return self._events[Table(table)].sort("time", maintain_order=True).collect()

    def events_behind(self, finding: Finding, most: int = behind.MOST_ROWS) -> behind.Behind:
        """The events that a finding is about: at most so many of each table, spread over time."""
        with _unchanged():
            return behind.events_behind(finding, self._events, self._tied, most)


@contextmanager
def _unchanged() -> Iterator[None]:
    try:
        yield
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
    digests: bool = False,
    progress: Progress = _SILENT,
) -> ScanResult:
    """Find the incidents in files, folders and archives; "-" is standard input.

    With `case`, the evidence joins what that folder holds and the result covers all of it.
    `models` are your own, of flows or of logs; they run beside the shipped ones.
    `baseline` is what `learn_baseline` made, or its file; departures from it are reported too.
    `rules` are Suricata, Snort or Sigma rules and `intel` lists of indicators: paths, or loaded.
    `since`, `until` (UTC unless they have a zone) and `hosts` narrow the result, never the case.
    With `digests`, as with a case, each input has its size and SHA-256.
    """
    narrowing = Narrowing(since, until, hosts)
    rulebook = equipment.loaded_rulebook(rules, settings, progress)
    indicators = equipment.loaded_indicators(intel, settings)
    own = [models] if isinstance(models, Model | str | os.PathLike) else list(models)
    loaded, normal = equipment.loaded_models(own), equipment.loaded_baseline(baseline)
    analyse = Analysis(settings, progress, loaded, normal, rulebook, indicators)
    given = zip(own, loaded, strict=True), (baseline, normal), rules, intel
    used = provenance(settings, *given, hashes=digests or case is not None)

    def read(store: EventStore, digest_at: Collection[int] | None) -> Reading:
        matcher = rulebook.matching(store.add)
        reader = EvidenceReader(store.add, settings, progress, digest_at, matcher=matcher)
        return reader.read(listed(paths))

    outcome, journal = None, None if case is None else Journal(Path(case))
    earlier: list[Finding] = []
    if case is None or journal is None:
        store = EventStore(settings.event_memory_bytes)
        reading = read(store, () if digests else None)
    else:
        with cases.opened(Path(case), to_write=True) as opened:
            store = EventStore(settings.event_memory_bytes, opened.events_folder)
            reading = read(store, opened.input_sizes())
            opened.add(store, reading.inputs, reading.digests, rulebook.suricata is not None)
            earlier, site = opened.findings_by(analyse.unequipped()), analyse.site(store.tables())
            outcome = analyse.of_site(site, journal.rules(), earlier)
            outcome = replace(outcome, incidents=opened.record(outcome.incidents), provenance=used)
            opened.keep(account := opened.account().after(reading, outcome, site.addresses))
            reading = Reading(opened.inputs(), account.passed_over, account.reading_notes)
    events = narrowing.events(store.tables())
    if outcome is None or narrowing.has_range:
        site, apart = analyse.site(events), journal.rules() if journal else ()
        outcome = analyse.of_site(site, apart, narrowing.findings(earlier))
    if journal:
        outcome = judged(outcome, journal, site.addresses)
    return ScanResult(
        reading.inputs,
        reading.passed_over,
        reading.notes + outcome.notes,
        incidents=narrowing.incidents(outcome.incidents, events),
        _events=events,
        _store=store,
        _tied=site.addresses,
        suppressed=outcome.suppressed,
        still_learning=outcome.still_learning,
        provenance=used,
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
    rules = Rulebook(sigma=equipment.loaded_rulebook((), settings, progress).sigma)
    analysis = Analysis(
        settings.changed(disabled=(*settings.disabled, *_OPINIONS)), progress, rules=rules
    )
    if output is not None:
        check_outputs([output], paths)
    store = EventStore(settings.event_memory_bytes)
    reading = EvidenceReader(store.add, settings, progress).read(paths)
    site = analysis.site(narrowing.events(store.tables()))
    findings = analysis.findings(site)
    progress.stage("Learning", 0)
    alarms = [
        each for each in analysis.suppressions.apply(findings, site.addresses)[0] if is_alarm(each)
    ]
    attacks = [each for each in alarms if not habits_of(each)]
    baseline = learning.learn(site, set().union(*map(habits_of, findings)), attacks)
    if output is not None:
        check_outputs([output], [each.path for each in reading.inputs])
        baseline_file.write(baseline, Path(output))
    report = Report(reading.inputs, reading.passed_over, reading.notes, [])
    return Learned(baseline, [each for each in alarms if habits_of(each)], attacks, report)


def open_case(folder: str | os.PathLike[str]) -> ScanResult:
    """What earlier scans left in a case, with the verdicts and notes given since."""
    with cases.opened(Path(folder)) as case:
        account, events = case.account(), case.events()
        report = account.report(case.inputs(), case.incidents())
    report = judged(report, Journal(Path(folder)), account.tied)
    return ScanResult(**vars(report), _events=events, _tied=account.tied)
