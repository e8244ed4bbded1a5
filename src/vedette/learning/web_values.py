"""Scores the decoded values of web requests, and says where in one the attack lies."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vedette.errors import ModelError
from vedette.learning.model import Model
from vedette.learning.parts.grams import CharacterRuns
from vedette.learning.parts.part import Array
from vedette.web.syntax import has_syntax

WINDOW = 128  # long enough for a payload's grammar
SURE = 0.9  # from this score on, one value is enough to act on
_STEP = WINDOW * 3 // 4
# Words around a short payload would drown it, so what follows a way out of text is also seen alone.
_CLOSE_UP, _LEAD = re.compile(r"""(?:["<;|`]|'(?![a-z]{1,2} [a-z])|\$[({]|&&).{8,40}""", re.S), 2
_AT_ONCE = 1024  # their runs then fit in the processor's cache


class Verdict(NamedTuple):
    at: int  # which of the values
    score: float
    attack: str
    excerpt: str


def windows(value: str) -> list[str]:
    """The overlapping stretches of a value that hold any syntax, then its close-ups."""
    if len(value) > WINDOW:
        value = " ".join(value.split())
    starts = [*range(0, len(value) - WINDOW, _STEP), max(len(value) - WINDOW, 0)]
    wide = list(filter(has_syntax, (value[start : start + WINDOW] for start in starts)))
    if len(value) <= WINDOW // 2:
        return wide
    return wide + [value[max(at.start() - _LEAD, 0) : at.end()] for at in _CLOSE_UP.finditer(value)]


def text_matrix(texts: Sequence[str]) -> Array:
    """A byte for each character. Zero ends a row, so a zero byte is written as a one."""
    points = np.array([text.replace("\0", "\1") for text in texts], np.str_)
    shape = len(texts), points.itemsize // 4
    return np.asarray(points.view(np.uint32).reshape(shape).clip(max=255), np.uint8)


def verdicts(model: Model, values: Sequence[str], threshold: float | None = None) -> list[Verdict]:
    """The values whose worst window reaches the threshold, which by default is the card's."""
    if not isinstance(part := model.part, CharacterRuns):
        raise ModelError("it is not a model of web values")
    threshold = min(model.card.threshold if threshold is None else threshold, 1 - 1e-12)
    least = math.log(max(threshold, 1e-12) / (1 - threshold))
    stretches = [(at, window) for at, value in enumerate(values) for window in windows(value)]
    worst: dict[int, Verdict] = {}
    for start in range(0, len(stretches), _AT_ONCE):
        batch = stretches[start : start + _AT_ONCE]
        matrix = text_matrix([window for _, window in batch])
        flagged = np.flatnonzero(part.log_odds(matrix)[:, 0] >= least)
        if not len(flagged):
            continue
        chances = part(matrix[flagged])
        kinds = chances[:, 1:].argmax(axis=1) + 1
        for row, clean, kind in zip(flagged, chances[:, 0].tolist(), kinds, strict=True):
            at, window = batch[row]
            if at not in worst or worst[at].score < 1 - clean:
                worst[at] = Verdict(at, 1 - clean, model.card.classes[kind], window)
    return list(worst.values())
