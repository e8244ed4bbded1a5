"""Reads a web server's access log into the `http` table."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table
from vedette.readers import formats
from vedette.readers.access import common, objects, rows, w3c
from vedette.readers.lines import Lines, blocks_of_lines, first_lines, under_headers
from vedette.readers.opened import Opened
from vedette.readers.parallel import run_in_order
from vedette.readers.separated import Layout
from vedette.readers.tally import Tally
from vedette.readers.text.clock import Clock
from vedette.settings import Settings

_Parser = Callable[[Lines, Tally], tuple[pl.DataFrame, Lines]]


def read_access_log(opened: Opened, sink: Sink, clock: Clock, settings: Settings) -> None:
    def convert(parse: _Parser, lines: Lines, sink: Sink, tally: Tally) -> None:
        fields, lines = parse(lines, tally)
        if len(lines):
            located = lines.located(fields, opened.name)
            sink(Table.HTTP, rows.requests(located, settings, clock, tally))

    blocks = _blocks(opened, 4 * settings.chunk_bytes)
    jobs = (partial(convert, parse, lines) for parse, lines in blocks if len(lines))
    run_in_order(jobs, sink, opened.tally)


def _blocks(opened: Opened, block_bytes: int) -> Iterator[tuple[_Parser, Lines]]:
    layout = Layout(" ", ())
    keys = objects.keys_of(first_lines(opened.head))
    for lines in blocks_of_lines(opened, block_bytes):
        if opened.format == formats.W3C:
            directives = np.flatnonzero(lines.first_bytes == ord("#")).tolist()
            records, layout = under_headers(lines, layout, directives, w3c.after)
            yield from ((partial(w3c.parse, own), under) for own, under in records.items())
        elif keys and opened.format == formats.ACCESS_JSON:
            yield partial(objects.parse, keys), lines
        else:
            yield common.parse, lines
