"""Every place in the event tables that holds an address, name, URL, fingerprint or hash."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

import polars as pl

from vedette.events.names import http_host
from vedette.events.store import Events
from vedette.events.tables import Table, end_time, is_on_the_wire
from vedette.events.urls import url_parts
from vedette.readers import values
from vedette.rules.intel.indicators import Seen

_ECHO_REQUESTS = (8, 128)
_ESTABLISHED = ("S1", "SF", "S2", "S3", "RSTO", "RSTR")
_COMMANDS = ("start-process", "run-script", "sudo", "create-service", "create-task", "change-task")
_URL = r"""(?i)\b(?:https?|ftp)://[^\s"'`<>()|;,]+"""
_SYSMON = "Microsoft-Windows-Sysmon"
_STARTED, _CONNECTED, _LOOKED_UP, _LOADED = 1, 3, 22, (6, 7)
_WITH_HASHES = (_STARTED, *_LOADED, 15, 23, 26, 27, 28, 29)


class Deed(StrEnum):
    """What was done with the thing. The later a deed is here, the more it tells."""

    RESOLVED = "resolved"
    GREETED = "greeted"
    MENTIONED = "mentioned"
    LOOKED_UP = "looked-up"
    TRIED = "tried"
    CONNECTED = "connected"
    REQUESTED = "requested"
    SENT = "sent"
    HELD = "held"
    FETCHED = "fetched"
    RAN = "ran"
    ACTED = "acted"
    LOGGED_IN = "logged-in"


DEED = pl.Enum(Deed)
LOOKUPS, ENTRIES = (Deed.LOOKED_UP, Deed.RESOLVED), (Deed.LOGGED_IN, Deed.ACTED)
_COLUMNS = pl.Schema(
    dict.fromkeys(("src", "dst", "uid", "protocol", "subject"), pl.String())
    | {"dst_port": pl.UInt16(), "dst_bytes": pl.Int64()}
)


class Sighting(NamedTuple):
    seen: Seen
    rows: pl.LazyFrame  # with `value`, and what `detailed` keeps
    deed: Deed | pl.Expr
    is_source: bool = False
    is_real: pl.Expr | None = None  # too costly to ask of rows that match nothing

    def detailed(self, matched: pl.Series) -> pl.LazyFrame:
        """The rows of the matched values. `value_port` is the port at the value's own end."""
        rows = self.rows.filter(pl.col("value").is_in(matched.implode()))
        rows = rows if self.is_real is None else rows.filter(self.is_real)
        present = rows.collect_schema()
        port = "src_port" if self.is_source else "dst_port"
        return rows.select(
            *("time", "value", "file", "offset"),
            *(
                name if name in present else pl.lit(None, t).alias(name)
                for name, t in _COLUMNS.items()
            ),
            end=pl.coalesce(end_time(), "time") if "duration" in present else "time",
            value_port=port if port in present else pl.lit(None, pl.UInt16),
            deed=pl.lit(self.deed, DEED) if isinstance(self.deed, Deed) else self.deed,
            is_source=self.is_source,
            seen=pl.lit(self.seen),
        )


def sightings(events: Events, addresses: Mapping[str, str]) -> Iterator[Sighting]:
    """`addresses` are those of the hosts that logs name."""
    firsts = pl.collect_all(rows.select("time").head(1) for rows in events.values())
    for (table, rows), first in zip(events.items(), firsts, strict=True):
        if first.is_empty():
            continue
        if table == Table.LOG:
            yield from _of_sysmon(rows, addresses)
        else:
            yield from _READERS.get(table, _of_session)(rows)


