from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured, peak, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import listing
from vedette.results import Finding, Severity

_CLAIM = ["src_mac", "vlan", "src"]
_ANSWER_WITHIN = timedelta(seconds=5)
_RIVAL_WITHIN = timedelta(minutes=5)


@dataclass(frozen=True)
class ArpSpoof(Detector):
    """A machine claims an address in ARP messages that nobody asked for, and it shows the lie.

    The lie shows when the machine also asks who has that address, tells two hosts that it is the
    other, or keeps the claim up against another machine's. Handing an address over is no lie.
    """

    id = "arp-spoof"
    kind = "arp-spoof"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1557.002",)
    tables = (Table.ARP,)
    key = ("src_mac", "vlan")
    quiet_seconds = 1800
    harmless = (
        "Parental-control boxes and captive portals that work by ARP; adapter load balancing."
    )
    advice = "Find the switch port of the hardware address. Treat what the victims sent as read."

    contested: float = threshold(
        3,
        "unasked claims against a rival",
        "DHCP and failover move an address once, and tell everyone.",
    )
    insistent: float = threshold(
        10,
        "unasked replies to a host in a minute",
        "A cache entry lasts far longer than 6 seconds.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        claiming = events[Table.ARP].filter(pl.col("src") != "0.0.0.0")
        arp = claiming.with_columns(pl.col("vlan").fill_null(0)).collect().sort("time")
        claims = _unasked_claims(arp)
        if claims.is_empty():
            return
        is_aimed = pl.col("is_aimed")
        crossed = claims.filter(is_aimed).select("src_mac", "vlan", src="dst", dst="src").unique()
        claims = _with_rivals(claims, arp).join(
            crossed.with_columns(is_crossed=True), on=[*_CLAIM, "dst"], how="left"
        )
        # Announcing one's own address also takes the form of asking for it.
        questions = arp.filter(~pl.col("is_reply"), pl.col("src") != pl.col("dst"))
        claims = _beside(claims, questions.select("time", "src_mac", "vlan", src="dst"), "asked_at")

        turns = pl.col("contested_turn").drop_nulls().n_unique()
        behind_its_back = (is_aimed & pl.col("rival").is_not_null()).sum()
        gives_itself_away = is_aimed & (pl.col("is_crossed") | pl.col("asked_at").is_not_null())
        to_one_host = where(
            in_episodes(claims, [*_CLAIM, "dst"], self.quiet_seconds),
            gives_itself_away.any()
            | (pl.max_horizontal(turns, behind_its_back) >= self.contested)
            | (peak(is_aimed.cast(pl.Int64), 60) >= self.insistent),
        )
        for episode in measured(
            in_episodes(to_one_host, self.key, self.quiet_seconds),
            self.key,
            mac=pl.col("src_mac").first(),
            claims=pl.len(),
            victims=commonest(pl.col("dst").filter(is_aimed)),
            rivals=commonest(pl.col("rival")),
            is_between_hosts=pl.col("is_crossed").any(),
            asks_for_it_too=pl.col("asked_at").is_not_null().any(),
        ):
            mac, claimed = episode["mac"], listing(episode.sources, 3, episode.source_count)
            told = listing(episode["victims"]) or "the whole network"
            often = (
                f"{episode['claims']:,} times in {episode.length}"
                if episode["claims"] > 1
                else "once"
            )
            reason = f"Told {told}, unasked, that it is {claimed}: {often}."
            if episode["is_between_hosts"]:
                reason = f"Told each of {told} that it is the other, {often}, to get between them."
            elif episode["rivals"]:
                reason += f" {listing(episode['rivals'])} was using that address."
            elif episode["asks_for_it_too"]:
                reason += " It also asked who has that address, so it is not the owner."
            own = questions.filter(pl.col("src_mac") == mac, ~pl.col("src").is_in(episode.sources))
            yield self.finding(
                episode,
                f"{mac} posed as {claimed}",
                reason,
                Severity.HIGH if episode["is_between_hosts"] else Severity.MEDIUM,
                sources=[mac, *own.select(commonest(pl.col("src"), 1)).to_series()],
                targets=list(dict.fromkeys(episode.sources + episode["victims"])),
            )


def _unasked_claims(arp: pl.DataFrame) -> pl.DataFrame:
    """Replies without a request, and announcements."""
    requests = arp.filter(~pl.col("is_reply")).select("time", "vlan", src="dst", dst="src")
    replies = _beside(
        arp.filter("is_reply", pl.col("src") != pl.col("dst")), requests, "asked", _ANSWER_WITHIN
    )
    announcements = arp.filter(pl.col("src") == pl.col("dst"))
    claims = pl.concat([replies.filter(pl.col("asked").is_null()).drop("asked"), announcements])
    is_aimed = (
        ~pl.col("is_broadcast") & (pl.col("dst") != pl.col("src")) & (pl.col("dst") != "0.0.0.0")
    )
    return claims.with_columns(is_aimed=is_aimed).sort("time")


def _beside(
    rows: pl.DataFrame, others: pl.DataFrame, name: str, within: timedelta = _RIVAL_WITHIN
) -> pl.DataFrame:
    """Add when the nearest of `others` came that agrees with a row in its other columns."""
    return rows.sort("time").join_asof(
        others.with_columns(pl.col("time").alias(name)),
        on="time",
        by=others.drop("time").columns,
        strategy="nearest",
        tolerance=within,
        check_sortedness=False,
    )


def _with_rivals(claims: pl.DataFrame, arp: pl.DataFrame) -> pl.DataFrame:
    """Name the machine that a claim took the address from, and number the turns won back."""
    mac, address = pl.col("src_mac"), ["vlan", "src"]
    uses = arp.sort(*address, "time", "src_mac").with_columns(turn=pl.struct(_CLAIM).rle_id())
    turns = uses.group_by("turn", maintain_order=True).agg(
        pl.col(*_CLAIM, "time").first(), last=pl.col("time").last()
    )
    since = pl.col("time") - pl.col("last").shift(1).over(address)
    is_taken = (since <= _RIVAL_WITHIN) & (mac != mac.first().over(address))
    comes_back = (mac.shift(1) == mac.shift(-1)).over(address)
    rivals = turns.select(
        *_CLAIM,
        "time",
        rival=pl.when(is_taken).then(mac.shift(1)),
        contested_turn=pl.when(is_taken & comes_back).then("turn"),
    )
    return claims.join_asof(rivals.sort("time"), on="time", by=_CLAIM, check_sortedness=False)
