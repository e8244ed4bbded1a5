"""The steps by which a rule walks through a buffer, and the search for a way through them all."""

import re
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

from vedette.rules.suricata.ranges import Ranges

FAILED = -1
_MOST_TRIES = 3000  # Suricata's limit too
_BYTES_A_TRY = 64  # what decoding costs of them
_BASE64 = re.compile(rb"[A-Za-z0-9+/]*")

Amount = int | str  # a number, or the name of one that an earlier step has read


class Walk:
    """What one rule's steps share while they look at one message."""

    __slots__ = ("is_given_up", "numbers", "resume", "seconds", "tries")

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.resume = 0  # where the last step would look next, if later ones fail
        self.tries = _MOST_TRIES
        self.seconds = 0.0  # spent in regular expressions
        self.is_given_up = False

    def restart(self) -> None:
        self.tries = _MOST_TRIES

    def value(self, amount: Amount) -> int:
        return amount if isinstance(amount, int) else self.numbers.get(amount, 0)


@dataclass(slots=True, kw_only=True)
class Step:
    searches: ClassVar[bool] = False  # it may match in several places
    stores: ClassVar[bool] = False  # it reads a number for later steps

    is_negated: bool = False
    is_relative: bool = False
    is_retried: bool = False  # a later step starts from where this one ends
    is_decisive: bool = False  # if it fails, no other way through the earlier steps can help

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        """Where the next step starts, or FAILED."""
        raise NotImplementedError

    def _verdict(self, is_met: bool, at: int) -> int:
        return at if is_met != self.is_negated else FAILED


lowered = lru_cache(maxsize=32)(bytes.lower)


@dataclass(slots=True)
class Content(Step):
    searches = True

    text: bytes
    ignores_case: bool = False
    offset: Amount = 0
    depth: Amount = 0
    distance: Amount = 0
    within: Amount = 0
    ends_buffer: bool = False
    is_fast: bool = False  # the author's choice for the prefilter

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        start, length = (
            (self.distance, self.within) if self.is_relative else (self.offset, self.depth)
        )
        start = (start if isinstance(start, int) else walk.value(start)) + at * self.is_relative
        end = max(start + walk.value(length), 0) if length else len(data)
        start = max(start, resume, len(data) - len(self.text) if self.ends_buffer else 0)
        found = (lowered(data) if self.ignores_case else data).find(self.text, start, end)
        if self.is_negated:
            return at if found < 0 else FAILED
        walk.resume = found + 1
        return found + len(self.text) if found >= 0 else FAILED


@dataclass(slots=True)
class Size(Step):
    sizes: Ranges

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        return self._verdict(len(data) in self.sizes, at)


@dataclass(slots=True)
class DataAt(Step):
    position: Amount

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        needed = walk.value(self.position) + (at if self.is_relative else 1)
        return self._verdict(needed <= len(data), at)


@dataclass(slots=True)
class Base64(Step):
    """Decodes part of the buffer, and has steps of its own for the result."""

    size: int = 0
    offset: int = 0
    steps: list[Step] = field(default_factory=list)

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        start = self.offset + (at if self.is_relative else 0)
        run = _BASE64.match(data, max(start, 0), start + self.size if self.size else len(data))
        text = run[0] if run else b""
        walk.tries = max(walk.tries - len(text) // _BYTES_A_TRY, 1)
        decoded = b64decode(text[: len(text) - (len(text) % 4 == 1)] + b"==")
        return self._verdict(bool(decoded) and holds(self.steps, decoded, walk), at)


def prepare(steps: Sequence[Step]) -> None:
    """Work out which steps are worth trying again."""
    has_only_contents, has_numbers = True, False
    for index, step in enumerate(steps):
        following = next((each for each in steps[index + 1 :] if not isinstance(each, Size)), None)
        is_relied_on = following is not None and following.is_relative
        step.is_retried = step.searches and is_relied_on and not step.is_negated
        is_open = isinstance(step, Content) and not (step.within or step.is_negated)
        step.is_decisive = (is_open and has_only_contents) or not (step.is_relative or has_numbers)
        has_only_contents &= isinstance(step, Content | Size)
        has_numbers |= step.stores
        if isinstance(step, Base64):
            prepare(step.steps)


def holds(steps: Sequence[Step], data: bytes, walk: Walk, first: int = 0, at: int = 0) -> bool:
    for index in range(first, len(steps)):
        step = steps[index]
        end = step.apply(data, at, 0, walk)
        if end == FAILED:
            walk.tries = 0 if step.is_decisive and first else walk.tries
            return False
        if not step.is_retried:
            at = end
            continue
        while end != FAILED:
            resume = walk.resume
            if holds(steps, data, walk, index + 1, end):
                return True
            walk.is_given_up |= walk.tries == 1
            walk.tries -= 1
            end = step.apply(data, at, resume, walk) if walk.tries > 0 else FAILED
        return False
    return True
