"""The members of zip and tar archives, each of which can be opened at any later time.

Captures are read in order of time, so members must be reachable in any order. No archive holds a
file open meanwhile, since a folder may have thousands.
"""

import io
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from vedette.readers.content import Content

_SPOOL_IN_MEMORY = 32 << 20
_ZIP = b"PK\x03\x04"


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


class _Window(io.RawIOBase):
    """A file that is `size` bytes of whatever `read_at` reads."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read_at(self._position, max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP) or head[257:262] == b"ustar"


def in_place(path: Path) -> io.RawIOBase:
    def read_at(offset: int, size: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    return _Window(read_at, path.stat().st_size)


class Spool:
    """One unnamed temporary file, for all archives that are compressed, nested or piped."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY)  # noqa: SIM115

    def add(self, content: Content) -> io.RawIOBase:
        start = end = self._file.seek(0, io.SEEK_END)
        for piece in content.pieces():
            self._file.seek(end)  # a nested archive is read from this same file
            end += self._file.write(piece)

        def read_at(offset: int, size: int) -> bytes:
            self._file.seek(start + offset)
            return self._file.read(size)

        return _Window(read_at, end - start)

    def close(self) -> None:
        self._file.close()


def members(archive: Any) -> Iterator[Member]:
    """Damage is raised once every member that can be found has been given."""
    is_zip = archive.read(len(_ZIP)) == _ZIP
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _zip_members(stored: IO[bytes]) -> Iterator[Member]:
    if not zipfile.is_zipfile(stored):
        raise zipfile.BadZipFile("the archive is cut short or damaged: its index is missing")
    archive = zipfile.ZipFile(stored)
    for entry in archive.infolist():
        if not entry.is_dir():
            yield Member(entry.filename, entry.file_size, partial(archive.open, entry))


def _tar_members(stored: IO[bytes]) -> Iterator[Member]:
    end = stored.seek(0, io.SEEK_END)
    stored.seek(0)
    # Going on past zeros also goes on past a damaged header, so look at what was stepped over.
    archive, expected, is_whole = tarfile.TarFile(fileobj=stored, ignore_zeros=True), 0, True
    for member in archive:
        is_whole &= bool(archive.pax_headers) or _is_blank(stored, expected, member.offset)
        expected = archive.offset
        if member.isfile():
            if not member.issparse():  # of an archive that is cut short, read what there is
                member.size = min(member.size, end - member.offset_data)
            yield Member(member.name, member.size, partial(archive.fileobject, archive, member))
    if not (is_whole and _is_blank(stored, expected, end)):
        raise tarfile.ReadError("part of the archive is damaged, and its members there are lost")


def _is_blank(stored: IO[bytes], start: int, end: int) -> bool:
    stored.seek(start)
    step = tarfile.RECORDSIZE
    return not any(stored.read(min(step, end - at)).strip(b"\0") for at in range(start, end, step))
