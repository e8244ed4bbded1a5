"""Each way in which a host can call home again and again, as rows of one shape.

A row has `src`, `dst`, `port`, `time` and `end`; its `channel`, which is an address or a name; the
bytes `sent` and `received`, where known; and flags that say how it went.
"""

from collections.abc import Iterator

import polars as pl

from vedette.detectors.episodes import of_busy
from vedette.events.addresses import is_group
from vedette.events.names import http_host, is_address
from vedette.events.site import is_proxied
from vedette.events.store import Events
from vedette.events.tables import Table, end_time

KEY = ("src", "channel", "port")
# Names, time, discovery, monitoring and NAT traversal are periodic by design.
_ROUTINE_UDP = (53, 67, 68, 123, 137, 138, 161, 162, 500, 514, 1900, 3478, 4500, 5351, 5353, 5355)
_DEFAULTS = {
    "name": pl.lit(None, pl.String),
    "path": pl.lit(None, pl.String),
    **dict.fromkeys(("sent", "received"), pl.lit(None, pl.Int64)),
    **dict.fromkeys(("is_failed", "is_held", "is_proxied"), pl.lit(False)),
    **dict.fromkeys(("is_referred", "claims_browser"), pl.lit(False)),
}


def channels(events: Events, least: float) -> Iterator[tuple[str, pl.DataFrame]]:
    """What a check-in is called in each view, and the rows of its channels with enough of them."""
    is_busy = pl.len() >= least
    yield "request", of_busy(_requests(events), KEY, is_busy)
    if len(handshakes := of_busy(_handshakes(events), KEY, is_busy)):
        yield "connection", _with_sizes(handshakes, events)
    yield "connection", _without_retries(of_busy(_connections(events), KEY, is_busy))


def conversations(events: Events) -> pl.LazyFrame:
    """The flows that could be a channel to a controller."""
    port, protocol = pl.col("dst_port"), pl.col("protocol")
    is_candidate = (protocol == "tcp") | (
        (protocol == "udp") & ~port.is_in(_ROUTINE_UDP) & ~pl.col("dst").str.ends_with(".255")
    )
    is_other = pl.col("service").is_in(["dns", "ssh", "ftp"]).fill_null(False)
    return events[Table.FLOW].filter(is_candidate, ~is_other, ~is_group(pl.col("dst")))


def _shaped(rows: pl.LazyFrame, **columns: pl.Expr | str) -> pl.LazyFrame:
    shared = "time", "uid", "src", "src_port", "dst", "protocol", "file", "offset"
    return rows.select(*shared, **({"port": "dst_port", "end": "time"} | _DEFAULTS | columns))


def _requests(events: Events) -> pl.LazyFrame:
    host = pl.col("host")
    rows = events[Table.HTTP].drop_nulls("method").with_columns(host=http_host())
    name = pl.when(~is_address(host)).then(host)
    return _shaped(
        rows.with_columns(is_proxied=is_proxied().fill_null(False)),
        channel=pl.coalesce(pl.when("is_proxied").then(host), name, "dst"),
        name=pl.when("is_proxied").then(host).otherwise(name),
        path=pl.col("uri").str.splitn("?", 2).struct.field("field_0"),
        sent=pl.col("uri").str.len_bytes() + pl.col("request_bytes").fill_null(0),
        received="response_bytes",
        is_proxied="is_proxied",
        is_referred=pl.col("referrer").is_not_null(),
        claims_browser=pl.col("user_agent").str.starts_with("Mozilla/").fill_null(False)
        & (pl.col("method") != "CONNECT"),
    )


def _handshakes(events: Events) -> pl.LazyFrame:
    name = pl.when(~is_address(pl.col("server_name"))).then("server_name")
    return _shaped(events[Table.TLS], channel=pl.coalesce(name, "dst"), name=name)


def _with_sizes(handshakes: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Also leaves out those inside a proxy's tunnels, which its requests tell better."""
    sizes = (
        events[Table.FLOW]
        .join(handshakes.lazy(), "uid", "semi")
        .group_by("uid")
        .agg(end=end_time().max(), sent=pl.max("src_bytes"), received=pl.max("dst_bytes"))
    )
    tunnels = events[Table.HTTP].filter(pl.col("method") == "CONNECT")
    return handshakes.lazy().update(sizes, "uid").join(tunnels, "uid", "anti").collect()


def _connections(events: Events) -> pl.LazyFrame:
    history = pl.col("history")
    is_empty = pl.col("src_bytes") + pl.col("dst_bytes") == 0
    is_failed = is_empty & history.str.contains("S") & ~history.str.contains("[hA]")
    # One that is accepted and says nothing only checks that the way is clear.
    return _shaped(
        conversations(events).filter(~is_empty | is_failed, pl.col("src_packets") > 0),
        channel="dst",
        end=end_time(),
        sent="src_bytes",
        received="dst_bytes",
        is_failed=is_failed,
    )


def _without_retries(rows: pl.DataFrame) -> pl.DataFrame:
    """From the same port again comes a repeated SYN, or the next part of a long conversation."""
    is_again = pl.all_horizontal(pl.col(n) == pl.col(n).shift() for n in (*KEY, "src_port"))
    rows = rows.sort(*KEY, "time", "src_port").with_columns(is_held=is_again.fill_null(False))
    return rows.remove(pl.col("is_held") & pl.col("is_failed"))
