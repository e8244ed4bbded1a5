"""The keys of EVE that are used, as flat columns of text named like `flow.start`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from vedette.readers.json_lines import parse_objects
from vedette.readers.lines import Lines
from vedette.readers.tally import Tally


def _object(texts: str, **nested: Any) -> pl.Struct:
    return pl.Struct(dict.fromkeys(texts.split(), pl.String) | nested)


_INTERFACES = pl.List(_object("uuid"))
_EVENT = _object(
    "timestamp event_type flow_id community_id proto app_proto src_ip src_port dest_ip dest_port"
    " icmp_type icmp_code direction",
    vlan=pl.List(pl.String),
    flow=_object("start end pkts_toserver pkts_toclient bytes_toserver bytes_toclient"),
    netflow=_object("start end pkts bytes"),
    tcp=_object("tcp_flags tcp_flags_ts tcp_flags_tc"),
    dns=_object(
        "version type id rrname rrtype rcode rdata",
        queries=pl.List(_object("rrname rrtype")),
        answers=pl.List(_object("rdata")),
        grouped=pl.Struct(dict.fromkeys(("CNAME", "A", "AAAA", "PTR", "TXT"), pl.List(pl.String))),
    ),
    http=_object(
        "hostname url http_user_agent http_content_type http_refer http_method status length"
    ),
    tls=_object("sni version ja4", ja3=_object("hash")),
    alert=_object(
        "signature_id signature category severity",
        metadata=pl.Struct(
            dict.fromkeys(("mitre_tactic_name", "mitre_technique_id"), pl.List(pl.String))
        ),
    ),
    ssh=_object("", client=_object("proto_version software_version")),
    dhcp=_object("client_mac assigned_ip client_ip requested_ip hostname"),
    smb=_object(
        "command status_code session_id tree_id share named_pipe filename disposition",
        ntlmssp=_object("user"),
        rename=_object("to"),
        dcerpc=_object("opnum response", interfaces=_INTERFACES),
    ),
    dcerpc=_object("response", req=_object("opnum"), interfaces=_INTERFACES),
    krb5=_object("msg_type failed_request error_code cname sname ticket_encryption"),
    quic=_object("sni"),
    fileinfo=_object("filename size md5 sha1 sha256"),
)
_SCHEMA: dict[str, Any] = dict(_EVENT.to_schema())


def parse(lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    """AWS Network Firewall puts each event under the key `event`."""
    is_nested = b'"event"' in lines.block
    objects, lines = parse_objects(lines, _SCHEMA | ({"event": _EVENT} if is_nested else {}), tally)
    event = pl.struct(list(_SCHEMA))
    if is_nested:
        event = pl.when(pl.col("event_type").is_null()).then("event").otherwise(event)
    return objects.select(event=event).select(_leaves(pl.col("event"), _EVENT, "")), lines


def _leaves(parent: pl.Expr, kind: pl.Struct, prefix: str) -> Iterator[pl.Expr]:
    for field in kind.fields:
        child = parent.struct.field(field.name)
        if isinstance(field.dtype, pl.Struct):
            yield from _leaves(child, field.dtype, f"{prefix}{field.name}.")
        else:
            yield child.alias(prefix + field.name)
