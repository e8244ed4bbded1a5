"""The YAML documents of a file, with their lines, and within limits.

They are built from the parser's events: PyYAML's own loader recurses without a limit, gives no
lines, and follows YAML 1.1 in reading `no`, `010` and `12:30` as things other than text.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from vedette.rules.sigma.rule import RefusedError

MOST_DEPTH, MOST_CHARACTERS = 16, 4_000_000  # of a document, with its aliases written out
MOST_GROWTH = 100  # of a file, by aliases
_EACH_VALUE = 20  # what a value counts for, beside its characters
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,18})|0x[0-9a-fA-F]{1,16})|-?[0-9]{1,18}\.[0-9]{1,18}")


class Map(dict[str, Any]):
    """A mapping that knows the line of each key."""

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class Whole(int):
    """A number that keeps its spelling, as a search for `0x10` is not one for `16`."""

    text: str


class Decimal(float):
    text: str


class Document(NamedTuple):
    line: int
    content: Any


def documents_in(text: str) -> Iterator[Document]:
    """A fault is raised once the documents before it have been given."""
    events = yaml.parse(text, yaml.CSafeLoader)
    builder = _Builder(events, MOST_GROWTH * len(text))
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(events)
                yield Document(_line(first), builder.document(first))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RefusedError("invalid YAML", f"not valid YAML: {error.problem}", line) from error
    except yaml.YAMLError as error:
        reason = f"not valid YAML: {str(error).splitlines()[0]}"
        raise RefusedError("invalid YAML", reason, 1) from error


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Builder:
    def __init__(self, events: Iterator[Any], allowance: int) -> None:
        self._allowance = allowance
        self._events, self._size, self._deepest = events, 0, 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # with their size and depth

    def document(self, first: Any) -> Any:
        self._size, self._anchors = 0, {}
        return self.value(first, 0)

    def value(self, event: Any, depth: int) -> Any:
        before, kind = self._size, type(event)
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                reason = f"the alias *{event.anchor} names nothing that ends before it"
                raise RefusedError("invalid YAML", reason, _line(event))
            value, size, below = self._anchors[event.anchor]
            self._grow(event, size, depth + below)
            self._allowance -= size
            if self._allowance < 0:
                reason = f"its aliases make the file more than {MOST_GROWTH} times as large"
                raise RefusedError("too large", reason, _line(event))
            return value
        deepest, self._deepest = self._deepest, depth
        if kind is yaml.ScalarEvent:
            self._grow(event, _EACH_VALUE + len(event.value), depth)
            value = _plain(event.value) if event.implicit[0] else event.value
        else:
            self._grow(event, _EACH_VALUE, depth)
            value = self._map(depth) if kind is yaml.MappingStartEvent else self._list(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > MOST_CHARACTERS:
            reason = f"written out, it has more than {MOST_CHARACTERS:,} characters"
            raise RefusedError("too large", reason, _line(event))
        if depth > MOST_DEPTH:
            raise RefusedError("too deep", f"it nests more than {MOST_DEPTH} deep", _line(event))

    def _list(self, depth: int) -> list[Any]:
        items = []
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            items.append(self.value(event, depth + 1))
        return items

    def _map(self, depth: int) -> Map:
        items, merged = Map(), []
        while type(event := next(self._events)) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent or event.value in items:
                fault = "is given twice" if type(event) is yaml.ScalarEvent else "is not text"
                raise RefusedError("invalid YAML", f"a key {fault}", _line(event))
            self._size += len(event.value)
            value = self.value(next(self._events), depth + 1)
            if event.value == "<<":
                merged = value if isinstance(value, list) else [value]
            else:
                items[event.value], items.lines[event.value] = value, _line(event)
        for other in merged:
            if not isinstance(other, Map):
                raise RefusedError("invalid YAML", "<< takes only maps", _line(event))
            for key in (key for key in other if key not in items):
                items[key], items.lines[key] = other[key], other.lines[key]
        return items


def _plain(text: str) -> object:
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        value = Whole(text, 0) if number[1] else Decimal(text)
        value.text = text
        return value
    return text
