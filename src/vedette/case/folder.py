"""A case folder. A scan changes it in one transaction, so it is never seen half written.

Only the Parquet parts that the database lists belong to the case.
"""

import io
import json
import re
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl

from vedette.case import database, matches
from vedette.case.account import Account
from vedette.case.outline import outline_of
from vedette.errors import CaseError
from vedette.events.store import Events, EventStore, scan_parts
from vedette.events.tables import SCHEMAS, Table
from vedette.readers import formats
from vedette.readers.digests import Digests
from vedette.results import Finding, Incident, Input, stable_id

_PART_NAME = re.compile(r"[0-9a-f]{32}\.parquet")
_IDENTITY = ("time", "offset", "uid", "src", "dst", "mac")

Parts = dict[Table, list[Path]]


@contextmanager
def opened(folder: Path, to_write: bool = False) -> Iterator["Case"]:
    """What was written is kept if the block succeeds, and undone if it does not."""
    with database.plain_errors(folder), closing(database.connect(folder, to_write)) as connection:
        case = Case(folder, connection)
        before = case.parts() if to_write else {}
        unused: list[Path] = []
        try:
            yield case
            # Listed while the lock is held, so that the next scan's parts are never among them.
            unused = case.parts_other_than(case.parts()) if to_write else []
            connection.execute("COMMIT")
        except BaseException:
            # An interrupt may land just after the commit, when the new parts are the case.
            is_undone = to_write and connection.in_transaction
            unused = case.parts_other_than(before) if is_undone else []
            raise
        finally:
            for path in unused:
                path.unlink()


