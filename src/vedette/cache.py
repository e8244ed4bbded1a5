"""Where compiled kernels and rules are kept between runs."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

_KEPT, _IDLE_SECONDS = 8, 3600


def cache_folder(name: str, sources: Path, *inputs: bytes) -> Path | None:
    """A private folder for what the code in `sources` makes of `inputs`, if one can be written."""
    code = [path.read_bytes() for path in sorted(sources.glob("*.py"))]
    root = Path(os.environ.get("VEDETTE_CACHE_DIR") or platformdirs.user_cache_dir("vedette"))
    folder = root / f"{name}-{_digest([*code, *inputs])}"
    try:
        if not folder.exists():
            _make_room(root, name)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(folder)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _make_room(root: Path, name: str) -> None:
    """Rules change daily, so remove the least recently used of what has lain idle."""
    with suppress(OSError):
        used = {path: path.stat().st_mtime for path in root.glob(f"{name}-{'[0-9a-f]' * 24}")}
        for path in sorted(used, key=used.__getitem__)[:-_KEPT]:
            if time.time() - used[path] > _IDLE_SECONDS:
                shutil.rmtree(path)


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()[:24]
