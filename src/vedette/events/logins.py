"""One account of what hosts' logs and the network both saw.

A log names its host and a capture has its address. Once the two are tied, findings from either
speak of the same party, and a login that both saw counts once.
"""

from collections.abc import Callable
from datetime import timedelta

import polars as pl

from vedette.events.store import Events
from vedette.events.tables import Table, end_time

# Methods of second-hand reports: a domain controller's check of a password, and RDP's own logs.
VALIDATION, LISTENER = "validation", "listener"
LEFT = "left"  # the `error` of a client that gave neither a name nor a reason for leaving
NO_HOST = "localhost"  # small systems do not write their name
UNNAMED_SERVER = "web-server"  # nor do most access logs
IS_LOGGED = pl.col("host").is_not_null()
IS_ON_WIRE = ~IS_LOGGED | pl.col("dst_port").is_not_null()
_SKEW = timedelta(minutes=5)  # between clocks; Kerberos bears as much
_SAME_MOMENT = timedelta(seconds=5)

IsHome = Callable[[pl.Series], pl.Series]


def tied(events: Events, is_home: IsHome) -> tuple[Events, dict[str, str]]:
    """The events with each login once and named hosts by address; and those names' addresses."""
    auth, actions = events[Table.AUTH], events[Table.ACTION]
    named = pl.concat(rows.select("host").drop_nulls() for rows in (auth, actions))
    if (hosts := named.unique().collect()["host"]).is_empty():
        return events, {}
    logged = _with_flows(_once(auth.filter(IS_LOGGED).collect()), events)
    addresses = _addresses(hosts, logged, events, is_home)
    by_address = pl.col("dst").replace(addresses) if addresses else pl.col("dst")
    logged = logged.with_columns(dst=by_address)
    wire = auth.remove(IS_LOGGED).join(logged.lazy(), "uid", how="anti").collect()
    portless = logged.filter(pl.col("src_port").is_null())
    wire = _without_echoes(wire, portless, ["src", "dst", "service"])
    logins = pl.concat([wire, logged.select(wire.columns)]).lazy()
    requests = events[Table.HTTP]
    if len(hosts) == 1:  # the logs are those of one machine
        server = addresses.get(hosts[0], hosts[0])
        requests = requests.with_columns(pl.col("dst").replace(UNNAMED_SERVER, server))
    return {
        **events,
        Table.HTTP: requests,
        Table.AUTH: logins,
        Table.ACTION: actions.with_columns(dst=by_address),
    }, addresses


def _once(logged: pl.DataFrame) -> pl.DataFrame:
    """A host may write one login to several logs, and several parts of Windows report it."""
    if logged["file"].n_unique() > 1:
        same = ["host", "service", "src", "src_port", "user", "success", "second"]
        logged = logged.with_columns(second=pl.col("time").dt.epoch("s"))
        logged = logged.filter(pl.col("file") == pl.col("file").first().over(same)).drop("second")
    method = pl.col("method")
    direct = logged.remove(method.is_in([VALIDATION, LISTENER]))
    checks = _without_echoes(logged.filter(method == VALIDATION), direct, ["user", "success"])
    remote = direct.filter(pl.col("service").is_in(["rdp", "ntlm"]))
    heard = _without_echoes(logged.filter(method == LISTENER), remote, ["host", "src", "success"])
    return pl.concat([direct, checks, heard])


def _without_echoes(echoes: pl.DataFrame, rows: pl.DataFrame, same: list[str]) -> pl.DataFrame:
    if echoes.is_empty() or rows.is_empty():
        return echoes
    marked = echoes.sort("time", maintain_order=True).join_asof(
        rows.select("time", *same, is_echo=True).sort("time"),
        on="time",
        by=same,
        strategy="nearest",
        tolerance=_SAME_MOMENT,
        check_sortedness=False,
    )
    return marked.remove(pl.col("is_echo")).drop("is_echo")


def _with_flows(logged: pl.DataFrame, events: Events) -> pl.DataFrame:
    """A login takes on the flow that has its source address and port, at its time."""
    ends, taken = ["src", "src_port"], ["uid", "protocol", "dst_port"]
    flows = events[Table.FLOW].filter(pl.col("protocol") == "tcp", pl.col("src_bytes") > 0)
    wire = events[Table.AUTH].remove(IS_LOGGED)  # Zeek's ssh.log may come without its conn.log
    candidates = (
        pl.concat(
            rows.select("time", *ends, *taken, address="dst", end=pl.coalesce(end, "time"))
            for rows, end in ((flows, end_time()), (wire, pl.col("time")))
        )
        .join(logged.lazy().select(ends), ends, "semi")
        .collect()
    )
    if candidates.is_empty():
        return logged.with_columns(address=pl.lit(None, pl.String))
    joined = logged.sort("time", maintain_order=True).join_asof(
        candidates.sort("time"),
        on="time",
        by=ends,
        strategy="nearest",
        coalesce=False,
        check_sortedness=False,
    )
    fits = pl.col("time").is_between(pl.col("time_right") - _SKEW, pl.col("end") + _SKEW)
    return joined.with_columns(
        *(pl.when(fits).then(f"{name}_right").otherwise(name).alias(name) for name in taken),
        address=pl.when(fits).then("address"),
    ).select(*logged.columns, "address")


def _addresses(
    hosts: pl.Series, logged: pl.DataFrame, events: Events, is_home: IsHome
) -> dict[str, str]:
    """Logins are the best witness. DHCP and DNS count where they give a name one address."""
    name, address = pl.col("name"), pl.col("address")
    told = pl.concat(
        [
            events[Table.DHCP].select(
                name=pl.col("host_name").forward_fill().backward_fill().over("mac"), address=address
            ),
            events[Table.DNS].select(name="query", address="answers").explode("address"),
        ]
    )
    short = name.str.to_lowercase().str.split(".").list.first()
    wanted = (
        hosts.to_frame("name").select(host=name, short=short).filter(pl.col("short") != NO_HOST)
    )
    told = told.select(address, short=short).join(wanted.lazy(), "short").drop_nulls().unique()
    found = told.collect()
    found = found.filter(is_home(found["address"]), ~address.str.contains(":"))
    found = found.filter(pl.len().over("host") == 1)
    seen = logged.drop_nulls("address").group_by("host", "address").len()
    commonest_last = seen.sort("len", "address").select("host", "address")
    return dict(found.select("host", "address").iter_rows()) | dict(commonest_last.iter_rows())
