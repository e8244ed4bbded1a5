"""Chooses one text for each rule, and finds all of them at once with Hyperscan."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import hyperscan

from vedette.rules.suricata.buffers import PAYLOAD, Buffer
from vedette.rules.suricata.rule import Rule
from vedette.rules.suricata.steps import Content, Step

_LONGEST = 96
_ALIKE_EVERYWHERE = ("http.method", "http.stat_code", "http.protocol", "http.header_names")


class Literal(NamedTuple):
    text: bytes
    ignores_case: bool


def required(steps: Iterable[Step]) -> Iterator[Content]:
    return (step for step in steps if isinstance(step, Content) and not step.is_negated)


def rarest(rule: Rule) -> tuple[Buffer, Literal | None]:
    """The buffer by which to find the rule, and the text there if it has one worth looking for."""
    buffers = [each for each in rule.inspections if (each.name != PAYLOAD) == rule.has_buffers]
    choices = [
        (buffer, content) for buffer in buffers for content in required(rule.inspections[buffer])
    ]
    if not rule.has_buffers:
        choices = [each for each in choices if _is_rare_in_streams(each[1])]
    if not choices:
        return (buffers or [Buffer(PAYLOAD)])[0], None
    buffer, content = max(choices, key=lambda choice: _rarity(*choice))
    return buffer, Literal(content.text[:_LONGEST], content.ignores_case)


def _is_rare_in_streams(content: Content) -> bool:
    """Chance would find a short text, or one that is mostly padding, in most of them."""
    if content.depth:  # for a short one, the kernel has only one place to look
        return len(content.text) > 3 and len(set(content.text)) > 2
    return len(content.text) > 2 and len(content.text.translate(None, b"\0\1\xff \r\n")) > 1


def _rarity(buffer: Buffer, content: Content) -> tuple[bool, bool, int]:
    variety = 3 * len(set(content.text)) + len(content.text)
    return content.is_fast, buffer.name not in _ALIKE_EVERYWHERE, variety


def compiled(literals: dict[Literal, int], is_once: bool) -> bytes:
    """A database that reports each literal by its number: everywhere, or only once a scan."""
    once = hyperscan.HS_FLAG_SINGLEMATCH * is_once
    database = hyperscan.Database()
    database.compile(
        # Escaped, since the binding ends a plain literal at its first zero byte.
        [rf"\x{each.text.hex(' ')}".replace(" ", r"\x").encode() for each in literals],
        ids=list(literals.values()),
        flags=[once | hyperscan.HS_FLAG_CASELESS * each.ignores_case for each in literals],
    )
    return hyperscan.dumpb(database)


def _note_number(number: int, start: int, end: int, flags: int, found: list[int]) -> None:
    found.append(number)


class Searcher:
    """For one thread."""

    def __init__(self, stored: bytes) -> None:
        self._database: Any = hyperscan.loadb(stored, hyperscan.HS_MODE_BLOCK)
        self._database.scratch = hyperscan.Scratch(self._database)

    def numbers(self, data: bytes | memoryview) -> list[int]:
        found: list[int] = []
        self._database.scan(data, _note_number, 0, found)
        return found

    def places(self, data: memoryview, most: int) -> list[int] | None:
        """Each find as its end, times 2 ** 32, plus its number. None if there are too many."""
        found: list[int] = []

        def note(number: int, start: int, end: int, flags: int, context: object) -> bool:
            found.append(end << 32 | number)
            return len(found) > most

        try:
            self._database.scan(data, note)
        except hyperscan.ScanTerminated:
            return None
        return found
