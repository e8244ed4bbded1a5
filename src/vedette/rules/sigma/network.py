"""Sigma's log sources among web requests, look-ups and connections, however they were recorded."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from vedette.events.tables import Table, is_on_the_wire
from vedette.readers.eve.dns import QUERY_TYPES, RESPONSE_CODES
from vedette.rules.sigma.rule import KEYWORDS
from vedette.rules.sigma.source import Source

_ENDS = "src src_port dst dst_port protocol".split()
_ZEEK = dict(zip("id.orig_h id.orig_p id.resp_h id.resp_p proto".split(), _ENDS, strict=True))
_GENERIC = dict(zip("src_ip src_port dst_ip dst_port protocol".split(), _ENDS, strict=True))
_W3C = {
    **{"c-ip": "src", "s-ip": "dst", "s-port": "dst_port", "cs-username": "user"},
    **{"cs-method": "method", "sc-status": "status", "sc-bytes": "response_bytes"},
    **dict.fromkeys(("cs-host", "r-dns"), "host"),
    **dict.fromkeys(("c-useragent", "cs-user-agent"), "user_agent"),
    **dict.fromkeys(("cs-referer", "cs-referrer"), "referrer"),
}
_CIPHERS = {"rc4": "rc4-hmac", **{f"aes{n}": f"aes{n}-cts-hmac-sha1-96" for n in (128, 256)}}

Columns = Mapping[str, pl.Expr | str]


def _source(
    name: str, table: Table, columns: Columns, said: str, where: pl.Expr | None = None
) -> Source:
    """Keywords are sought in the `said` fields, and the first of them is always shown."""
    named = {key: pl.col(each) if isinstance(each, str) else each for key, each in columns.items()}
    texts = (named[key].cast(pl.String) for key in said.split())
    named[KEYWORDS] = pl.concat_str(texts, separator=" ", ignore_nulls=True)
    where = pl.col("time").is_not_null() if where is None else where
    return Source(name, table, where, named, context=said.split()[:1])


def _name_of(column: str, numbers: Mapping[str, int]) -> pl.Expr:
    names = {number: name for name, number in numbers.items()}
    return pl.col(column).replace_strict(names, default=None)


def sources() -> Iterator[tuple[tuple[str, str, str], Source]]:
    """Each under its product, category and service."""
    yield from _web()
    kind = _name_of("query_type", QUERY_TYPES)
    columns: Columns = {**_GENERIC, "query": "query", "record_type": kind, "answer": "answers"}
    yield ("", "dns", ""), _source("DNS", Table.DNS, columns, "query")
    columns = {
        **{**_ZEEK, "query": "query", "answers": "answers"},
        **{"qtype": "query_type", "qtype_name": kind},
        **{"rcode": "response_code", "rcode_name": _name_of("response_code", RESPONSE_CODES)},
    }
    yield ("zeek", "", "dns"), _source("Zeek's dns", Table.DNS, columns, "query")
    yield ("", "firewall", ""), _source("flows", Table.FLOW, _GENERIC, "dst_port dst_ip src_ip")
    columns = {
        **{**_ZEEK, "conn_state": "state"},
        **{name: name for name in ("service", "duration", "history")},
        **{
            f"{side}_{name}": f"{own}_{name.replace('pkts', 'packets')}"
            for side, own in (("orig", "src"), ("resp", "dst"))
            for name in ("bytes", "pkts", "ip_bytes")
        },
    }
    yield ("zeek", "", "conn"), _source("Zeek's conn", Table.FLOW, columns, "id.resp_p service")
    columns = {**_ZEEK, **{name: name for name in ("server_name", "ja3", "ja4")}}
    yield ("zeek", "", "ssl"), _source("Zeek's ssl", Table.TLS, columns, "server_name ja3 ja4")
    columns = {**_ZEEK, "endpoint": "interface", "operation": "operation"}
    yield (
        ("zeek", "", "dce_rpc"),
        _source("Zeek's dce_rpc", Table.RPC, columns, "operation endpoint"),
    )
    columns = {
        **_ZEEK,
        "path": "\\\\" + pl.col("dst") + "\\" + pl.col("share"),
        "name": pl.col("path").str.replace_all("/", "\\", literal=True),
    }
    is_file = pl.col("action") != "connect"
    source = _source("Zeek's smb_files", Table.SMB, columns, "name path", is_file)
    yield ("zeek", "", "smb_files"), source
    columns = {
        **{**_ZEEK, "request_type": pl.lit("TGS"), "client": "user", "service": "service"},
        **{"cipher": pl.col("cipher").replace(_CIPHERS), "success": "success"},
    }
    yield (
        ("zeek", "", "kerberos"),
        _source("Zeek's kerberos", Table.TICKET, columns, "service client"),
    )


def _web() -> Iterator[tuple[tuple[str, str, str], Source]]:
    uri = pl.col("uri")
    target = uri.str.replace("^[a-zA-Z]+://[^/]*", "")
    stem = target.str.replace(r"(?s)\?.*", "")
    url = pl.when(uri.str.starts_with("/")).then("http://" + pl.col("host") + uri).otherwise(uri)
    query = uri.str.extract(r"(?s)\?(.*)")
    # Rules disagree on whether a URI has its host, and a query its path, so either may match.
    either = pl.when(uri.is_not_null()).then(pl.concat_list(target, url))
    columns: Columns = {
        **{"uri": uri, **_GENERIC, **_W3C},
        **dict.fromkeys(("c-uri", "cs-uri"), either),
        **dict.fromkeys(("c-uri-stem", "cs-uri-stem"), stem),
        **dict.fromkeys(("c-uri-query", "cs-uri-query"), pl.concat_list(query, target)),
        "c-uri-extension": stem.str.extract(r"\.([^./]+)$"),
    }
    said = "cs-method uri sc-status cs-referer cs-user-agent"
    served = _source("access logs", Table.HTTP, columns, said, ~is_on_the_wire())
    yield ("", "webserver", ""), replace(served, context=["uri", "sc-status"])
    sent = _source("HTTP", Table.HTTP, columns, f"cs-host {said}", is_on_the_wire())
    yield ("", "proxy", ""), replace(sent, context=["cs-host", "uri"])
    columns = {
        **{**_ZEEK, "status_code": "status", "username": "user", "resp_mime_types": "content_type"},
        **{name: name for name in ("method", "host", "uri", "user_agent", "referrer")},
        **{"request_body_len": "request_bytes", "response_body_len": "response_bytes"},
        **{"c-uri": either, "c-useragent": "user_agent"},
    }
    said = "uri method host referrer user_agent"
    yield ("zeek", "", "http"), _source("Zeek's http", Table.HTTP, columns, said, is_on_the_wire())
