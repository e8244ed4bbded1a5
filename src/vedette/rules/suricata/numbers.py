"""The steps that read a number from the buffer: byte_test, byte_jump, byte_extract, byte_math."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from vedette.rules.suricata.steps import FAILED, Amount, Step, Walk
from vedette.rules.suricata.syntax import Unusable, negation, number, words

Operation = Callable[[int, int], int]

_TESTS: dict[str, Operation] = {
    **{"": operator.eq, "=": operator.eq, "<": operator.lt, ">": operator.gt},
    **{"<=": operator.le, ">=": operator.ge, "&": operator.and_, "^": operator.xor},
}
_SUMS: dict[str, Operation] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, ">>": operator.rshift},
    "/": lambda one, other: one // other if other else 0,
    "<<": lambda one, other: one << min(other, 64),
}
_BASES = {"dec": 10, "hex": 16, "oct": 8}
_DIGITS = {
    10: re.compile(rb"\s*\+?(\d+)"),
    16: re.compile(rb"\s*\+?(?:0[xX])?([0-9a-fA-F]+)"),
    8: re.compile(rb"\s*\+?([0-7]+)"),
}
_MOST_BYTES, _ALL_DIGITS, _AS_WRITTEN = 23, -1, -1
_COMMON = ("relative", "big", "little", "endian", "string", *_BASES, "bitmask")


@dataclass(slots=True)
class _Field:
    """Where a number lies and how it is written."""

    size: Amount
    offset: Amount
    order: Literal["big", "little"]
    base: int  # 0 unless it is text
    mask: int

    def read(self, data: bytes, at: int, walk: Walk) -> tuple[int, int] | None:
        """The number, and where it ends."""
        start = at + walk.value(self.offset)
        end = start + min(walk.value(self.size), _MOST_BYTES)
        if self.size == _ALL_DIGITS:
            end = min(start + _MOST_BYTES, max(len(data), start + 1))
        if start < 0 or end > len(data):
            return None
        base = self.base
        if base == _AS_WRITTEN:  # as in C
            text = data[start:end].lstrip().lower()
            base = 16 if text.startswith(b"0x") else 8 if text.startswith(b"0") else 10
        if not base or start == end:
            value = int.from_bytes(data[start:end], self.order)
        elif digits := _DIGITS[base].match(data, start, end):
            value, end = int(digits[1], base), digits.end()
        else:
            return None
        return (value & self.mask) // (self.mask & -self.mask) if self.mask else value, end


@dataclass(slots=True)
class _Test(Step):
    field: _Field
    test: Operation
    other: Amount

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        if not (found := self.field.read(data, at * self.is_relative, walk)):
            return FAILED
        return self._verdict(bool(self.test(found[0], walk.value(self.other))), at)


@dataclass(slots=True)
class _Jump(Step):
    field: _Field
    multiplier: int
    alignment: int
    after: int
    origin: str | None

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        if not (found := self.field.read(data, at * self.is_relative, walk)):
            return FAILED
        origin = {"from_beginning": 0, "from_end": len(data)}.get(self.origin or "", found[1])
        end = max(origin + _aligned(found[0] * self.multiplier, self.alignment) + self.after, 0)
        return end if end <= len(data) else FAILED


@dataclass(slots=True)
class _Extract(Step):
    stores = True

    field: _Field
    name: str
    operation: Operation
    other: Amount
    alignment: int = 1

    def apply(self, data: bytes, at: int, resume: int, walk: Walk) -> int:
        if not (found := self.field.read(data, at * self.is_relative, walk)):
            return FAILED
        value = self.operation(found[0], walk.value(self.other) % (1 << 64)) % (1 << 64)
        walk.numbers[self.name] = _aligned(value, self.alignment)
        return found[1]


def _aligned(value: int, alignment: int) -> int:
    return value + -value % alignment


def amount(text: str, names: Collection[str]) -> Amount:
    return text if text in names else number(text)


def number_step(keyword: str, value: str, names: set[str]) -> Step:
    """`names` are the numbers that earlier steps store; this one's is added."""
    places, extras = _SHAPES[keyword]
    given = words(value)
    options = dict(re.split(r"\s+", f"{word} ", maxsplit=1) for word in given[len(places) :])
    options = {name: text.strip() for name, text in options.items()}
    if unknown := set(options) - {*_COMMON, *extras}:
        raise Unusable(f"{keyword} with {min(unknown)!r}", f"{keyword} {min(unknown)}")
    options |= dict(zip(places, given, strict=False))
    try:
        field, is_relative = _field(options, names), "relative" in options
        if keyword == "byte_test":
            field.size = field.size or (_ALL_DIGITS if field.base else 0)
            is_negated, sign = negation(options["oper"])
            other = amount(
                re.sub(r"^0[0-7]+$", lambda o: str(int(o[0], 8)), options["rvalue"]), names
            )
            return _Test(field, _TESTS[sign], other, is_negated=is_negated, is_relative=is_relative)
        multiplier = number(options.get("multiplier", "1"))
        alignment = max(number(options.get("align", "1") or "4"), 1)
        if keyword == "byte_jump":
            origin = next((name for name in options if name.startswith("from_")), None)
            after = number(options.get("post_offset", "0"))
            return _Jump(field, multiplier, alignment, after, origin, is_relative=is_relative)
        operation = _SUMS[options.get("oper", "*")]
        other = amount(options["rvalue"], names) if keyword == "byte_math" else multiplier
        names.add(name := options["result"])
        return _Extract(field, name, operation, other, alignment, is_relative=is_relative)
    except KeyError:
        raise Unusable(f"{keyword} lacks an argument, or its operator is not known") from None


def _field(options: dict[str, str], names: Collection[str]) -> _Field:
    bases = [base for name, base in _BASES.items() if name in (*options, options.get("string"))]
    size = amount(options["bytes"], names)
    if isinstance(size, int) and not 0 <= size <= (_MOST_BYTES if "string" in options else 8):
        raise Unusable(f"a number cannot be {size} bytes long")
    return _Field(
        size,
        amount(options["offset"], names),
        "little" if "little" in (*options, options.get("endian")) else "big",
        (bases or [_AS_WRITTEN])[0] if "string" in options else 0,
        number(options.get("bitmask", "0")),
    )


# Each keyword's arguments by place, and those by name that not all of them have.
_SHAPES = {
    "byte_test": (("bytes", "oper", "rvalue", "offset"), ()),
    "byte_jump": (
        ("bytes", "offset"),
        ("multiplier", "align", "post_offset", "from_beginning", "from_end"),
    ),
    "byte_extract": (("bytes", "offset", "result"), ("multiplier", "align")),
    "byte_math": ((), ("bytes", "offset", "oper", "rvalue", "result")),
}
NUMBER_KEYWORDS = tuple(_SHAPES)