class Case:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.events_folder = folder / "events"
        self._connection = connection

    def inputs(self) -> list[Input]:
        names = list(Input.model_fields)
        rows = self._connection.execute(f"SELECT {', '.join(names)} FROM inputs ORDER BY rowid")
        return [Input(**dict(zip(names, row, strict=True))) for row in rows]

    def input_sizes(self) -> list[int]:
        return [size for (size,) in self._connection.execute("SELECT bytes FROM inputs")]

    def incidents(self, ids: Sequence[str] | None = None) -> list[Incident]:
        """All or some of them, by rank and without their verdicts."""
        chosen = "" if ids is None else "WHERE {} IN (SELECT value FROM json_each(?))"
        given = () if ids is None else (json.dumps(list(ids)),)
        findings: dict[str, list[Finding]] = {}
        query = (
            f"SELECT incident, document FROM findings {chosen.format('incident')} ORDER BY rowid"
        )
        for incident, document in self._connection.execute(query, given):
            findings.setdefault(incident, []).append(Finding.model_validate_json(document))
        query = f"SELECT id, document FROM incidents {chosen.format('id')} ORDER BY rank"
        rows = self._connection.execute(query, given)
        return [Incident(**json.loads(document), findings=findings[id]) for id, document in rows]

    def findings(self, ids: Sequence[str]) -> list[Finding]:
        query = "SELECT document FROM findings WHERE id IN (SELECT value FROM json_each(?))"
        rows = self._connection.execute(query, (json.dumps(list(ids)),))
        return [Finding.model_validate_json(document) for (document,) in rows]

    def findings_by(self, detectors: Sequence[str]) -> list[Finding]:
        query = "SELECT id FROM findings WHERE detector IN (SELECT value FROM json_each(?))"
        rows = self._connection.execute(query, (json.dumps(list(detectors)),))
        return self.findings([id for (id,) in rows])

    def outline(self) -> pl.DataFrame:
        stored = self._latest("outline")
        return pl.read_parquet(io.BytesIO(stored)) if stored else outline_of(self.incidents())

    def account(self) -> Account:
        stored = self._latest("account")
        return Account.model_validate_json(stored) if stored else Account()

    def keep(self, account: Account) -> None:
        self._keep("account", account.model_dump_json().encode())

    def revision(self) -> str:
        """Differs after each scan. Earlier releases only add to the inputs."""
        stored = self._latest("revision")
        return stored.decode() if stored else stable_id(*self.inputs())

    def _latest(self, name: str) -> bytes | None:
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        query = "SELECT value FROM latest WHERE name = ?"
        row = self._connection.execute(query, (name,)).fetchone() if version >= 3 else None
        return row[0] if row else None

    def _keep(self, name: str, value: bytes) -> None:
        values = (name, value), ("revision", uuid.uuid4().hex[:12].encode())
        self._connection.executemany("INSERT OR REPLACE INTO latest VALUES (?, ?)", values)

    def parts(self) -> Parts:
        parts: Parts = {table: [] for table in Table}
        for table, name in self._connection.execute("SELECT event_table, name FROM parts"):
            path = self.events_folder / table / name
            if table not in parts or not _PART_NAME.fullmatch(name) or not path.is_file():
                raise CaseError("this part of the case is missing", path)
            parts[table].append(path)
        return parts

    def events(self) -> Events:
        return {table: scan_parts(table, paths) for table, paths in self.parts().items()}

    def add(
        self,
        store: EventStore,
        inputs: list[Input],
        digests: Mapping[str, Digests],
        has_rules: bool = False,
    ) -> None:
        """Take in a scan's events. A file counts once, whether it has grown or been cut since.

        Other content under the name of a new input, as after log rotation, is kept and renamed.
        """
        store.flush()
        new_matches, read = scan_parts(Table.MATCH, store.parts[Table.MATCH]), list(digests)
        if contained := self._contained(store, inputs, digests) | self._repeated(inputs, digests):
            inputs = [each for each in inputs if each.path not in contained]
            store.parts = _renamed(store, store.parts, dict.fromkeys(contained))
        added = {each.path for each in inputs}
        beginnings = {digest for path in added for digest in digests[path].beginnings}
        stored = dict(self._connection.execute("SELECT path, sha256 FROM inputs"))
        renamed = {
            path: None if sha256 in beginnings else f"{path} (earlier, {sha256[:8]})"
            for path, sha256 in stored.items()
            if sha256 in beginnings or path in added
        }
        for table, paths in _renamed(store, self.parts(), renamed).items():
            store.parts[table] += paths
        if has_rules or self.parts()[Table.MATCH]:
            grown = {digest: path for path in added for digest in digests[path].beginnings}
            now = {path: renamed.get(path, path) or grown[stored[path]] for path in stored}
            known = {stored[path]: name for path, name in now.items()}
            aliases = {path: known.get(digests[path].whole, path) for path in contained}
            rows = matches.merged(
                self.events()[Table.MATCH], new_matches, (now, aliases), read if has_rules else ()
            )
            store.parts[Table.MATCH] = [store.write_part(Table.MATCH, rows)]
        run = self._connection.executemany
        run("DELETE FROM inputs WHERE path = ?", [(old,) for old in renamed if not renamed[old]])
        run("UPDATE inputs SET path = ? WHERE path = ?", [pair[::-1] for pair in renamed.items()])
        run(
            "INSERT INTO inputs VALUES (?, ?, ?, ?, ?, ?, ?)",
            [tuple(each.model_dump().values()) for each in inputs],
        )
        self._connection.execute("DELETE FROM parts")
        parts = [(table, path.name) for table, paths in store.parts.items() for path in paths]
        run("INSERT INTO parts VALUES (?, ?)", parts)

    def _repeated(self, inputs: list[Input], digests: Mapping[str, Digests]) -> set[str]:
        """Unchanged inputs whose stored flows may owe records or templates to other files."""
        stored = dict(self._connection.execute("SELECT sha256, records FROM inputs"))
        with_news = {each.format for each in inputs if digests[each.path].whole not in stored}
        return {
            each.path
            for each in inputs
            if each.format not in formats.ZEEK
            and (records := stored.get(digests[each.path].whole)) is not None
            and (
                each.records < records or (each.records == records and each.format not in with_news)
            )
        }

    def _contained(
        self, store: EventStore, inputs: list[Input], digests: Mapping[str, Digests]
    ) -> set[str]:
        """The shorter copies: inputs whose every event is here already, at the same offset."""
        longest = max(self.input_sizes(), default=0)
        known = {sha256 for (sha256,) in self._connection.execute("SELECT sha256 FROM inputs")}
        shorter = [
            each.path
            for each in inputs
            if digests[each.path].size < longest and known.isdisjoint(digests[each.path].beginnings)
        ]
        if not shorter:
            return set()
        with_events: set[str] = set()
        with_news: set[str] = set()
        for table, stored in self.events().items():
            if table == Table.MATCH:  # they tell of the rules, not of the file
                continue
            key = [name for name in _IDENTITY if name in SCHEMAS[table]]
            rows = store.tables()[table].filter(pl.col("file").is_in(shorter))
            with_events.update(_files(rows))
            with_news.update(_files(rows.join(stored, on=key, how="anti", nulls_equal=True)))
        return with_events - with_news

    def record(self, incidents: list[Incident]) -> list[Incident]:
        """Replace the incidents. One that shares findings with older ones takes the oldest id."""
        run = self._connection.execute
        query = "SELECT f.id, i.start, i.id FROM findings f JOIN incidents i ON i.id = f.incident"
        former = {finding: (start, incident) for finding, start, incident in run(query)}
        run("DELETE FROM findings")
        run("DELETE FROM incidents")
        recorded: dict[str, Incident] = {}
        fresh_ids = {incident.id for incident in incidents}
        for rank, incident in enumerate(incidents):
            older = sorted(former[each.id] for each in incident.findings if each.id in former)
            free = (id for _, id in older if id == incident.id or id not in fresh_ids)
            id = next((id for id in free if id not in recorded), incident.id)
            recorded[id] = incident = incident.model_copy(update={"id": id})
            document = incident.model_dump_json(
                exclude={"findings", "verdict", "reopened", "notes"}
            )
            times = incident.start.isoformat(), incident.end.isoformat()
            run(
                "INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?)",
                (id, rank, incident.severity, incident.title, *times, document),
            )
            for each in incident.findings:
                run(
                    "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?)",
                    (each.id, id, each.detector, each.kind, each.severity, each.model_dump_json()),
                )
        run("CREATE INDEX IF NOT EXISTS findings_of_incidents ON findings (incident)")
        outline_of(list(recorded.values())).write_parquet(outline := io.BytesIO())
        self._keep("outline", outline.getvalue())
        return list(recorded.values())

    def parts_other_than(self, parts: Parts) -> list[Path]:
        return [
            path
            for table in Table
            for path in set((self.events_folder / table).glob("*.parquet")) - set(parts[table])
            if _PART_NAME.fullmatch(path.name)
        ]


def _files(rows: pl.LazyFrame) -> list[str]:
    return rows.select(pl.col("file").unique()).collect()["file"].to_list()


def _renamed(store: EventStore, parts: Parts, names: Mapping[str, str | None]) -> Parts:
    """The parts with files renamed. The rows of a file whose new name is None are left out."""
    result: Parts = {table: [] for table in Table}
    for table, paths in parts.items():
        for path in paths:
            rows = scan_parts(table, [path])
            files = _files(rows)
            if names.keys().isdisjoint(files):
                result[table].append(path)
            elif any(names.get(name, name) for name in files):
                rows = rows.with_columns(pl.col("file").replace(names)).drop_nulls("file")
                result[table].append(store.write_part(table, rows))
    return result
