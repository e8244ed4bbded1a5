"""Reading numbers and words from untrusted bytes. Whatever lies outside a view reads as zero."""

import numpy as np

from vedette.readers.capture.kernels.jit import Bytes, slicer, step

CR, LF, SPACE = 13, 10, 32
IPV4_MAPPED = 0xFFFF << 32  # IPv4 addresses are held as ::ffff:a.b.c.d


def literal(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8).copy()


@step
def u8(view: Bytes, at: int) -> int:
    return np.int64(view[at]) if 0 <= at < len(view) else 0  # type: ignore[return-value]


@step
def u16(view: Bytes, at: int) -> int:
    return u8(view, at) << 8 | u8(view, at + 1)


@step
def u32(view: Bytes, at: int) -> int:
    if at < 0 or at + 4 > len(view):
        return 0
    word = view[at : at + 4]
    return u16(word, 0) << 16 | u16(word, 2)


@step
def u64(view: Bytes, at: int) -> int:
    return u32(view, at) << 32 | u32(view, at + 4)


@step
def ordered16(view: Bytes, at: int, big_endian: bool) -> int:
    return u16(view, at) if big_endian else little16(view, at)


@step
def ordered32(view: Bytes, at: int, big_endian: bool) -> int:
    return u32(view, at) if big_endian else little32(view, at)


@step
def little16(view: Bytes, at: int) -> int:
    return u8(view, at + 1) << 8 | u8(view, at)


@step
def little32(view: Bytes, at: int) -> int:
    return little16(view, at + 2) << 16 | little16(view, at)


@step
def copy(target: Bytes, source: Bytes) -> int:
    """Copy as much as fits, front to back, and return how much that was."""
    size = min(len(target), len(source))
    for at in range(size):
        target[at] = source[at]
    return size


@step
def find(view: Bytes, byte: int, start: int) -> int:
    """Where `byte` next is, or the view's length."""
    for at in range(max(start, 0), len(view)):
        if view[at] == byte:
            return at
    return len(view)


@step
def common_start(view: Bytes, word: Bytes) -> int:
    """How many bytes the view shares with the start of a lower-case word, in either case."""
    size = min(len(view), len(word))
    for at in range(size):
        byte = u8(view, at)
        if (byte + 32 if 65 <= byte <= 90 else byte) != word[at]:
            return at
    return size


@step
def starts_with(view: Bytes, word: Bytes) -> bool:
    return common_start(view, word) == len(word)


@step
def may_start_with(view: Bytes, word: Bytes) -> bool:
    """True also while the view is too short to tell."""
    return common_start(view, word) == min(len(view), len(word))


@step
def _text_span(view: Bytes) -> tuple[int, int]:
    start, end = 0, len(view)
    while start < end and view[start] <= SPACE:
        start += 1
    while end > start and view[end - 1] <= SPACE:
        end -= 1
    return start, end


@slicer
def trimmed(view: Bytes) -> Bytes:
    start, end = _text_span(view)
    return view[start:end]


@step
def number(view: Bytes, base: int) -> int:
    """The number that the view's leading digits spell, or -1. Huge ones stop growing."""
    value = -1
    for at in range(len(view)):
        byte = u8(view, at)
        digit = byte - 48 if 48 <= byte <= 57 else (byte | 32) - 87 if byte >= 65 else base
        if digit >= base:
            break
        value = min(max(value, 0) * base + digit, 1 << 56)
    return value
