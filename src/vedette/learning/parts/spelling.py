"""Parts that read text. A row holds a symbol for each character, and at least one zero after."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vedette.learning.parts.part import Array, Part

# The end, the letters, any digit, and anything else.
END, DIGIT, OTHER, SYMBOLS = 0, 27, 28, 29
LONGEST_WORD = 12  # its symbols fit one 64-bit number
_LONGEST_GRAM = 4
_SYMBOL_OF = np.full(256, OTHER, np.uint8)
_SYMBOL_OF[[0, *b"abcdefghijklmnopqrstuvwxyz"]] = np.arange(DIGIT)
_SYMBOL_OF[list(b"0123456789")] = DIGIT


def symbols(texts: Array) -> Array:
    """A row for each of an array of byte strings."""
    return np.asarray(_SYMBOL_OF[texts.view(np.uint8).reshape(len(texts), texts.itemsize)])


def grams(rows: Array, size: int) -> Array:
    """The number of the run of `size` symbols that ends at each place."""
    padded = np.pad(rows.astype(np.int64), ((0, 0), (size - 1, 0)))
    numbers = np.zeros(rows.shape, np.int64)
    for at in range(size):
        numbers = numbers * SYMBOLS + padded[:, at : at + rows.shape[1]]
    return numbers


def is_written(rows: Array) -> Array:
    """True for each character and for the end after them."""
    return np.asarray(np.arange(rows.shape[1]) <= np.count_nonzero(rows, axis=1)[:, None])


@dataclass(frozen=True)
class Spelling(Part):
    """Character language models of each order, with Witten-Bell smoothing.

    For each order it gives the surprise a character, in nats, and the whole text's surprise less
    that of random symbols. Then what each order above the first saves over the first.
    """

    counts: Array  # of each run of symbols, with an axis for each place in the run
    smoothing: float

    def __post_init__(self) -> None:
        if set(self.counts.shape) != {SYMBOLS} or self.counts.ndim > _LONGEST_GRAM:
            raise ValueError("its counts are not those of runs of characters")

    @cached_property
    def _surprises(self) -> list[Array]:
        chances, tables = np.full(SYMBOLS, 1 / SYMBOLS, np.float32), []
        for dropped in reversed(range(self.counts.ndim)):
            counts = self.counts.sum(tuple(range(dropped)), np.float32)
            doubt = np.float32(self.smoothing) * (counts > 0).sum(-1, np.float32, keepdims=True)
            doubt += 1e-6
            chances = (counts + doubt * chances) / (counts.sum(-1, keepdims=True) + doubt)
            tables.append(-np.log(chances).ravel())
        return tables

    def __call__(self, rows: Array) -> Array:
        counted, longest = is_written(rows), grams(rows, self.counts.ndim)
        totals = np.column_stack(
            [(table[longest % len(table)] * counted).sum(1, float) for table in self._surprises]
        )
        length = counted.sum(axis=1, keepdims=True)
        saved = totals[:, :1] - totals[:, 1:]
        return np.hstack([totals / length, totals - length * np.log(SYMBOLS), saved])


@dataclass(frozen=True)
class Wording(Part):
    """The cheapest way to cut a text into words and stray characters.

    It gives the cost a character, the saving over strays alone, the number of words, the share of
    the text that they cover, the longest one's length, and the number of strays.
    """

    words: Array  # byte strings, in order
    costs: Array
    stray_cost: float

    def __post_init__(self) -> None:
        if self.words.dtype != f"S{LONGEST_WORD}" or self.words.shape != self.costs.shape:
            raise ValueError("its words are not a list with a cost for each")

    @cached_property
    def _numbers(self) -> Array:
        """With zeros after a short word, these are in the order of the words."""
        return np.asarray(symbols(self.words) @ SYMBOLS ** np.arange(LONGEST_WORD)[::-1])

    def __call__(self, rows: Array) -> Array:
        rows, length = rows.astype(np.int64), np.count_nonzero(rows, axis=1)
        places = np.arange(int(length.max(initial=0)) + 1)
        # For the text up to each place: cost, words, characters covered, longest word.
        best = np.zeros((len(places), len(rows), 4))
        best[1:, :, 0] = np.inf
        for start in places[:-1]:
            stray = best[start] + (self.stray_cost, 0, 0, 0)
            _improve(best[start + 1], np.arange(len(rows)), stray)
            live, number = np.arange(len(rows)), np.zeros(len(rows), np.int64)
            for size in range(1, min(LONGEST_WORD, places[-1] - start) + 1):
                symbol, unit = rows[live, start + size - 1], SYMBOLS ** (LONGEST_WORD - size)
                number = number + symbol * unit
                at = np.searchsorted(self._numbers, number).clip(max=len(self.words) - 1)
                excess = self._numbers[at] - number
                opens_a_word = (symbol != END) & (excess >= 0) & (excess < unit)
                is_word = opens_a_word & (excess == 0)
                longer = best[start, live[is_word]] + (0, 1, size, 0)
                longer[:, 0] += self.costs[at[is_word]]
                longer[:, 3] = longer[:, 3].clip(size)
                _improve(best[start + size], live[is_word], longer)
                live, number = live[opens_a_word], number[opens_a_word]
                if not len(live):
                    break
        cost, words, covered, longest = best[length, np.arange(len(rows))].T
        some, saving = length.clip(1), self.stray_cost * length - cost
        return np.column_stack(
            [cost / some, saving, words, covered / some, longest, length - covered]
        )


def _improve(best: Array, rows: Array, offers: Array) -> None:
    is_better = offers[:, 0] < best[rows, 0]
    best[rows[is_better]] = offers[is_better]
