"""Text evidence as blocks of whole lines, each of which knows its place in the file."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.errors import InputError
from vedette.readers.opened import Opened
from vedette.readers.tally import Tally

Header = TypeVar("Header")
MAX_LINE_BYTES = 1 << 20
_SAMPLE_LINES = 200
_NEWLINE = ord("\n")
# A spreadsheet saves an empty row as a row of separators.
_BLANKS = b" \t\r\n,;"


@dataclass(frozen=True)
class Lines:
    """Some lines of a block. `ends` lie after each line's newline."""

    block: bytes
    block_offset: int
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    numbers: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: NDArray[Any]) -> "Lines":
        places = self.starts[chosen], self.ends[chosen], self.numbers[chosen]
        return Lines(self.block, self.block_offset, *places)

    @property
    def offsets(self) -> NDArray[np.int64]:
        return self.starts + self.block_offset

    @property
    def first_bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.block, np.uint8)[self.starts]

    def text(self, index: int) -> str:
        return self.block[self.starts[index] : self.ends[index]].decode(errors="replace").strip()

    def joined(self) -> bytes:
        breaks = np.flatnonzero(self.starts[1:] != self.ends[:-1])
        starts, ends = self.starts[[0, *(breaks + 1)]], self.ends[[*breaks, -1]]
        return b"".join(self.block[start:end] for start, end in zip(starts, ends, strict=True))

    def texts(self) -> pl.Series:
        whole = pl.Series([self.joined().decode(errors="replace")])
        return whole.str.split("\n").explode().head(-1).str.strip_chars_end()

    def located(self, fields: pl.DataFrame, file: str) -> pl.DataFrame:
        """A row for each line, with where it came from."""
        return fields.with_columns(file=pl.lit(file), offset=self.offsets, line=self.numbers)

    def skip(self, problem: str, tally: Tally) -> None:
        if len(self):
            tally.skip(len(self), int(self.numbers[0]), f"line {self.numbers[0]:,}: {problem}")


def first_lines(head: bytes) -> list[str]:
    """Enough lines to tell a format by."""
    return head.decode("utf-8-sig", errors="replace").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]


def blocks_of_lines(opened: Opened, block_bytes: int, quote: bytes = b"") -> Iterator[Lines]:
    """Leaves out blank lines, and skips those longer than `MAX_LINE_BYTES`.

    A newline between a pair of `quote`s does not end a line.
    """
    buffer = np.empty(block_bytes, np.uint8).data
    rest, number, is_last, is_overlong = b"", 1, False, False
    if opened.starts_with(codecs.BOM_UTF8):
        opened.fill(memoryview(bytearray(codecs.BOM_UTF8)))
    while not is_last:
        offset, size = opened.size - len(rest), opened.fill(buffer)
        is_last = size < block_bytes
        block = b"".join((rest, buffer[:size], b"\n" * is_last))
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == _NEWLINE) + 1
        passed = np.arange(len(ends) + 1)  # newlines before each start
        if quote and quote in block:
            quotes = np.flatnonzero(np.frombuffer(block, np.uint8) == quote[0])
            is_end = np.searchsorted(quotes, ends) % 2 == 0
            ends, passed = ends[is_end], passed[np.concatenate(([True], is_end))]
        starts = np.concatenate(([0], ends))
        rest = block[starts[-1] :]
        if len(ends):
            lines = Lines(block, offset, starts[:-1], ends, number + passed[:-1])
            is_long = ends - lines.starts > MAX_LINE_BYTES
            is_long[0] |= is_overlong
            lines[is_long].skip(f"longer than {MAX_LINE_BYTES >> 20} MiB", opened.tally)
            yield _without_blanks(lines[~is_long])
            number, is_overlong = number + int(passed[-1]), False
        if b"\n" in rest and (is_last or len(rest) > MAX_LINE_BYTES):
            raise InputError(f"line {number:,}: a quote is opened and never closed")
        if len(rest) > MAX_LINE_BYTES:
            rest, is_overlong = b"", True


def under_headers(
    lines: Lines,
    header: Header,
    candidates: Iterable[int],
    after: Callable[[Header, str], Header | None],
) -> tuple[dict[Header, Lines], Header]:
    """Each header's records, and the header in force at the end.

    Rotated logs repeat their header, so its records are gathered. `after` gives the header once a
    candidate line is taken in, or None if that line is a record.
    """
    runs: dict[Header, list[NDArray[np.int64]]] = {}
    start = 0
    for index in candidates:
        if changed := after(header, lines.text(index)):
            runs.setdefault(header, []).append(np.arange(start, index))
            header, start = changed, index + 1
    runs.setdefault(header, []).append(np.arange(start, len(lines)))
    records = {own: lines[np.concatenate(places)] for own, places in runs.items()}
    return {own: rows for own, rows in records.items() if len(rows)}, header


def _without_blanks(lines: Lines) -> Lines:
    lines = lines[lines.ends - lines.starts > 2]
    is_kept = np.ones(len(lines), np.bool_)
    for index in np.flatnonzero(np.isin(lines.first_bytes, list(_BLANKS))).tolist():
        line = lines.block[lines.starts[index] : lines.ends[index]]
        is_kept[index] = bool(line.strip(_BLANKS))
        lines.starts[index] += len(line) - len(line.lstrip(b" ")) if is_kept[index] else 0
    return lines[is_kept]
