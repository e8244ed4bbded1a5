"""Paths to sources: walks folders and archives, and takes in standard input and pipes."""

import io
import os
import re
import stat
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from vedette.errors import InputError
from vedette.readers.content import Allowance, Content
from vedette.results import PassedOver

STANDARD_INPUT = "-"
MAX_ARCHIVE_DEPTH = 4
MAX_MEMBERS = 100_000
_SPOOL_IN_MEMORY = 32 << 20
# zipfile reports a password as a RuntimeError, and an unknown method as a subclass of that.
_UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class Source:
    """One file's worth of evidence, wherever it lies."""

    name: str
    stored_bytes: int
    open: Callable[[], Content]
    is_rereadable: bool = True


Found = tuple[Source, bytes] | PassedOver  # a source comes with its first bytes


def find_sources(paths: Iterable[str | Path], cleanup: ExitStack) -> Iterator[Found]:
    """Every file under the paths. Sources can be opened until `cleanup` is closed."""
    names = list(dict.fromkeys(map(str, paths)))
    for name in names:
        if name != STANDARD_INPUT and not os.path.exists(name):  # noqa: PTH110 - "" is not "."
            raise InputError("no such file or folder", _text(name))
    for name in names:
        path = Path(name)
        if name == STANDARD_INPUT:
            yield from _pipe(name, lambda: os.fdopen(os.dup(sys.stdin.fileno()), "rb"), cleanup)
        elif path.is_dir():
            yield from _folder(path, cleanup)
        elif path.is_file():
            yield from _file(path, cleanup)
        else:
            yield from _pipe(_text(name), partial(io.FileIO, path), cleanup)


def _text(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _unreadable(name: str, error: Exception) -> PassedOver:
    reason = str(getattr(error, "strerror", None) or error)
    return PassedOver(path=name, reason="it needs a password" if "encrypted" in reason else reason)


def _in_counting_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def _folder(top: Path, cleanup: ExitStack) -> Iterator[Found]:
    folders = [top]
    while folders:
        folder = folders.pop(0)
        try:
            paths = sorted(folder.iterdir(), key=_in_counting_order)
        except OSError as error:
            yield _unreadable(_text(folder), error)
            continue
        for path in paths:
            if stat.S_ISDIR(path.lstat().st_mode):
                folders.append(path)
            elif path.is_file():
                yield from _file(path, cleanup)
            else:
                reason = "a link to a folder" if path.is_dir() else "not a regular file"
                yield PassedOver(path=_text(path), reason=reason)


def _file(path: Path, cleanup: ExitStack) -> Iterator[Found]:
    size = path.stat().st_size
    yield from _inspect(_text(path), size, partial(io.FileIO, path), Allowance(size), 0, cleanup)


def _pipe(name: str, open_stored: Callable[[], IO[bytes]], cleanup: ExitStack) -> Iterator[Found]:
    allowance = Allowance(0)
    try:
        content = cleanup.enter_context(Content(open_stored(), allowance, is_outermost=True))
        if _is_archive(content.head):
            yield from _members(name, _spooled(content, cleanup), allowance, 0, cleanup)
        else:
            yield Source(name, 0, lambda: content, is_rereadable=False), content.head
    except _UNREADABLE as error:
        yield _unreadable(name, error)


def _is_archive(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar"


def _inspect(
    name: str,
    size: int,
    open_stored: Callable[[], IO[bytes]],
    allowance: Allowance,
    depth: int,
    cleanup: ExitStack,
) -> Iterator[Found]:
    source = Source(name, size, lambda: Content(open_stored(), allowance, is_outermost=depth == 0))
    try:
        with source.open() as content:
            if content.damage and not content.head:
                yield PassedOver(path=name, reason=content.damage)
            elif not _is_archive(content.head):
                yield source, content.head
            elif depth == MAX_ARCHIVE_DEPTH:
                yield PassedOver(path=name, reason=f"archives nested more than {depth} deep")
            else:
                is_seekable = depth == 0 and not content.is_compressed
                stored = (
                    cleanup.enter_context(open_stored())
                    if is_seekable
                    else _spooled(content, cleanup)
                )
                yield from _members(name, stored, allowance, depth, cleanup)
                if content.damage:
                    yield PassedOver(path=f"the rest of {name}", reason=content.damage)
    except _UNREADABLE as error:
        yield _unreadable(name, error)


def _spooled(content: Content, cleanup: ExitStack) -> IO[bytes]:
    """Captures are read in order of time, so members must be reachable in any order."""
    spool = cleanup.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY))  # noqa: SIM115
    for piece in content.pieces():
        spool.write(piece)
    spool.seek(0)
    return spool


def _members(
    name: str, stored: IO[bytes], allowance: Allowance, depth: int, cleanup: ExitStack
) -> Iterator[Found]:
    for number, (member, size, open_stored) in enumerate(_listing(stored, cleanup)):
        if number == MAX_MEMBERS:
            yield PassedOver(path=f"the rest of {name}", reason=f"more than {number:,} members")
            return
        member_name = f"{name}/{_text(member).removeprefix('./')}"
        yield from _inspect(member_name, size, open_stored, allowance, depth + 1, cleanup)


def _listing(
    stored: IO[bytes], cleanup: ExitStack
) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
    is_zip = stored.read(2) == b"PK" and stored.read(2) == b"\x03\x04"
    stored.seek(0)
    if is_zip:
        archive = cleanup.enter_context(zipfile.ZipFile(stored))
        for entry in archive.infolist():
            if not entry.is_dir():
                yield entry.filename, entry.file_size, partial(archive.open, entry)
    else:
        end = stored.seek(0, os.SEEK_END)
        stored.seek(0)
        tar = cleanup.enter_context(tarfile.TarFile(fileobj=stored))
        for member in tar:
            if member.isfile():
                if not member.issparse():  # of an archive that is cut short, read what there is
                    member.size = min(member.size, end - member.offset_data)
                yield member.name, member.size, partial(tar.fileobject, tar, member)
