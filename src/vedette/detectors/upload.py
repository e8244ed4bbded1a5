from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from vedette.detectors.destinations import Destination, Sign, destinations, in_words, points
from vedette.detectors.detector import EXFILTRATION, Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, of_busy, where
from vedette.events.addresses import is_group
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import size
from vedette.results import Finding, Severity

_LEAST_FLOW_BYTES = 2000  # less is a handshake and a request
_FIRST_EPHEMERAL = 32768
_DWARFS, _LARGE_BYTES = 10, 25_000_000  # more than a mail can hold
_HABIT_DAYS = 3
_NEW_AFTER = timedelta(days=1)  # a nightly job is new to anyone who has watched for less


@dataclass(frozen=True)
class Upload(Detector):
    """A host sends an outside destination much more than it gets back, over TCP or QUIC.

    The destination is [weighed](#weighing-a-destination). The upload gains a point where it dwarfs
    all else that the host sent out, and loses one where it goes to a name, and two where it recurs
    on three days, as backups do. One point is low.
    """

    id = "upload"
    kind = "exfiltration"
    tactic = EXFILTRATION
    techniques = ("T1041", "T1048")
    tables = (Table.FLOW, Table.HTTP, Table.TLS, Table.DNS)
    key = ("src", "dst")
    habit = ("source", "target")
    quiet_seconds = 6 * 3600
    harmless = "A first backup, or a person who shares a large file."
    advice = "Ask the source's owner what was sent, and block the destination if nobody knows."

    bytes: float = threshold(
        5_000_000, "bytes sent", "More than forms, telemetry and a few photographs come to."
    )
    ratio: float = threshold(
        5, "times what came back", "Calls, VPNs and games send about as much as they get."
    )
    points: float = threshold(2, "points for medium", "Harmless uploads often show one sign.")

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        sent, received, protocol = pl.col("src_bytes"), pl.col("dst_bytes"), pl.col("protocol")
        is_quic = (protocol == "udp") & (pl.col("dst_port") == 443) & (pl.col("dst_packets") > 0)
        # Where no handshake was seen, a server on a high port may have been taken for the client.
        is_oriented = pl.col("history").str.contains("[Sh]") | (
            pl.col("dst_port") < _FIRST_EPHEMERAL
        )
        flows = (
            events[Table.FLOW]
            .filter(sent >= _LEAST_FLOW_BYTES, ((protocol == "tcp") & is_oriented) | is_quic)
            .filter(~is_group(pl.col("dst")))
            .select(
                *self.key,
                "time",
                protocol,
                "dst_port",
                sent,
                received,
                "file",
                "offset",
                end=end_time(),
            )
        )
        rows = of_busy(flows, self.key, sent.sum() >= self.bytes)
        if rows.is_empty():
            return
        site = context.site
        rows = rows.filter(site.is_ours(rows["src"]) & ~site.is_ours(rows["dst"]))
        uploads = where(
            in_episodes(rows, self.key, self.quiet_seconds),
            (sent.sum() >= self.bytes) & (sent.sum() >= self.ratio * received.sum()),
        )
        if uploads.is_empty():
            return
        totals = (
            flows.join(uploads.lazy(), "src", "semi").group_by(self.key).agg(sent.sum()).collect()
        )
        totals = totals.filter(~site.is_ours(totals["dst"])).select(
            *self.key, elsewhere=sent.sum().over("src") - sent
        )
        episodes = list(
            measured(
                uploads.join(totals, self.key, maintain_order="left").with_columns(
                    days=pl.col("time").dt.date().n_unique().over(self.key)
                ),
                self.key,
                bytes_sent=sent.sum(),
                bytes_received=received.sum(),
                bytes_sent_elsewhere=pl.first("elsewhere"),
                protocol=protocol.min(),
                connections=pl.len(),
                port=commonest(pl.col("dst_port").filter(sent == sent.max())).first(),
                days=pl.first("days"),
            )
        )
        for episode, to in zip(episodes, destinations(episodes, events, context), strict=True):
            if points(signs := list(_signs(episode, to))) > 0:
                yield self._told(episode, to, signs)

    def _told(self, episode: Episode, destination: Destination, signs: list[Sign]) -> Finding:
        episode.measures.update(name=destination.name, points=points(signs))
        return self.finding(
            episode,
            f"{episode.who} uploaded {size(episode['bytes_sent'])} to {destination.label}",
            f"Sent it to port {episode['port']} in {episode.length}, and got"
            f" {size(episode['bytes_received'])} back. {in_words(signs)}",
            Severity.MEDIUM if points(signs) >= self.points else Severity.LOW,
            targets=destination.targets,
        )


def _signs(episode: Episode, destination: Destination) -> Iterator[Sign]:
    elsewhere = episode["bytes_sent_elsewhere"]
    if episode["bytes_sent"] >= max(_DWARFS * elsewhere, _LARGE_BYTES):
        yield Sign(1, f"all its other uploads come to {size(elsewhere)}")
    yield from destination.signs(_NEW_AFTER)
    if destination.name and not destination.is_anonymous:
        yield Sign(-1, "backups and file sharing also go to a name")
    if episode["days"] >= _HABIT_DAYS:
        yield Sign(-2, f"it did so on {episode['days']:,} days")
