"""Writing a file so that it is either whole or untouched."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette.errors import OutputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` once the block has succeeded."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch()
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"cannot be written: {error.strerror or error}", path) from error
