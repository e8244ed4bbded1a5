"""The events behind a finding: those between its parties, in its time, in its detector's tables."""

from dataclasses import dataclass

import polars as pl

from vedette.detectors.catalogue import DETECTORS
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table
from vedette.incidents.narrowing import overlaps
from vedette.incidents.suppression import Tied
from vedette.results import Finding

MOST_ROWS = 5000
_PARTY_COLUMNS = ("src", "dst", "host", "user", "src_mac", "query", "server_name", "subject")


@dataclass(frozen=True)
class Behind:
    """By the name of each table that has any, the most telling table first."""

    rows: dict[str, pl.DataFrame]  # with all of the table's columns, in order of time
    totals: dict[str, int]  # more than the rows where those are only an even sample


def events_behind(finding: Finding, events: Events, tied: Tied, most: int = MOST_ROWS) -> Behind:
    detector = DETECTORS.get(finding.detector)
    rows, totals = {}, {}
    for table in detector.tables if detector else Table:
        found = events[table].filter(is_behind(finding, table, tied)).sort("time").collect()
        if len(found):
            totals[str(table)] = len(found)
            rows[str(table)] = found.gather_every(-(-len(found) // most))
    return Behind(rows, totals)


def is_behind(finding: Finding, table: Table, tied: Tied) -> pl.Expr:
    columns = [name for name in _PARTY_COLUMNS if name in SCHEMAS[table]]

    def has(parties: list[str]) -> pl.Expr:
        parties = parties + [name for name, address in tied.items() if address in parties]
        return pl.any_horizontal(False, *(pl.col(name).is_in(parties) for name in columns))

    return overlaps(table, finding.start, finding.end) & has(finding.sources) & has(finding.targets)