def of_flows(rows: pl.LazyFrame) -> Iterator[Sighting]:
    """A lone reset, ICMP error or answer from a service is no call, though it makes a flow."""
    protocol, is_silent = pl.col("protocol"), pl.col("dst_bytes").fill_null(0) == 0
    is_tcp = protocol == "tcp"
    is_answered = (
        pl.when(is_tcp)
        .then(pl.col("state").is_in(_ESTABLISHED) | ~is_silent)
        .otherwise((protocol != "icmp") & (pl.col("dst_packets") > 0))
    )
    is_bare = is_silent & (pl.col("src_bytes") == 0)
    is_from_service = (pl.col("src_port") < 1024) & (pl.col("dst_port") >= 1024)
    is_echo = pl.any_horizontal(
        is_tcp & is_bare & ~pl.col("history").str.contains("S"),
        (protocol == "icmp") & ~pl.col("src_port").is_in(_ECHO_REQUESTS),
        (protocol == "udp") & is_silent & is_from_service,
    )
    deed = _either(is_answered, Deed.CONNECTED, Deed.TRIED)
    yield Sighting(Seen.ADDRESS, _of(rows, "dst"), deed, is_real=~is_echo.fill_null(False))
    yield Sighting(Seen.ADDRESS, _of(rows, "src"), deed, is_source=True)


def _of(rows: pl.LazyFrame, value: str | pl.Expr) -> pl.LazyFrame:
    return rows.with_columns(value=value)


def _either(holds: pl.Expr, deed: Deed, otherwise: Deed) -> pl.Expr:
    return pl.when(holds).then(pl.lit(deed, DEED)).otherwise(pl.lit(otherwise, DEED))


def _of_session(rows: pl.LazyFrame, deed: Deed | pl.Expr = Deed.CONNECTED) -> Iterator[Sighting]:
    yield Sighting(Seen.ADDRESS, _of(rows, "dst"), deed)
    yield Sighting(Seen.ADDRESS, _of(rows, "src"), deed, is_source=True)


def _of_alerts(rows: pl.LazyFrame) -> Iterator[Sighting]:
    return _of_session(rows, Deed.TRIED)


def _of_dns(rows: pl.LazyFrame) -> Iterator[Sighting]:
    is_answered = pl.col("response_code").is_not_null()
    yield from _of_session(rows, _either(is_answered, Deed.CONNECTED, Deed.TRIED))
    yield from _of_lookups(rows)


def _of_lookups(rows: pl.LazyFrame) -> Iterator[Sighting]:
    rows = rows.with_columns(subject="query", dst_port=pl.lit(None, pl.UInt16))
    yield Sighting(Seen.NAME, _of(rows, "query"), Deed.LOOKED_UP)
    answer = pl.col("value").str.to_lowercase().str.strip_chars_end(".")
    answers = _of(_of(rows, "answers").explode("value"), answer)
    is_address = pl.col("value").str.contains(r"^[0-9.]+$|:")
    yield Sighting(Seen.NAME, answers, _either(is_address, Deed.RESOLVED, Deed.LOOKED_UP))


def _of_http(rows: pl.LazyFrame) -> Iterator[Sighting]:
    yield from _of_session(rows)
    rows, uri = rows.filter(is_on_the_wire()), pl.col("uri")
    # A proxy's port is not that of the site.
    is_proxied = ~uri.str.starts_with("/")
    rows = rows.with_columns(dst_port=pl.when(~is_proxied.fill_null(False)).then("dst_port"))
    parts, is_whole = url_parts(uri), uri.str.contains("^[A-Za-z]+://")
    host = pl.coalesce(pl.when(is_whole).then(_without_port(parts["host"])), http_host())
    yield Sighting(Seen.NAME, _of(rows, host), Deed.CONNECTED)
    path = pl.when(is_whole).then(parts["path"]).otherwise(uri)
    yield Sighting(Seen.URL, _of(rows, pl.coalesce(host, "dst") + path), Deed.REQUESTED)


def _without_port(host: pl.Expr) -> pl.Expr:
    return host.str.replace(r":[0-9]*$", "").str.strip_chars("[].").str.to_lowercase()


def _of_tls(rows: pl.LazyFrame) -> Iterator[Sighting]:
    yield from _of_session(rows)
    yield Sighting(
        Seen.NAME, _of(rows, pl.col("server_name").str.strip_suffix(".")), Deed.CONNECTED
    )
    for name in ("ja3", "ja4"):
        yield Sighting(Seen.FINGERPRINT, _of(rows, pl.col(name).str.to_lowercase()), Deed.GREETED)


