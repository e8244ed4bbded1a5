"""Sequences as they were read, before any model has numbered their events."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from vedette.learning.parts.part import Array
from vedette.learning.parts.traces import Traces
from vedette.results import Input, PassedOver


@dataclass(frozen=True)
class Corpus:
    """Equal sequences share one trace, so that half a million cost what their kinds do."""

    rows: pl.DataFrame  # `trace`, `label` and where it came from, for each sequence
    traces: Traces  # of places in `symbols`
    symbols: list[str]  # the words of a trace, or the masked messages of a log
    lines: pl.DataFrame | None = None  # of a log, with `row` and `symbol`, sequence by sequence
    inputs: list[Input] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def trace_numbers(self) -> Array:
        return self.rows["trace"].to_numpy()

    def where(self, is_kept: Array) -> Self:
        """With only the traces and symbols that those rows use."""
        used, numbers = np.unique(self.trace_numbers[is_kept], return_inverse=True)
        traces = self.traces.take(used)
        symbols, events = np.unique(traces.events, return_inverse=True)
        if (lines := self.lines) is not None:
            lines = lines.filter(is_kept[lines["row"].to_numpy()])
            lines = lines.with_columns(
                row=(np.cumsum(is_kept) - 1)[lines["row"].to_numpy()],
                symbol=np.searchsorted(symbols, lines["symbol"].to_numpy()),
            )
        return replace(
            self,
            rows=self.rows.filter(is_kept).with_columns(trace=numbers),
            traces=Traces(events, traces.lengths),
            symbols=[self.symbols[at] for at in symbols],
            lines=lines,
        )


def traces_of(lists: pl.Series) -> Traces:
    events = lists.explode().drop_nulls().to_numpy()
    return Traces(events.astype(np.int64), lists.list.len().to_numpy().astype(np.int64))
