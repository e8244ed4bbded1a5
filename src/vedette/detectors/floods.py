"""What the flood detectors share: traffic that its receiver did not ask for."""

from collections.abc import Sequence

import polars as pl

from vedette.detectors.detector import Context
from vedette.detectors.episodes import Episode, commonest, in_episodes, peak
from vedette.events.addresses import is_group
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, listing, size
from vedette.results import Severity

WINDOW_SECONDS = 10
_SHOULDER = 0.05  # of a flood's least rate: what is less belongs to the background
_HEAVY_PACKETS_A_SECOND = 10_000
# Syslog, traps, flow export, metrics and tunnels are never answered on the same ports.
_ONE_WAY_PORTS = (162, 514, 2055, 4739, 4789, 6081, 6343, 8125, 8472, 9995, 9996, 12201, 25826)
# Services that answer a forged request with more than it cost; port 0 stands for stray fragments.
_REFLECTORS_ABOVE_1023 = (
    *(1194, 1434, 1900, 3283, 3389, 3478, 3702, 4500, 5060, 5093, 5351, 5353, 5683, 10001, 10074),
    *(11211, 27015, 32414, 37810, 47808),
)


def as_sent(events: Events, chosen: pl.Expr) -> pl.LazyFrame:
    """Flows from sender to receiver. One that holds only answers is turned round."""
    is_turned = pl.col("src_packets") == 0

    def sent(own: str, other: str) -> pl.Expr:
        return pl.when(is_turned).then(other).otherwise(own)

    return (
        events[Table.FLOW]
        .filter(chosen)
        .select(
            *("time", "protocol", "history", "file", "offset"),
            end=end_time(),
            src=sent("src", "dst"),
            dst=sent("dst", "src"),
            src_port=sent("src_port", "dst_port"),
            dst_port=sent("dst_port", "src_port"),
            packets=sent("src_packets", "dst_packets"),
            bytes=pl.coalesce(sent("src_ip_bytes", "dst_ip_bytes"), sent("src_bytes", "dst_bytes")),
        )
        .remove(is_group(pl.col("dst")))
    )


def without_telemetry(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Leave out what the site's own hosts send to their collectors."""
    is_to_collector = (pl.col("protocol") == "udp") & pl.col("dst_port").is_in(_ONE_WAY_PORTS)
    senders = rows.filter(is_to_collector)["src"].unique()
    own = senders.filter(context.is_home(senders))
    return rows.remove(is_to_collector, pl.col("src").is_in(own.implode()))


def is_one_way() -> pl.Expr:
    return (pl.col("src_packets") == 0) | (pl.col("dst_packets") == 0)


def is_reflected() -> pl.Expr:
    """Of rows from `as_sent`: an answer, to a question that the receiver never put."""
    port = pl.col("src_port")
    is_from_service = (port < 1024) | port.is_in(_REFLECTORS_ABOVE_1023)
    is_syn_ack = pl.col("history").str.contains("^[^S]*h")
    return (
        pl.when(pl.col("protocol") == "tcp")
        .then(is_syn_ack)
        .otherwise((pl.col("protocol") == "udp") & is_from_service)
    )


def storms(
    rows: pl.DataFrame, key: Sequence[str], quiet_seconds: int, amount: pl.Expr, least_rate: float
) -> pl.DataFrame:
    """Episodes of the rows near a busy time, so that a day's trickle is not blamed with a flood."""
    window = pl.col("time").dt.epoch("s") // WINDOW_SECONDS
    is_busy = amount.sum().over(*key, window) >= least_rate * WINDOW_SECONDS * _SHOULDER
    return in_episodes(rows.filter(is_busy), key, quiet_seconds)


def rate(amount: pl.Expr) -> pl.Expr:
    """An aggregate: how much a second, over the busiest ten seconds."""
    return peak(amount, WINDOW_SECONDS) / WINDOW_SECONDS


def is_no_scan(attempts: pl.Expr, per_port: float) -> pl.Expr:
    """An aggregate. A scan comes from few sources and tries each port once or twice."""
    is_repeated = attempts.sum() >= per_port * pl.col("dst_port").n_unique()
    return is_repeated | (pl.col("src").n_unique() >= per_port)


def volume() -> dict[str, pl.Expr]:
    """The measures that every flood reports."""
    return {
        "packets": pl.col("packets").sum(),
        "bytes": pl.col("bytes").sum(),
        "peak_packets_a_second": peak(pl.col("packets"), 1),
    }


def ports(column: str) -> dict[str, pl.Expr]:
    return {"port_count": pl.col(column).n_unique(), "ports": commonest(pl.col(column))}


def ports_of(episode: Episode) -> str:
    if episode["port_count"] > 3:
        return f"{count(episode['port_count'], 'port')} (mostly {episode['ports'][0]})"
    return f"port{'s' * (episode['port_count'] > 1)} {listing(episode['ports'])}"


def volume_of(episode: Episode, packets: str, detail: str = "") -> str:
    weight = f" ({size(episode['bytes'])})" if episode["bytes"] else ""  # logs may lack sizes
    return (
        f"{episode.who} sent {episode['packets']:,} {packets}{weight}{detail}"
        f" in {episode.length}, up to {episode['peak_packets_a_second']:,} a second."
    )


def severity_of(episode: Episode) -> Severity:
    is_heavy = episode["peak_packets_a_second"] >= _HEAVY_PACKETS_A_SECOND
    return Severity.HIGH if is_heavy else Severity.MEDIUM
