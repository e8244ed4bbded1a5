from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import EXFILTRATION, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured, of_busy, where
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, size
from vedette.results import Finding, Severity

_LONGEST_QUERY = 310  # a header, the longest name and EDNS options; DNSCrypt and VPNs send more


@dataclass(frozen=True)
class LongQueries(Detector):
    """Flow records show a host sending a name server many queries that are nearly full.

    It serves where the evidence has no names from that host. The finding is medium if such queries
    are most of what the host asked that server meanwhile, and otherwise low. A tunnel that only
    downloads looks like DNSSEC in flow records, and is missed.
    """

    id = "long-queries"
    kind = "dns-tunnel"
    tactic = EXFILTRATION
    techniques = ("T1071.004", "T1048.003")
    tables = (Table.FLOW, Table.DNS)
    key = ("src", "dst")
    habit = ("source", "target")
    quiet_seconds = 3600
    harmless = "Security products that look up URLs by DNS, and other protocols on port 53."
    advice = "Read the names in the resolver's log, or capture the source's queries."

    query_bytes: float = threshold(
        140, "bytes a query", "An IPv6 reverse look-up with EDNS options stays under 130."
    )
    queries: float = threshold(
        200, "such queries", "Dynamic updates and tracking names are as long, but come singly."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        packets, sent, is_long = pl.col("src_packets"), pl.col("src_bytes"), pl.col("is_long")
        flows = (
            events[Table.FLOW]
            .filter(pl.col("dst_port") == 53, pl.col("src_port") != 53, protocol="udp")
            .filter(pl.col("service").fill_null("dns") == "dns")
            .select(
                *("time", "src", "dst", "file", "offset", packets, sent),
                end=end_time(),
                is_long=(sent / packets).is_between(self.query_bytes, _LONGEST_QUERY),
            )
        )
        long_queries = packets.filter(is_long).sum()
        rows = of_busy(flows.filter(is_long), self.key, long_queries >= self.queries)
        if rows.is_empty():
            return
        named = events[Table.DNS].filter(dst_port=53).select("src").unique()
        # A resolver that was sent such queries passes them on.
        pairs = rows.lazy().select(self.key).remove(pl.col("src").is_in(pl.col("dst").implode()))
        rows = flows.join(pairs.join(named, "src", "anti"), self.key, "semi").collect()
        bursts = in_episodes(rows.filter(is_long), self.key, self.quiet_seconds)
        for episode in measured(
            where(bursts, long_queries >= self.queries),
            self.key,
            queries=long_queries,
            bytes=sent.sum(),
        ):
            meanwhile = rows.filter(
                pl.col("time").is_between(episode.start, episode.end),
                src=episode.sources[0],
                dst=episode.targets[0],
            )
            share = episode["queries"] / max(meanwhile["src_packets"].sum(), episode["queries"])
            episode.measures["share_of_queries"] = round(share, 3)
            yield self.finding(
                episode,
                f"{episode.who} sent {size(episode['bytes'])} out in long DNS queries",
                f"Sent {episode.whom} {count(episode['queries'], 'query', 'queries')} of"
                f" {episode['bytes'] / episode['queries']:.0f} bytes on average in"
                f" {episode.length}, {share:.0%} of its queries there; most names need under 70.",
                Severity.MEDIUM if share >= 0.5 else Severity.LOW,
            )
