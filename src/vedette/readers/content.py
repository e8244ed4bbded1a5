"""The uncompressed bytes of one file, archive member or pipe."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, Self

import xopen

HEAD_BYTES = 1 << 16
MAX_EXPANSION, ALWAYS_ALLOWED = 500, 256 << 20
# A decompressor that meets damage loses the read in progress, so reads are kept short.
_READ_BYTES = 1 << 18


@dataclass
class Allowance:
    """How far everything inside one file has expanded, which is what stops a bomb."""

    stored: int
    expanded: int = 0

    @property
    def is_spent(self) -> bool:
        return self.expanded > max(ALWAYS_ALLOWED, MAX_EXPANSION * self.stored)


class _Counted(io.RawIOBase):
    """Counts what is read. It has no name, so that xopen goes by content and not by extension."""

    def __init__(self, stored: IO[bytes]) -> None:
        self._stored: Any = stored
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stored.readinto(buffer)
        self.count += size
        return size


class Content:
    """Reads to the end or to the first damage, which it keeps in `damage` instead of raising."""

    def __init__(self, stored: IO[bytes], allowance: Allowance, is_outermost: bool) -> None:
        self.damage: str | None = None
        self._stored, self._allowance, self._is_outermost = stored, allowance, is_outermost
        self._counted = _Counted(stored)
        self._buffered = io.BufferedReader(self._counted)
        self._stream: Any = None
        head = bytearray(HEAD_BYTES)
        self.head = self._unread = bytes(head[: self._read(memoryview(head))])

    @property
    def is_compressed(self) -> bool:
        return self._stream is not self._buffered

    @property
    def stored_bytes_read(self) -> int:
        return self._counted.count

    def fill(self, buffer: memoryview) -> int:
        """Fill the buffer. A smaller count than its size means that the content has ended."""
        size = min(len(self._unread), len(buffer))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size + self._read(buffer[size:])

    def pieces(self) -> Iterator[memoryview]:
        """All that is left. Each piece is good until the next."""
        buffer = memoryview(bytearray(_READ_BYTES))
        while size := self.fill(buffer):
            yield buffer[:size]

    def _read(self, buffer: memoryview) -> int:
        size = 0
        while size < len(buffer) and not self.damage:
            try:
                self._stream = self._stream or xopen.xopen(self._buffered, "rb", threads=0)
                count = self._stream.readinto1(buffer[size : size + _READ_BYTES])
            except EOFError:
                self.damage = "the compressed data is cut short"
                break
            except Exception as error:  # each decompressor has an error type of its own
                self.damage = f"it cannot be read further: {error}"
                break
            if not count:
                break
            size += count
            self._allowance.expanded += count
            if self._is_outermost:  # a pipe's size is known only as far as it has been read
                self._allowance.stored = max(self._allowance.stored, self._counted.count)
            if self._allowance.is_spent:
                self.damage = f"it expands more than {MAX_EXPANSION} times; unpack it first"
        return size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        (self._stream or self._buffered).close()
        self._stored.close()
