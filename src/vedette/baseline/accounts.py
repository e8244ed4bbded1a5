"""What is normal for an account: where, when and how it logs in, and how much it reads."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from vedette.baseline.profile import SCHEMAS, Baseline
from vedette.events.logins import IS_LOGGED, LISTENER, VALIDATION
from vedette.events.names import is_address
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding

PREFIX = "account:"  # in a baseline's tables, in the place of a host
LEAST_DAYS = 3  # two days can both be odd ones
REMOTE = ("ssh", "rdp", "console", "api")
_WINDOWS = ("ntlm", "kerberos")
_NEAR_HOURS = 2  # people start early and stay late, and clocks change for summer
_PLACE = ("time", "src", "dst", "host", "user", "file", "offset")


class Use(NamedTuple):
    floor: int  # less than this is a busy hour of ordinary work
    words: str
    amount: pl.Expr


_action, _subject = pl.col("action"), pl.col("subject")
_is_cloud = pl.col("host").str.starts_with("aws-") & pl.col("operation").str.contains(":")
_is_read = (_action == "read-data") & pl.col("success")
_is_secret = (_action == "read-secret") & pl.col("success")


def _distinct(values: pl.Expr, where: pl.Expr) -> pl.Expr:
    return values.filter(where).drop_nulls().n_unique()


# fmt: off
USES = {
    "objects": Use(200, "read {} files or objects", _distinct(_subject, _is_read)),
    "reads": Use(2000, "read data {} times", _is_read.sum()),
    "secrets": Use(10, "read {} secrets", _distinct(_subject, _is_secret)),
    "calls": Use(1000, "made {} API calls", _is_cloud.sum()),
    "operations": Use(50, "made {} kinds of API call", _distinct(pl.col("operation"), _is_cloud)),
    "denials": Use(10, "was denied {} kinds of API call",
                   _distinct(pl.col("operation"), _is_cloud & ~pl.col("success"))),
}
# fmt: on


def account() -> pl.Expr:
    """A person has one name on many hosts, but each cloud account has its own users."""
    user, host = pl.col("user"), pl.col("host")
    return pl.when(host.str.contains(r"^aws-\d+$")).then(user + "@" + host).otherwise(user)


def sessions(events: Events) -> pl.DataFrame:
    """The remote logins that logs show, in order of time. A key's use in an hour counts as one."""
    method = pl.col("method")
    logins = events[Table.AUTH].filter(
        IS_LOGGED,
        "success",
        pl.col("service").is_in(REMOTE + _WINDOWS),
        ~pl.col("user").str.ends_with("$"),
        # A domain controller that vouches for a user is not the host that was entered.
        method.ne_missing(VALIDATION) & (method.is_not_null() | (pl.col("service") != "kerberos")),
    )
    calls = (
        events[Table.ACTION].filter(_is_cloud).drop_nulls(["user", "src"]).sort("time", "offset")
    )
    calls = calls.filter(pl.struct("host", "user", "src", _hour()).is_first_distinct())
    rows = pl.concat(
        [
            logins.select(*_PLACE, "service", method.replace(LISTENER, None)),
            calls.select(*_PLACE, service=pl.lit("api"), method=pl.lit("key")),
        ]
    )
    return rows.with_columns(account=account()).sort("time", "file", "offset").collect()


def facts(sessions: pl.DataFrame) -> pl.DataFrame:
    """What each `session` shows of its `account`, as a `kind` and `value`.

    Those of kind `near` are the hours that it makes ordinary. The sessions have their `country`.
    """
    src, hour = pl.col("src"), pl.col("time").dt.hour().cast(pl.Int32)
    # A provider moves a subscriber about within a /16, or within an IPv6 /32.
    network = pl.when(is_address(src)).then(src.str.extract(r"^[^.:]*[.:][^.:]*[.:]", 0))
    rows = sessions.with_row_index("session")
    stated = {
        "network": network,
        "country": pl.col("country"),
        "method": pl.col("service") + " " + pl.col("method"),
        "host": pl.col("host"),
        "day": pl.col("time").dt.date(),
        "hour": hour,
    }
    values = [
        *stated.items(),
        *(("near", (hour + step) % 24) for step in range(-_NEAR_HOURS, _NEAR_HOURS + 1)),
    ]
    return pl.concat(
        rows.select("session", "account", kind=pl.lit(kind), value=value.cast(pl.String))
        for kind, value in values
    ).drop_nulls()


