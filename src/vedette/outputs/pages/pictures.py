"""The picture that proves a finding, drawn from its events or from its measures."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from vedette.baseline.measures import MEASURES
from vedette.events.tables import Table, end_time
from vedette.learning.model import Driver
from vedette.outputs.pages import charts
from vedette.outputs.pages.charts import Lane, Lanes, Picture, short
from vedette.phrases import size, span
from vedette.results import Finding

Rows = Mapping[Table, pl.DataFrame]  # none is empty; a row stands for `weight` events

_ONE = pl.col("weight")
_OUTCOMES = {"failed": "main", "unknown": "quiet", "succeeded": "alarm"}
_REPLIES = {"refused": "main", "no answer": "quiet", "answered": "alarm"}
_STATUSES = {"4xx": "main", "5xx": "second", "no answer seen": "quiet", "2xx or 3xx": "alarm"}


def _words(*columns: str | pl.Expr) -> pl.Expr:
    return pl.concat_str(columns, separator=" ", ignore_nulls=True)


def _last_part(column: str) -> pl.Expr:
    """Of a path only: a piece of a command line could not be masked."""
    return pl.col(column).str.replace(r"^(?:\S*/|.*\\)([^\\/\s:]+)$", "$1")


def _either(flag: pl.Expr, yes: str, no: str, unknown: str) -> pl.Expr:
    return pl.when(flag).then(pl.lit(yes)).when(~flag).then(pl.lit(no)).otherwise(pl.lit(unknown))


_TO = pl.format("→ {}", "dst")
_ACT = pl.coalesce(pl.col("action").replace("call", None), "operation")
_DEEDS = {
    Table.FLOW: _words(pl.format("{}/{}", "dst_port", "protocol"), _TO),
    Table.DNS: _words("query"),
    Table.HTTP: _words("method", pl.col("uri").str.replace(r"\?.*", "")),
    Table.TLS: _words(pl.coalesce("server_name", "dst")),
    Table.AUTH: _words("user", pl.format("from {}", "src"), _TO),
    Table.TICKET: _words("service", "cipher"),
    Table.SMB: _words("action", pl.coalesce("path", "share")),
    Table.RPC: _words(pl.coalesce("operation", "interface"), "subject"),
    Table.DHCP: _words("mac", "address"),
    Table.ARP: pl.format("{} as {}", "src_mac", "src"),
    Table.ICMP: _words(pl.format("type {}", "type"), _TO),
    Table.ALERT: _words("src", _TO),
    Table.MATCH: _words("src", _TO),
    Table.LOG: _words(pl.col("message").str.replace_all(r"\d+", "#").str.head(120)),
    Table.ACTION: _words(_ACT, _last_part("subject")),
}
_GENERAL: set[Table] = {Table.FLOW, Table.LOG}  # drawn only where no other table says more
_BROADLY = {Table.ACTION: _ACT, Table.SMB: _words("action"), Table.AUTH: _words("src", _TO)}


def picture_of(finding: Finding, rows: Rows) -> Picture | None:
    """A kind that is not known here gets its events in order of time."""
    own = _BY_DETECTOR.get(finding.detector) or _BY_KIND.get(finding.kind)
    return (
        _contributions(finding)
        or _departures(finding)
        or (own and own(finding, rows))
        or _deeds(rows)
    )


def _marks(rows: pl.DataFrame, value: pl.Expr, group: pl.Expr | str) -> pl.DataFrame:
    return rows.select(
        time=pl.col("time").dt.epoch("us") / 1e6,
        value=value.cast(pl.Float64).fill_null(0),
        group=pl.lit(group) if isinstance(group, str) else group,
    )


def _deeds(rows: Rows) -> Picture | None:
    telling = [table for table in rows if table not in _GENERAL] or list(rows)
    if not telling:
        return None

    def named(names: Mapping[Table, pl.Expr]) -> pl.DataFrame:
        words = {table: names.get(table, pl.lit("")).replace("", table) for table in telling}
        return pl.concat(_marks(rows[t], _ONE, words[t].fill_null(str(t))) for t in telling)

    marks = named(_DEEDS)
    if marks["group"].n_unique() > charts.MOST_LANES:
        marks = named(_DEEDS | _BROADLY)
    return charts.moments("What happened, and when", marks)


def _contributions(finding: Finding) -> Picture | None:
    drivers = [Driver(**each) for each in _records(finding, "features", *Driver._fields)]
    most = max((abs(each.weight) for each in drivers), default=0) or 1
    lanes = [
        Lane(d.in_words(), [charts.length(abs(d.weight) / most, "main")], f"{d.weight:+.2f}")
        for d in drivers
    ]
    note = "In log-odds, for the flow with the median score."
    return Lanes("What raised the score", lanes, note=note) if lanes else None


def _departures(finding: Finding) -> Picture | None:
    lanes = []
    for each in _records(finding, "departures", "measure", "value", "usual"):
        known, most = MEASURES.get(each["measure"]), max(each["value"], each["usual"]) or 1
        words = known.shown if known else short
        now = charts.length(each["value"] / most, "main", 8, 48)
        usual = charts.length(each["usual"] / most, "quiet", 64, 28)
        figure = f"{words(each['value'])}, usually {words(each['usual'])}"
        lanes.append(Lane(each["measure"].replace("_", " "), [now, usual], figure))
    return Lanes("Measured, against the usual", lanes) if lanes else None


def _records(finding: Finding, name: str, *keys: str) -> list[dict[str, Any]]:
    found = finding.evidence.get(name)
    entries = found if isinstance(found, list) else []
    return [
        {key: each[key] for key in keys}
        for each in entries
        if isinstance(each, dict) and all(key in each for key in keys)
    ]


def _intervals(finding: Finding, rows: Rows) -> Picture | None:
    if finding.evidence.get("unit") == "burst":  # flows keep no time for each burst
        return _connections(finding, rows)
    is_requests = finding.evidence.get("unit") == "request" and Table.HTTP in rows
    views = [Table.HTTP] if is_requests else [Table.FLOW, Table.TLS]
    table = max((each for each in views if each in rows), key=lambda t: len(rows[t]), default=None)
    if table is None:
        return None
    marks = _marks(rows[table], _ONE, "gap").sort("time")
    gaps = marks.with_columns(value=pl.col("time").diff() / pl.col("value")).filter(
        pl.col("value") > 0
    )
    if gaps.is_empty():
        return None
    # A few long pauses would flatten the beat.
    top = gaps.select(pl.col("value").quantile(0.9) * 1.5).item()
    return charts.dots("Time between check-ins", gaps, {"gap": "main"}, _seconds, top)


def _seconds(value: float) -> str:
    return f"{short(value)} s" if value < 7200 else span(value)


def _connections(finding: Finding, rows: Rows) -> Picture | None:
    if (flows := rows.get(Table.FLOW)) is None:
        return None
    ends = _as_ended(flows)
    changes = pl.concat([_marks(flows, _ONE, "open"), _marks(ends, -_ONE, "open")])
    return charts.totals("Connections open at once", changes, {"open": "main"})


def _as_ended(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.with_columns(time=end_time().fill_null(pl.col("time")))


def _reply() -> pl.Expr:
    is_silent = pl.col("dst_packets").fill_null(0) == 0
    is_refused = pl.col("state").is_in(["REJ", "RSTRH"]) | pl.col("history").is_in(["Ar", "Fr"])
    answered = pl.when(is_refused).then(False).when(~is_silent).then(True)
    return _either(answered, "answered", "refused", "no answer")


def _ports(finding: Finding, rows: Rows) -> Picture | None:
    if (flows := rows.get(Table.FLOW)) is None:
        return None
    return charts.dots(
        "Ports tried, over time", _marks(flows, pl.col("dst_port"), _reply()), _REPLIES
    )


def _addresses(finding: Finding, rows: Rows) -> Picture | None:
    table = Table.ARP if finding.detector == "arp-sweep" else Table.FLOW
    if table not in rows:
        return None
    firsts = rows[table].sort("time").unique("dst", keep="first")
    return charts.totals("Addresses tried so far", _marks(firsts, _ONE, "tried"), {"tried": "main"})


def _packets(finding: Finding, rows: Rows) -> Picture | None:
    if (flows := rows.get(Table.FLOW)) is None:
        return None
    marks = _marks(flows, pl.col("src_packets") * _ONE, "packets")
    return charts.bars("Packets of the flows that began", marks, {"packets": "main"})


def _logins(finding: Finding, rows: Rows) -> Picture | None:
    if (logins := rows.get(Table.AUTH)) is None:
        return _requests(finding, rows)
    success = pl.col("success")
    failures = pl.max_horizontal("failures", (~success).cast(pl.UInt32)).fill_null(0)
    parts = [
        _marks(logins.filter(failures > 0), failures * _ONE, "failed"),
        _marks(logins.filter(success.is_null(), failures == 0), _ONE, "unknown"),
        _marks(logins.filter(success), _ONE, "succeeded"),
    ]
    return charts.bars("Logins", pl.concat(parts), _OUTCOMES)


def _requests(finding: Finding, rows: Rows) -> Picture | None:
    if (requests := rows.get(Table.HTTP)) is None:
        return None
    status = pl.col("status")
    refusal = _either(status >= 500, "5xx", "4xx", "no answer seen")
    group = pl.when(status < 400).then(pl.lit("2xx or 3xx")).otherwise(refusal)
    return charts.bars("Requests", _marks(requests, _ONE, group), _STATUSES)


def _look_ups(finding: Finding, rows: Rows) -> Picture | None:
    if (queries := rows.get(Table.DNS)) is None:
        return None
    group = _either(pl.col("response_code") == 0, "answered", "refused", "no answer")
    marks = _marks(queries, _ONE, group.replace("refused", "failed"))
    return charts.bars("Look-ups", marks, {"failed": "main"} | _REPLIES)


def _name_lengths(finding: Finding, rows: Rows) -> Picture | None:
    if (queries := rows.get(Table.DNS)) is None:
        return _volume(finding, rows)
    marks = _marks(queries, pl.col("query").str.len_chars(), "name")
    return charts.dots("Characters in each name asked for", marks, {"name": "main"})


def _volume(finding: Finding, rows: Rows) -> Picture | None:
    if (flows := rows.get(Table.FLOW)) is None:
        return None
    ends = _as_ended(flows)
    parts = [
        _marks(flows.head(1), pl.lit(0), "sent"),
        _marks(ends, pl.col("src_bytes") * _ONE, "sent"),
        _marks(ends, pl.col("dst_bytes") * _ONE, "received"),
    ]
    tones = {"sent": "main", "received": "quiet"}
    return charts.totals("Bytes so far, as each connection ended", pl.concat(parts), tones, size)


def _pings(finding: Finding, rows: Rows) -> Picture | None:
    if (packets := rows.get(Table.ICMP)) is None:
        return None
    group = _either(pl.col("type").is_in([8, 128]), "request", "reply", "reply")
    marks = _marks(packets, pl.col("bytes"), group)
    return charts.dots("Bytes in each ping", marks, {"reply": "quiet", "request": "main"})


_Drawing = Callable[[Finding, Rows], Picture | None]
_BY_KIND: dict[str, _Drawing] = {
    "beacon": _intervals,
    "brute-force": _logins,
    "dga": _look_ups,
    "dns-tunnel": _name_lengths,
    "exfiltration": _volume,
    "flood": _packets,
    "web-attack": _requests,
}
_BY_DETECTOR: dict[str, _Drawing] = {
    "arp-sweep": _addresses,
    "host-sweep": _addresses,
    "icmp-tunnel": _pings,
    "port-scan": _ports,
    "slow-http": _connections,
}
