"""Searching all event tables at once."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from vedette.case.query import Check, Query, Term
from vedette.case.queue import paged
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table

PIVOTS = ("src", "dst", "dst_port", "service", "user", "query", "server_name", "host")
_MOST_VALUES = 8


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


def search(events: Events, query: Query, page: int, size: int, newest_first: bool) -> Found:
    found = {}
    for table, rows in events.items():
        holds = (pl.any_horizontal(_holds(term, table) for term in terms) for terms in query)
        names = [name for name in PIVOTS if name in SCHEMAS[table]]
        rows = rows.with_row_index("row").filter(True, *holds)
        found[table] = rows.select("row", "time", *names, table=pl.lit(str(table))).collect()
    rows = pl.concat(found.values(), how="diagonal")
    page, pages = paged(len(rows), page, size)
    chosen = rows.sort("time", descending=newest_first).slice((page - 1) * size, size)
    shown = [
        events_in(table, events[Table(table)].slice(row, 1).collect())[0]
        for table, row in chosen.select("table", "row").iter_rows()
    ]
    pivots = {
        n: rows[n].drop_nulls().value_counts(sort=True).head(_MOST_VALUES).rows() for n in PIVOTS
    }
    tables = dict(rows["table"].value_counts(sort=True).rows())
    return Found(shown, len(rows), page, pages, tables, {n: v for n, v in pivots.items() if v})


def events_in(table: str, rows: pl.DataFrame) -> list[Event]:
    """Some rows of a table, as a search gives them."""
    return [
        Event(table, row.pop("time"), {name: v for name, v in row.items() if v is not None})
        for row in rows.iter_rows(named=True)
    ]


def _holds(term: Term, table: Table) -> pl.Expr:
    checks = [each for each in term.checks if each.column in ("table", *SCHEMAS[table])]
    holds = pl.any_horizontal(False, *(_passes(each, table) for each in checks)).fill_null(False)
    return ~holds if term.is_negated else holds


def _passes(check: Check, table: Table) -> pl.Expr:
    column = pl.lit(str(table)) if check.column == "table" else pl.col(check.column)
    if check.is_of_text and SCHEMAS[table].get(check.column) == pl.List(pl.String):
        return column.list.eval(check.test(pl.element())).list.any()
    return check.test(column.cast(pl.String) if check.is_of_text else column)
