from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import DISCOVERY, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured, of_busy, where
from vedette.detectors.probes import MOST_RETRIES, by_vantage
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count
from vedette.results import Finding


@dataclass(frozen=True)
class ProtocolScan(Detector):
    """One source tries many IP protocol numbers, to learn which a host speaks."""

    id = "protocol-scan"
    kind = "scan"
    tactic = DISCOVERY
    techniques = ("T1046", "T1595.001")
    tables = (Table.FLOW,)
    key = ("src",)
    quiet_seconds = 7200
    harmless = "Your own vulnerability scanner."
    advice = "Find out whether the source is meant to scan."

    protocols: float = threshold(20, "IP protocols", "Even a router speaks only about ten.")

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        protocol = pl.col("protocol")
        rare = events[Table.FLOW].filter(
            ~protocol.is_in(["tcp", "udp", "icmp"]), pl.col("src_packets") <= MOST_RETRIES
        )
        is_many = protocol.n_unique() >= self.protocols
        rows = of_busy(
            rare.select("time", "src", "dst", protocol, "file", "offset"), self.key, is_many
        )
        scans = where(in_episodes(rows, self.key, self.quiet_seconds), is_many)
        for episode in measured(scans, self.key, protocols=protocol.n_unique()):
            yield self.finding(
                episode,
                f"{episode.who} scanned the IP protocols of {episode.whom}",
                f"Tried {count(episode['protocols'], 'IP protocol')} in {episode.length}.",
                **by_vantage(episode, context, *self.techniques),
            )
