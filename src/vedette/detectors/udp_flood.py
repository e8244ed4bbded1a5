from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import floods
from vedette.detectors.detector import IMPACT, Context, Detector, threshold
from vedette.detectors.episodes import measured, of_busy, one_each, where
from vedette.detectors.probes import MOST_RETRIES
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding

_SMALL_PACKET = 200
_QUIC = 443


@dataclass(frozen=True)
class UdpFlood(Detector):
    """A host gets a storm of datagrams that it does not answer, in UDP or a rarer protocol."""

    id = "udp-flood"
    kind = "flood"
    tactic = IMPACT
    techniques = ("T1498.001",)
    tables = (Table.FLOW,)
    key = ("dst",)
    quiet_seconds = 300
    harmless = "A bandwidth test, or a busy server of which only the inbound side was captured."
    advice = "Check the link's load, and have the traffic dropped upstream. Sources may be forged."

    flows: float = threshold(
        100, "new flows a second, over 10 s", "Streams and calls are few flows that last."
    )
    per_port: float = threshold(
        20, "flows for each port or sources in all", "A scan tries each port once or twice."
    )
    small_packets: float = threshold(
        2500,
        "packets a second that are small or to a low port",
        "The audio of 50 calls to one host.",
    )
    packets: float = threshold(
        10_000, "packets of any kind a second", "Four streams of 4K video, all sent to one host."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        packets, protocol, port = pl.col("packets"), pl.col("protocol"), pl.col("dst_port")
        sent = floods.as_sent(events, ~protocol.is_in(["tcp", "icmp"]) & floods.is_one_way())
        least_packets = min(self.small_packets, self.packets) * floods.WINDOW_SECONDS
        could_be = (pl.len() >= self.flows * floods.WINDOW_SECONDS) | (
            packets.sum() >= least_packets
        )
        rows = floods.without_telemetry(of_busy(sent, self.key, could_be), context)
        rows = floods.storms(rows, self.key, self.quiet_seconds, packets, self.flows)

        sources = pl.col("src").n_unique()
        reflectors = pl.col("src").filter(floods.is_reflected()).n_unique()
        is_reflection = reflectors >= pl.max_horizontal(self.per_port, sources / 2)
        is_bulky = pl.col("bytes").sum() > _SMALL_PACKET * packets.sum()
        is_no_scan = floods.is_no_scan(one_each(), self.per_port) | is_bulky
        is_download = (pl.col("src_port") == _QUIC) & (protocol == "udp")
        streamed = packets * ((packets > MOST_RETRIES) & ~is_download)
        is_no_media = (pl.col("bytes") <= _SMALL_PACKET * packets) | port.is_between(1, 1023)
        is_storm = (
            ((floods.rate(one_each()) >= self.flows) & is_no_scan)
            | (floods.rate(streamed * is_no_media) >= self.small_packets)
            | (floods.rate(streamed) >= self.packets)
        )
        storms = where(rows, is_storm & ~is_reflection)
        for episode in measured(
            storms,
            self.key,
            **floods.volume(),
            **floods.ports("dst_port"),
            is_udp=(protocol == "udp").mean() >= 0.5,
        ):
            name = "UDP" if episode["is_udp"] else "IP"
            detail = f" to {floods.ports_of(episode)}" if episode["is_udp"] else ""
            yield self.finding(
                episode,
                f"{name} flood against {episode.whom}",
                floods.volume_of(episode, f"unanswered {name} packets", detail),
                floods.severity_of(episode),
            )
