"""The labelled cases as event tables, to be moved in time, re-addressed and mixed."""

import csv
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl

import vedette
from vedette.detectors.catalogue import DETECTORS
from vedette.events.tables import Table

NOT_NETWORK = ("web-attack", "logs/")
_ROLES = dict.fromkeys(("scan", "brute-force", "lateral-movement"), ("sources",))
_ROLES["flood"] = ("targets",)


@dataclass(frozen=True)
class Recording:
    tables: dict[Table, pl.DataFrame]
    name: str = ""
    kinds: tuple[str, ...] = ()
    parties: tuple[str, ...] = ()

    @classmethod
    def read(cls, data: Path, name: str, **labels) -> "Recording":
        result = vedette.scan(data / name, settings=vedette.Settings(disabled=tuple(DETECTORS)))
        return cls({table: result.events(table) for table in Table}, name, **labels)

    def events(self) -> dict[Table, pl.LazyFrame]:
        return {table: rows.lazy() for table, rows in self.tables.items()}

    def span(self) -> tuple[datetime, datetime]:
        times = pl.concat(rows["time"] for rows in self.tables.values())
        return times.min(), times.max()

    def _each(self, change) -> "Recording":
        return replace(self, tables={table: change(rows) for table, rows in self.tables.items()})

    def between(self, start: datetime, end: datetime) -> "Recording":
        return self._each(lambda rows: rows.filter(pl.col("time").is_between(start, end, "left")))

    def starting(self, start: datetime) -> "Recording":
        shift = pl.lit(start - self.span()[0]).dt.cast_time_unit("ns")
        return self._each(lambda rows: rows.with_columns(pl.col("time") + shift))

    def readdressed(self, addresses: dict[str, str]) -> "Recording":
        ends = pl.selectors.by_name("src", "dst", require_all=False)
        return self._each(lambda rows: rows.with_columns(ends.replace(addresses)))

    def __add__(self, other: "Recording") -> "Recording":
        mixed = {
            table: pl.concat([rows, other.tables[table]]) for table, rows in self.tables.items()
        }
        return replace(self, tables=mixed)

    def is_named_by(self, finding: vedette.Finding) -> bool:
        """As `score-cases` has it: medium or above, the right kind, a party in the right role."""
        roles = _ROLES.get("|".join(self.kinds), ("sources", "targets"))
        named = {party for role in roles for party in getattr(finding, role)}
        is_right = finding.kind in self.kinds and not named.isdisjoint(self.parties)
        return is_right and finding.severity >= vedette.Severity.MEDIUM


def attacks(data: Path, only: str = "") -> list[Recording]:
    with (data / "CASES.tsv").open(newline="") as file:
        cases = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Recording.read(
            data,
            case["path"],
            kinds=tuple(case["expect"].split("|")),
            parties=tuple(case["parties"].split(",")),
        )
        for case in cases
        if case["expect"] != "none" and only in case["path"]
        if not any(text in case["path"] for text in NOT_NETWORK)
    ]


def busiest_host(recording: Recording) -> str:
    flows = recording.tables[Table.FLOW]
    return flows.filter(pl.col("dst_bytes") > 0)["src"].mode().min()
