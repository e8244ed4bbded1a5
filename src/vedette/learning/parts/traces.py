"""Many sequences of numbered events, end to end in one array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vedette.learning.parts.part import Array

EDGE = 0  # comes before a sequence's first event and after its last; events count from 1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Traces:
    """A *step* is an event, or a sequence's end: one that stops too soon is wrong as well."""

    events: Array
    lengths: Array

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def owners(self) -> Array:
        """Each event's sequence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def step_owners(self) -> Array:
        return np.repeat(np.arange(len(self)), self.lengths + 1)

    @cached_property
    def step_starts(self) -> Array:
        return self.starts + np.arange(len(self))

    def take(self, chosen: Array) -> "Traces":
        lengths = self.lengths[chosen]
        shifts = self.starts[chosen] - (np.cumsum(lengths) - lengths)
        return Traces(self.events[np.repeat(shifts, lengths) + np.arange(lengths.sum())], lengths)

    def windows(self, size: int) -> Array:
        """For each step, the `size` that end with it."""
        padded = np.full(len(self.events) + size * len(self) + size, EDGE, np.int32)
        padded[np.arange(len(self.events)) + size * self.owners + size - 1] = self.events
        firsts = np.arange(len(self.step_owners)) + (size - 1) * self.step_owners
        return np.asarray(np.lib.stride_tricks.sliding_window_view(padded, size)[firsts])

    def most(self, by_step: Array) -> Array:
        return np.maximum.reduceat(by_step, self.step_starts)

    def total(self, by_step: Array) -> Array:
        return np.bincount(self.step_owners, by_step, len(self))

    def counts(self) -> tuple[Array, Array, Array]:
        """Each sequence with each event that it has, and how many times."""
        kinds = int(self.events.max(initial=0)) + 1
        pairs, times = np.unique(self.owners * kinds + self.events, return_counts=True)
        return pairs // kinds, pairs % kinds, times


def hashed(windows: Array) -> Array:
    """A number for each row. Model files hold these, so the recipe may not change."""
    codes = np.zeros(len(windows), np.uint64)
    for column in windows.T:
        codes = (codes ^ (column.astype(np.uint64) + np.uint64(1))) * _MIXER
        codes ^= codes >> np.uint64(29)
    return codes


def among(values: Array, known: Array) -> Array:
    """Whether each value is in `known`, which is sorted."""
    if not len(known):
        return np.zeros(len(values), bool)
    return np.asarray(known[np.searchsorted(known, values).clip(max=len(known) - 1)] == values)
