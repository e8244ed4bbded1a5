"""The SQLite file of a case, and the version of the case's format."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette.errors import CaseError

FILE_NAME = "case.sqlite"
# 2 added event tables and columns. 3 added the table `latest`, and the journal in its own file.
FORMAT_VERSION = 3
PATIENCE_SECONDS = 30  # for a commit, or for the readers that a commit waits for
_APPLICATION_ID = int.from_bytes(b"VDTT")
_TABLES = (
    """CREATE TABLE inputs (
        path TEXT PRIMARY KEY, format TEXT NOT NULL, records INTEGER NOT NULL,
        skipped INTEGER NOT NULL, problem TEXT, bytes INTEGER NOT NULL, sha256 TEXT NOT NULL)""",
    "CREATE TABLE parts (event_table TEXT NOT NULL, name TEXT NOT NULL)",
    """CREATE TABLE incidents (
        id TEXT PRIMARY KEY, rank INTEGER NOT NULL, severity TEXT NOT NULL, title TEXT NOT NULL,
        start TEXT NOT NULL, "end" TEXT NOT NULL, document TEXT NOT NULL)""",
    """CREATE TABLE findings (
        id TEXT PRIMARY KEY, incident TEXT NOT NULL REFERENCES incidents, detector TEXT NOT NULL,
        kind TEXT NOT NULL, severity TEXT NOT NULL, document TEXT NOT NULL)""",
)
_LATEST = "CREATE TABLE IF NOT EXISTS latest (name TEXT PRIMARY KEY, value BLOB NOT NULL)"


@contextmanager
def plain_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        is_busy = error.sqlite_errorname == "SQLITE_BUSY"
        raise CaseError("another scan is using it" if is_busy else str(error), folder) from error
    except OSError as error:
        raise CaseError(error.strerror or str(error), folder) from error


def connect(folder: Path, to_write: bool) -> sqlite3.Connection:
    """A connection inside a transaction. One that writes excludes other writers until it ends.

    It keeps its changes in memory meanwhile, so readers wait only for its commit. A write-ahead log
    would do the same, but cannot be read in a read-only folder.
    """
    path = folder / FILE_NAME
    if not path.exists():
        if not to_write:
            raise CaseError("there is no case here", folder)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise CaseError("it is in use for something else; name a new or empty folder", folder)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None, timeout=2)
    try:
        connection.execute("PRAGMA cache_spill = OFF")
        connection.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
        connection.execute(f"PRAGMA busy_timeout = {PATIENCE_SECONDS * 1000}")
        _check_or_create(connection, folder, to_write)
    except BaseException:
        connection.close()
        raise
    return connection


def _check_or_create(connection: sqlite3.Connection, folder: Path, to_write: bool) -> None:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if to_write and not tables:
        for statement in _TABLES:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    elif application != _APPLICATION_ID:
        raise CaseError("there is no case here", folder)
    elif version > FORMAT_VERSION:
        raise CaseError("this case was written by a later release of Vedette", folder)
    if to_write:
        connection.execute(_LATEST)
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def is_case(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and os.path.isfile(Path(path) / FILE_NAME)  # noqa: PTH113 - it bears any name
