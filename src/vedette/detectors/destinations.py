"""How strange a destination is for this site: how rare, how new, and how it was reached."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from vedette.detectors.detector import Context
from vedette.detectors.episodes import Episode
from vedette.detectors.well_known import ANONYMOUS_SERVICES, USUAL_PORTS, VENDORS
from vedette.events.domains import is_under, registered
from vedette.events.names import names_used
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, span

_CROWD = 3  # hosts: so many others make being alone notable, and so many users make a habit
_SEVERAL_NAMES = 3
_P2P_PORTS, _P2P_LINGERS, _NEVER = 30, timedelta(hours=1), datetime.min.replace(tzinfo=UTC)
_DEVICE_PEERS = 10
_DECISIVE = -10  # points
_CACHED_FOR = timedelta(hours=1)  # few DNS answers live longer


class Sign(NamedTuple):
    """Something that speaks for an attack, or with negative points against one."""

    points: int
    words: str


def points(signs: Sequence[Sign]) -> int:
    return sum(sign.points for sign in signs)


def in_words(signs: Sequence[Sign]) -> str:
    sides = (("Suspicious", 1), ("In its favour", -1))
    told = {head: [sign.words for sign in signs if sign.points * side > 0] for head, side in sides}
    return " ".join(f"{head}: {'; '.join(words)}." for head, words in told.items() if words)


@dataclass(frozen=True)
class Destination:
    name: str | None
    domain: str | None
    addresses: list[str]
    protocol: str
    port: int
    is_inside: bool
    is_unnamed: bool  # TLS or HTTP went there, and named no server
    is_looked_up: bool | None  # None where the evidence would not show it
    is_anonymous: bool
    users: int  # the site's hosts that talk to it
    site_hosts: int
    sibling_names: int
    unseen_for: timedelta  # how long the source was in view before the site first went there
    is_in_baseline: bool | None
    source_is_p2p: bool
    source_is_device: bool

    @property
    def label(self) -> str:
        return self.name or self.addresses[0]

    @property
    def targets(self) -> list[str]:
        return [self.name, *self.addresses] if self.name else self.addresses

    def is_new(self, after: timedelta) -> bool:
        return self.unseen_for >= after if self.is_in_baseline is None else not self.is_in_baseline

    def signs(self, new_after: timedelta) -> Iterator[Sign]:
        if self.is_unnamed:
            yield Sign(1, "it names no server")
        elif self.is_looked_up is False and not self.name and not self.is_inside:
            yield Sign(1, "the address was never looked up")
        # Games, calls and devices pick UDP ports freely.
        if self.protocol == "tcp" and self.port not in USUAL_PORTS and not self.is_inside:
            yield Sign(1, "no common service has that port")
        if self.is_anonymous:
            yield Sign(1, "anyone can use that service unnamed")
        if self.users <= 1 and self.site_hosts > _CROWD:
            yield Sign(1, f"no other of {self.site_hosts:,} hosts talks to it")
        # A few hosts that all turn to a new destination may all be infected.
        elif self.users >= max(_CROWD, self.site_hosts / (2 if self.is_new(new_after) else 10)):
            yield Sign(-2, f"{count(self.users, 'host')} here talk to it")
        if self.is_in_baseline is False:
            yield Sign(1, "the baseline does not know it")
        elif self.is_in_baseline:
            yield Sign(-1, "the baseline knows it")
        elif self.is_new(new_after):
            yield Sign(
                1, f"nobody went there in the {span(self.unseen_for.total_seconds())} before"
            )
        if self.domain in VENDORS:
            yield Sign(
                _DECISIVE if self.is_looked_up else -3, f"{self.domain} is a well-known vendor's"
            )
        elif self.sibling_names >= _SEVERAL_NAMES and not self.is_anonymous:
            yield Sign(-1, f"{self.sibling_names:,} names under {self.domain} are in use")
        if self.source_is_p2p and not self.name and self.port not in USUAL_PORTS:
            yield Sign(_DECISIVE, "the source runs a peer-to-peer program")


def destinations(
    episodes: Sequence[Episode], events: Events, context: Context
) -> Iterator[Destination]:
    """One for each episode of one source, which measures `protocol`, `port` and perhaps `name`."""
    if not episodes:
        return
    site, known = context.site, context.baseline
    addresses = pl.Series(sorted({each for episode in episodes for each in episode.targets}))
    sources = sorted({episode.sources[0] for episode in episodes})
    inside = set(addresses.filter(site.is_ours(addresses)))
    resolving, p2p = _resolving(events, sources), _peer_to_peer(events, sources)
    names = _Names(events, addresses, episodes, resolving)
    contacts = site.contacts.filter(pl.col("dst").is_in(addresses.implode()))
    visits = defaultdict(list)
    for src, dst, first in contacts.filter(site.is_ours(contacts["src"])).drop("last").iter_rows():
        visits[dst].append((src, first))
    breadth = dict(
        site.contacts.filter(pl.col("src").is_in(sources)).group_by("src").len().iter_rows()
    )
    in_view_since = dict(site.hosts.select("host", "first").iter_rows())

    for episode, name in zip(episodes, names.chosen, strict=True):
        source, domain = episode.sources[0], names.domains.get(name)
        is_proxied = episode.measures.get("is_proxied", False)
        ends = [] if is_proxied and name else episode.targets
        since = in_view_since.get(source, episode.start)
        would_show = source in resolving and episode.end - since > _CACHED_FOR
        is_looked_up = not names.looked_up.isdisjoint(ends) or (
            False if would_show and ends else None
        )
        if is_looked_up is False:
            domain = None  # a program can claim any name that it likes
        # Many domains share a CDN's addresses, so a name's visitors are not its addresses'.
        seen = names.visits[domain] if domain else [each for end in ends for each in visits[end]]
        first = min((time for _, time in seen), default=episode.start)
        yield Destination(
            name=name,
            domain=domain,
            addresses=ends,
            protocol=episode["protocol"],
            port=443 if is_proxied else episode["port"],
            is_inside=bool(ends) and inside.issuperset(ends),
            is_unnamed=not name and (source, ends[0]) in names.unnamed,
            is_looked_up=is_looked_up,
            is_anonymous=name in names.anonymous,
            users=len({host for host, _ in seen} - site.relays | {source}),
            site_hosts=site.hosts_going_out,
            sibling_names=names.siblings[domain],
            unseen_for=first - since,
            is_in_baseline=known.knows_destination(source, domain, ends) if known else None,
            source_is_p2p=episode.start <= p2p.get(source, _NEVER),
            source_is_device=site.hosts_going_out > _CROWD
            and breadth.get(source, 0) <= _DEVICE_PEERS,
        )


class _Names:
    """The name of each episode's destination, and the site's use of the domains of those."""

    def __init__(
        self, events: Events, addresses: pl.Series, episodes: Sequence[Episode], resolving: set[str]
    ) -> None:
        used, name = names_used(events), pl.col("name")
        counted = (
            used.filter(pl.col("dst").is_in(addresses.implode()))
            .group_by("src", "dst", "name", "is_asked")
            .len()
            .sort(~pl.col("is_asked"), "len", "name")
            .collect()
        )
        named = counted.drop_nulls("name").select("src", "dst", "name").rows()
        by_pair = {(src, dst): name for src, dst, name in named}  # the last is the best
        by_address = {dst: name for _, dst, name in named}
        self.looked_up = set(counted.filter("is_asked")["dst"])
        self.unnamed = set(counted.filter(name.is_null()).select("src", "dst").iter_rows())
        self.chosen: list[str | None] = [
            episode.measures.get("name")
            or by_pair.get((episode.sources[0], episode.targets[0]))
            # Another's look-up stands in where the source's own are out of sight.
            or (None if episode.sources[0] in resolving else by_address.get(episode.targets[0]))
            for episode in episodes
        ]
        self.domains: dict[str | None, str] = {}
        self.visits = defaultdict(list)
        self.siblings: Counter[str | None] = Counter()
        self.anonymous: set[str] = set()
        if chosen := sorted(set(filter(None, self.chosen))):
            names = pl.Series("name", chosen)
            self.domains = dict(zip(chosen, registered(names), strict=True))
            self.anonymous = set(
                names.to_frame().filter(is_under(name, *ANONYMOUS_SERVICES))["name"]
            )
            domains = sorted(set(self.domains.values()))
            uses = (
                used.filter(name.str.contains_any(domains))
                .group_by("src", "name")
                .agg(pl.col("time").min())
                .collect()
            )
            uses = uses.with_columns(domain=registered(uses["name"]))
            self.siblings.update(uses.unique("name")["domain"])
            firsts = uses.group_by("domain", "src").agg(pl.col("time").min())
            for domain, src, time in firsts.iter_rows():
                self.visits[domain].append((src, time))


def _resolving(events: Events, sources: list[str]) -> set[str]:
    """The sources whose look-ups the evidence shows, with their answers."""
    answered = events[Table.DNS].filter(
        pl.col("src").is_in(sources), pl.col("dst_port") == 53, pl.col("answers").list.len() > 0
    )
    return set(answered.select(pl.col("src").unique()).collect()["src"])


def _peer_to_peer(events: Events, sources: list[str]) -> dict[str, datetime]:
    """Until when each source found new peers, which listen on ports of their own choosing."""
    peers = (
        events[Table.FLOW]
        .filter(pl.col("src").is_in(sources), pl.col("dst_port") > 1024, pl.col("dst_bytes") > 0)
        .group_by("src", "dst")
        .agg(pl.min("time"), pl.min("dst_port"))
        .group_by("src")
        # The last few may be the very destinations that are in question.
        .agg(pl.col("time").top_k(_P2P_PORTS // 3).min(), ports=pl.col("dst_port").n_unique())
        .filter(pl.col("ports") >= _P2P_PORTS)
    )
    return {src: last + _P2P_LINGERS for src, last, _ in peers.collect().iter_rows()}
