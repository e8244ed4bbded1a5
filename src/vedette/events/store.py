"""Where readers put events and detectors find them: in memory at first, then in Parquet."""

import shutil
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import polars as pl

from vedette.errors import OutputError
from vedette.events.tables import SCHEMAS, Table

Events = Mapping[Table, pl.LazyFrame]
Schemas = Mapping[Table, pl.Schema]
Sink = Callable[[Table, pl.DataFrame], None]


class EventStore:
    """Collects events in any order and amount, within a budget of memory.

    Without a `folder`, rows that outgrow the budget go to a private temporary one, which is
    removed with the store.
    """

    def __init__(
        self, memory_bytes: int, folder: Path | None = None, schemas: Schemas = SCHEMAS
    ) -> None:
        self._schemas = schemas
        self.parts: dict[Table, list[Path]] = {table: [] for table in Table}
        self._frames: dict[Table, list[pl.DataFrame]] = {table: [] for table in Table}
        self._memory_bytes = memory_bytes
        self._held_bytes = 0
        self._folder = folder
        self._is_kept = folder is not None  # statistics let a later query skip most parts
        self._lock = threading.RLock()

    def add(self, table: Table, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        with self._lock:
            self._frames[table].append(frame)
            self._held_bytes += int(frame.estimated_size())
            if self._held_bytes > self._memory_bytes:
                self.flush()

    def flush(self) -> None:
        """Move every row that is in memory to disk."""
        with self._lock:
            for table, frames in self._frames.items():
                if frames:
                    self.parts[table].append(self.write_part(table, pl.concat(frames).lazy()))
                    frames.clear()
            self._held_bytes = 0

    def write_part(self, table: Table, rows: pl.LazyFrame) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="vedette-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        path = self._folder / table / f"{uuid.uuid4().hex}.parquet"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            rows.sink_parquet(path, compression="lz4", statistics=self._is_kept)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise OutputError(f"events cannot be written: {error}", self._folder) from error
        return path

    def tables(self) -> Events:
        """Lazy views of all rows so far. They are good for as long as the store is."""
        return {
            table: pl.concat(
                [scan_parts(table, self.parts[table], self._schemas)]
                + ([pl.concat(frames).lazy()] if frames else [])
            )
            for table, frames in self._frames.items()
        }


def scan_parts(table: Table, paths: Iterable[Path], schemas: Schemas = SCHEMAS) -> pl.LazyFrame:
    if files := list(paths):
        return pl.scan_parquet(files, glob=False, schema=schemas[table], missing_columns="insert")
    return pl.LazyFrame(schema=schemas[table])
