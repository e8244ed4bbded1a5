"""What people add to a case: verdicts, notes and suppressions.

They have a SQLite file of their own, which no scan locks or rewrites. Incidents come and go with
each scan, so an entry is tied to the findings that it was written about.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from vedette.case import database
from vedette.case.outline import ANCHOR
from vedette.errors import CaseError, NotFoundError
from vedette.settings import Suppression

FILE_NAME = "journal.sqlite"
Kind = Literal["verdict", "note", "suppression"]
_TABLES = (
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, time TEXT NOT NULL,
        text TEXT NOT NULL, findings TEXT NOT NULL)""",
    f"PRAGMA user_version = {database.FORMAT_VERSION}",
)
_AS_NUMBERS = pl.Schema({"start": pl.Int64, "end": pl.Int64})  # microseconds


class KeptSuppression(NamedTuple):
    id: int
    time: datetime
    rule: Suppression


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def revision(self) -> str:
        """Ids are never used again, so any change alters the last one or the count."""
        query = "SELECT (SELECT ifnull(max(seq), 0) FROM sqlite_sequence), count(*) FROM entries"
        with self._opened() as connection:
            last, entries = connection.execute(query).fetchone()
        return f"{last}.{entries}"

    def anchors(self, known: pl.DataFrame | None = None) -> pl.DataFrame:
        """A row for each finding of each verdict and note: `entry`, `kind`, `time` and `text`.

        An entry never changes, so those that an earlier call gave, `known`, are not read again.
        """
        anchored = "FROM entries WHERE kind != 'suppression'"
        with self._opened() as connection:
            if known is not None:
                kept = [time for (time,) in connection.execute(f"SELECT time {anchored}")]
                known = known.filter(
                    pl.col("time").is_in(pl.Series(kept, dtype=pl.String).implode())
                )
            last = 0 if known is None else known["entry"].max() or 0
            rows = connection.execute(f"SELECT * {anchored} AND id > ?", (last,)).fetchall()
        texts = dict.fromkeys(("kind", "time", "text", "findings"), pl.String)
        entries = pl.DataFrame(rows, {"entry": pl.Int64, **texts}, orient="row")
        findings = pl.col("findings").str.json_decode(pl.List(pl.Struct({**ANCHOR, **_AS_NUMBERS})))
        anchors = entries.with_columns(findings).explode("findings").unnest("findings")
        return pl.concat([*([] if known is None else [known]), anchors.cast(ANCHOR)])

    def suppressions(self) -> list[KeptSuppression]:
        query = "SELECT id, time, text FROM entries WHERE kind = 'suppression'"
        with self._opened() as connection:
            rows = connection.execute(query).fetchall()
        return [
            KeptSuppression(id, datetime.fromisoformat(time), _rule(text))
            for id, time, text in rows
        ]

    def rules(self) -> list[Suppression]:
        return [each.rule for each in self.suppressions()]

    def add(self, kind: Kind, text: str, about: pl.DataFrame | None = None) -> tuple[int, datetime]:
        """`about` has rows of the outline. A verdict's text is empty to take earlier ones back."""
        time = datetime.now(UTC)
        findings = "[]" if about is None else about.select(*ANCHOR).cast(_AS_NUMBERS).write_json()
        with self._opened(to_write=True) as connection:
            values = kind, time.isoformat(), text, findings
            added = connection.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", values)
            return added.lastrowid or 0, time

    def remove(self, kind: Kind, id: int) -> None:
        with self._opened(to_write=True) as connection:
            query = "DELETE FROM entries WHERE kind = ? AND id = ?"
            if not connection.execute(query, (kind, str(id))).rowcount:
                raise NotFoundError(f"this case has no {kind} {id}")

    @contextmanager
    def _opened(self, to_write: bool = False) -> Iterator[sqlite3.Connection]:
        """Until something is written there is no file, and an empty journal stands in for it."""
        path = self._folder / FILE_NAME
        with database.plain_errors(self._folder):
            is_kept = to_write or (path.exists() and path.stat().st_size > 0)
            where = path if is_kept else ":memory:"
            with closing(sqlite3.connect(where, database.PATIENCE_SECONDS)) as connection:
                connection.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > database.FORMAT_VERSION:
                    raise CaseError("this case was written by a later release of Vedette", path)
                for statement in () if version else _TABLES:
                    connection.execute(statement)
                yield connection
                connection.commit()


@lru_cache(maxsize=4096)
def _rule(text: str) -> Suppression:
    return Suppression(**json.loads(text))
