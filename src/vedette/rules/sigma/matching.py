"""Runs rules over event tables, a batch of rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.events.logins import NO_HOST
from vedette.events.store import Events
from vedette.events.tables import TIME, Columns, Table
from vedette.rules.sigma.expressions import column_of, expression
from vedette.rules.sigma.log_sources import SOURCES
from vedette.rules.sigma.prefilter import Prefilter, Sought, clues_of, places, sought_in
from vedette.rules.sigma.rule import Condition, Rule, fields_of
from vedette.rules.sigma.source import FALSE, Source

BATCH = 65_536
_KINDS = frozenset(("channel", "event_id", "program"))
_AT_ONCE = 2  # sources; most of the work on one runs on a single core
_MOST_CELLS = 100 * BATCH  # rules may name any number of fields
# `rule` numbers the rule, and `row` the event within the table of its `source`.
_HIT: Columns = {
    **{"rule": pl.UInt32, "source": pl.String, "row": pl.UInt32},
    "time": TIME,
    **dict.fromkeys(("src", "dst", "file"), pl.String),
    **dict.fromkeys(("offset", "repeats"), pl.Int64),
}
HITS = pl.Schema(_HIT)


def hits(rules: Sequence[Rule], events: Events) -> pl.DataFrame:
    """A row for each rule and event that it matches."""
    by_source: dict[str, dict[int, Rule]] = defaultdict(dict)
    for number, rule in enumerate(rules):
        for name in rule.sources:
            by_source[name][number] = rule
    by_table: dict[Table, list[_Matcher]] = defaultdict(list)
    for name, own in by_source.items():
        by_table[SOURCES[name].table].append(_Matcher(SOURCES[name], own))
    found = [HITS.to_frame()]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for table, matchers in by_table.items():
            for batch in _batches(events[table]):
                if not (present := _present(matchers, batch)):
                    continue
                owned = batch.select(each.source.where.alias(each.source.name) for each in present)
                jobs = [
                    pool.submit(matcher.hits, batch, is_own)
                    for matcher, is_own in zip(present, owned.get_columns(), strict=True)
                    if is_own.any()
                ]
                found += (part for job in jobs for part in job.result())
    return pl.concat(found)


def rows_of(found: pl.DataFrame, table: pl.LazyFrame) -> pl.DataFrame:
    """The events behind some hits in one table, each with its `row`."""
    wanted = pl.col("row").is_in(found["row"].unique().implode())
    return table.with_row_index("row").filter(wanted).collect()


def values_of(rows: pl.DataFrame, names: Sequence[str], source: Source) -> pl.DataFrame:
    """The fields of those events, as text."""
    columns = {
        column_of(name): column.list.join("\n") if column.dtype == pl.List else column
        for name, column in source.read(rows, list(dict.fromkeys(names))).items()
    }
    return pl.DataFrame({"row": rows["row"], **columns})


def _batches(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    for start in range(0, table.select(pl.len()).collect().item(), BATCH):
        yield table.slice(start, BATCH).collect().with_row_index("row", start)


def _present(matchers: list["_Matcher"], batch: pl.DataFrame) -> list["_Matcher"]:
    """A log has few kinds of event, and most sources are told by those alone."""
    if not _KINDS.issubset(batch.columns):
        return matchers
    kinds = batch.select(_KINDS).unique()
    return [
        each
        for each in matchers
        if not _KINDS.issuperset(each.source.where.meta.root_names())
        or kinds.select(each.source.where.any()).item()
    ]


class _Matcher:
    """The rules of one source."""

    def __init__(self, source: Source, rules: dict[int, Rule]) -> None:
        self.source, self._rules = source, rules

    @cached_property
    def _conditions(self) -> dict[int, Condition]:
        certain = {n: self.source.condition_of(rule) for n, rule in self._rules.items()}
        return {number: each for number, each in certain.items() if each != FALSE}

    @cached_property
    def _clues(self) -> dict[int, Condition]:
        return {number: clues_of(each) for number, each in self._conditions.items()}

    @cached_property
    def _sought(self) -> Sought:
        return sought_in(self._clues.values())

    @cached_property
    def _names(self) -> list[str]:
        return list({name: 0 for each in self._conditions.values() for name in fields_of(each)})

    def hits(self, batch: pl.DataFrame, is_own: pl.Series) -> list[pl.DataFrame]:
        size = _MOST_CELLS // (len(self._names) + 1) + 1
        return list(map(self._hits, batch.filter(is_own).iter_slices(size)))

    def _hits(self, rows: pl.DataFrame) -> pl.DataFrame:
        written = self.source.read(rows, self._names)
        lists = frozenset(name for name, column in written.items() if column.dtype == pl.List)
        lowered = {
            name: column.list.eval(pl.element().str.to_lowercase())
            if name in lists
            else column.str.to_lowercase()
            for name, column in written.items()
        }
        columns = {column_of(name): column for name, column in written.items()}
        columns |= {column_of(name, True): column for name, column in lowered.items()}
        prefilter = Prefilter(self._sought, lowered)
        matched: dict[int, NDArray[Any]] = {}
        for number, clues in self._clues.items():
            if likely := prefilter.rows(clues):
                at = _passing(self._conditions[number], places(likely, len(rows)), columns, lists)
                matched |= {number: at} if len(at) else {}
        if not matched:
            return HITS.to_frame()
        if self.source.table == Table.LOG:
            host = pl.col("host").str.to_lowercase().fill_null(NO_HOST)
            rows = rows.with_columns(src=None, dst=host)
        else:
            rows = rows.with_columns(repeats=1)
        numbers = np.repeat(list(matched), [len(at) for at in matched.values()])
        found = rows.select(HITS.names()[2:])[np.concatenate(list(matched.values()))]
        found = found.with_columns(rule=numbers, source=pl.lit(self.source.name))
        return found.select(HITS.names()).cast(HITS)


def _passing(
    condition: Condition, at: NDArray[Any], columns: dict[str, pl.Series], lists: frozenset[str]
) -> NDArray[Any]:
    """Each part of an "and" sees only the rows that passed those before it."""
    for part in condition[2] if condition[0] == "and" else [condition]:
        test = expression(part, lists)
        own = pl.DataFrame({name: columns[name] for name in set(test.meta.root_names())})
        own = own if len(at) == len(own) else own[at]
        if not len(at := at[own.select(test).to_series().to_numpy()]):
            break
    return at
