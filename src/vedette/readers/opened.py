"""One input while it is read: its bytes, its tally, its digests, and progress through it."""

from vedette import phrases
from vedette.progress import Progress
from vedette.readers.content import Content
from vedette.readers.digests import Digests
from vedette.readers.sources import Source
from vedette.readers.tally import Tally
from vedette.results import Input

_MORE_THAN_A_PACKET = 2000


class Opened:
    """Closes its file as soon as that has been read to the end."""

    def __init__(
        self, name: str, format: str, source: Source, progress: Progress, digests: Digests | None
    ) -> None:
        self.name, self.tally, self.digests = name, Tally(), digests
        self.size = 0
        self.format, self._progress = format, progress
        self._shown = 0
        self._damage: str | None = None
        try:
            self._content: Content | None = source.open()
        except OSError as error:  # rotated away since it was found
            self._content, self._damage = None, error.strerror

    @property
    def head(self) -> bytes:
        """Its first bytes, until it has been read to the end."""
        return self._content.head if self._content else b""

    def starts_with(self, prefix: bytes) -> bool:
        return self.head.startswith(prefix)

    def fill(self, buffer: memoryview) -> int:
        """Fill the buffer. A smaller count than its size means that the input has ended."""
        if (content := self._content) is None:
            return 0
        size = content.fill(buffer)
        self.size += size
        self._progress.advance(content.stored_bytes_read - self._shown)
        self._shown, self._damage = content.stored_bytes_read, content.damage
        if self.digests:
            self.digests.update(buffer[:size])
        if size < len(buffer):
            self.close()
        return size

    def close(self) -> None:
        if self._content:
            self._content.close()
            self._content = None

    def account(self) -> Input:
        problems = [self.tally.problem, self._damage and f"byte {self.size:,}: {self._damage}"]
        if self.tally.lost_bytes > _MORE_THAN_A_PACKET:
            problems.append(f"{phrases.size(self.tally.lost_bytes)} held no readable record")
        return Input(
            path=self.name,
            format=self.format,
            records=self.tally.records,
            skipped=self.tally.skipped,
            problem="; ".join(filter(None, problems)) or None,
            bytes=self.digests.size if self.digests else None,
            sha256=self.digests.whole if self.digests else None,
        )
