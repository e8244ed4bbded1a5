"""Models of sequences. Each measures sequences itself, and as a part scores those measures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vedette.learning.parts.part import Array, Part
from vedette.learning.parts.traces import EDGE, Traces, among, hashed

_CELLS_AT_ONCE = 1 << 22
_MOST_EXPECTED = 3
_LONGEST_WINDOW = 101
SHORT_STEPS = 20  # added to a length, so that one odd step is no large share of a short sequence


class Surprise(NamedTuple):
    """At `step`, one of `expected` was due. For a count, the event came `times`, not `usual`."""

    step: int
    expected: list[int]
    times: int | None = None
    usual: int | None = None


@dataclass(frozen=True)
class SequenceJudge(Part):
    """A measure is too much from its limit on, which scores 0.5. The last is that of values."""

    MEASURES: ClassVar[tuple[str, ...]]
    limits: Array

    def __call__(self, rows: Array) -> Array:
        worst = (rows / self.limits).max(axis=1)
        return np.column_stack([1 / (1 + worst), worst / (1 + worst)])

    def measure(self, traces: Traces) -> Array:
        raise NotImplementedError

    def surprise(self, trace: Traces, measure: str) -> Surprise:
        """Why one sequence measures what it does."""
        raise NotImplementedError

    def accepting(self, traces: Traces) -> Self:
        """A model that passes these sequences."""
        raise NotImplementedError


@dataclass(frozen=True)
class UsualSequences(SequenceJudge):
    """The events, counts of events and n-grams that normal sequences have."""

    MEASURES = ("new_events", "counts", "order")
    counts: Array  # a row for each kind of sequence, a column for each event
    grams: Array  # a row for each, the commonest first
    accepted: Array  # the `bag_hashes` of the sequences that were marked harmless, sorted

    def __post_init__(self) -> None:
        if self.counts.ndim != 2 or not len(self.counts) or self.grams.ndim != 2:
            raise ValueError("its counts or n-grams are not tables")
        if not 2 <= self.grams.shape[1] <= _LONGEST_WINDOW:
            raise ValueError("its n-grams are too long or too short")

    def measure(self, traces: Traces) -> Array:
        owners, events, _ = traces.counts()
        new = np.bincount(owners, events >= self.counts.shape[1], len(traces))
        distances = np.concatenate([block.min(axis=1) for block in self.distances(traces)])
        order = traces.total(self._is_unseen(traces)) / (traces.lengths + SHORT_STEPS)
        is_judged = ~among(bag_hashes(traces), self.accepted)
        return np.column_stack([new * is_judged, distances * is_judged, order])

    def distances(self, traces: Traces) -> Iterator[Array]:
        """From some sequences at a time to each usual one: Euclid's, between logs of counts."""
        usual = np.log1p(self.counts, dtype=np.float64)
        lengths = (usual**2).sum(axis=1)
        size = max(_CELLS_AT_ONCE // max(usual.shape), 1)
        for at in range(0, len(traces), size):
            some = traces.take(np.arange(at, min(at + size, len(traces))))
            own = np.log1p(count_table(some, usual.shape[1]), dtype=np.float64)
            squares = (own**2).sum(axis=1)[:, None] + lengths - 2 * own @ usual.T
            yield np.sqrt(squares.round(9).clip(0))

    def _is_unseen(self, traces: Traces) -> Array:
        return ~among(hashed(traces.windows(self.grams.shape[1])), np.sort(hashed(self.grams)))

    def surprise(self, trace: Traces, measure: str) -> Surprise:
        if measure == "counts":
            usual = self.counts[next(self.distances(trace))[0].argmin()]
            own = count_table(trace, len(usual))[0]
            event = int(np.abs(np.log1p(own) - np.log1p(usual)).argmax())
            steps = np.flatnonzero(trace.events == event)
            step = steps[-1] if len(steps) else len(trace.events)
            return Surprise(int(step), [event], int(own[event]), int(usual[event]))
        is_new = trace.events >= self.counts.shape[1]
        step = int((is_new if measure == "new_events" else self._is_unseen(trace)).argmax())
        before = trace.windows(self.grams.shape[1])[step, :-1]
        following = self.grams[(self.grams[:, :-1] == before).all(axis=1), -1]
        return Surprise(step, following[:_MOST_EXPECTED].tolist())

    def accepting(self, traces: Traces) -> Self:
        """Only these very counts pass: an event that was harmless once is not so everywhere."""
        new = traces.windows(self.grams.shape[1])[self._is_unseen(traces)]
        return replace(
            self,
            grams=np.vstack([self.grams, np.unique(new, axis=0)]),
            accepted=np.union1d(self.accepted, bag_hashes(traces)),
        )


@dataclass(frozen=True)
class NextEvent(SequenceJudge):
    """DeepLog. `network` gives each event's log-odds of following the last `history`."""

    MEASURES = ("rank", "surprise")
    network: Part
    history: int
    events: int  # that the network knows, with the edge; it takes this number for any other
    accepted: Array  # the hashes of the windows that were marked harmless, sorted

    def __post_init__(self) -> None:
        if not 1 <= self.history < _LONGEST_WINDOW:
            raise ValueError("its history is too long or too short")

    def _log_chances(self, before: Array) -> Array:
        odds = self.network(before.clip(max=self.events).astype(np.float32))
        odds = odds - odds.max(axis=1, keepdims=True)
        return np.asarray(odds - np.log(np.exp(odds).sum(axis=1, keepdims=True)))

    def _by_step(self, traces: Traces) -> Array:
        """Each step's rank among the candidates, and its surprise in nats."""
        windows = traces.windows(self.history + 1)
        codes, firsts, places = np.unique(hashed(windows), return_index=True, return_inverse=True)
        found, size = np.zeros((len(firsts), 2)), min(_CELLS_AT_ONCE // self.events + 1, 2048)
        for at in range(0, len(firsts), size):
            some = windows[firsts[at : at + size]]
            chances, came = self._log_chances(some[:, :-1]), some[:, -1]
            own = chances[np.arange(len(some)), came.clip(max=self.events - 1)]
            found[at : at + size] = np.column_stack([(chances >= own[:, None]).sum(axis=1), -own])
        found[windows[firsts, -1] >= self.events] = 10 * self.limits[:2]
        found[among(codes, self.accepted)] = 0
        return np.asarray(found.round(4)[places])

    def measure(self, traces: Traces) -> Array:
        return traces.most(self._by_step(traces))

    def surprise(self, trace: Traces, measure: str) -> Surprise:
        worst = (self._by_step(trace) / self.limits[:2]).max(axis=1)
        step = int((worst >= min(worst.max(), 1)).argmax())
        chances = self._log_chances(trace.windows(self.history + 1)[step : step + 1, :-1])[0]
        likeliest = np.argsort(-chances)[:_MOST_EXPECTED]
        return Surprise(step, likeliest[chances[likeliest] > chances.max() - 3].tolist())

    def accepting(self, traces: Traces) -> Self:
        codes = hashed(traces.windows(self.history + 1))
        return replace(self, accepted=np.union1d(self.accepted, codes))


@dataclass(frozen=True)
class TellingGrams(SequenceJudge):
    """Logistic regression on which n-grams a sequence has, of each length up to `size`."""

    MEASURES = ("odds",)
    size: int
    grams: Array  # hashes, sorted
    weights: Array
    bias: float
    accepted: Array  # the `whole_hashes` of the sequences that were marked harmless, sorted

    def __post_init__(self) -> None:
        if not 1 <= self.size < _LONGEST_WINDOW or self.grams.shape != self.weights.shape:
            raise ValueError("its n-grams and weights do not fit")

    def _weights(self, codes: Array) -> Array:
        places = np.searchsorted(self.grams, codes).clip(max=len(self.grams) - 1)
        return np.where(self.grams[places] == codes, self.weights[places], 0)

    def measure(self, traces: Traces) -> Array:
        owners, codes = grams_in(traces, self.size)
        sums = np.bincount(owners, self._weights(codes), len(traces))
        odds = np.exp((sums / np.sqrt(np.bincount(owners)) + self.bias).clip(-30, 30))
        return np.where(among(whole_hashes(traces), self.accepted), 0, odds)[:, None]

    def surprise(self, trace: Traces, measure: str) -> Surprise:
        weights = [self._weights(hashed(trace.windows(n + 1))) for n in range(self.size)]
        return Surprise(int(np.sum(weights, axis=0).argmax()), [])

    def accepting(self, traces: Traces) -> Self:
        return replace(self, accepted=np.union1d(self.accepted, whole_hashes(traces)))


def count_table(traces: Traces, events: int) -> Array:
    """A row for each sequence, a column for each event below `events`."""
    owners, kinds, times = traces.counts()
    table, is_known = np.zeros((len(traces), events), np.int32), (kinds < events) & (kinds != EDGE)
    table[owners[is_known], kinds[is_known]] = times[is_known]
    return table


def grams_in(traces: Traces, longest: int, shortest: int = 1) -> tuple[Array, Array]:
    """Each sequence with the hash of each n-gram that it has, once."""
    sizes = range(shortest, longest + 1)
    codes, places = np.unique(
        np.concatenate([hashed(traces.windows(size)) for size in sizes]), return_inverse=True
    )
    pairs = np.unique(np.tile(traces.step_owners, len(sizes)) * len(codes) + places)
    return pairs // len(codes), codes[pairs % len(codes)]


def whole_hashes(traces: Traces) -> Array:
    steps = np.arange(len(traces.events)) - traces.starts[traces.owners]
    return np.add.reduceat(hashed(np.column_stack([steps, traces.events])), traces.starts)


def bag_hashes(traces: Traces) -> Array:
    """The same for sequences that differ only in order."""
    return np.add.reduceat(hashed(traces.events[:, None]), traces.starts)
