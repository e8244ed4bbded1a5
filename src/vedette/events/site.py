"""What the evidence says of the site as a whole: its hosts, and whom they talk to."""

from collections.abc import Collection, Sequence
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network

import polars as pl

from vedette.events.addresses import in_networks, is_group
from vedette.events.logins import IS_LOGGED, IS_ON_WIRE, tied
from vedette.events.places import Places
from vedette.events.store import Events
from vedette.events.tables import Table, is_on_the_wire

_PROXY_PORTS = (1080, 3128)  # SOCKS and Squid
_MESSAGES = (Table.DNS, Table.TLS)
_RELAY_CLIENTS = 3


class Site:
    """Each summary is worked out when first asked for.

    With `infers`, public addresses count as the site's own where the evidence shows it: a sensor
    at a university or in front of a server sees no private address at all.
    """

    def __init__(
        self,
        events: Events,
        home_networks: Sequence[IPv4Network | IPv6Network],
        infers: bool = False,
        known_hosts: Collection[str] = (),
        places: Places | None = None,
    ) -> None:
        self._home_networks, self._infers = home_networks, infers
        self.events, self.addresses = tied(events, self._is_home)  # by the names in logs
        self.places = places or Places()
        self._known_hosts = pl.Series(list(known_hosts), dtype=pl.String)

    def is_ours(self, addresses: pl.Series) -> pl.Series:
        return self._is_home(addresses) | addresses.is_in(self.public_hosts.implode())

    def is_surely_ours(self, addresses: pl.Series) -> pl.Series:
        """In the home networks, with nothing inferred."""
        return self._is_home(addresses)

    def has(self, address: str) -> bool:
        return bool(self.is_ours(pl.Series([address]))[0])

    @cached_property
    def contacts(self) -> pl.DataFrame:
        """Each `src` and `dst` that talked, with the times when they `first` and `last` did."""
        opened = self.events[Table.FLOW].filter(pl.col("src_packets") > 0)
        # A host's log shows who came to it, which says nothing of whose they are.
        logins = self.events[Table.AUTH].filter(IS_ON_WIRE)
        requests = self.events[Table.HTTP].filter(is_on_the_wire())
        tables = (opened, logins, requests, *(self.events[table] for table in _MESSAGES))
        rows = pl.concat(table.select("src", "dst", "time") for table in tables)
        pairs = rows.group_by("src", "dst").agg(first=pl.min("time"), last=pl.max("time"))
        is_nobody = pl.col("src").is_in(["0.0.0.0", "::"])
        return pairs.filter(~is_group(pl.col("dst")), ~is_nobody).collect()

    @cached_property
    def hosts(self) -> pl.DataFrame:
        """Each `host` of the site that opened a conversation, when it `first` did, and how many
        `hours` the evidence goes on from then."""
        sources = self.contacts.group_by(host="src").agg(pl.min("first"), pl.max("last"))
        sources = sources.select(
            "host", "first", hours=(pl.max("last") - pl.col("first")).dt.total_hours()
        )
        is_second_address = pl.col("host").str.starts_with("fe80:")
        return sources.filter(self.is_ours(sources["host"]), ~is_second_address)

    @cached_property
    def hosts_going_out(self) -> int:
        """How many hosts talk to the outside: those among which a destination can be rare."""
        own = self.contacts.join(self.hosts, left_on="src", right_on="host", how="semi")
        return own.filter(~self.is_ours(own["dst"]))["src"].n_unique()

    @cached_property
    def hosts_with_logs(self) -> frozenset[str]:
        logged = self.events[Table.AUTH].filter(IS_LOGGED).select(pl.col("dst").unique())
        return frozenset(logged.collect()["dst"])

    @cached_property
    def resolvers(self) -> frozenset[str]:
        answered = pl.col("dst_port") == 53, pl.col("response_code").is_not_null()
        return self._serving_many([53], self.events[Table.DNS].filter(answered))

    @cached_property
    def proxies(self) -> frozenset[str]:
        requests = self.events[Table.HTTP].filter(is_on_the_wire(), is_proxied())
        return self._serving_many(_PROXY_PORTS, requests)

    @property
    def relays(self) -> frozenset[str]:
        """The hosts whose traffic is that of their clients."""
        return self.resolvers | self.proxies

    def _serving_many(self, ports: Sequence[int], requests: pl.LazyFrame) -> frozenset[str]:
        flows = self.events[Table.FLOW].filter(
            pl.col("dst_port").is_in(ports), pl.col("dst_bytes") > 0
        )
        asked = pl.concat(rows.select("src", "dst") for rows in (flows, requests))
        clients = asked.group_by("dst").agg(pl.col("src").n_unique())
        return frozenset(clients.filter(pl.col("src") >= _RELAY_CLIENTS).collect()["dst"])

    def _is_home(self, addresses: pl.Series) -> pl.Series:
        return in_networks(addresses, self._home_networks)

    @cached_property
    def public_hosts(self) -> pl.Series:
        """Of two public hosts that talk, the site's is the one with more peers in the evidence."""
        if not self._infers:
            return self._known_hosts
        pairs = self.contacts.filter(~pl.col("dst").str.ends_with(".255"))  # likely a broadcast
        for end in ("dst", "src"):
            ends = pairs[end].unique()
            pairs = pairs.filter(pl.col(end).is_in(ends.filter(~self._is_home(ends)).implode()))
        both_ways = pl.concat(
            [
                pairs.select(host="src", peer="dst", opens=True),
                pairs.select(host="dst", peer="src", opens=False),
            ]
        )
        # A popular server has many peers too, but opens nothing and is not in most conversations.
        peers = pl.col("peers")
        candidates = (
            both_ways.group_by("host")
            .agg(pl.col("opens").any(), peers=pl.len())
            .filter(pl.col("opens") | ((peers > len(pairs) / 2) & (peers > 1)))
            .select("host", "peers")
        )
        is_lesser = (pl.col("peers_right") > peers).fill_null(False)
        verdicts = (
            both_ways.join(candidates, "host")
            .join(candidates, left_on="peer", right_on="host", how="left")
            .group_by("host")
            .agg(is_ours=is_lesser.mean() < 0.5)
        )
        return pl.concat([verdicts.filter("is_ours")["host"], self._known_hosts])


def is_proxied() -> pl.Expr:
    """Of an HTTP request: it asks a proxy for something elsewhere."""
    return (pl.col("method") == "CONNECT") | pl.col("uri").str.starts_with("http://")
