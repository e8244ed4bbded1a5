"""Searching all event tables at once."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from vedette.case.matching import Matcher
from vedette.case.picking import Numbers, picked
from vedette.case.query import Query
from vedette.case.queue import paged
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table

PIVOTS = ("src", "dst", "dst_port", "service", "user", "query", "server_name", "host")
MOST_COUNTED = 500_000
_MOST_VALUES, _FEW = 8, 20_000


@dataclass(frozen=True)
class Event:
    table: str
    time: datetime
    fields: dict[str, Any]  # its other columns in the table's order, less those that are null


@dataclass(frozen=True)
class Found:
    """A page of the events that match, and counts over all of them."""

    events: list[Event]
    total: int
    page: int  # from 1; the last one if a later one was asked for
    pages: int
    tables: dict[str, int]  # the fullest first
    pivots: dict[str, list[tuple[Any, int]]]  # the commonest values of those PIVOTS that have any
    are_pivots_estimated: bool = False  # from an even sample, beyond MOST_COUNTED events


def search(
    events: Events, held: Events, query: Query, page: int, size: int, newest_first: bool
) -> Found:
    """`held` has the same rows as `events`, but may have only some columns, and be quicker."""
    matches = Matcher(events, held).numbers(query)
    matches = {table: numbers for table, numbers in matches.items() if len(numbers)}
    counts = {str(table): len(numbers) for table, numbers in matches.items()}
    total = sum(counts.values())
    page, pages = paged(total, page, size)
    if not total:
        return Found([], 0, page, pages, {}, {})
    step = -(-total // MOST_COUNTED)
    return Found(
        *(_page(events, held, matches, (page - 1) * size, size, newest_first), total, page, pages),
        dict(sorted(counts.items(), key=lambda each: -each[1])),
        _pivots(held, matches, step),
        are_pivots_estimated=step > 1,
    )


def events_in(table: str, rows: pl.DataFrame) -> list[Event]:
    """Some rows of a table, as a search gives them."""
    return [
        Event(table, row.pop("time"), {name: v for name, v in row.items() if v is not None})
        for row in rows.iter_rows(named=True)
    ]


def _columns(rows: pl.LazyFrame, names: list[str], numbers: Numbers) -> pl.DataFrame:
    if len(numbers) < _FEW:
        return picked(rows.select(names), numbers)
    first, size = int(numbers[0]), int(numbers[-1] - numbers[0] + 1)
    # Column by column, so that only one is ever in memory whole.
    columns = (rows.slice(first, size).select(name).collect().to_series() for name in names)
    if size == len(numbers):
        return pl.DataFrame(list(columns))
    is_wanted = np.zeros(size, bool)
    is_wanted[numbers - first] = True
    mask = pl.Series(is_wanted)
    return pl.DataFrame([column.filter(mask) for column in columns])


def _page(
    events: Events,
    held: Events,
    matches: dict[Table, Numbers],
    first: int,
    size: int,
    newest_first: bool,
) -> list[Event]:
    """Equal times go by table and row, so that pages neither overlap nor leave gaps."""
    times = [_columns(held[table], ["time"], numbers) for table, numbers in matches.items()]
    keys = pl.concat(times)["time"].to_physical().to_numpy()
    keys = -keys if newest_first else keys
    last = min(first + size, len(keys)) - 1
    leading = np.partition(keys, last)[: last + 1]
    low, high = np.partition(leading, first)[first], leading[-1]
    near = np.flatnonzero((keys >= low) & (keys <= high))
    skipped = first - np.count_nonzero(keys < low)
    places = near[np.argsort(keys[near], kind="stable")][skipped : skipped + size]
    found: dict[int, Event] = {}
    start = 0
    for table, numbers in matches.items():
        own = np.sort(places[(places >= start) & (places < start + len(numbers))])
        rows = picked(events[table], numbers[own - start])
        found |= zip(own, events_in(str(table), rows), strict=True)
        start += len(numbers)
    return [found[place] for place in places]


def _pivots(
    events: Events, matches: dict[Table, Numbers], step: int
) -> dict[str, list[tuple[Any, int]]]:
    samples = []
    for table, numbers in matches.items():
        if names := [name for name in PIVOTS if name in SCHEMAS[table]]:
            weight = pl.lit(len(numbers) / len(numbers[::step]))
            samples.append(_columns(events[table], names, numbers[::step]).with_columns(n=weight))
    pivots = {}
    for name in PIVOTS:
        if having := [rows.select(name, "n") for rows in samples if name in rows.columns]:
            if len({rows[name].dtype for rows in having}) > 1:  # some are held, and some not
                having = [rows.cast({name: pl.String}) for rows in having]
            counts = (
                pl.concat(having).drop_nulls().group_by(name).agg(pl.sum("n").round().cast(int))
            )
            top = counts.top_k(_MOST_VALUES, by=["n", name], reverse=[False, True])
            pivots[name] = top.sort("n", name, descending=[True, False]).rows()
    return {name: values for name, values in pivots.items() if values}
