from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import floods
from vedette.detectors.detector import IMPACT, Context, Detector, threshold
from vedette.detectors.episodes import measured, of_busy, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding

_PINGS = (0, 8, 13, 14, 128, 129)
_STEADY_SECONDS, _STEADY_RATE = 5, 2  # a monitor's pings, of however many hosts


@dataclass(frozen=True)
class IcmpFlood(Detector):
    """A host gets a storm of pings, or of ICMP replies and errors that it did nothing to cause."""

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
        packets, seconds = pl.col("packets"), (pl.col("end") - pl.col("time")).dt.total_seconds()
        is_steady = (seconds >= _STEADY_SECONDS) & (packets <= _STEADY_RATE * seconds)
        sent = floods.as_sent(events, pl.col("protocol") == "icmp").remove(is_steady)
        rows = of_busy(sent, self.key, packets.sum() >= self.rate * floods.WINDOW_SECONDS)
        rows = _without_earned_errors(rows, events)
        rows = floods.storms(rows, self.key, self.quiet_seconds, packets, self.rate)
        storms = where(rows, floods.rate(packets) >= self.rate)
        for episode in measured(storms, self.key, **floods.volume()):
            yield self.finding(
                episode,
                f"ICMP flood against {episode.whom}",
                floods.volume_of(episode, "ICMP packets"),
                floods.severity_of(episode),
            )


def _without_earned_errors(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Errors come back in storms to a host that scans, floods or sends into the void."""
    is_error = ~pl.col("src_port").is_in(_PINGS)
    errors = rows.filter(is_error).group_by(src="dst").agg(errors=pl.col("packets").sum())
    earners = (
        events[Table.FLOW]
        .filter(pl.col("dst_packets") == 0)
        .join(errors.lazy(), on="src")
        .group_by("src")
        .agg(is_earned=2 * pl.col("src_packets").sum() >= pl.col("errors").first())
        .filter("is_earned")
        .collect()
    )
    return rows.remove(is_error, pl.col("dst").is_in(earners["src"].implode()))
