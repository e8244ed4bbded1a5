"""What backs a finding: its picture, a few of its events, and its measures."""

from dataclasses import dataclass, replace

import polars as pl

from vedette.case.behind import Behind
from vedette.detectors.catalogue import DETECTORS
from vedette.events.tables import SCHEMAS, Table
from vedette.outputs.pages.charts import Picture
from vedette.outputs.pages.pictures import picture_of
from vedette.outputs.pages.text import field_worded, label, worded
from vedette.results import Finding

MOST_EVENTS = 20_000  # of a table, to draw from
_MOST_SAMPLES, _MOST_FACTS = 4, 40
_TOLD_ELSEWHERE = ("source_count", "target_count", "features", "departures", "corroborated_by")
# Bodies, headers and Windows's raw fields are left out: a secret is likeliest there.
_COLUMNS = {
    Table.FLOW: "src dst dst_port protocol state duration src_bytes dst_bytes",
    Table.DNS: "src response_code query answers",
    Table.HTTP: "src status method host uri",
    Table.TLS: "src dst server_name version ja4",
    Table.AUTH: "src dst service user success failures error",
    Table.TICKET: "src user service cipher success",
    Table.SMB: "src dst action share path success",
    Table.RPC: "src dst interface operation subject program",
    Table.ARP: "src_mac src dst_mac dst is_reply",
    Table.ICMP: "src dst type code bytes",
    Table.ALERT: "src dst dst_port rule_id signature",
    Table.MATCH: "src dst dst_port name rule_id signature",
    Table.LOG: "host program event_id message",
    Table.ACTION: "host user program action operation subject detail",
}


@dataclass(frozen=True)
class Sample:
    table: str
    total: int
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Proof:
    picture: Picture | None
    sample: Sample | None
    examples: Sample | None  # as the detector chose them, such as the payloads of an injection
    facts: list[tuple[str, str]]
    advice: str
    harmless: str


def proof_of(finding: Finding, behind: Behind) -> Proof:
    rows = {
        Table(name): events.with_columns(weight=behind.totals[name] / len(events))
        for name, events in behind.rows.items()
        if len(events)
    }
    picture = picture_of(finding, rows)
    is_sampled = any(len(events) < behind.totals[table] for table, events in rows.items())
    if picture and picture.times and is_sampled:
        picture = replace(picture, note=f"Estimated from an even sample. {picture.note}")
    first = next(iter(rows), None)
    detector = DETECTORS.get(finding.detector)
    return Proof(
        picture,
        _sample(finding, first, rows[first], behind.totals[first]) if first else None,
        _examples(finding),
        _facts(finding),
        *((detector.advice, detector.harmless) if detector else ("", "")),
    )


def telling_columns(table: str) -> list[str]:
    """The few columns that say what an event of this table was."""
    known = _COLUMNS.get(Table(table), "").split()
    return known or [
        name for name in SCHEMAS[Table(table)] if name not in ("time", "file", "offset")
    ]


def _sample(finding: Finding, table: Table, events: pl.DataFrame, total: int) -> Sample:
    """The events that the finding points at, or else the first ones, and the last."""
    offsets = [each.offset for each in finding.records]
    pointed = events["offset"].is_in(offsets).arg_true().to_list() or range(len(events))
    chosen = events[sorted({*pointed[: _MOST_SAMPLES - 1], len(events) - 1})]
    columns = [name for name in telling_columns(table) if chosen[name].count()]
    if table == Table.ACTION and len(finding.targets) == 1:  # its rows are wide enough without
        columns = [name for name in columns if name != "host"]
    is_one_day = finding.start.date() == finding.end.date()
    clock = pl.col("time").dt.strftime("%H:%M:%S%.3f" if is_one_day else "%Y-%m-%d %H:%M:%S")
    rows = chosen.select(clock, *columns).rows()
    return Sample(
        table, total, ["time", *columns], [[worded(each) for each in row] for row in rows]
    )


def _examples(finding: Finding) -> Sample | None:
    given = finding.evidence.get("samples") or finding.evidence.get("matches")
    records = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
    if not records:
        return None
    columns = [*{name: 0 for each in records[:_MOST_SAMPLES] for name in each if each[name]}]
    rows = [
        [field_worded(name, each.get(name)) for name in columns] for each in records[:_MOST_SAMPLES]
    ]
    return Sample("", len(records), columns, rows)


def _facts(finding: Finding) -> list[tuple[str, str]]:
    facts = {"detector": finding.detector, "sources": finding.sources, "targets": finding.targets}
    measures = [pair for pair in finding.evidence.items() if pair[0] not in _TOLD_ELSEWHERE]
    places = [f"{each.file} at byte {each.offset:,}" for each in finding.records]
    pairs = [*facts.items(), *measures[:_MOST_FACTS], ("first records", places)]
    return [(label(name), words) for name, value in pairs if (words := field_worded(name, value))]
