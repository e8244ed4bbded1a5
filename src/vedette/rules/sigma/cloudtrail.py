"""CloudTrail as a log source. Rules name nested fields with dots, also through lists."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from vedette.events.tables import Table
from vedette.rules.sigma.rule import KEYWORDS
from vedette.rules.sigma.source import Source
from vedette.rules.sigma.windows import values_in


def _nested(rows: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """No one schema fits these events, and Polars would parse them anew for each path."""
    paths = [name.split(".") for name in names]
    columns: list[list[Any]] = [[] for _ in names]
    for text in rows["fields"]:
        event = json.loads(text)
        for path, column in zip(paths, columns, strict=True):
            column.append(_at(event, path) if path[0] in event else None)
    return list(map(_series, columns))


def _at(value: Any, path: Sequence[str]) -> str | list[str] | None:
    for depth, key in enumerate(path):
        if isinstance(value, list):
            return _each(value, path[depth:])
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    if isinstance(value, list):
        return _each(value, ())
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return text if text.isascii() else text.encode(errors="replace").decode()


def _each(items: list[Any], path: Sequence[str]) -> list[str] | None:
    found, waiting = [], items[::-1]
    while waiting:
        if isinstance(item := waiting.pop(), list):
            waiting += item[::-1]
        elif (value := _at(item, path)) is not None:
            found += [value] if isinstance(value, str) else value
    return found or None


def _series(column: list[Any]) -> pl.Series:
    if not any(isinstance(value, list) for value in column):
        return pl.Series(column, dtype=pl.String)
    lists = [[value] if isinstance(value, str) else value for value in column]
    return pl.Series(lists, dtype=pl.List(pl.String))


def sources() -> Iterator[tuple[tuple[str, str, str], Source]]:
    where = pl.col("channel").is_not_null() & pl.col("event_id").is_null()
    columns = {KEYWORDS: values_in(pl.col("fields"))}
    context = ["eventName", "userIdentity.arn", "errorCode"]
    source = Source("CloudTrail", Table.LOG, where, columns, _nested, context=context)
    yield ("aws", "", "cloudtrail"), source
