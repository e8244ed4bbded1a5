"""A trained model's verdicts on sequences, and its reasons."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vedette.errors import ModelError
from vedette.learning.card import Card, Sequencing
from vedette.learning.model import Model
from vedette.learning.parts.part import Array
from vedette.learning.parts.sequences import SequenceJudge
from vedette.learning.parts.traces import EDGE, Traces
from vedette.learning.sequences.corpus import Corpus
from vedette.phrases import count
from vedette.templates import values, wording
from vedette.templates.masking import in_words
from vedette.templates.matching import matched

VALUES = "values"
_MOST_QUOTED = 160


class Reason(NamedTuple):
    measure: str
    step: int  # from 0; the sequence's length stands for its end
    expected: str
    came: str
    new_event: str | None = None  # what came, if training never showed it

    def in_words(self) -> str:
        expected = f"expected {self.expected}, but " if self.expected else ""
        return f"{expected}got {self.came}"


def parts_of(model: Model) -> tuple[Sequencing, SequenceJudge]:
    if model.card.sequences is None or not isinstance(model.part, SequenceJudge):
        raise ModelError("it is not a model of sequences")
    return model.card.sequences, model.part


def numbered(corpus: Corpus, known: list[str]) -> tuple[list[str], Array]:
    """The known events followed by the new ones, and each symbol's number among them, from 1."""
    if corpus.lines is not None:
        events, numbers = matched(corpus.symbols, known)
    else:
        places = {event: at for at, event in enumerate(known)}
        numbers = [places.setdefault(symbol, len(places)) for symbol in corpus.symbols]
        events = list(places)
    return events, np.array(numbers, np.int64) + 1


def ranges_in(card: Card) -> pl.DataFrame:
    return pl.DataFrame(
        card.sequences.ranges if card.sequences else [], values.RANGES, orient="row"
    )


def lines_with_events(lines: pl.DataFrame, numbers: Array) -> pl.DataFrame:
    events = pl.Series(numbers, dtype=pl.UInt32).gather(lines["symbol"])
    return lines.select("row", "time", "message", event=events).with_row_index("place")


class Judged:
    """One model on one corpus."""

    def __init__(self, model: Model, corpus: Corpus) -> None:
        self.model, self.corpus = model, corpus
        sequencing, self._judge = parts_of(model)
        self._known = len(sequencing.events)
        self._events, self._numbers = numbered(corpus, sequencing.events)
        self._traces = Traces(self._numbers[corpus.traces.events], corpus.traces.lengths)
        self._reasons: dict[tuple[int, str], Reason] = {}
        try:
            measures = self._judge.measure(self._traces)[corpus.trace_numbers]
        except Exception as error:  # a file may hold any graph, and arrays of any shape
            reason = str(error).partition("\n")[0]
            raise ModelError(f"not a usable model: {reason}") from error
        if corpus.lines is not None and self._judge.MEASURES[0] == "new_events":
            # One such event is too many, however much novelty is ordinary in this log.
            owners = np.repeat(np.arange(len(self._traces)), self._traces.lengths)
            has_grave = np.isin(corpus.trace_numbers, owners[self._is_grave[self._traces.events]])
            measures[has_grave, 0] = measures[has_grave, 0].clip(2 * self._judge.limits[0])
        excess = np.zeros(len(corpus))
        for row, outlier in self._outliers.items():
            excess[row] = outlier["excess"]
        self.matrix = np.column_stack([measures, excess])
        self.verdicts = model.verdicts(self.matrix)

    @cached_property
    def _is_grave(self) -> Array:
        """For each event's number, whether it is new and tells of a crash or damage."""
        new = wording.is_grave(pl.Series(self._events[self._known :], dtype=pl.String))
        return np.concatenate([np.zeros(1 + self._known, bool), new.to_numpy()])

    @cached_property
    def _outliers(self) -> dict[int, dict[str, Any]]:
        """The worst value of each sequence that has one out of range."""
        ranges = ranges_in(self.model.card)
        if self.corpus.lines is None or ranges.is_empty():
            return {}
        lines = lines_with_events(self.corpus.lines, self._numbers)
        found = values.outliers(lines.with_columns(step=pl.int_range(pl.len()).over("row")), ranges)
        worst = found.sort("excess", maintain_order=True).unique("row", keep="last")
        return {each["row"]: each for each in worst.iter_rows(named=True)}

    def reason(self, row: int) -> Reason:
        """By the first measure that is too much, or else the highest."""
        ratios = self.matrix[row] / self._judge.limits
        measure = (*self._judge.MEASURES, VALUES)[int((ratios >= min(ratios.max(), 1)).argmax())]
        if measure == VALUES:
            found = self._outliers[row]
            return Reason(VALUES, found["step"], found["expected"], found["came"])
        key = int(self.corpus.rows["trace"][row]), measure
        if key not in self._reasons:
            self._reasons[key] = self._reason(self._traces.take(np.array(key[:1])), measure)
        return self._reasons[key]

    def _reason(self, trace: Traces, measure: str) -> Reason:
        step, expected, times, usual = self._judge.surprise(trace, measure)
        if times is not None and usual is not None:
            wanted = f"{self._name(expected[0])} {count(usual, 'time')}"
            return Reason(measure, step, wanted, f"it {count(times, 'time')}")
        if measure == "new_events" and (is_grave := self._is_grave[trace.events]).any():
            step, expected = int(is_grave.argmax()), expected if is_grave[step] else []
        event = int(trace.events[step]) if step < len(trace.events) else EDGE
        is_new = event > self._known or measure == "new_events"
        came = f"{'the new event ' * is_new}{self._name(event)}"
        came += f" after {self._name(int(trace.events[step - 1]))}" if step else " first"
        wanted = " or ".join(map(self._name, expected))
        return Reason(measure, step, wanted, came, self._events[event - 1] if is_new else None)

    def _name(self, event: int) -> str:
        if not 0 < event <= len(self._events):
            return "the end"
        text = in_words(self._events[event - 1])
        return f'"{text[:_MOST_QUOTED]}{"…" * (len(text) > _MOST_QUOTED)}"'