def known_facts(baseline: Baseline | None) -> pl.DataFrame:
    """Those that a baseline holds, as if of a session before all others."""
    known = baseline.known if baseline else pl.DataFrame(schema=SCHEMAS["known"])
    return _of_accounts(known).select(
        pl.lit(-1, pl.Int64).alias("session"),
        "account",
        pl.col("kind").str.strip_prefix("login-"),
        "value",
    )


def data_use(events: Events) -> pl.LazyFrame:
    """The actions that `USES` measures, with their `account` and `hour`."""
    rows = events[Table.ACTION].filter(_is_cloud | _is_read, ~pl.col("user").str.ends_with("$"))
    return rows.with_columns(account=account(), hour=_hour())


def usage(rows: pl.LazyFrame) -> pl.DataFrame:
    """The `value` of each `measure` for each `account` and `hour`."""
    return (
        rows.group_by("account", "hour")
        .agg(use.amount.cast(pl.Float64).alias(name) for name, use in USES.items())
        .unpivot(index=["account", "hour"], variable_name="measure")
        .collect()
    )


def known_usage(baseline: Baseline | None) -> pl.DataFrame:
    """Each `account` and `measure` with its most in the baseline; `days` is one of them."""
    return _of_accounts(baseline.ceilings if baseline else pl.DataFrame(schema=SCHEMAS["ceilings"]))


def learned(site: Site, attacks: Sequence[Finding]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows for a baseline's `known` and `ceilings`, without what attackers did while they acted."""
    spans = [(source, each.start, each.end) for each in attacks for source in each.sources]
    times = pl.Datetime("us", "UTC")
    spoiled = pl.LazyFrame(spans, {"src": pl.String, "start": times, "end": times}, orient="row")

    def clean(rows: pl.LazyFrame) -> pl.LazyFrame:
        is_during = pl.col("time").dt.cast_time_unit("us").is_between("start", "end")
        during = rows.select("src", "time").join(spoiled, "src").filter(is_during)
        return rows.join(during, ["src", "time"], "anti")

    host = (PREFIX + pl.col("account")).alias("host")
    logins = site.places.added(clean(sessions(site.events).lazy()).collect())
    known = facts(logins).select(host, kind="login-" + pl.col("kind"), value="value")
    used = usage(clean(data_use(site.events)))
    most = used.group_by(host, "measure").agg(usual=pl.max("value"))
    days = used.group_by(host).agg(
        measure=pl.lit("days"), usual=pl.col("hour").dt.date().n_unique().cast(pl.Float64)
    )
    return known, pl.concat([most, days])


def young(events: Events, baseline: Baseline | None) -> list[str]:
    """The accounts with too few days of logins for the last to be judged."""
    logins = sessions(events).filter(pl.col("service").is_in(REMOTE))
    if logins.is_empty():
        return []
    seen = logins.select("account", value=pl.col("time").dt.date().cast(pl.String))
    known = known_facts(baseline).filter(kind="day").select("account", "value")
    days = pl.concat([seen, known.join(seen, "account", "semi")]).unique()["account"].value_counts()
    return sorted(days.filter(pl.col("count") <= LEAST_DAYS)["account"])


def _hour() -> pl.Expr:
    return pl.col("time").dt.truncate("1h").alias("hour")


def _of_accounts(rows: pl.DataFrame) -> pl.DataFrame:
    host = pl.col("host")
    own = rows.filter(host.str.starts_with(PREFIX))
    return own.with_columns(account=host.str.strip_prefix(PREFIX)).drop("host")
