"""The columns of each event table. A fact that a format does not carry is null.

`src` opened the conversation and `dst` answered it. docs/events.md describes every column.
"""

from collections.abc import Mapping
from enum import StrEnum

import polars as pl

TIME = pl.Datetime("ns", "UTC")
# Later times, or times plus durations, would overflow nanoseconds. This is in the year 2191.
LATEST_SECOND = 7_000_000_000
STATES = (
    "S0",
    "S1",
    "SF",
    "REJ",
    "S2",
    "S3",
    "RSTO",
    "RSTR",
    "RSTOS0",
    "RSTRH",
    "SH",
    "SHR",
    "OTH",
)

Columns = Mapping[str, pl.DataType | type[pl.DataType]]


class Table(StrEnum):
    FLOW = "flow"
    DNS = "dns"
    HTTP = "http"
    TLS = "tls"
    AUTH = "auth"
    TICKET = "ticket"
    SMB = "smb"
    RPC = "rpc"
    DHCP = "dhcp"
    ARP = "arp"
    ICMP = "icmp"
    ALERT = "alert"
    MATCH = "match"
    LOG = "log"
    ACTION = "action"
    FILE = "file"


_CONVERSATION: Columns = {
    "uid": pl.String,
    "protocol": pl.String,
    "src": pl.String,
    "src_port": pl.UInt16,
    "dst": pl.String,
    "dst_port": pl.UInt16,
}
_EACH_SIDE: Columns = {
    **dict.fromkeys(("packets", "bytes", "ip_bytes", "data_packets"), pl.Int64),
    **dict.fromkeys(("size_min", "size_max"), pl.Int32),
    **dict.fromkeys(("size_mean", "size_std", "gap_mean", "gap_std", "gap_max"), pl.Float32),
    **dict.fromkeys(("syn", "fin", "rst", "psh", "ack", "urg"), pl.UInt32),
    "ttl": pl.UInt8,
    "window": pl.UInt16,
}
_ALERT: Columns = {
    **_CONVERSATION,
    "rule_id": pl.Int64,
    **dict.fromkeys(("signature", "category", "tactic"), pl.String),
    "priority": pl.UInt16,
    "techniques": pl.List(pl.String),
}
_OWN_COLUMNS: dict[Table, Columns] = {
    Table.FLOW: {
        **_CONVERSATION,
        "duration": pl.Float64,
        "service": pl.String,
        "state": pl.Enum(STATES),
        "history": pl.String,
        **{f"{side}_{name}": kind for name, kind in _EACH_SIDE.items() for side in ("src", "dst")},
        "bursts": pl.UInt32,
        **dict.fromkeys(("burst_gap", "burst_spread"), pl.Float32),
        "vlan": pl.UInt16,
        "community_id": pl.String,
    },
    Table.DNS: {
        **_CONVERSATION,
        "query": pl.String,
        "query_type": pl.UInt16,
        "response_code": pl.UInt16,
        "answers": pl.List(pl.String),
    },
    Table.HTTP: {
        **_CONVERSATION,
        **dict.fromkeys(("method", "host", "uri", "user_agent", "referrer", "user"), pl.String),
        **dict.fromkeys(("headers", "body"), pl.String),
        "request_bytes": pl.Int64,
        "status": pl.UInt16,
        "content_type": pl.String,
        "response_bytes": pl.Int64,
        "is_from_server": pl.Boolean,
    },
    Table.TLS: {
        **_CONVERSATION,
        **dict.fromkeys(("server_name", "version", "ja3", "ja4"), pl.String),
    },
    Table.AUTH: {
        **_CONVERSATION,
        **dict.fromkeys(("service", "user", "client"), pl.String),
        "success": pl.Boolean,
        "failures": pl.UInt32,
        "error": pl.String,
        **dict.fromkeys(("host", "method"), pl.String),
    },
    Table.ACTION: {
        **dict.fromkeys(("host", "src", "dst", "user", "session", "program"), pl.String),
        **dict.fromkeys(("action", "operation", "subject", "detail"), pl.String),
        "success": pl.Boolean,
    },
    Table.TICKET: {
        **_CONVERSATION,
        **dict.fromkeys(("user", "service", "cipher"), pl.String),
        "success": pl.Boolean,
    },
    Table.SMB: {
        **_CONVERSATION,
        **dict.fromkeys(("action", "share", "path"), pl.String),
        **dict.fromkeys(("is_program", "success"), pl.Boolean),
    },
    Table.RPC: {
        **_CONVERSATION,
        **dict.fromkeys(("pipe", "interface", "operation", "subject", "program"), pl.String),
        "success": pl.Boolean,
    },
    Table.FILE: {
        **_CONVERSATION,
        **dict.fromkeys(("name", "content_type", "md5", "sha1", "sha256"), pl.String),
        "bytes": pl.Int64,
        "is_upload": pl.Boolean,
    },
    Table.DHCP: dict.fromkeys(("mac", "address", "host_name"), pl.String),
    Table.ARP: {
        "is_reply": pl.Boolean,
        **dict.fromkeys(("src", "src_mac", "dst", "dst_mac"), pl.String),
        "is_broadcast": pl.Boolean,
        "vlan": pl.UInt16,
    },
    Table.ICMP: {
        **dict.fromkeys(("uid", "src", "dst"), pl.String),
        **dict.fromkeys(("type", "code"), pl.UInt8),
        "bytes": pl.Int32,
        "filler": pl.UInt32,
    },
    Table.LOG: {
        **dict.fromkeys(("host", "program"), pl.String),
        "process": pl.UInt32,
        "message": pl.String,
        "repeats": pl.UInt32,
        "channel": pl.String,
        "event_id": pl.UInt32,
        "fields": pl.String,
    },
    Table.ALERT: _ALERT,
    Table.MATCH: {
        **_ALERT,
        **dict.fromkeys(("name", "rule_file"), pl.String),
        "references": pl.List(pl.String),
    },
}
SCHEMAS = {
    table: pl.Schema({"time": TIME, **columns, "file": pl.String, "offset": pl.Int64})
    for table, columns in _OWN_COLUMNS.items()
}


def conform(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Give a frame exactly the table's columns, types and order."""
    present = set(frame.columns)
    return frame.select(
        (pl.col(name) if name in present else pl.lit(None)).cast(kind).alias(name)
        for name, kind in SCHEMAS[table].items()
    )


def is_on_the_wire() -> pl.Expr:
    """Of an HTTP request: a sensor saw it. A server's own log tells only of visitors."""
    return pl.col("is_from_server").is_null()


def end_time() -> pl.Expr:
    """When a flow's last packet came."""
    return pl.col("time") + (pl.col("duration") * 1e9).round().cast(pl.Duration("ns"))
