"""Flows that ask whether something is there and say nothing else. Scans are made of them."""

from typing import Any

import polars as pl

from vedette.detectors.detector import DISCOVERY, RECONNAISSANCE, Context
from vedette.detectors.episodes import Episode
from vedette.events.addresses import is_group
from vedette.events.store import Events
from vedette.events.tables import Table

_PINGS = (8, 13, 15, 17, 128)  # echo, timestamp, information and mask requests
_TRACEROUTE_PORTS = (33434, 33690)
MOST_RETRIES = 8
_SERVICES_ABOVE_1023 = (
    *(1080, 1433, 1521, 1723, 1883, 1900, 2049, 2323, 2375, 3128, 3306, 3389, 5060, 5432, 5555),
    *(5900, 5985, 6379, 8000, 8080, 8443, 8888, 9100, 9200, 11211, 27017),
)


def attempts(events: Events) -> pl.LazyFrame:
    """Flows that one host opened to another, each marked as a probe or not, and as answered or not.

    `port` is null for pings. For TCP, only an accepted connection counts as answered.
    """
    protocol, history = pl.col("protocol"), pl.col("history")
    is_tcp, is_udp = protocol == "tcp", protocol.is_in(["udp", "sctp"])
    is_ping = (protocol == "icmp") & pl.col("src_port").is_in(_PINGS)
    has_reply, is_brief = pl.col("dst_packets") > 0, pl.col("src_packets") <= MOST_RETRIES
    is_empty = (pl.col("src_bytes") == 0) & (pl.col("dst_bytes") == 0)
    # With one direction captured, the client's ACK after its SYN shows that it was accepted.
    is_accepted = history.str.contains("[hadf]|S.*A") | ~is_empty
    has_syn = history.str.contains("S", literal=True)
    is_tcp_probe = is_empty & (has_syn | (is_brief & ~is_accepted))
    is_traceroute = is_udp & pl.col("dst_port").is_between(*_TRACEROUTE_PORTS)
    return (
        events[Table.FLOW]
        .filter(is_tcp | is_udp | is_ping, ~is_traceroute, pl.col("src_packets") > 0)
        .filter(~is_group(pl.col("dst")))
        .select(
            *("time", "src", "dst", "protocol", "file", "offset"),
            port=pl.when(~is_ping).then("dst_port"),
            is_probe=pl.when(is_tcp)
            .then(is_tcp_probe)
            .otherwise(is_brief & (is_ping | ~has_reply)),
            is_answered=pl.when(is_tcp).then(is_accepted).otherwise(has_reply),
            is_refused=is_tcp & ~is_accepted & has_reply,
            # A bare ACK may be the tail of a conversation, and UDP with a payload may be a call.
            is_plain=pl.when(is_tcp).then(has_syn).otherwise(is_ping | is_empty),
        )
    )


def is_service(port: pl.Expr) -> pl.Expr:
    return (port < 1024) | port.is_in(_SERVICES_ABOVE_1023)


def by_vantage(episode: Episode, context: Context, inside: str, outside: str) -> dict[str, Any]:
    """ATT&CK files a scan under a different tactic and technique when it comes from outside."""
    if context.is_home(pl.Series(episode.sources))[0]:
        return {"tactic": DISCOVERY, "techniques": [inside]}
    return {"tactic": RECONNAISSANCE, "techniques": [outside]}
