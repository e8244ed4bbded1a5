from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import floods
from vedette.detectors.detector import IMPACT, Context, Detector, threshold
from vedette.detectors.episodes import measured, of_busy, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding

_LARGE_ANSWER = 512  # what a DNS answer fits unless it is asked to be large
_FEWER = 4


@dataclass(frozen=True)
class Reflection(Detector):
    """Many servers send a host answers to requests that someone forged in its name."""

    id = "reflection"
    kind = "flood"
    tactic = IMPACT
    techniques = ("T1498.002",)
    tables = (Table.FLOW,)
    key = ("dst",)
    quiet_seconds = 300
    harmless = "A busy resolver of which only the inbound side was captured."
    advice = "Have the source ports dropped upstream. The senders are abused, not the attacker."

    reflectors: float = threshold(
        20, "servers", "A client's stray answers come from its few resolvers and time servers."
    )
    large_answers: float = threshold(
        20,
        "large answers a second, over 10 s",
        "Ordinary answers are small; amplified ones are not.",
    )
    answers: float = threshold(
        100, "answers a second, over 10 s", "Far more than a host's late or repeated answers."
    )
    from_a_few: float = threshold(
        500, "large answers a second from a quarter as many servers", "Memcached needs few servers."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        packets, src = pl.col("packets"), pl.col("src")
        is_bare = (pl.col("protocol") == "udp") | (pl.col("src_bytes") + pl.col("dst_bytes") == 0)
        answers = floods.as_sent(events, floods.is_one_way() & is_bare).filter(
            floods.is_reflected()
        )
        # The server's half of QUIC downloads is large and comes from a low port too.
        answers = answers.filter((pl.col("src_port") != 443) | (pl.col("protocol") == "tcp"))
        least = min(self.answers, self.large_answers)
        few = self.reflectors / _FEWER
        rows = floods.without_telemetry(of_busy(answers, self.key, pl.len() >= few), context)
        large = floods.rate(packets * (pl.col("bytes") > _LARGE_ANSWER * packets))
        is_storm = (floods.rate(packets) >= self.answers) | (large >= self.large_answers)
        storms = where(
            floods.storms(rows, self.key, self.quiet_seconds, packets, least),
            ((src.n_unique() >= self.reflectors) & is_storm)
            | ((src.n_unique() >= few) & (large >= self.from_a_few)),
        )
        for episode in measured(storms, self.key, **floods.volume(), **floods.ports("src_port")):
            yield self.finding(
                episode,
                f"Reflection flood against {episode.whom}",
                floods.volume_of(episode, "unasked answers", f" from {floods.ports_of(episode)}"),
                floods.severity_of(episode),
            )
