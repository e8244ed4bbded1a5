"""Finding an input of a case again, and making sure that it is still the same."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from vedette.errors import CaseError
from vedette.readers import formats
from vedette.readers.content import Content
from vedette.readers.sources import find_sources
from vedette.results import Input, PassedOver

_T = TypeVar("_T")
Fill = Callable[[memoryview], int]


def file_of(name: str) -> str | None:
    """The absolute path of the file that an input is, or of the archive that it is in."""
    files = (path for path in (Path(name), *Path(name).parents) if os.path.isfile(path))  # noqa: PTH113 - it bears any name
    return next((str(path.resolve()) for path in files), None)


def reread(
    original: Input, file: str | None, elsewhere: Sequence[str], read: Callable[[Fill], _T]
) -> _T:
    """What `read` makes of the input's bytes. A file that has only grown counts as the same."""
    file = file or file_of(original.path)
    is_there = file is not None and Path(file).is_file()
    with ExitStack() as cleanup:
        found = find_sources([*([file] if file and is_there else []), *elsewhere], cleanup)
        sources = [
            each[0]
            for each in found
            if not isinstance(each, PassedOver) and formats.recognise(each[1]) == original.format
        ]
        name = Path(original.path).name
        for source in sorted(sources, key=lambda each: Path(each.name).name != name):
            with source.open() as content:
                checked = _Checked(content, original.bytes or 0)
                result = read(checked.fill)
                if checked.digest() == original.sha256:
                    return result
    if is_there:
        raise CaseError("it has changed since it was scanned, so its packets are not given", file)
    if original.path == "-":
        raise CaseError("the capture came from standard input, so its packets were not kept")
    raise CaseError(
        "it is gone; put it back, or scan it into the case from where it is", file or original.path
    )


class _Checked:
    """The first `size` bytes of some content, hashed as they are read."""

    def __init__(self, content: Content, size: int) -> None:
        self._content, self._left, self._hash = content, size, hashlib.sha256()

    def fill(self, buffer: memoryview) -> int:
        size = self._content.fill(buffer[: self._left])
        self._left -= size
        self._hash.update(buffer[:size])
        return size

    def digest(self) -> str:
        buffer = memoryview(bytearray(1 << 20))
        while self.fill(buffer):
            pass
        return self._hash.hexdigest()
