"""Reads a Zeek file: any number of logs one after another, each TSV with its header or JSON."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from vedette.events.store import Sink
from vedette.readers.lines import Lines, blocks_of_lines, under_headers
from vedette.readers.opened import Opened
from vedette.readers.parallel import Job, run_in_order
from vedette.readers.tally import Tally
from vedette.readers.zeek import jsonl, logs
from vedette.readers.zeek.tsv import Header

_HEADER_STARTS = list(b'#tT"')
_TITLE_LINES = 20  # this far down, a header may start with any column

_Parser = Callable[[Lines, Tally], tuple[pl.DataFrame, Lines]]


def read_zeek(opened: Opened, sink: Sink, chunk_bytes: int) -> None:
    run_in_order(_jobs(opened, chunk_bytes), sink, opened.tally)


def _jobs(opened: Opened, chunk_bytes: int) -> Iterator[Job]:
    header = Header()
    for lines in blocks_of_lines(opened, 4 * chunk_bytes):
        is_json = lines.first_bytes == ord("{")
        if is_json.any():
            yield partial(_convert, jsonl.parse, lines[is_json], opened.name)
            lines = lines[~is_json]
        may_be_header = np.isin(lines.first_bytes, _HEADER_STARTS) | (lines.numbers <= _TITLE_LINES)
        candidates = np.flatnonzero(may_be_header).tolist()
        records, header = under_headers(lines, header, candidates, Header.after)
        for own_header, rows in records.items():
            yield partial(_convert, own_header.parse, rows, opened.name)


def _convert(parse: _Parser, lines: Lines, file: str, sink: Sink, tally: Tally) -> None:
    fields, lines = parse(lines, tally)
    if len(lines):
        logs.convert(lines.located(fields, file), sink, tally)
