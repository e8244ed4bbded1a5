"""The `pcre` keyword, within limits that no expression or input can exceed."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pcre2

from vedette.rules.suricata.steps import FAILED, Step, Walk
from vedette.rules.suricata.syntax import Unusable, negation

MATCH_LIMIT, SHORT_BYTES = 10_000, 2048
_SLOW_WALK, _SLOW_IN_ALL = 0.02, 1.0  # seconds
_FLAGS = {"i": pcre2.I, "s": pcre2.S, "m": pcre2.M, "x": pcre2.X}
_BUFFERS = {
    "U": "http.uri",
    "I": "http.uri.raw",
    "V": "http.user_agent",
    "W": "http.host",
    "Z": "http.host.raw",
    "H": "http.header",
    "D": "http.header.raw",
    "M": "http.method",
    "C": "http.cookie",
    "K": "http.cookie",
    "P": "http.request_body",
    "Q": "file.data",
    "S": "http.stat_code",
    "Y": "http.stat_msg",
}
# "/^a(b)/Ri,flow:name", where what follows the flags only names groups for the log
_VALUE = re.compile(r"/(.*)/([A-Za-z]*)\s*(?:,[\w\s:,./-]{0,300})?", re.S)
_ESCAPE = re.compile(r"\\x\{0*([0-9a-fA-F]{1,2})\}|\\x([0-9a-fA-F]{0,2})|\\.", re.S)


@dataclass(slots=True)
class Expression(Step):
    searches = True

    pattern: Any
    slow_seconds: float = 0
    clock: Callable[[], float] = time.perf_counter

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        start = at if self.is_relative else 0
        # The match limit holds for each starting point, so a long text can still take long.
        end = start + SHORT_BYTES if self.slow_seconds > _SLOW_IN_ALL else len(data)
        walk.is_given_up |= end < len(data)
        if start + resume > min(end, len(data)):
            return self._verdict(False, at)
        clock = self.clock
        began = clock()
        try:
            found = self.pattern.search(data[start:end], resume)
        except pcre2.LibraryError:
            walk.is_given_up, walk.tries = True, 0
            return FAILED
        finally:
            self._account(clock() - began, walk)
        if not found or self.is_negated:
            return self._verdict(bool(found), at)
        walk.resume = found.start() + 1
        return int(start + found.end())

    def _account(self, seconds: float, walk: Walk) -> None:
        walk.seconds += seconds
        if walk.seconds < _SLOW_WALK:
            return
        if self.clock is not time.thread_time:  # dearer, but blind to other programs' load
            self.clock, walk.seconds = time.thread_time, 0
            return
        self.slow_seconds += seconds
        if self.slow_seconds > _SLOW_IN_ALL:
            walk.tries = min(walk.tries, 1)


def expression(value: str) -> tuple[Expression, str | None]:
    """The step, and the buffer that its flags name."""
    is_negated, value = negation(value)
    if not (parts := _VALUE.fullmatch(value.removeprefix('"').removesuffix('"'))):
        raise Unusable("pcre is not of the form /expression/flags, with any semicolon escaped")
    source, letters = _ESCAPE.sub(_two_digits, parts[1]), parts[2]
    if unknown := set(letters) - {*_FLAGS, *_BUFFERS, *"RBOAEG"}:
        raise Unusable(f"pcre has no flag {min(unknown)}")
    if "E" in letters and "m" not in letters and re.search(r"(?<!\\)\$\)*$", source):
        source = re.sub(r"\$(\)*)$", r"\\z\1", source)
    source = rf"\G(?:{source})" if "A" in letters else source
    source = f"(*LIMIT_MATCH={MATCH_LIMIT}){'(?U)' * ('G' in letters)}{source}"
    try:
        flags = sum(_FLAGS.get(letter, 0) for letter in set(letters))
        pattern = pcre2.compile(source.encode(errors="surrogateescape"), flags)
    except pcre2.LibraryError as error:
        raise Unusable(f"pcre does not compile: {str(error).rpartition('; ')[2]}") from None
    buffer = next((_BUFFERS[letter] for letter in letters if letter in _BUFFERS), None)
    return Expression(pattern, is_negated=is_negated, is_relative="R" in letters), buffer


def _two_digits(escape: re.Match[str]) -> str:
    """The Python binding reads only this spelling of a byte."""
    return rf"\x{escape[1] or escape[2]:0>2}" if escape[0].startswith(r"\x") else escape[0]
