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
class SynFlood(Detector):
    """A host gets a storm of TCP connections that never complete: SYNs, stray ACKs or resets."""

    id = "syn-flood"
    kind = "flood"
    tactic = IMPACT
    techniques = ("T1499.001",)
    tables = (Table.FLOW,)
    key = ("dst",)
    quiet_seconds = 300
    harmless = "A load test, or very many clients retrying a server that is down."
    advice = "Check that the service still answers and uses SYN cookies. Sources may be forged."

    rate: float = threshold(
        100, "attempts a second, over 10 s", "Fills a default listen queue within seconds."
    )
    per_port: float = threshold(
        20, "attempts for each port or sources in all", "A scan tries each port once or twice."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        history = pl.col("history")
        has_syn, is_reset = (history.str.contains(letter, literal=True) for letter in "Sr")
        is_unfinished = (
            (pl.col("protocol") == "tcp")
            & (pl.col("dst_bytes") == 0)
            & ~history.str.contains("S.*A|[af]")
            & (has_syn | is_reset | (pl.col("src_bytes") == 0) | (pl.col("src_packets") <= 2))
        )
        # Many ACKs that get no reset are one side of a download, so such a flow counts once.
        attempts = pl.when(has_syn | is_reset).then("packets").otherwise(1)
        sent = floods.as_sent(events, is_unfinished).filter(~floods.is_reflected())
        gave_up = history.str.contains("S.*R")  # that reset is no attempt
        sent = sent.with_columns(packets=pl.col("packets") - gave_up)
        rows = of_busy(sent, self.key, attempts.sum() >= self.rate * floods.WINDOW_SECONDS)
        is_no_scan = floods.is_no_scan(attempts, self.per_port)
        storms = floods.storms(rows, self.key, self.quiet_seconds, attempts, self.rate)
        storms = where(storms, (floods.rate(attempts) >= self.rate) & is_no_scan)
        for episode in measured(
            storms,
            self.key,
            **floods.volume(),
            **floods.ports("dst_port"),
            is_syn=has_syn.mean() >= 0.5,
        ):
            packets = "SYN packets" if episode["is_syn"] else "stray TCP packets"
            yield self.finding(
                episode,
                f"{'SYN' if episode['is_syn'] else 'TCP'} flood against {episode.whom}",
                floods.volume_of(episode, packets, f" to {floods.ports_of(episode)}")
                + " None led to a connection.",
                floods.severity_of(episode),
            )
