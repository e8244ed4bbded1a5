from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.arp_claims import CLAIM, claims
from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured, peak, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity


@dataclass(frozen=True)
class ArpSpoof(Detector):
    """A machine claims an address by ARP, and something shows that it is not the owner.

    It asks who has that address itself, keeps the claim up against another machine's, or repeats
    it to one host unasked. Telling two hosts that it is the other is high. Handing an address over
    is no lie.
    """

    id = "arp-spoof"
    kind = "arp-spoof"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1557.002",)
    tables = (Table.ARP,)
    key = ("src_mac", "vlan")
    quiet_seconds = 1800
    harmless = (
        "Parental-control boxes that work by ARP; two adapters or hosts that share an address."
    )
    advice = "Find the switch port of the hardware address. Treat what the victims sent as read."

    contested: float = threshold(
        3,
        "claims against a rival",
        "DHCP and failover move an address once, and tell everyone.",
    )
    insistent: float = threshold(
        10,
        "unasked replies to a host in a minute",
        "A cache entry lasts far longer than 6 seconds.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        arp = claims(events[Table.ARP])
        if arp.is_empty():
            return
        is_unasked, is_crossed = pl.col("is_unasked"), pl.col("is_crossed")
        is_whispered = is_unasked & pl.col("is_aimed")
        contests = pl.max_horizontal(
            pl.col("contested_turn").filter(is_unasked).drop_nulls().n_unique(),
            (is_whispered & pl.col("rival").is_not_null()).sum(),
            pl.col("is_race").sum(),
        )
        suspect = arp.filter(is_unasked | is_crossed | pl.col("is_race"))
        to_one_host = where(
            in_episodes(suspect, [*CLAIM, "dst"], self.quiet_seconds),
            (is_crossed | (is_whispered & pl.col("asks_for_it_too"))).any()
            | (contests >= self.contested)
            | (peak(is_whispered.cast(pl.Int64), 60) >= self.insistent),
        )
        for episode in measured(
            in_episodes(to_one_host, self.key, self.quiet_seconds),
            self.key,
            mac=pl.col("src_mac").first(),
            claims=pl.len(),
            victims=commonest(pl.col("dst").filter("is_aimed")),
            rivals=commonest(pl.col("rival")),
            is_between_hosts=is_crossed.any(),
            asks_for_it_too=pl.col("asks_for_it_too").any(),
        ):
            mac, claimed = episode["mac"], listing(episode.sources, 3, episode.source_count)
            told = listing(episode["victims"]) or "the whole network"
            often = f"{count(episode['claims'], 'time')} in {episode.length}"
            often = often if episode["claims"] > 1 else "once"
            reason = f"Told {told} that it is {claimed}, {often}."
            if episode["is_between_hosts"]:
                reason = f"Told each of {told} that it is the other, {often}, to get between them."
            elif episode["rivals"]:
                reason += f" {listing(episode['rivals'])} was using that address."
            elif episode["asks_for_it_too"]:
                reason += " It also asked who has that address, so it is not the owner."
            own = arp.filter("is_question", ~pl.col("src").is_in(episode.sources), src_mac=mac)
            yield self.finding(
                episode,
                f"{mac} posed as {claimed}",
                reason,
                Severity.HIGH if episode["is_between_hosts"] else Severity.MEDIUM,
                sources=[mac, *own.select(commonest(pl.col("src"), 1)).to_series()],
                targets=list(dict.fromkeys(episode.sources + episode["victims"])),
            )
