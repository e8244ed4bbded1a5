"""Searching all event tables at once."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from vedette.case.picking import Mask, Numbers, mask_of, numbers_where, picked
from vedette.case.query import Check, Query, Term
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


def search(events: Events, query: Query, page: int, size: int, newest_first: bool) -> Found:
    matches = {table: _matching(table, rows, query) for table, rows in events.items()}
    matches = {table: numbers for table, numbers in matches.items() if len(numbers)}
    counts = {str(table): len(numbers) for table, numbers in matches.items()}
    total = sum(counts.values())
    page, pages = paged(total, page, size)
    if not total:
        return Found([], 0, page, pages, {}, {})
    step = -(-total // MOST_COUNTED)
    return Found(
        *(_page(events, matches, (page - 1) * size, size, newest_first), total, page, pages),
        dict(sorted(counts.items(), key=lambda each: -each[1])),
        _pivots(events, matches, step),
        are_pivots_estimated=step > 1,
    )


def events_in(table: str, rows: pl.DataFrame) -> list[Event]:
    """Some rows of a table, as a search gives them."""
    return [
        Event(table, row.pop("time"), {name: v for name, v in row.items() if v is not None})
        for row in rows.iter_rows(named=True)
    ]


def _matching(table: Table, rows: pl.LazyFrame, query: Query) -> Numbers:
    size = rows.select(pl.len()).collect().item()
    mask = np.ones(size, bool)
    for terms in sorted(query, key=lambda terms: sum(len(term.checks) for term in terms)):
        if mask.any():
            mask &= np.any([_holds(term, table, rows, size) for term in terms], axis=0)
    return np.flatnonzero(mask)


def _holds(term: Term, table: Table, rows: pl.LazyFrame, size: int) -> Mask:
    names = [each.test(pl.lit(str(table))) for each in term.checks if each.column == "table"]
    if names:
        return np.full(size, pl.select(pl.any_horizontal(names)).item() != term.is_negated)
    checks = [each for each in term.checks if each.column in SCHEMAS[table]]
    mask = mask_of([_passing(each, SCHEMAS[table][each.column], rows) for each in checks], size)
    return ~mask if term.is_negated else mask


def _passing(check: Check, kind: pl.DataType, rows: pl.LazyFrame) -> pl.LazyFrame:
    column = pl.col(check.column)
    if check.is_of_text and isinstance(kind, pl.Enum):
        passing = pl.select(pl.lit(kind.categories).filter(check.test(pl.lit(kind.categories))))
        return numbers_where(rows, column.is_in(passing.to_series().to_list()))
    if check.is_of_text and isinstance(kind, pl.List):
        each = rows.select(column).with_row_index("row").explode(check.column)
        return each.filter(check.test(column)).select("row")
    return numbers_where(rows, check.test(column))


def _columns(rows: pl.LazyFrame, names: list[str], numbers: Numbers) -> pl.DataFrame:
    if len(numbers) < _FEW:
        return picked(rows.select(names), numbers)
    first, last = numbers[0], numbers[-1]
    # Column by column, so that only one is ever in memory whole.
    stretch = rows.slice(int(first), int(last - first + 1))
    wanted = pl.Series(numbers - first, dtype=pl.UInt32)
    return pl.DataFrame(
        [stretch.select(name).collect().to_series().gather(wanted) for name in names]
    )


def _page(
    events: Events, matches: dict[Table, Numbers], first: int, size: int, newest_first: bool
) -> list[Event]:
    """Equal times go by table and row, so that pages neither overlap nor leave gaps."""
    times = [_columns(events[table], ["time"], numbers) for table, numbers in matches.items()]
    keys = pl.concat(times)["time"].to_physical().to_numpy() * (-1 if newest_first else 1)
    ranks = [first, min(first + size, len(keys)) - 1]
    low, high = np.partition(keys, ranks)[ranks]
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
            counts = (
                pl.concat(having).drop_nulls().group_by(name).agg(pl.sum("n").round().cast(int))
            )
            top = counts.top_k(_MOST_VALUES, by=["n", name], reverse=[False, True])
            pivots[name] = top.sort("n", name, descending=[True, False]).rows()
    return {name: values for name, values in pivots.items() if values}
