"""Reads everything under some paths into event tables, and accounts for every file."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vedette.errors import InputError
from vedette.events.store import Sink
from vedette.phrases import count
from vedette.progress import Progress
from vedette.readers import formats
from vedette.readers.content import Content
from vedette.readers.digests import Digests
from vedette.readers.sources import Source, find_sources
from vedette.readers.tally import Tally
from vedette.readers.zeek.reader import read_zeek
from vedette.results import Input, PassedOver
from vedette.settings import Settings

if TYPE_CHECKING:
    from vedette.readers.capture.reader import CaptureReader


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
    starts: int
    head_digest: bytes | None  # None for a pipe, which cannot be read twice


class EvidenceReader:
    """One pass over some evidence.

    With `digest_at`, each input is hashed whole and at those lengths. With `flows_only`, the sink
    may be spared the other tables.
    """

    def __init__(
        self,
        sink: Sink,
        settings: Settings,
        progress: Progress,
        digest_at: Collection[int] | None = None,
        flows_only: bool = False,
    ) -> None:
        self._sink, self._settings, self._progress = sink, settings, progress
        self._digest_at = digest_at
        self._flows_only = flows_only
        self._names: set[str] = set()
        self._reading = Reading()
        self._cleanup = ExitStack()
        self._captures: CaptureReader | None = None

    def read(self, paths: Iterable[str | Path]) -> Reading:
        with self._cleanup:
            # In order of time, so that flows run on from one rotated capture into the next.
            plan = sorted(self._without_copies(list(self._plan(paths))), key=lambda p: p.starts)
            self._progress.stage("Reading", sum(planned.source.stored_bytes for planned in plan))
            for planned in plan:
                self._read_one(planned)
            if self._captures and (ended_early := self._captures.finish()):
                self._reading.notes.append(
                    f"The flow table was full, so {count(ended_early, 'quiet flow')} ended early."
                    " No packet was lost; max_flows sets the table's size."
                )
        if not any(each.records for each in self._reading.inputs):
            raise InputError(self._why_nothing())
        return self._reading

    def _capture_reader(self) -> "CaptureReader":
        if self._captures is None:
            from vedette.readers.capture.reader import CaptureReader  # Numba is slow to import

            reader = CaptureReader(self._sink, self._settings, self._progress, self._flows_only)
            self._captures = self._cleanup.enter_context(reader)
        return self._captures

    def _pass_over(self, name: str, reason: str) -> None:
        self._reading.passed_over.append(PassedOver(path=name, reason=reason))

    def _plan(self, paths: Iterable[str | Path]) -> Iterator[_Planned]:
        for found in find_sources(paths, self._cleanup):
            if isinstance(found, PassedOver):
                self._reading.passed_over.append(found)
                continue
            source, head = found
            if (format := formats.recognise(head)) is None:
                self._pass_over(source.name, formats.why_unknown(head))
                continue
            starts = self._capture_reader().first_time(head) if format in formats.CAPTURES else 0
            head_digest = hashlib.sha256(head).digest() if source.is_rereadable else None
            yield _Planned(source, format, starts, head_digest)

    def _without_copies(self, plan: list[_Planned]) -> Iterator[_Planned]:
        """A file beside its own archive, say, would otherwise count everything twice."""
        alike = Counter(planned.head_digest for planned in plan)
        originals: dict[str, _Planned] = {}
        buffer = memoryview(bytearray(1 << 20))
        for planned in plan:
            if planned.head_digest and alike[planned.head_digest] > 1:
                digests = Digests(())
                with planned.source.open() as content:
                    while size := content.fill(buffer):
                        digests.update(buffer[:size])
                if (original := originals.setdefault(digests.whole, planned)) is not planned:
                    self._pass_over(planned.source.name, f"a copy of {original.source.name}")
                    continue
            yield planned

    def _read_one(self, planned: _Planned) -> None:
        name = self._unused_name(planned.source.name)
        try:
            content = planned.source.open()
        except OSError as error:  # rotated away since it was found
            self._pass_over(name, error.strerror or str(error))
            return
        with content:
            self._watch(name, content)
            if planned.format in formats.CAPTURES:
                tally = self._capture_reader().read(name, content)
            else:
                tally = read_zeek(name, content, self._sink, self._settings.chunk_bytes)
        self._account(name, planned.format, tally, content)

    def _unused_name(self, name: str) -> str:
        unused, copies = name, 1
        while unused in self._names:
            copies += 1
            unused = f"{name} ({copies})"
        self._names.add(unused)
        return unused

    def _watch(self, name: str, content: Content) -> None:
        digests = None
        if self._digest_at is not None:
            digests = self._reading.digests[name] = Digests(self._digest_at)
        shown = 0

        def on_read(piece: memoryview) -> None:
            nonlocal shown
            self._progress.advance(content.stored_bytes_read - shown)
            shown = content.stored_bytes_read
            if digests:
                digests.update(piece)

        content.on_read = on_read

    def _account(self, name: str, format: str, tally: Tally, content: Content) -> None:
        if tally.unused and not (tally.records or tally.skipped):
            self._pass_over(name, tally.unused)
            return
        problem = tally.problem
        if content.damage:
            problem = "; ".join(filter(None, [problem, f"byte {content.size:,}: {content.damage}"]))
        self._reading.inputs.append(
            Input(
                path=name,
                format=format,
                records=tally.records,
                skipped=tally.skipped,
                problem=problem,
            )
        )

    def _why_nothing(self) -> str:
        reasons = [f"{i.path}: {i.problem or 'it holds no record'}" for i in self._reading.inputs]
        reasons += [f"{each.path}: {each.reason}" for each in self._reading.passed_over]
        if len(reasons) > 5:
            reasons[5:] = [f"and {count(len(reasons) - 5, 'more file')}"]
        return "no record was read. " + ("; ".join(reasons) or "No file was found") + "."
