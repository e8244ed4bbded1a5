"""A linear model over TF-IDF of hashed character runs. A row holds a text's bytes, then zeros."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vedette.learning.parts.part import Array, Part

LONGEST_RUN = 5
_EDGE, _SPACE, _DIGIT, _BEYOND_ASCII = 2, ord(" "), ord("0"), 128
_SYMBOL_OF = np.arange(256, dtype=np.uint8).clip(0, _BEYOND_ASCII)
_SYMBOL_OF[ord("A") : ord("Z") + 1] += 32
_SYMBOL_OF[list(b"0123456789")] = _DIGIT
_SYMBOL_OF[1:_SPACE] = 1
_SYMBOL_OF[list(b"\t\n\v\f\r")] = _SPACE
_MIXER = np.uint32(0x9E3779B1)


def counted_runs(rows: Array, bits: int) -> tuple[Array, Array, Array]:
    """Each row and bucket that has a run, with its term frequency: one plus its count's logarithm.

    Case, the value of a number and the amount of white space make no difference to a payload.
    """
    framed = np.full((len(rows), rows.shape[1] + 2), _EDGE, np.uint8)
    framed[:, 1:-1] = _SYMBOL_OF[rows.astype(np.uint8, copy=False)]
    flat = framed.ravel()
    is_kept = flat != 0
    is_kept[1:] &= (flat[1:] != flat[:-1]) | (
        (flat[1:] != _SPACE) & (flat[1:] != _DIGIT) & (flat[1:] != _BEYOND_ASCII)
    )
    places = np.flatnonzero(is_kept)
    symbols, owners = flat[places].astype(np.uint32), places // framed.shape[1] << bits
    hashes, keys = np.ones(len(symbols), np.uint32), []
    for start in range(LONGEST_RUN):
        ends = symbols[start:]
        hashes = (hashes[: len(ends)] + ends) * _MIXER
        hashes ^= hashes >> 15
        is_within = owners[start:] == owners[: len(ends)]
        keys.append((owners[start:] | (hashes * _MIXER) >> 32 - bits)[is_within])
    found = np.concatenate(keys).astype(np.uint32 if len(rows) << bits < 1 << 32 else np.int64)
    found.sort()
    firsts = np.flatnonzero(np.concatenate(([True], found[1:] != found[:-1], [True])))[
        : len(found) + 1
    ]
    distinct = found[firsts[:-1]].astype(np.int64)
    counts = (firsts[1:] - firsts[:-1]).astype(np.float32)
    return distinct >> bits, distinct & (1 << bits) - 1, 1 + np.log(counts)


@dataclass(frozen=True)
class CharacterRuns(Part):
    """Logistic regression gives the chance of an attack, and a softmax shares it among kinds."""

    rarities: Array  # the inverse document frequency of each bucket
    weights: Array  # a row for attack against harmless, then one for each kind; in steps of `unit`
    unit: float
    biases: Array

    def __post_init__(self) -> None:
        buckets = len(self.rarities)
        if buckets.bit_count() != 1 or self.weights.shape != (len(self.biases), buckets):
            raise ValueError("its weights are not those of hashed runs of characters")

    @cached_property
    def _rarities(self) -> Array:
        return self.rarities.astype(np.float32)

    def __call__(self, rows: Array) -> Array:
        odds = self.log_odds(rows, len(self.biases))
        attack = 1 / (1 + np.exp(-odds[:, :1].clip(-50, 50)))
        kinds = np.exp(odds[:, 1:] - odds[:, 1:].max(axis=1, keepdims=True))
        return np.hstack([1 - attack, attack * kinds / kinds.sum(axis=1, keepdims=True)])

    def log_odds(self, rows: Array, columns: int = 1) -> Array:
        """That of an attack, and with more `columns` those of the kinds."""
        if not len(rows):
            return np.zeros((0, columns))
        owners, buckets, frequencies = counted_runs(rows, len(self.rarities).bit_length() - 1)
        values = frequencies * self._rarities[buckets]
        starts = np.searchsorted(owners, np.arange(len(rows)))  # every row has its edges
        lengths = np.sqrt(np.add.reduceat(values * values, starts)) + 1e-9
        sums = np.add.reduceat(
            self.weights[:columns].take(buckets, axis=1) * values, starts, axis=1
        )
        return np.asarray((sums * self.unit / lengths).T + self.biases[:columns], np.float64)
