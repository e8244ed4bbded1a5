from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import intel_words
from vedette.detectors.detector import Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured
from vedette.detectors.intel_hits import hits, with_contacts
from vedette.detectors.intel_words import Side
from vedette.detectors.sightings import ENTRIES, LOOKUPS, Deed
from vedette.detectors.well_known import PUBLIC_RESOLVERS, SHARED_SERVICES, VENDORS
from vedette.events.names import is_address
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding, Severity
from vedette.rules.intel.entries import Kind
from vedette.rules.intel.indicators import Seen

_INFO, _LOW, _MEDIUM, _HIGH = range(4)  # ranks of severity
_POPULAR = [*VENDORS, *SHARED_SERVICES, *PUBLIC_RESOLVERS]
_HOUSEKEEPING_PORTS = (53, 67, 68, 123)
_WEB_PORTS = (80, 443)
_MANY_PEERS, _MANY_SERVERS = 3, 10
_LEAD = ("deed", "kind", "value", "seen", "subject", "is_source", "is_popular")


@dataclass(frozen=True)
class Intel(Detector):
    """Addresses, names, URLs, fingerprints and hashes that are on [your lists](intel.md).

    All that one host's contact matched is one finding. It is high when the host reached a listed
    party or handled a listed file, or a listed source logged in; medium when it only tried. Listed
    sources that come knocking are low at most.
    """

    id = "intel"
    kind = "intel"
    tactic = ""
    techniques = ()
    tables = tuple(each for each in Table if each not in (Table.DHCP, Table.ARP, Table.ICMP))
    key = ("side", "party", "contact")
    quiet_seconds = 24 * 3600
    harmless = "A stale entry, an address that many sites share, or a security tool's own look-ups."
    advice = "Check that the entry is current, and find the program or account behind the match."

    served: float = threshold(
        1_000_000, "bytes", "More than a login prompt or a banner, sent to a listed source."
    )
    findings: float = threshold(
        200, "contacts", "In each direction; the least severe beyond them are one finding."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        if not context.intel or (rows := hits(events, context.intel, context.site)).is_empty():
            return
        rows = self._keyed(
            self._ranked(_with_sides(rows, context.site), context.site), context.site
        )
        is_lookup, value = pl.col("deed").is_in(LOOKUPS), pl.col("value")
        is_named = pl.col("kind") == Kind.DOMAIN
        name = pl.when(is_named).then(value).when(is_lookup).then("subject")
        name = name.when(pl.col("seen") == Seen.URL).then(value.str.extract("^[^/]*", 0))
        rows = rows.with_columns(
            name=pl.when(~is_address(name) & (pl.col("side") == Side.OUT)).then(name),
            dst=pl.when(~is_lookup | (pl.col("side") == Side.IN)).then("dst"),
            weight=pl.col("rank") * 1000 + pl.col("deed").to_physical().cast(pl.Int32) * 10,
        )
        # Of two entries for one event, a name says more than an address.
        weight = pl.col("weight") + is_named.cast(pl.Int32)
        is_entry, is_tried = pl.col("deed").is_in(ENTRIES), pl.col("deed") == Deed.TRIED
        has_port = (pl.col("protocol") != "icmp") & (~is_tried | (pl.max("deed") <= Deed.TRIED))
        entry = pl.struct("key", "kind", "port", "list", "line", "about")
        for episode in measured(
            in_episodes(rows, self.key, self.quiet_seconds),
            self.key,
            **{each: pl.col(each).get(weight.arg_max()) for each in (*_LEAD, "rank")},
            listed=pl.col("key").get(weight.arg_max()),
            entries=entry.sort_by(weight, descending=True, maintain_order=True)
            .unique(maintain_order=True)
            .head(10),
            indicator_count=pl.col("key").n_unique(),
            count=pl.coalesce("uid", pl.format("{}:{}", "file", "offset")).n_unique(),
            names=commonest(pl.col("name")),
            ports=commonest(pl.format("{}/{}", "dst_port", "protocol").filter(has_port)),
            entered_at=pl.col("time").filter(is_entry).min().dt.cast_time_unit("us"),
            accounts=commonest(pl.col("subject").filter(is_entry)),
            address_count=pl.col("dst").drop_nulls().n_unique(),
            served=pl.col("served").max(),
        ):
            severity = list(Severity)[episode.measures.pop("rank")]
            title, reason, fields = intel_words.told(episode, severity, context.intel.summary.files)
            yield self.finding(episode, title, reason, severity, **fields)

    def _ranked(self, rows: pl.DataFrame, site: Site) -> pl.DataFrame:
        key, side, port = map(pl.col, ("key", "side", "dst_port"))
        is_popular = key.str.strip_prefix("www.").is_in(_POPULAR) | (
            (pl.col("seen") == Seen.FINGERPRINT)
            & (pl.col("dst").n_unique().over("key") >= _MANY_SERVERS)
        )
        # A flow is here once for each entry that it matched.
        sent = pl.col("dst_bytes").filter(~port.is_in(_WEB_PORTS).fill_null(False))
        served = sent.sum().over("src", "key", "list", "line", "side")
        return rows.with_columns(is_popular=is_popular, served=served).with_columns(
            rank=pl.when(side == Side.OUT)
            .then(_rank_going(site))
            .when(side == Side.IN)
            .then(_rank_coming(self.served))
            .otherwise(_rank_own())
        )

    def _keyed(self, rows: pl.DataFrame, site: Site) -> pl.DataFrame:
        """A null `party` and `contact` mark a pool: of knocks, or of what is beyond the limit."""
        side, rank = pl.col("side"), pl.col("rank")
        going, others = rows.filter(side == Side.OUT), rows.filter(side != Side.OUT)
        rows = pl.concat(
            [
                with_contacts(going, site) if len(going) else going.with_columns(contact="key"),
                others.with_columns(contact=pl.when(side == Side.OWN).then("key").otherwise("src")),
            ]
        ).with_columns(party=pl.when(side != Side.OWN).then("src"))
        groups = rows.group_by(self.key).agg(rank.max(), pl.min("time"))
        groups = groups.sort(-rank, "time", *self.key).select(
            *self.key,
            is_knock=rank == _INFO,
            is_beyond=pl.int_range(pl.len()).over("side") >= self.findings,
        )
        is_apart = ~pl.col("is_knock") & ~pl.col("is_beyond")
        return rows.join(groups, self.key, nulls_equal=True, maintain_order="left").with_columns(
            party=pl.when(is_apart).then("party"),
            contact=pl.when(is_apart)
            .then("contact")
            .when("is_knock")
            .then(pl.lit(intel_words.KNOCKS)),
        )


def _less_for_a_network(rank: pl.Expr | int) -> pl.Expr:
    """Most addresses in a listed network are bystanders."""
    return rank - (pl.col("kind") == Kind.NETWORK).cast(pl.Int32)


def _rank_going(site: Site) -> pl.Expr:
    deed = pl.col("deed")
    is_recursion = pl.col("src").is_in(list(site.resolvers)) & (pl.col("dst_port") == 53)
    is_weak = pl.col("is_popular") | is_recursion | (deed == Deed.RESOLVED)
    rank = pl.when(deed >= Deed.CONNECTED).then(_HIGH).otherwise(_MEDIUM)
    return pl.when(is_weak).then(_LOW).otherwise(_less_for_a_network(rank))


def _rank_coming(much: float) -> pl.Expr:
    return (
        pl.when(pl.col("deed").is_in(ENTRIES))
        .then(_less_for_a_network(_HIGH))
        .when((pl.col("seen") == Seen.HASH) | (pl.col("served") >= much))
        .then(_MEDIUM)
        .when(pl.col("deed") == Deed.TRIED)
        .then(_INFO)
        .otherwise(_LOW)
    )


def _rank_own() -> pl.Expr:
    """A router or a server is on a list by mistake, and a lab's attacker on purpose."""
    is_source, is_talk = pl.col("is_source"), pl.col("deed") >= Deed.CONNECTED
    peers = pl.when(is_source).then("dst").otherwise("src").n_unique()
    keeps_house = (~is_source & pl.col("dst_port").is_in(_HOUSEKEEPING_PORTS)).any()
    is_fixture = (keeps_house | (peers >= _MANY_PEERS)).over("key")
    return pl.when(pl.col("is_home") & is_talk & ~is_fixture).then(_MEDIUM).otherwise(_LOW)


def _with_sides(rows: pl.DataFrame, site: Site) -> pl.DataFrame:
    """A host that a log names is the site's. A scanner may be inferred to be, so a listed source is
    the site's own only in the home networks."""
    ours = {
        end: site.is_ours(rows[end]) | ~is_address(pl.col(end)).fill_null(False)
        for end in ("src", "dst")
    }
    rows = rows.with_columns(is_home=site.is_surely_ours(rows["value"]))
    is_visited = ~pl.col("is_source") & ~site.is_surely_ours(rows["src"])
    is_own = pl.col("is_home") | (is_visited & site.is_ours(rows["value"]))
    return rows.with_columns(
        side=pl.when(is_own & pl.col("kind").is_in([Kind.ADDRESS, Kind.NETWORK]))
        .then(pl.lit(Side.OWN))
        .when(pl.col("is_source") | (~ours["src"] & ours["dst"]))
        .then(pl.lit(Side.IN))
        .otherwise(pl.lit(Side.OUT))
    )
