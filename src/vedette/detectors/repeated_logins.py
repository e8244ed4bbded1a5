from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured, of_busy, one_each, peak, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, size
from vedette.results import Finding

_LOGIN_PORTS = {21: "ftp", 22: "ssh", 23: "telnet", 2323: "telnet", 3389: "rdp", 5900: "vnc"}
_BURST_SECONDS = 600
_LONGEST_SECONDS, _MOST_BYTES = 120, 12_000
# A client that sends less, such as a health check, never got as far as a password.
_LEAST_BYTES = {"ssh": 400, "rdp": 400, "vnc": 28, "ftp": 16, "telnet": 8}
_ALIKE_WITHIN = 0.1


@dataclass(frozen=True)
class RepeatedLogins(Detector):
    """Password guessing with no outcome in sight: many short, like connections to a login port.

    It leaves out connections whose outcome is known, and sources that mostly get in.
    """

    id = "repeated-logins"
    kind = "brute-force"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1110",)
    tables = (Table.FLOW, Table.AUTH)
    key = ("src", "dst", "dst_port")
    quiet_seconds = 3600
    harmless = "A script that opens a new connection for each of many like commands."
    advice = "Look in the server's own log for what these connections did."

    connections: float = threshold(
        30,
        "connections in 10 minutes",
        "Monitors and scheduled jobs connect once a minute at most.",
    )
    alike: float = threshold(
        0.8, "share within a tenth of the usual size", "Real sessions differ; refusals do not."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        sent, service = pl.col("src_bytes"), pl.col("service")
        by_port = pl.col("dst_port").replace_strict(_LOGIN_PORTS, default=None)
        is_brief = pl.col("duration") <= _LONGEST_SECONDS
        # With one direction captured there is no reply to see.
        has_reply = (pl.col("dst_bytes") > 0) | (pl.col("dst_packets") == 0)
        short = (
            events[Table.FLOW]
            .filter(pl.col("protocol") == "tcp", is_brief, has_reply)
            .filter(pl.max_horizontal(sent, "dst_bytes") <= _MOST_BYTES)
            .select(
                *("time", "uid", *self.key, "file", "offset", "src_bytes"),
                service=pl.when(service.is_in(list(_LEAST_BYTES))).then(service).otherwise(by_port),
                bytes=sent + pl.col("dst_bytes"),
            )
            .filter(sent >= service.replace_strict(_LEAST_BYTES, default=None))
        )
        rows = of_busy(short, self.key, pl.len() >= self.connections)
        if rows.is_empty():
            return
        known = events[Table.AUTH].drop_nulls("success")
        welcome = known.group_by(self.key).agg(share=pl.col("success").mean())
        rows = (
            rows.lazy()
            .join(known, on="uid", how="anti")
            .join(welcome.filter(pl.col("share") >= 0.5), on=self.key, how="anti")
            .collect()
        )
        usual = pl.col("bytes").median()
        alike = ((pl.col("bytes") - usual).abs() <= _ALIKE_WITHIN * usual).mean()
        guessing = where(
            in_episodes(rows, self.key, self.quiet_seconds),
            (peak(one_each(), _BURST_SECONDS) >= self.connections) & (alike >= self.alike),
        )
        for episode in measured(
            guessing,
            self.key,
            service=service.min(),
            port=pl.col("dst_port").first(),
            connections=pl.len(),
            median_bytes=usual,
            share_alike=alike.round(2),
        ):
            name = episode["service"].upper()
            yield self.finding(
                episode,
                f"{episode.who} seems to have tried {name} passwords on {episode.whom}",
                f"Made {count(episode['connections'], f'short {name} connection')} in"
                f" {episode.length}, {episode['share_alike']:.0%} of them of about"
                f" {size(episode['median_bytes'])}. The evidence does not show their outcome.",
            )
