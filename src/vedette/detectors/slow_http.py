from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import IMPACT, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured, most_at_once, of_busy, one_each, where
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.results import Finding

_WEB_PORTS = (80, 3000, 5000, 8000, 8008, 8080, 8888)
_ERROR_PAGE_BYTES = 1000
_DRIPS = 3
_GIVING_UP = (400, 408)


@dataclass(frozen=True)
class SlowHttp(Detector):
    """A web server's connections are held open by requests that drip in and never finish.

    This is how Slowloris and slow POST work.
    """

    id = "slow-http"
    kind = "flood"
    tactic = IMPACT
    techniques = ("T1499.002",)
    tables = (Table.FLOW, Table.HTTP)
    key = ("dst", "dst_port")
    quiet_seconds = 300
    harmless = "A load test with a slow-request tool."
    advice = "Limit the connections for each client, and the time allowed for a request."

    connections: float = threshold(
        50, "held connections at once", "A browser opens six; small servers have 150 workers."
    )
    seconds: float = threshold(
        15, "seconds each is held", "An honest request arrives in one or two."
    )
    bytes_a_second: float = threshold(
        200, "bytes a second at most on each", "Slower than the poorest mobile link."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        service, duration = pl.col("service"), pl.col("duration")
        # Logs do not count packets with payload; a handshake and a goodbye take about four.
        drips = pl.coalesce("src_data_packets", pl.col("src_packets") - 4)
        held = events[Table.FLOW].filter(
            pl.col("protocol") == "tcp",
            duration >= self.seconds,
            pl.col("src_bytes").is_between(1, self.bytes_a_second * duration),
            pl.col("dst_bytes") <= _ERROR_PAGE_BYTES,
            pl.col("dst_packets") > 0,
            drips >= _DRIPS,
            (service == "http") | (service.is_null() & pl.col("dst_port").is_in(_WEB_PORTS)),
        )
        held = held.select(
            "time",
            "uid",
            "src",
            *self.key,
            "duration",
            "dst_bytes",
            "file",
            "offset",
            end=end_time(),
            drips=drips,
        )
        rows = of_busy(held, self.key, pl.len() >= self.connections)
        if rows.is_empty():
            return
        # A connection that is kept alive after any real answer is idle, not held.
        answers = events[Table.HTTP].drop_nulls("status").join(rows.lazy(), on="uid", how="semi")
        verdicts = answers.group_by("uid").agg(gave_up=pl.col("status").is_in(_GIVING_UP).all())
        rows = rows.join(verdicts.collect(), on="uid", how="left").filter(
            pl.coalesce("gave_up", (pl.col("dst_bytes") == 0) | (pl.col("drips") >= 3 * _DRIPS))
        )
        at_once = most_at_once(one_each(), pl.col("time"), pl.col("end"))
        attacks = where(
            in_episodes(rows, self.key, self.quiet_seconds), at_once >= self.connections
        )
        for episode in measured(
            attacks,
            self.key,
            port=pl.col("dst_port").first(),
            connections=pl.len(),
            at_once=at_once,
            median_seconds=duration.median().round(1),
        ):
            yield self.finding(
                episode,
                f"Slow HTTP attack against {episode.whom}",
                f"{episode.who} held {episode['at_once']:,} connections to port {episode['port']}"
                f" open at once, typically for {episode['median_seconds']:,.0f} s, dripping"
                " requests that were never served.",
            )
