"""Which log a record belongs to, and its row in an event table."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import values
from vedette.readers.tally import Tally
from vedette.readers.zeek import conn, files, windows

ENDS = ("ts", "uid", "proto", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
LIST_FIELDS = ("answers", "resp_mime_types", *files.LISTS)
# As a capture gives them. TSV has escapes of its own, which stay, and JSON the bare characters.
_ESCAPES = {"\r": r"\x0d", "\n": r"\x0a", "\t": r"\x09", "\\\\": r"\x5c", '\\"': r'\x5c"'}


def _dns(log: pl.DataFrame) -> pl.DataFrame:
    return log.with_columns(
        query=pl.col("query").str.to_lowercase(),
        query_type=values.short(pl.col("qtype")),
        response_code=values.short(pl.col("rcode")),
    )


def _http(log: pl.DataFrame) -> pl.DataFrame:
    return log.with_columns(
        user="username",
        body=pl.coalesce("post_body", "request_body").str.replace_many(_ESCAPES),
        headers="Cookie: " + pl.col("cookie"),
        request_bytes=values.count(pl.col("request_body_len")),
        status=values.short(pl.col("status_code")),
        content_type=pl.col("resp_mime_types").list.first(),
        response_bytes=values.count(pl.col("response_body_len")),
    )


def _tls(log: pl.DataFrame) -> pl.DataFrame:
    return log.with_columns(pl.col("server_name").str.to_lowercase())


def _quic(log: pl.DataFrame) -> pl.DataFrame:
    return _tls(log).with_columns(protocol=pl.lit("udp"))


def _ssh(log: pl.DataFrame) -> pl.DataFrame:
    success, attempts = values.truth(pl.col("auth_success")), values.short(pl.col("auth_attempts"))
    refused = attempts.fill_null(1) - success.cast(pl.Int64)
    return log.with_columns(
        service=pl.lit("ssh"), success=success, failures=refused.fill_null(0).clip(0)
    )


def _ftp(log: pl.DataFrame) -> pl.DataFrame:
    """Zeek logs USER and PASS only where a site has asked for them."""
    code = values.short(pl.col("reply_code"))
    return log.filter(
        pl.col("command").is_in(["USER", "PASS"]), code.is_in([230, 430, 530])
    ).with_columns(service=pl.lit("ftp"), success=code == 230, failures=code != 230)


def _dhcp(log: pl.DataFrame) -> pl.DataFrame:
    leased = pl.coalesce("assigned_addr", "assigned_ip", "client_addr")
    return log.with_columns(address=values.address(leased))


class _Log(NamedTuple):
    table: Table
    # Gives that table's rows, or else several tables with theirs.
    convert: Callable[[pl.DataFrame], pl.DataFrame | Iterable[tuple[Table, pl.DataFrame]]]
    marks: int  # the first so many fields mark a record as this log's: no other log has them
    fields: tuple[str, ...]
    pattern: str | None = None  # what a mark must hold, where its name is too plain to be unique


_LOGS = (
    # First, since it has ssl.log's mark, `server_name`.
    _Log(Table.TLS, _quic, 2, ("client_initial_dcid", "server_scid", "server_name")),
    _Log(Table.FLOW, conn.flows, 3, conn.FIELDS),
    _Log(Table.DNS, _dns, 4, ("query", "qtype", "rcode", "rejected", "answers")),
    _Log(
        Table.HTTP,
        _http,
        3,
        (
            *("request_body_len", "response_body_len", "resp_mime_types", "status_code", "method"),
            *("host", "uri", "user_agent", "referrer", "username"),
            *("post_body", "request_body", "cookie"),  # which packages add
        ),
    ),
    _Log(Table.TLS, _tls, 4, ("established", "resumed", "server_name", "ja3", "ja4", "version")),
    _Log(Table.AUTH, _ssh, 2, ("auth_attempts", "auth_success", "client")),
    _Log(Table.AUTH, _ftp, 1, ("reply_code", "command", "user")),
    _Log(
        Table.DHCP,
        _dhcp,
        4,
        ("assigned_addr", "assigned_ip", "client_addr", "host_name", "mac"),
    ),
    _Log(Table.RPC, windows.calls, 2, ("named_pipe", "endpoint", "operation")),
    _Log(
        Table.SMB, windows.files, 1, ("action", "path", "name", "size", "times.modified"), "^SMB::"
    ),
    _Log(Table.SMB, windows.mappings, 2, ("share_type", "native_file_system", "path")),
    _Log(
        Table.AUTH,
        windows.kerberos_tables,
        2,
        ("request_type", "error_msg", "client", "service", "success", "cipher"),
        "^(?:AS|TGS)$|^KDC_ERR_",
    ),
    _Log(
        Table.AUTH,
        windows.ntlm_logins,
        4,
        (
            *("domainname", "server_nb_computer_name", "server_dns_computer_name", "hostname"),
            *("username", "success"),
        ),
    ),
    _Log(Table.FILE, files.files, 4, files.FIELDS),
)
# These mark sip.log, which shares fields with those above.
_OTHER_LOGS = ("call_id", "request_from")
FIELDS = frozenset(ENDS).union(_OTHER_LOGS, *(log.fields for log in _LOGS))


def field_name(written: str) -> str:
    name = written.strip(' "').lower()
    return name.replace("_", ".", 1) if name.startswith(("id_", "times_")) else name


def convert(records: pl.DataFrame, sink: Sink, tally: Tally) -> None:
    """`records` has text fields, with `file`, `offset` and `line`. They may be of several logs."""
    total = len(records)
    if not set(_OTHER_LOGS).isdisjoint(records.columns):
        records = records.remove(_has_any(records, _OTHER_LOGS))
    taken = 0
    for log in _LOGS:
        if set(marks := log.fields[: log.marks]).isdisjoint(records.columns):
            continue
        is_own = records.select(_has_any(records, marks, log.pattern)).to_series()
        own, records = records.filter(is_own), records.filter(~is_own)
        taken += len(own)
        own = _sound(_with_fields(own, (*ENDS, *log.fields)), log.table, tally)
        tally.records += len(own)
        rows = log.convert(own)
        for table, part in [(log.table, rows)] if isinstance(rows, pl.DataFrame) else rows:
            sink(table, conform(table, part))
    tally.unused += total - taken


def _has_any(records: pl.DataFrame, names: tuple[str, ...], pattern: str | None = None) -> pl.Expr:
    fields = [pl.col(name) for name in names if name in records.columns]
    present = [(f.str.extract(f"(?i){pattern}", 0) if pattern else f).is_not_null() for f in fields]
    return pl.any_horizontal(present) if present else pl.lit(False)


def _with_fields(records: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    absent = (
        pl.lit(None, pl.List(pl.String) if name in LIST_FIELDS else pl.String).alias(name)
        for name in names
        if name not in records.columns
    )
    return records.with_columns(absent).select(*names, "file", "offset", "line")


def _sound(records: pl.DataFrame, table: Table, tally: Tally) -> pl.DataFrame:
    """Type the fields that every log has, and skip the records that lack them."""
    if table == Table.FILE:
        records = files.with_ends(records)
    records = records.with_columns(
        time=values.time(records["ts"]),
        protocol=pl.col("proto").str.to_lowercase().fill_null("tcp"),
        src=values.address(pl.col("id.orig_h")),
        src_port=values.short(pl.col("id.orig_p")),
        dst=values.address(pl.col("id.resp_h")),
        dst_port=values.short(pl.col("id.resp_p")),
    )
    needs = {"time": ("ts", "seconds since 1970 or an ISO 8601 time")}
    if table != Table.DHCP:
        needs |= {"src": ("id.orig_h", "an address"), "dst": ("id.resp_h", "an address")}
    if table not in (Table.DHCP, Table.FILE):
        needs |= {"dst_port": ("id.resp_p", "a port")}
    return values.required(records, needs, tally)
