"""Where compiled kernels and rules are kept between runs."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs


def cache_folder(name: str, sources: Path, *inputs: bytes) -> Path | None:
    """A private folder for what the code in `sources` makes of `inputs`, if one can be written."""
    code = [path.read_bytes() for path in sorted(sources.glob("*.py"))]
    root = Path(os.environ.get("VEDETTE_CACHE_DIR") or platformdirs.user_cache_dir("vedette"))
    folder = root / f"{name}-{_digest([*code, *inputs])}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()[:24]
