from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import floods
from vedette.detectors.detector import IMPACT, Context, Detector, threshold
from vedette.detectors.episodes import measured, of_busy, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding


@dataclass(frozen=True)
class IcmpFlood(Detector):
    """A host gets a storm of pings, or of replies to pings that it never sent."""

    id = "icmp-flood"
    kind = "flood"
    tactic = IMPACT
    techniques = ("T1498.001",)
    tables = (Table.FLOW,)
    key = ("dst",)
    quiet_seconds = 300
    harmless = "An administrator testing a link with `ping -f`."
    advice = "Check the link's load, and limit the rate of ICMP. Sources may be forged."

    rate: float = threshold(
        100, "packets a second, over 10 s", "Monitors ping once a second; `ping -f` starts here."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        # Errors are left out: they come back in storms to whoever scans or floods.
        is_ping = (pl.col("protocol") == "icmp") & pl.col("src_port").is_in([0, 8, 13, 128, 129])
        packets = pl.col("packets")
        rows = of_busy(
            floods.as_sent(events, is_ping),
            self.key,
            packets.sum() >= self.rate * floods.WINDOW_SECONDS,
        )
        rows = floods.storms(rows, self.key, self.quiet_seconds, packets, self.rate)
        storms = where(rows, floods.rate(packets) >= self.rate)
        for episode in measured(storms, self.key, **floods.volume()):
            yield self.finding(
                episode,
                f"ICMP flood against {episode.whom}",
                floods.volume_of(episode, "ICMP packets"),
                floods.severity_of(episode),
            )
