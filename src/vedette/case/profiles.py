"""What a case holds about one host or one account."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import Any

import numpy as np
import polars as pl

from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table
from vedette.incidents.suppression import Tied
from vedette.results import Incident

MOST_ROWS = 10
_STEPS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400)
_MOST_BARS = 96
_WANTED = {
    Table.FLOW: ("protocol", "dst_port", "service", "src_bytes", "dst_bytes"),
    Table.DNS: ("query",),
    Table.AUTH: ("user", "src", "dst", "service", "success", "failures"),
    Table.ACTION: ("action",),
}


@dataclass(frozen=True)
class Peer:
    address: str
    flows: int
    sent: int  # bytes of payload, by the host whose peer this is
    received: int


@dataclass(frozen=True)
class Service:
    protocol: str
    port: int | None
    name: str | None  # what the payload showed it to be
    flows: int
    bytes: int


@dataclass(frozen=True)
class Logins:
    user: str | None
    source: str | None
    target: str | None
    service: str | None
    successes: int
    failures: int
    last: datetime


@dataclass(frozen=True)
class Activity:
    """Events in each step of time from `start` on, in at most 96 steps."""

    start: datetime
    step_seconds: int
    counts: list[int]


@dataclass(frozen=True)
class Profile:
    """Lists hold the ten busiest. An account has no peers, services or domains."""

    name: str
    names: list[str]  # its other names and addresses
    first_seen: datetime | None
    last_seen: datetime | None
    events: dict[str, int]  # by table
    activity: Activity | None
    logins: list[Logins]
    actions: list[tuple[str, int]]  # what logs say was done on the host, or by the account
    incidents: list[Incident] = field(default_factory=list)  # the first 50 by rank
    incident_count: int = 0
    peers: list[Peer] = field(default_factory=list)
    peer_count: int = 0
    services_offered: list[Service] = field(default_factory=list)  # only those that answered
    services_used: list[Service] = field(default_factory=list)
    domains: list[tuple[str, int]] = field(default_factory=list)  # that it looked up, how often


def host_profile(events: Events, names: list[str]) -> Profile:
    """`names` are all that the host is known by."""
    own = {table: _of_host(table, rows, names) for table, rows in events.items()}
    flows, lookups = own[Table.FLOW].lazy(), own[Table.DNS].lazy()
    opened, answered = flows.filter("is_source"), flows.remove(pl.col("is_source"))
    is_source = pl.col("is_source")
    peers = flows.group_by("peer").agg(
        flows=pl.len(),
        sent=pl.when(is_source).then("src_bytes").otherwise("dst_bytes").sum(),
        received=pl.when(is_source).then("dst_bytes").otherwise("src_bytes").sum(),
    )
    counted = peers.collect()
    offered = _services(answered.filter(pl.col("dst_bytes") > 0))
    return replace(
        _profile(own, names),
        peers=[Peer(*row) for row in _top(counted.lazy(), "flows")],
        peer_count=len(counted),
        services_offered=offered,
        services_used=_services(opened),
        domains=_commonest(lookups.filter("is_source"), "query"),
    )


def account_profile(events: Events, name: str) -> Profile:
    """Names of accounts are compared without regard to case."""
    is_own = pl.col("user").str.contains(f"(?i)^{pl.escape_regex(name)}$")
    own = {
        table: rows.filter(is_own).select("time", *_WANTED.get(table, ())).collect()
        for table, rows in events.items()
        if "user" in SCHEMAS[table]
    }
    return _profile(own, [name])


def aliases(name: str, events: Events, tied: Tied) -> tuple[list[str], list[str]]:
    """What events call this host, itself first; and its names and hardware addresses from DHCP."""
    with suppress(ValueError):
        name = str(ip_address(name))
    name = name.lower()
    same = [tied.get(name, name)]
    is_it = pl.col("mac").eq(name) | pl.col("host_name").str.to_lowercase().eq(name)
    machine = pl.col("host_name").forward_fill().backward_fill().over("mac")
    leases = events[Table.DHCP].sort("time").select("mac", "address", machine).collect()
    same += leases.filter(is_it)["address"].drop_nulls().tail(1).to_list()
    same += [known for known, address in tied.items() if address in same]
    held = leases.filter(pl.col("address").is_in(same))
    leased = pl.concat([held["host_name"], held["mac"]]).drop_nulls().unique(maintain_order=True)
    return list(dict.fromkeys([name, *same])), leased.head(MOST_ROWS).to_list()


def _of_host(table: Table, rows: pl.LazyFrame, names: list[str]) -> pl.DataFrame:
    """A pass for each column that may name it, which is quicker than one for all: see `picking`."""
    columns = [
        name for name in ("src", "dst", "address", "mac", "src_mac") if name in SCHEMAS[table]
    ]
    columns += ["host"] if table in (Table.LOG, Table.AUTH, Table.ACTION) else []
    passes = []
    for at, column in enumerate(columns):
        wanted = [pl.col(name) for name in _WANTED.get(table, ())]
        if table == Table.FLOW:
            wanted.append(pl.col("src" if at else "dst").alias("peer"))
        is_new = (pl.col(name).is_in(names).ne_missing(True) for name in columns[:at])
        found = rows.filter(pl.col(column).is_in(names), *is_new)
        passes.append(found.select("time", *wanted, is_source=pl.lit(column == "src")))
    return pl.concat(pl.collect_all(passes))


def _profile(own: dict[Table, pl.DataFrame], names: list[str]) -> Profile:
    times = pl.concat(rows.select("time") for rows in own.values())
    first, last = times.select(pl.min("time"), last=pl.max("time")).row(0)
    logins = (
        own[Table.AUTH]
        .lazy()
        .group_by("user", "src", "dst", "service")
        .agg(pl.sum("success"), pl.sum("failures"), pl.max("time"))
    )
    return Profile(
        *(names[0], names[1:], first, last),
        events={str(table): len(rows) for table, rows in own.items() if len(rows)},
        activity=_activity(times["time"]),
        logins=[Logins(*row) for row in _top(logins, pl.col("success") + pl.col("failures"))],
        actions=_commonest(own[Table.ACTION].lazy(), "action"),
    )


def _top(rows: pl.LazyFrame, by: str | pl.Expr) -> list[tuple[Any, ...]]:
    ordered = rows.sort(by, pl.nth(0), descending=[True, False], nulls_last=True)
    return ordered.head(MOST_ROWS).collect().rows()


def _commonest(rows: pl.LazyFrame, column: str) -> list[tuple[str, int]]:
    return _top(rows.drop_nulls(column).group_by(column).len(), "len")


def _services(flows: pl.LazyFrame) -> list[Service]:
    services = flows.group_by("protocol", "dst_port").agg(
        pl.max("service"), flows=pl.len(), bytes=pl.sum("src_bytes") + pl.sum("dst_bytes")
    )
    return [Service(*row) for row in _top(services, "flows")]


def _activity(times: pl.Series) -> Activity | None:
    if times.is_empty():
        return None
    moments = times.to_physical().to_numpy()
    first, last = int(moments.min()) // 10**9, int(moments.max()) // 10**9
    needed = (last - first) // (_MOST_BARS - 1) + 1
    step = next((each for each in _STEPS if each >= needed), needed)
    start = first - first % step
    counts = np.bincount((moments - start * 10**9) // (step * 10**9)).tolist()
    return Activity(datetime.fromtimestamp(start, UTC), step, counts)
