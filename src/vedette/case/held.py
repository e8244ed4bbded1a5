"""The columns that most questions need, kept in memory with their text as numbers."""

import threading
from pathlib import Path

import polars as pl

from vedette.case.behind import FLOW_COLUMNS
from vedette.case.folder import Parts
from vedette.events.store import Events, scan_parts
from vedette.events.tables import SCHEMAS, Table

MOST_EVENTS = 20_000_000  # about 1.3 GB
_TEXTS = (
    "src dst protocol service user host query server_name address mac src_mac action history file"
).split()
_OTHERS = ("time", "dst_port", "success", "failures")


class Held:
    """A part never changes, so after a scan only the new ones are read."""

    def __init__(self) -> None:
        self._parts: dict[Path, pl.DataFrame] = {}
        self._kinds = {name: pl.Categorical(pl.Categories.random()) for name in _TEXTS}
        self._kinds["dst"] = self._kinds["src"]
        self._lock = threading.Lock()

    def tables(self, parts: Parts) -> Events:
        """A table that would pass the limit is left on disk."""
        with self._lock:
            kept: dict[Path, pl.DataFrame] = {}
            tables, room = {}, MOST_EVENTS
            for table, paths in parts.items():
                tables[table] = scan_parts(table, paths)
                new = [path for path in paths if path not in self._parts]
                size = sum(len(self._parts[path]) for path in paths if path in self._parts)
                size += scan_parts(table, new).select(pl.len()).collect().item() if new else 0
                if 0 < size <= room:
                    room -= size
                    read = pl.collect_all(self._narrowed(table, path) for path in new)
                    self._parts |= zip(new, (rows.rechunk() for rows in read), strict=True)
                    kept |= {path: self._parts[path] for path in paths}
                    tables[table] = pl.concat([kept[path] for path in paths]).lazy()
            self._parts = kept
            return tables

    def _narrowed(self, table: Table, path: Path) -> pl.LazyFrame:
        wanted = FLOW_COLUMNS if table == Table.FLOW else _OTHERS
        kinds = {name: kind for name, kind in SCHEMAS[table].items() if name in wanted}
        kinds |= {name: kind for name, kind in self._kinds.items() if name in SCHEMAS[table]}
        return scan_parts(table, [path]).select(pl.col(n).cast(kind) for n, kind in kinds.items())
