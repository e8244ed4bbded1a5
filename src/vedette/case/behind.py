"""The events behind a finding: those between its parties, in its time, in its detector's tables.

Detectors name their parties in several ways, so the few records that a finding points at decide
how its parties are to be read: in the strictest way that takes those records in.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from vedette.case import picking
from vedette.detectors.catalogue import DETECTORS
from vedette.detectors.episodes import MOST_PARTIES, MOST_SAMPLES
from vedette.detectors.icmp_tunnel import IcmpTunnel
from vedette.detectors.sigma import Sigma
from vedette.events.domains import is_under
from vedette.events.logins import UNNAMED_SERVER
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, TIME, Table
from vedette.incidents.suppression import Tied
from vedette.results import Finding

MOST_ROWS = 5000
# A flow's forty other columns would take most of the time, and a search gives them.
FLOW_COLUMNS = (
    "time protocol src src_port dst dst_port duration service state history"
    " src_packets dst_packets src_bytes dst_bytes file offset"
).split()
_ACTING, _ACTED_ON = ("src", "src_mac", "host"), ("dst", "host", "subject", "user")
_NAMING = ("query", "server_name")
_HANDSHAKE = timedelta(seconds=5)
_DOMAIN = re.compile(r"(?=.*[a-z])[\w-]+(\.[\w-]+)+")
_PORT = re.compile(r"(\d+)(?:/\w+)?")

Conditions = dict[Table, list[pl.Expr]]
Reading = Callable[[Table], list[pl.Expr]]


@dataclass(frozen=True)
class Behind:
    """By the name of each table that has any, the most telling table first."""

    rows: dict[str, pl.DataFrame]  # in order of time; of flows, only FLOW_COLUMNS
    totals: dict[str, int]  # more than the rows where those are only an even sample


def events_behind(finding: Finding, events: Events, tied: Tied, most: int = MOST_ROWS) -> Behind:
    rows, totals = {}, {}
    events = {**events, Table.FLOW: events[Table.FLOW].select(FLOW_COLUMNS)}
    for table, conditions in conditions_of(finding, events, tied).items():
        # Picking by number reads every part between the first row and the last, so few are not.
        own = events[table].filter(*conditions).head(most + 1).collect()
        if (total := len(own)) > most:
            found = picking.numbers_where(events[table], *conditions).collect()["row"].to_numpy()
            numbers = picking.spread(found.astype(np.intp), max(most, 1))
            own, total = picking.picked(events[table], numbers), len(found)
        if total:
            own = own.with_columns(pl.selectors.categorical().cast(pl.String))
            rows[str(table)], totals[str(table)] = own.sort("time", "offset"), total
    return Behind(rows, totals)


def conditions_of(finding: Finding, events: Events, tied: Tied) -> Conditions:
    """What the finding's events meet, in each of its tables."""
    detector = DETECTORS.get(finding.detector)  # None if a later release made the finding
    tables = detector.tables if detector else tuple(Table)
    is_pointed_at = pl.col("offset").is_in([each.offset for each in finding.records])
    is_in_file = pl.col("file").is_in([each.file for each in finding.records])
    pointed = pl.collect_all(
        events[table].filter(_during(finding, table), is_pointed_at, is_in_file) for table in tables
    )
    known = {table: rows for table, rows in zip(tables, pointed, strict=True) if len(rows)}

    def taken_in(conditions: Conditions) -> int:
        rows = (rows.filter(True, *conditions[table]) for table, rows in known.items())
        return len({row for each in rows for row in each.select("file", "offset").iter_rows()})

    readings = [
        {table: [_during(finding, table), *reading(table)] for table in tables}
        for reading in _readings(finding, tied)
    ]
    best = max(readings, key=taken_in)
    for column, values in _particulars(finding, known):
        # Look-ups go to a resolver's port, whatever port the finding is about.
        tested = [
            t for t in tables if column in SCHEMAS[t] and (t, column) != (Table.DNS, "dst_port")
        ]
        is_among = pl.col(column).is_in(values) | pl.col(column).is_null()
        narrower = best | {table: [*best[table], is_among] for table in tested}
        best = narrower if taken_in(narrower) == taken_in(best) else best
    return best


def _during(finding: Finding, table: Table) -> pl.Expr:
    """A finding's times are whole microseconds. One on messages starts after its first flow."""
    time, start = pl.col("time"), pl.lit(finding.start, TIME)
    end = pl.lit(finding.end + timedelta(microseconds=1), TIME)
    if table != Table.FLOW:
        return time.is_between(start, end, "left")
    earliest = pl.lit(finding.start - _HANDSHAKE, TIME)
    is_open = (start - time).dt.total_microseconds() <= pl.col("duration") * 1e6
    return time.is_between(earliest, end, "left") & ((time >= start) | is_open)


def _readings(finding: Finding, tied: Tied) -> Iterator[Reading]:
    sources = _with_aliases(finding.sources, finding.evidence.get("source_count", 0), tied)
    targets = _with_aliases(finding.targets, finding.evidence.get("target_count", 0), tied)
    if sources is None and targets is None:
        sources = finding.sources
    either = (*_ACTING, *_ACTED_ON, *_NAMING)
    if finding.detector != IcmpTunnel.id:  # whose replies carry data too
        yield lambda t: _has(t, _ACTING, sources) + _has(t, _ACTED_ON + _NAMING, targets)
    yield lambda t: _has(t, either, sources) + _has(t, either, targets)
    yield lambda t: _has(t, either, sources or targets)
    yield lambda t: _has(t, either, targets or sources)


def _with_aliases(parties: list[str], total: int, tied: Tied) -> list[str] | None:
    """None where anybody may be among them, as the list was cut."""
    if not parties or total > len(parties) >= MOST_PARTIES:
        return None
    names = [name for name, address in tied.items() if address in parties]
    return [*parties, *names, UNNAMED_SERVER]


def _has(table: Table, columns: tuple[str, ...], parties: list[str] | None) -> list[pl.Expr]:
    if parties is None:
        return []
    domains = [each for each in parties if _DOMAIN.fullmatch(each)]
    tests = [
        is_under(pl.col(name), *domains) if name in _NAMING else pl.col(name).is_in(parties)
        for name in dict.fromkeys(columns)
        if name in SCHEMAS[table] and (domains or name not in _NAMING)
    ]
    return [pl.any_horizontal(tests) if tests else pl.lit(False)]


def _particulars(
    finding: Finding, known: dict[Table, pl.DataFrame]
) -> Iterator[tuple[str, list[int] | list[str]]]:
    """Columns, with the only values that the finding seems to be about."""
    evidence = finding.evidence
    for ports in ([evidence.get("port")], evidence.get("ports"), evidence.get("services")):
        if isinstance(ports, list) and 0 < len(ports) < MOST_SAMPLES:
            found = [int(port[1]) for each in ports if (port := _PORT.fullmatch(str(each)))]
            if len(found) == len(ports):
                yield "dst_port", found
    if isinstance(rule := evidence.get("rule_id"), int):
        yield "rule_id", [rule]
    if finding.detector == Sigma.id and evidence["count"] <= len(finding.records):
        yield "offset", [each.offset for each in finding.records]
    if Table.FLOW in known and (finding.kind == "flood" or Table.ICMP in known):
        yield "protocol", known[Table.FLOW]["protocol"].to_list()
