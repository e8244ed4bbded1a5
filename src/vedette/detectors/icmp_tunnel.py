from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import EXFILTRATION, Context, Detector, threshold
from vedette.detectors.episodes import Episode, in_episodes, measured, of_busy, where
from vedette.events.addresses import is_group
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, size
from vedette.results import Finding

_REQUESTS, _REPLIES = (8, 128), (0, 129)
_USUAL_BYTES = 64  # the most that a ping program sends unless told otherwise
_BULK_BYTES = 500
_FLOW_PACKETS = 5  # times `payloads`: sizes say less than contents do


@dataclass(frozen=True)
class IcmpTunnel(Detector):
    """Pings carry data: their contents keep changing, or the replies are no echoes.

    Flow records show no contents. There the sign is long runs of large pings of many sizes, or
    replies of another size than the requests, or megabytes of large pings to the outside.
    """

    id = "icmp-tunnel"
    kind = "exfiltration"
    tactic = EXFILTRATION
    techniques = ("T1095", "T1048.003")
    tables = (Table.ICMP, Table.FLOW)
    key = ("src", "dst")
    habit = ("source", "target")
    quiet_seconds = 3600
    harmless = "A link tester that fills its pings with random bytes."
    advice = "Find the program on the source that sends these pings, and block them outbound."

    payloads: float = threshold(
        10,
        "different payloads, beyond one for each size",
        "A ping program repeats one pattern, even as it tries out sizes.",
    )
    false_echoes: float = threshold(
        3, "replies that match no request", "A reply must return the request's data unchanged."
    )
    bytes: float = threshold(
        5_000_000, "bytes in large pings, from flow records", "An hour of testing a link's MTU."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        for episode in self._by_content(events):
            false_echoes = episode["false_echoes"]
            yield self._told(
                episode,
                f"with {count(episode['payloads'], 'different payload')}, where a ping repeats one."
                + f" {count(false_echoes, 'reply', 'replies')} echoed no request."
                * bool(false_echoes),
            )
        for episode in self._by_size(events, context):
            yield self._told(episode, "in sizes that a ping program would not send.")

    def _told(self, episode: Episode, how: str) -> Finding:
        return self.finding(
            episode,
            f"{episode.who} moved data in pings to {episode.whom}",
            f"Sent {size(episode['bytes_sent'])} and got {size(episode['bytes_received'])} in"
            f" {count(episode['packets'], 'echo packet')} in {episode.length}, {how}",
        )

    def _by_content(self, events: Events) -> Iterator[Episode]:
        is_request, filler, payload = pl.col("is_request"), pl.col("filler"), pl.col("bytes")
        echoes = (
            events[Table.ICMP]
            .filter(pl.col("type").is_in(_REQUESTS + _REPLIES), ~is_group(pl.col("dst")))
            .drop_nulls("filler")
            .with_columns(is_request=pl.col("type").is_in(_REQUESTS))
            .with_columns(
                src=pl.when(is_request).then("src").otherwise("dst"),
                dst=pl.when(is_request).then("dst").otherwise("src"),
            )
        )
        rows = of_busy(echoes, self.key, filler.n_unique() > min(self.payloads, self.false_echoes))
        if rows.is_empty():
            return
        rows = in_episodes(rows, self.key, self.quiet_seconds)
        rows = rows.with_columns(was_asked=is_request.any().over("episode", "filler"))
        false_echoes = filler.filter(~pl.col("was_asked")).n_unique() * is_request.any()
        is_changing = filler.n_unique() - payload.n_unique() >= self.payloads
        yield from measured(
            where(rows, is_changing | (false_echoes >= self.false_echoes)),
            self.key,
            packets=pl.len(),
            payloads=filler.n_unique(),
            false_echoes=false_echoes,
            bytes_sent=payload.filter(is_request).sum(),
            bytes_received=payload.filter(~is_request).sum(),
        )

    def _by_size(self, events: Events, context: Context) -> Iterator[Episode]:
        sent, received = pl.sum("src_bytes"), pl.sum("dst_bytes")
        asked, answered = pl.sum("src_packets"), pl.sum("dst_packets")
        least = _FLOW_PACKETS * self.payloads
        pings = (
            events[Table.FLOW]
            .filter(pl.col("protocol") == "icmp", pl.col("src_port").is_in(_REQUESTS))
            .filter(pl.col("src_size_mean").is_null())  # from a log
            .with_columns(end=end_time())
        )
        is_long = (asked >= least) & (answered >= least)
        rows = of_busy(pings, self.key, asked >= least)
        if rows.is_empty():
            return
        out, back = sent / asked, received / answered
        is_uneven = (pl.col("src_bytes") % pl.col("src_packets") > 0).any()
        is_large = pl.max_horizontal(out, back) > _USUAL_BYTES
        rows = rows.with_columns(
            is_out=context.is_home(rows["src"]) & ~context.is_home(rows["dst"])
        )
        is_bulk = (sent >= self.bytes) & (out >= _BULK_BYTES) & pl.col("is_out").all()
        yield from measured(
            where(
                in_episodes(rows, self.key, self.quiet_seconds),
                (is_long & is_large & (is_uneven | ((out - back).abs() > _USUAL_BYTES / 2)))
                | is_bulk,
            ),
            self.key,
            packets=asked + answered,
            bytes_sent=sent,
            bytes_received=received,
        )
