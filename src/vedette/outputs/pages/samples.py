"""A few of a finding's events, or of the values that its detector matched, in words."""

from dataclasses import dataclass

import polars as pl

from vedette.events.tables import SCHEMAS, Table
from vedette.outputs.pages.text import field_worded, worded
from vedette.phrases import count
from vedette.results import Finding

HEADINGS = {
    "dst_port": "port",
    "duration": "secs",
    "src_bytes": "sent",
    "dst_bytes": "got",
    "response_code": "code",
}
_MOST_ROWS, _LETTERS_ACROSS = 4, 102
_OF_ALL_SORTS = (Table.LOG, Table.ACTION)  # so the last event need have nothing to do with it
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
    title: str
    columns: list[str]
    rows: list[list[str]]
    table: str = ""

    @property
    def fits_table(self) -> bool:
        columns = zip(self.columns, *self.rows, strict=True)
        return sum(max(map(len, cells)) + 2 for cells in columns) <= _LETTERS_ACROSS


def telling_columns(table: str) -> list[str]:
    """The few columns that say what an event of this table was."""
    known = _COLUMNS.get(Table(table), "").split()
    return known or [
        name for name in SCHEMAS[Table(table)] if name not in ("time", "file", "offset")
    ]


def of_events(
    finding: Finding, table: Table, events: pl.DataFrame, total: int, has_others: bool
) -> Sample:
    """Those that the finding points at, or else the first ones; and the last, if it is its own."""
    places = (events["is_pointed_at"].arg_true().to_list() or range(len(events)))[: _MOST_ROWS - 1]
    last = [] if has_others or table in _OF_ALL_SORTS else [len(events) - 1]
    chosen = events[sorted({*places, *last})]
    if table == Table.ACTION:  # its rows are wide enough without what says nothing
        chosen = chosen.with_columns(
            pl.col("action").replace("call", None), pl.when(len(finding.targets) != 1).then("host")
        )
    columns = [name for name in telling_columns(table) if chosen[name].count()]
    is_one_day = finding.start.date() == finding.end.date()
    clock = pl.col("time").dt.strftime("%H:%M:%S%.3f" if is_one_day else "%Y-%m-%d %H:%M:%S")
    return Sample(
        f"{len(chosen)} of {count(total, f'{table} event')}",
        ["time", *(HEADINGS.get(name, name) for name in columns)],
        [[worded(each) for each in row] for row in chosen.select(clock, *columns).rows()],
        table,
    )


def of_matches(finding: Finding) -> Sample | None:
    """As the detector chose them, such as the payloads of an injection."""
    given = finding.evidence.get("samples") or finding.evidence.get("matches")
    records = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
    records = records[:_MOST_ROWS]
    if not (columns := [*{name: 0 for each in records for name in each if each[name]}]):
        return None
    rows = [[field_worded(name, each.get(name)) for name in columns] for each in records]
    return Sample("What matched", columns, rows)