def _of_files(rows: pl.LazyFrame) -> Iterator[Sighting]:
    yield from _of_session(rows)
    deed = _either(pl.col("is_upload"), Deed.SENT, Deed.FETCHED)
    for name in ("md5", "sha1", "sha256"):
        yield Sighting(Seen.HASH, _of(rows.with_columns(subject="name"), name), deed)


def _of_logins(rows: pl.LazyFrame) -> Iterator[Sighting]:
    """A log may have a name in place of the address."""
    rows = rows.with_columns(subject="user")
    yield Sighting(Seen.ADDRESS, _of(rows, "dst"), Deed.CONNECTED)
    deed = _either(pl.col("success"), Deed.LOGGED_IN, Deed.CONNECTED)
    yield Sighting(Seen.NAME, _of(rows, "src"), deed, is_source=True)


def _of_actions(rows: pl.LazyFrame) -> Iterator[Sighting]:
    deed = _either(pl.col("success"), Deed.ACTED, Deed.CONNECTED)
    yield Sighting(Seen.ADDRESS, _of(rows.with_columns(subject="user"), "src"), deed, True)
    commands = rows.filter(pl.col("action").is_in(_COMMANDS))
    urls = _of(commands, pl.col("detail").str.extract_all(_URL)).explode("value")
    parts = url_parts(pl.col("value"))
    host = _without_port(parts["host"])
    urls = urls.drop_nulls("value").with_columns(src="dst", dst=host)
    yield Sighting(Seen.NAME, _of(urls, host), Deed.MENTIONED)
    yield Sighting(Seen.URL, _of(urls, host + parts["path"]), Deed.MENTIONED)


def _of_sysmon(rows: pl.LazyFrame, addresses: Mapping[str, str]) -> Iterator[Sighting]:
    number = pl.col("event_id")
    rows = rows.filter(pl.col("program") == _SYSMON).with_columns(
        src=pl.col("host").replace(addresses)
    )
    if rows.select("time").head(1).collect().is_empty():
        return

    def field(name: str) -> pl.Expr:
        return pl.col("fields").str.json_path_match(f"$.{name}")

    hashes = field("Hashes").fill_null(field("Hash")).str.to_lowercase()
    files = rows.filter(number.is_in(_WITH_HASHES)).with_columns(
        value=hashes.str.extract_all(r"\b(?:md5|sha1|sha256)=[0-9a-f]+"),
        dst="src",
        subject=pl.coalesce(map(field, ("ImageLoaded", "TargetFilename", "Image"))),
    )
    files = _of(files.explode("value"), pl.col("value").str.extract("=(.*)"))
    yield Sighting(
        Seen.HASH, files, _either(number.is_in([_STARTED, *_LOADED]), Deed.RAN, Deed.HELD)
    )

    is_inbound = field("Initiated") == "false"
    connections = rows.filter(number == _CONNECTED).with_columns(
        src=pl.when(is_inbound).then(values.address(field("SourceIp"))).otherwise("src"),
        dst=pl.when(is_inbound).then("src").otherwise(values.address(field("DestinationIp"))),
        dst_port=values.short(field("DestinationPort")).cast(pl.UInt16),
        protocol=field("Protocol"),
        subject=field("Image"),
    )
    yield from _of_session(connections)
    # As in "type:  5 a.example;::ffff:192.0.2.1;"
    results = field("QueryResults").str.replace_all(r"type: +[0-9]+ |::ffff:", "").str.split(";")
    yield from _of_lookups(
        rows.filter(number == _LOOKED_UP).with_columns(
            query=field("QueryName").str.to_lowercase().str.strip_suffix("."), answers=results
        )
    )


_READERS = {
    Table.FLOW: of_flows,
    Table.DNS: _of_dns,
    Table.HTTP: _of_http,
    Table.TLS: _of_tls,
    Table.FILE: _of_files,
    Table.AUTH: _of_logins,
    Table.ACTION: _of_actions,
    Table.ALERT: _of_alerts,
}
