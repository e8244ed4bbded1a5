from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import DISCOVERY, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured, of_busy, peak, where
from vedette.events.addresses import subnet
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count
from vedette.results import Finding

_REQUESTS_A_TRY = 3  # an operating system asks this often before it gives up
_BURST_SECONDS = 10


@dataclass(frozen=True)
class ArpSweep(Detector):
    """One machine asks by ARP for a whole run of addresses: quickly, or slowly but each once."""

    id = "arp-sweep"
    kind = "scan"
    tactic = DISCOVERY
    techniques = ("T1018",)
    tables = (Table.ARP,)
    key = ("src_mac", "vlan")
    quiet_seconds = 1800
    harmless = (
        "Routers and security suites that list the devices at home; a router passing on a scan."
    )
    advice = "Find the machine by its hardware address, and the program on it that did this."

    quick: float = threshold(
        32, "new addresses in a minute", "A host talks to a handful of neighbours at a time."
    )
    slow: float = threshold(
        200, "addresses in a subnet", "Nearly all of a /24, which is seldom so full."
    )
    coverage: float = threshold(
        0.7, "share of the range asked for", "A gateway asks only for addresses that are in use."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        dst = pl.col("dst")
        requests = events[Table.ARP].filter(
            ~pl.col("is_reply"), "is_broadcast", pl.col("src") != dst
        )
        rows = of_busy(requests, self.key, dst.n_unique() >= min(self.quick, self.slow))
        rows = rows.with_columns(subnet=subnet(dst), host=dst.str.extract(r"(\d+)$").cast(pl.Int32))
        asked, host = dst.n_unique(), pl.col("host")
        is_quick = peak(dst.is_first_distinct().cast(pl.Int64), 60) >= self.quick
        is_slow = (asked >= self.slow) & (pl.len() <= 2 * _REQUESTS_A_TRY * asked)
        is_dense = asked >= self.coverage * (host.max() - host.min() + 1)
        block = [*self.key, "subnet"]
        # Quick sweeps are cut out first, so that the machine's ordinary requests do not blur them.
        quick = where(in_episodes(rows, block, _BURST_SECONDS), is_dense & is_quick)
        rest = rows.join(quick, on=[*block, "time"], how="anti", nulls_equal=True)
        slow = where(in_episodes(rest, block, self.quiet_seconds), is_dense & is_slow)
        sweeps = pl.concat([quick, slow])
        for episode in measured(
            in_episodes(sweeps, self.key, self.quiet_seconds),
            self.key,
            mac=pl.col("src_mac").first(),
            requests=pl.len(),
        ):
            addresses = count(episode.target_count, "address", "addresses")
            yield self.finding(
                episode,
                f"{episode.sources[0]} swept {addresses} by ARP",
                f"Asked who has each of {addresses} in {episode.length}, from {episode['mac']}.",
            )
