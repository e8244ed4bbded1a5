"""Plain Python over a column, at the cost of its distinct values only."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl


def each_distinct(values: pl.Series, function: Callable[[Any], str | None]) -> pl.Series:
    """Apply plain Python once for each distinct value, where values repeat far more than not."""
    distinct = values.drop_nulls().unique()
    results = pl.Series([function(value) for value in distinct.to_list()], dtype=pl.String)
    return values.replace_strict(distinct, results, default=None, return_dtype=pl.String)


def rewritten(texts: pl.Series, marks: str, changes: Iterable[tuple[str, str]]) -> pl.Series:
    """Replace each pattern in turn, at the cost of only the distinct texts that hold a mark."""
    if not len(places := texts.str.contains(marks).arg_true()):
        return texts
    found = texts.gather(places)
    distinct = changed = found.unique()
    for pattern, replacement in changes:
        changed = changed.str.replace_all(pattern, replacement)
    if changed.equals(distinct):
        return texts
    return texts.clone().scatter(places, found.replace(distinct, changed))
