"""Finds the few rows that a rule could match, with one pass over each field for all rules.

Each pattern gives a clue: its longest stretch without a wildcard. One automaton finds all clues of
a field in its distinct values, and a rule's logic is then run on bit sets of rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.rules.sigma.rule import ANY, ONE, Condition, joined

_START, _END = "\x02", "\x03"  # put around each value, so that a clue can be anchored
_SHORTEST, _LONGEST = 3, 32
_BYTES_AT_ONCE, _MOST_AT_A_PLACE = 1 << 20, 3  # bound memory where clues are found everywhere
_ALWAYS: Condition = ("and", "", ())

Rows = int  # a set of them, a bit each
Sought = dict[str, dict[str, str]]  # by field and clue, what is looked for in its place


def clues_of(condition: Condition) -> Condition:
    """A condition on clues that holds wherever the given one does."""
    kind, field, values = condition
    if kind in ("and", "or"):
        parts = [clues_of(part) for part in values]
        if kind == "or" and _ALWAYS in parts:
            return _ALWAYS
        return joined(kind, parts) if any(part != _ALWAYS for part in parts) else _ALWAYS
    if kind != "text":
        return _ALWAYS
    clues = [_clue(pattern) for pattern in values]
    return ("clues", field, clues) if min(map(len, clues)) >= _SHORTEST else _ALWAYS


def _clue(pattern: str) -> str:
    longest = max(f"{_START}{pattern}{_END}".replace(ONE, ANY).split(ANY), key=len)
    return longest[-_LONGEST:]  # paths differ at their ends


def sought_in(conditions: Iterable[Condition]) -> Sought:
    """`conditions` are on clues."""
    clues: dict[str, set[str]] = defaultdict(set)
    waiting = list(conditions)
    while waiting:
        kind, field, values = waiting.pop()
        if kind == "clues":
            clues[field].update(values)
        else:
            waiting += values
    return {field: {clue: _stand_in(clue, own) for clue in own} for field, own in clues.items()}


class Prefilter:
    def __init__(self, sought: Sought, lowered: Mapping[str, pl.Series]) -> None:
        """`lowered` has each of the fields in lower case."""
        self._fields = {field: _Field(lowered[field], clues) for field, clues in sought.items()}

    def rows(self, condition: Condition) -> Rows:
        """-1 stands for all."""
        kind, field, values = condition
        if kind == "clues":
            return self._fields[field].rows(values)
        found = -1 if kind == "and" else 0
        for part in values:
            found = found & self.rows(part) if kind == "and" else found | self.rows(part)
            if kind == "and" and not found:
                break
        return found


def places(rows: Rows, total: int) -> NDArray[Any]:
    packed = (rows & ((1 << total) - 1)).to_bytes(total // 8 + 1, "little")
    return np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little"))


class _Field:
    def __init__(self, column: pl.Series, sought: dict[str, str]) -> None:
        self._holders: dict[str, NDArray[Any]] = {}  # by clue, the codes of the values with it
        if not column.count():
            return
        if column.dtype == pl.List:
            column = column.list.join(_END + _START)
        distinct = column.drop_nulls().unique().to_frame("value").with_row_index("code")
        self._total = len(distinct)
        coded = column.to_frame("value").join(distinct, "value", "left", maintain_order="left")
        self._codes = coded["code"].fill_null(self._total).to_numpy()
        value, patterns = pl.col("value"), pl.Series(list(set(sought.values()))).implode()
        found = (_START + value + _END).str.extract_many(pl.lit(patterns), overlapping=True)
        piece = value.str.len_bytes().cast(pl.Int64).cum_sum() // _BYTES_AT_ONCE
        pairs = pl.concat(
            part.select("code", clue=found).explode("clue", empty_as_null=False).unique()
            for part in distinct.with_columns(piece=piece).partition_by("piece")
        )
        grouped = pairs.drop_nulls().group_by("clue").agg("code")
        ends = grouped["code"].list.len().cum_sum().to_numpy()
        codes = grouped["code"].explode(empty_as_null=False).to_numpy()
        holders = dict(zip(grouped["clue"], np.split(codes, ends), strict=False))
        self._holders = {clue: holders[each] for clue, each in sought.items() if each in holders}

    def rows(self, clues: Sequence[str]) -> Rows:
        if not (found := [self._holders[clue] for clue in clues if clue in self._holders]):
            return 0
        has_clue = np.zeros(self._total + 1, np.bool_)
        for codes in found:
            has_clue[codes] = True
        return int.from_bytes(np.packbits(has_clue[self._codes], bitorder="little"), "little")


def _stand_in(clue: str, clues: set[str]) -> str:
    """Of clues that end one another, as in a run of one letter, only the shortest are sought."""
    if clue.startswith(_START) or clue.endswith(_END):
        return clue
    endings = [clue[at:] for at in reversed(range(len(clue))) if clue[at:] in clues]
    return endings[:_MOST_AT_A_PLACE][-1]
