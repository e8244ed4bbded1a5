"""Which rows of each table meet a query. Each check is a pass over one column: see `picking`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from vedette.case.picking import Mask, Numbers, numbers_where
from vedette.case.query import Check, Contains, Query, Term, Test
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table


class Matcher:
    """`held` has the same rows as `events`, but may have only some columns, and be quicker."""

    def __init__(self, events: Events, held: Events) -> None:
        self._events, self._held = events, held
        self._passes: dict[tuple[Test, object], Mask] = {}

    def numbers(self, query: Query) -> dict[Table, Numbers]:
        cheapest_first = sorted(
            _folded(query), key=lambda terms: sum(len(each.checks) for each in terms)
        )
        return {table: self._numbers(table, cheapest_first) for table in self._events}

    def _numbers(self, table: Table, query: Query) -> Numbers:
        size = self._held[table].select(pl.len()).collect().item()
        mask = np.ones(size, bool)
        # Most columns hold none of a search's words, which one pass for them all shows.
        any_word = _joined((check for terms in query for t in terms for check in t.checks), 3)

        @cache
        def has_a_word(column: str) -> bool:
            return bool(self._holds(Term([any_word[column]]), table, size).any())

        def may_pass(check: Check) -> bool:
            is_sifted = isinstance(check.test, Contains) and check.column in any_word
            return not is_sifted or has_a_word(check.column)

        for terms in query:
            if mask.any():
                sifted = (replace(t, checks=list(filter(may_pass, t.checks))) for t in terms)
                mask &= np.any([self._holds(term, table, size) for term in sifted], axis=0)
        return np.flatnonzero(mask)

    def _holds(self, term: Term, table: Table, size: int) -> Mask:
        mask, scans = np.zeros(size, bool), []
        for check in term.checks:
            if check.column == "table":
                mask |= pl.select(check.test(pl.lit(str(table)))).item()
            elif check.column in SCHEMAS[table]:
                is_held = check.column in self._held[table].collect_schema()
                rows = (self._held if is_held else self._events)[table].select(check.column)
                kind = rows.collect_schema()[check.column]
                if check.is_of_text and isinstance(kind, pl.Enum | pl.Categorical):
                    self._add_by_category(mask, check, kind, rows)
                else:
                    scans.append(_passing(check, kind, rows))
        for numbers in pl.collect_all(scans):
            mask[numbers["row"].to_numpy()] = True
        return ~mask if term.is_negated else mask

    def _add_by_category(
        self, mask: Mask, check: Check, kind: pl.Enum | pl.Categorical, rows: pl.LazyFrame
    ) -> None:
        if (check.test, kind) not in self._passes:
            texts = kind.categories if isinstance(kind, pl.Enum) else kind.categories.to_series()
            tested = pl.select(check.test(pl.lit(texts.extend_constant(None, 1))).fill_null(False))
            self._passes[check.test, kind] = tested.to_series().to_numpy()
        if (passes := self._passes[check.test, kind]).any():
            codes = rows.collect().to_series().to_physical().fill_null(len(passes) - 1)
            start = 0
            for chunk in codes.get_chunks():
                mask[start : start + len(chunk)] |= passes.take(chunk.to_numpy())
                start += len(chunk)


def _folded(query: Query) -> Query:
    """`a OR b` is one term, and so is `-a -b`."""

    def one(terms: list[Term], is_negated: bool) -> list[Term]:
        checks = [check for term in terms for check in term.checks]
        others = [each for each in checks if not isinstance(each.test, Contains)]
        return [Term([*_joined(checks, 1).values(), *others], is_negated)] if terms else []

    unwanted = [terms for terms in query if len(terms) == 1 and terms[0].is_negated]
    folded = [
        one([t for t in terms if not t.is_negated], False) + [t for t in terms if t.is_negated]
        for terms in query
        if terms not in unwanted
    ]
    return [*filter(None, [*folded, one([terms[0] for terms in unwanted], True)])]


def _joined(checks: Iterable[Check], least: int) -> dict[str, Check]:
    """For each column that is tested for at least so many patterns, one check for any of them."""
    patterns: dict[str, list[str]] = {}
    for check in checks:
        if isinstance(check.test, Contains):
            patterns.setdefault(check.column, []).append(f"(?:{check.test.pattern})")
    return {
        column: Check(column, Contains("|".join(each)))
        for column, each in patterns.items()
        if len(each) >= least
    }


def _passing(check: Check, kind: pl.DataType, rows: pl.LazyFrame) -> pl.LazyFrame:
    passes = check.test(pl.col(check.column))
    if check.is_of_text and isinstance(kind, pl.List):
        return rows.with_row_index("row").explode(check.column).filter(passes).select("row")
    return numbers_where(rows, passes)
