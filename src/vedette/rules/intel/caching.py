"""Compiled indicators, kept between runs.

A set of paths has one place, so a feed that is fetched daily does not fill the disk. It is good for
as long as no file's size, times or inode change, which takes no reading to find out.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from vedette import __version__
from vedette.atomic import replacing
from vedette.cache import cache_folder
from vedette.errors import OutputError
from vedette.results import PassedOver, stable_id
from vedette.rules.intel.indicators import Indicators, Listed, Summary

_LEAST_BYTES = 1 << 16  # less is compiled about as quickly as it is fetched
_TABLES = ("entries", "networks", "refused")
_FAULTS = (OSError, ValueError, OutputError, pl.exceptions.PolarsError)


class Place(NamedTuple):
    folder: Path
    stamp: str

    def file(self, name: str) -> Path:
        return self.folder / f"{self.stamp}-{name}"


def place_for(paths: list[str]) -> Place | None:
    """None for what is not worth keeping, or could change unnoticed."""
    try:
        files = {file: file.stat() for path in paths for file in _files(path)}
    except OSError:
        return None
    if sum(each.st_size for each in files.values()) < _LEAST_BYTES:
        return None
    if any(map(_is_fresh, files.values())):
        return None
    names = (os.fsencode(name) for path in paths for name in (path, Path(path).absolute()))
    folder = cache_folder("intel", Path(__file__).parent, *names)
    facts = (
        (os.fsencode(file), each.st_size, each.st_mtime_ns, each.st_ctime_ns, each.st_ino)
        for file, each in files.items()
    )
    return Place(folder, stable_id(__version__, pl.__version__, *facts)) if folder else None


def _files(path: str) -> list[Path]:
    if path == "-" or not (Path(path).is_file() or Path(path).is_dir()):
        raise OSError("a pipe has no times to go by")
    return [Path(path), *sorted(Path(path).rglob("*"))]


def _is_fresh(file: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock would leave the same times."""
    tick = 0.02 if file.st_ctime_ns % 10**9 else 2
    return abs(time.time() - file.st_ctime) < tick


def fetched(place: Place) -> Indicators | None:
    try:
        files, passed_over, loaded, causes = json.loads(place.file("summary").read_bytes())
        entries, networks, refused = (_mapped(place.file(name)) for name in _TABLES)
        summary = Summary(
            [Listed(*each) for each in files],
            [PassedOver(**each) for each in passed_over],
            loaded,
            [tuple(each) for each in causes],
        )
        return Indicators(summary, entries, networks.collect(), refused)
    except _FAULTS:
        return None


def _mapped(path: Path) -> pl.LazyFrame:
    """Polars keeps the open file, so another run may replace it meanwhile."""
    with path.open("rb") as file:
        rows = pl.scan_parquet(file)
        rows.collect_schema()
    return rows


def keep(indicators: Indicators, place: Place) -> None:
    """A full disk costs only the next run's time."""
    with suppress(*_FAULTS):
        for stale in place.folder.glob("[!.]*"):
            if not stale.name.startswith(place.stamp):
                stale.unlink()
        for name in _TABLES:
            with replacing(place.file(name)) as draft:
                rows = getattr(indicators, name).lazy()
                rows.sink_parquet(draft, compression="uncompressed", statistics=False)
        with replacing(place.file("summary")) as draft:
            draft.write_text(json.dumps(indicators.summary, default=PassedOver.model_dump))
