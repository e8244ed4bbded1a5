"""The picture that proves a finding, drawn from its events or from its measures."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from vedette.baseline.measures import MEASURES
from vedette.events.tables import Table, end_time
from vedette.learning.model import Driver
from vedette.outputs.pages import charts
from vedette.outputs.pages.charts import Lane, Lanes, Picture, short
from vedette.outputs.pages.deeds import deeds_of
from vedette.phrases import size, span
from vedette.results import Finding

Rows = Mapping[Table, pl.DataFrame]  # none is empty; a row stands for `weight` events

_ONE = pl.col("weight")
_TOGETHER = 0.5  # seconds: what follows sooner is part of the same check-in
_OUTCOMES = {"failed": "main", "unknown": "quiet", "succeeded": "alarm"}
_REPLIES = {"refused": "main", "no answer": "quiet", "answered": "alarm"}
_STATUSES = {"4xx": "main", "5xx": "second", "no answer seen": "quiet", "2xx or 3xx": "alarm"}


def _either(flag: pl.Expr, yes: str, no: str, unknown: str) -> pl.Expr:
    return pl.when(flag).then(pl.lit(yes)).when(~flag).then(pl.lit(no)).otherwise(pl.lit(unknown))


def picture_of(finding: Finding, rows: Rows, own: int) -> Picture | None:
    """A kind that is not known here gets its events in order of time.

    `own` is how many of the rows are the finding's, or 0 if all are.
    """
    drawing = _BY_DETECTOR.get(finding.detector) or _BY_KIND.get(finding.kind)
    return (
        _contributions(finding)
        or _departures(finding)
        or (drawing and drawing(finding, rows))
        or deeds_of(rows, own)
    )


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
    if finding.evidence.get("days") == 0:  # with no past, nothing is usual yet
        return None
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
    check_ins = rows[table].sort("time")
    if table == Table.FLOW:  # a failed attempt from the same port again is a repeated SYN
        is_empty = pl.col("src_bytes") + pl.col("dst_bytes") == 0
        check_ins = check_ins.remove(is_empty & (pl.col("src_port") == pl.col("src_port").shift()))
    gaps = charts.marks(check_ins, _ONE, "gap")
    gaps = gaps.with_columns(value=pl.col("time").diff() / pl.col("value"))
    gaps = gaps.filter(pl.col("value") >= _TOGETHER)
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
    changes = pl.concat([charts.marks(flows, _ONE, "open"), charts.marks(ends, -_ONE, "open")])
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
        "Ports tried, over time", charts.marks(flows, pl.col("dst_port"), _reply()), _REPLIES
    )


def _addresses(finding: Finding, rows: Rows) -> Picture | None:
    table = Table.ARP if finding.detector == "arp-sweep" else Table.FLOW
    if table not in rows:
        return None
    firsts = rows[table].sort("time").unique("dst", keep="first")
    return charts.totals(
        "Addresses tried so far", charts.marks(firsts, _ONE, "tried"), {"tried": "main"}
    )


def _packets(finding: Finding, rows: Rows) -> Picture | None:
    if (flows := rows.get(Table.FLOW)) is None:
        return None
    marks = charts.marks(flows, pl.col("src_packets") * _ONE, "packets")
    return charts.bars("Packets of the flows that began", marks, {"packets": "main"})


def _logins(finding: Finding, rows: Rows) -> Picture | None:
    if (logins := rows.get(Table.AUTH)) is None:
        return _requests(finding, rows)
    success = pl.col("success")
    failures = pl.max_horizontal("failures", (~success).cast(pl.UInt32)).fill_null(0)
    parts = [
        charts.marks(logins.filter(failures > 0), failures * _ONE, "failed"),
        charts.marks(logins.filter(success.is_null(), failures == 0), _ONE, "unknown"),
        charts.marks(logins.filter(success), _ONE, "succeeded"),
    ]
    return charts.bars("Logins", pl.concat(parts), _OUTCOMES)


def _requests(finding: Finding, rows: Rows) -> Picture | None:
    if (requests := rows.get(Table.HTTP)) is None:
        return None
    status = pl.col("status")
    refusal = _either(status >= 500, "5xx", "4xx", "no answer seen")
    group = pl.when(status < 400).then(pl.lit("2xx or 3xx")).otherwise(refusal)
    return charts.bars("Requests", charts.marks(requests, _ONE, group), _STATUSES)


def _look_ups(finding: Finding, rows: Rows) -> Picture | None:
    if (queries := rows.get(Table.DNS)) is None:
        return None
    group = _either(pl.col("response_code") == 0, "answered", "refused", "no answer")
    marks = charts.marks(queries, _ONE, group.replace("refused", "failed"))
    return charts.bars("Look-ups", marks, {"failed": "main"} | _REPLIES)


def _name_lengths(finding: Finding, rows: Rows) -> Picture | None:
    if (queries := rows.get(Table.DNS)) is None:
        return _volume(finding, rows)
    marks = charts.marks(queries, pl.col("query").str.len_chars(), "name")
    return charts.dots("Characters in each name asked for", marks, {"name": "main"})


def _volume(finding: Finding, rows: Rows) -> Picture | None:
    if (flows := rows.get(Table.FLOW)) is None:
        return None
    ends = _as_ended(flows)
    parts = [
        charts.marks(flows.head(1), pl.lit(0), "sent"),
        charts.marks(ends, pl.col("src_bytes") * _ONE, "sent"),
        charts.marks(ends, pl.col("dst_bytes") * _ONE, "received"),
    ]
    tones = {"sent": "main", "received": "quiet"}
    return charts.totals("Bytes so far, as each connection ended", pl.concat(parts), tones, size)


def _pings(finding: Finding, rows: Rows) -> Picture | None:
    if (packets := rows.get(Table.ICMP)) is None:
        return None
    group = _either(pl.col("type").is_in([8, 128]), "request", "reply", "reply")
    marks = charts.marks(packets, pl.col("bytes"), group)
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
