"""Reads everything under some paths into event tables, and accounts for every file."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from vedette.errors import InputError
from vedette.events.feature_sets import FeatureSet
from vedette.events.store import Sink
from vedette.events.tables import Table
from vedette.phrases import count
from vedette.progress import Progress
from vedette.readers import formats
from vedette.readers.access.reader import read_access_log
from vedette.readers.cloudtrail import read_cloudtrail
from vedette.readers.copies import copies_among
from vedette.readers.digests import Digests
from vedette.readers.eve.reader import read_eve
from vedette.readers.evtx.reader import read_evtx
from vedette.readers.netflow.collector import Collector
from vedette.readers.netflow.reader import read_netflow
from vedette.readers.opened import Opened
from vedette.readers.sources import Source, find_sources
from vedette.readers.summaries.argus import read_argus
from vedette.readers.summaries.aws_vpc import read_aws_vpc
from vedette.readers.summaries.stitching import Stitcher
from vedette.readers.text.clock import Clock
from vedette.readers.text.reader import lacks_year, read_messages, yearless_start
from vedette.readers.withholding import without_secrets
from vedette.readers.zeek.reader import read_zeek
from vedette.results import Input, PassedOver
from vedette.settings import Settings

_OPENING_BYTES = 1024


@dataclass
class Reading:
    """What became of each file."""

    inputs: list[Input] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    digests: dict[str, Digests] = field(default_factory=dict)


@dataclass(frozen=True)
class _Planned:
    source: Source
    format: str
    starts: int  # a capture's first time
    opening: bytes
    lacks_year: bool = False


class EvidenceReader:
    """One pass over some evidence.

    With `digest_at`, each input is hashed whole and at those lengths. With `flows_only`, the sink
    may be spared the other tables. With CIC's `features`, it gets only flows, in those columns.
    With `any_text`, text with no times in it is a log too, and no logins are read from logs.
    """

    def __init__(
        self,
        sink: Sink,
        settings: Settings,
        progress: Progress,
        digest_at: Collection[int] | None = None,
        flows_only: bool = False,
        features: FeatureSet = FeatureSet.VEDETTE,
        any_text: bool = False,
    ) -> None:
        self._store, self._settings, self._progress = sink, settings, progress
        self._any_text, self._clock, self._is_dated = any_text, Clock(settings), True
        self._digest_at = digest_at
        self._flows_only, self._features = flows_only, features
        self._names: set[str] = set()
        self._reading = Reading()
        self._cleanup = ExitStack()
        self._opened: list[Opened] = []
        self._has_kernels = False
        self._stitcher = Stitcher(self._sink)
        self._collector = Collector(self._stitcher)
        self._export_notes: Callable[[], Iterable[str]] = tuple

    def read(self, paths: Iterable[str | Path]) -> Reading:
        with self._cleanup:
            plan = self._without_copies(list(self._plan(paths)))
            self._progress.stage("Reading", sum(planned.source.stored_bytes for planned in plan))
            if captures := [planned for planned in plan if planned.format in formats.CAPTURES]:
                self._read_captures(sorted(captures, key=lambda planned: planned.starts))
            for planned in plan:
                if planned.format not in formats.CAPTURES and not planned.lacks_year:
                    self._read_log(self._open(planned))
            self._collector.close()
            self._stitcher.close()
            self._is_dated = False  # the rest take their year from what came before
            for planned in plan:
                if planned.lacks_year:
                    self._read_log(self._open(planned))
            self._reading.notes += [*self._export_notes(), *self._collector.notes()]
            self._reading.notes += [*self._stitcher.notes(), *self._clock.notes()]
        for opened in self._opened:
            self._account(opened)
        if not any(each.records for each in self._reading.inputs):
            raise InputError(self._why_nothing())
        return self._reading

    def _sink(self, table: Table, rows: pl.DataFrame) -> None:
        if self._is_dated and not self._flows_only:
            self._clock.saw(rows["time"])
        if table == Table.HTTP and not self._flows_only:
            rows = without_secrets(rows)
        self._store(table, rows)

    def _read_log(self, opened: Opened) -> None:
        chunk_bytes = self._settings.chunk_bytes
        match opened.format:
            case formats.EVE:
                read_eve(opened, self._sink, self._stitcher, chunk_bytes)
            case formats.ARGUS:
                read_argus(opened, self._sink, self._stitcher, chunk_bytes)
            case formats.AWS_VPC:
                read_aws_vpc(opened, self._stitcher, chunk_bytes)
            case formats.NETFLOW | formats.IPFIX:
                read_netflow(opened, self._collector, chunk_bytes)
            case formats.EVTX:
                read_evtx(opened, self._sink)
            case formats.CLOUDTRAIL:
                read_cloudtrail(opened, self._sink, chunk_bytes)
            case format if format in formats.ACCESS_LOGS:
                read_access_log(opened, self._sink, self._clock, self._settings)
            case format if format in formats.MESSAGES:
                read_messages(opened, self._sink, self._clock, chunk_bytes, self._any_text)
            case _:
                read_zeek(opened, self._sink, chunk_bytes)

    # Numba is slow to import, so these two load the packet path only once a capture is found.
    def _first_time(self, head: bytes) -> int:
        from vedette.readers.capture.capture_file import first_time
        from vedette.readers.capture.kernels.jit import announcing_compilation

        if not self._has_kernels:
            self._cleanup.enter_context(announcing_compilation(self._progress.note))
            self._has_kernels = True
        return first_time(head)

    def _read_captures(self, captures: list[_Planned]) -> None:
        from vedette.readers.capture.exports import Exports
        from vedette.readers.capture.reader import read_captures

        exports = None
        if self._settings.captured_exports and self._features != FeatureSet.CIC:
            exports = Exports(self._collector)
            self._export_notes = exports.notes
        files = [(planned.starts, partial(self._open, planned)) for planned in captures]
        self._reading.notes += read_captures(
            files, self._sink, self._settings, self._flows_only, self._features, exports
        )

    def _pass_over(self, name: str, reason: str) -> None:
        self._reading.passed_over.append(PassedOver(path=name, reason=reason))

    def _plan(self, paths: Iterable[str | Path]) -> Iterator[_Planned]:
        for found in find_sources(paths, self._cleanup):
            if isinstance(found, PassedOver):
                self._reading.passed_over.append(found)
                continue
            source, head = found
            format = formats.recognise(head)
            if self._any_text and format in formats.ACCESS_LOGS:  # its lines are wanted as they are
                format = formats.JSON_LINES if format == formats.ACCESS_JSON else formats.TEXT
            if not format and self._any_text and formats.is_text(head):
                format = formats.TEXT
            if not format:
                self._pass_over(source.name, formats.why_unknown(head))
            elif format in formats.CAPTURES:
                yield _Planned(source, format, self._first_time(head), head[:_OPENING_BYTES])
            elif self._flows_only and format in formats.MESSAGES:
                self._pass_over(source.name, "a log of messages holds no flows")
            elif self._flows_only and format in (formats.EVTX, formats.CLOUDTRAIL):
                self._pass_over(source.name, "a log of events holds no flows")
            elif self._flows_only and format in formats.ACCESS_LOGS:
                self._pass_over(source.name, "an access log holds no flows")
            elif self._features == FeatureSet.CIC:
                self._pass_over(source.name, "a log lacks the packets that CIC's features need")
            else:
                if is_yearless := lacks_year(format, head):
                    self._clock.expect(yearless_start(head))
                yield _Planned(source, format, 0, head[:_OPENING_BYTES], is_yearless)

    def _without_copies(self, plan: list[_Planned]) -> list[_Planned]:
        """A file often lies beside its own archive. Only those that open alike are compared."""
        groups: dict[tuple[int, bytes], list[Source]] = defaultdict(list)
        for planned in plan:
            if planned.source.is_rereadable:
                groups[planned.starts, planned.opening].append(planned.source)
        copies: dict[Source, Source] = {}
        for alike in groups.values():
            copies |= copies_among(alike) if len(alike) > 1 else {}
        for copy, original in copies.items():
            self._pass_over(copy.name, f"all of it is in {original.name}")
        return [planned for planned in plan if planned.source not in copies]

    def _open(self, planned: _Planned) -> Opened:
        name, uses = planned.source.name, 1
        while name in self._names:  # an archive may hold a name twice
            uses += 1
            name = f"{planned.source.name} ({uses})"
        self._names.add(name)
        digests = None if self._digest_at is None else Digests(self._digest_at)
        opened = Opened(name, planned.format, planned.source, self._progress, digests)
        self._cleanup.callback(opened.close)
        self._opened.append(opened)
        return opened

    def _account(self, opened: Opened) -> None:
        account, unused = opened.account(), opened.tally.unused
        if unused and opened.format in formats.ZEEK and not (account.records or account.problem):
            self._pass_over(opened.name, "a Zeek log of a kind that is not used")
            return
        if unused:
            self._pass_over(opened.name, f"{count(unused, 'record')} of kinds that are not used")
        self._reading.inputs.append(account)
        if opened.digests:
            self._reading.digests[opened.name] = opened.digests

    def _why_nothing(self) -> str:
        reasons = [f"{i.path}: {i.problem or 'it holds no record'}" for i in self._reading.inputs]
        reasons += [f"{each.path}: {each.reason}" for each in self._reading.passed_over]
        if len(reasons) > 5:
            reasons[5:] = [f"and {count(len(reasons) - 5, 'more file')}"]
        return "no record was read. " + ("; ".join(reasons) or "No file was found") + "."
