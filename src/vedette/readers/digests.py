"""SHA-256 of some content, and of its beginnings, by which a case knows a file that has grown."""

import hashlib
from collections.abc import Iterable


class Digests:
    def __init__(self, lengths: Iterable[int]) -> None:
        self.size = 0
        self.beginnings: set[str] = set()
        self._lengths = sorted(set(lengths), reverse=True)
        self._hash = hashlib.sha256()

    def update(self, piece: memoryview) -> None:
        while self._lengths and self._lengths[-1] <= self.size + len(piece):
            cut = self._lengths.pop() - self.size
            self._add(piece[:cut])
            self.beginnings.add(self.whole)
            piece = piece[cut:]
        self._add(piece)

    def _add(self, piece: memoryview) -> None:
        self._hash.update(piece)
        self.size += len(piece)

    @property
    def whole(self) -> str:
        return self._hash.hexdigest()
