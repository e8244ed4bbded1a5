"""What a case holds about one host or one account."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table
from vedette.results import Incident

MOST_ROWS = 10
_STEPS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400)
_MOST_BARS = 96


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
    incidents: list[Incident]  # the first 50 by rank
    incident_count: int
    peers: list[Peer]
    peer_count: int
    services_offered: list[Service]  # only those that answered
    services_used: list[Service]
    domains: list[tuple[str, int]]  # that it looked up, and how often
    logins: list[Logins]
    actions: list[tuple[str, int]]  # what logs say was done on the host, or by the account


def profile(
    events: Events,
    columns: tuple[str, ...],
    names: list[str],
    incidents: list[Incident],
    count: int,
) -> Profile:
    own = {
        table: rows.filter(
            pl.any_horizontal(
                False, *(pl.col(c).is_in(names) for c in columns if c in SCHEMAS[table])
            )
        ).collect()
        for table, rows in events.items()
    }
    times = pl.concat(rows["time"] for rows in own.values())
    is_own = pl.col("src").is_in(names)
    flows = own[Table.FLOW]
    peers = flows.group_by(address=pl.when(is_own).then("dst").otherwise("src")).agg(
        flows=pl.len(),
        sent=pl.when(is_own).then("src_bytes").otherwise("dst_bytes").sum(),
        received=pl.when(is_own).then("dst_bytes").otherwise("src_bytes").sum(),
    )
    logins = (
        own[Table.AUTH]
        .group_by("user", "src", "dst", "service")
        .agg(pl.sum("success"), pl.sum("failures"), pl.max("time"))
    )
    first, last = times.to_frame().select(pl.min("time"), last=pl.max("time")).row(0)
    return Profile(
        *(names[0], names[1:], first, last),
        {str(table): len(rows) for table, rows in own.items() if len(rows)},
        *(_activity(times), incidents, count),
        *([Peer(*row) for row in _top(peers, "flows")], len(peers)),
        _services(flows.filter(~is_own, pl.col("dst_bytes") > 0)),
        _services(flows.filter(is_own)),
        _top(own[Table.DNS].filter(is_own).drop_nulls("query").group_by("query").len(), "len"),
        [Logins(*row) for row in _top(logins, pl.col("success") + pl.col("failures"))],
        _top(own[Table.ACTION].drop_nulls("action").group_by("action").len(), "len"),
    )


def _top(rows: pl.DataFrame, by: str | pl.Expr) -> list[tuple]:
    return rows.sort(by, pl.nth(0), descending=[True, False]).head(MOST_ROWS).rows()


def _services(flows: pl.DataFrame) -> list[Service]:
    services = flows.group_by("protocol", "dst_port").agg(
        pl.max("service"), flows=pl.len(), bytes=pl.sum("src_bytes") + pl.sum("dst_bytes")
    )
    return [Service(*row) for row in _top(services, "flows")]


def _activity(times: pl.Series) -> Activity | None:
    from datetime import UTC

    import numpy as np

    if times.is_empty():
        return None
    seconds = times.to_physical().to_numpy() // 10**9
    first, last = int(seconds.min()), int(seconds.max())
    needed = (last - first) // (_MOST_BARS - 1) + 1
    step = next((each for each in _STEPS if each >= needed), needed)
    start = first - first % step
    return Activity(
        datetime.fromtimestamp(start, UTC), step, np.bincount((seconds - start) // step).tolist()
    )
