"""What the detectors of guessing share: the attempts, and the finding for one that worked."""

import polars as pl

from vedette.detectors.account_words import linking_names, service_name
from vedette.detectors.detector import Context, Detector
from vedette.detectors.episodes import Episode, commonest
from vedette.events.logins import IS_LOGGED, LEFT
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity, stable_id

DOMAIN_SERVICES, _SMB_PORTS = ("kerberos", "ntlm"), (139, 445)
IN_DOMAIN = pl.col("service").is_in(DOMAIN_SERVICES)
# Keys that are refused on the way to a success are no guesses.
REFUSED = pl.when("success").then(0).otherwise("failures").cast(pl.Int64)
IS_KEY = pl.col("method").eq_missing("publickey")


def first_moment(times: pl.Expr) -> pl.Expr:
    """An aggregate, for `entered_at`."""
    return times.min().dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ")


# Of logins that followed guesses, whose `failures` are those guesses.
ENTRY = {
    "service": pl.first("service"),
    "failures": pl.first("failures"),
    "logins": pl.len(),
    "entered": commonest(pl.col("dst")),
    "entered_as": commonest(pl.col("user")),
    "entered_at": first_moment(pl.col("time")),
    "clients": commonest(pl.col("client"), 3),
}


def guesser(episode: Episode) -> str:
    """On the host itself, su and sudo know the user who tried."""
    names = episode["clients"] if episode["service"] == "privilege" else []
    return listing(names) or episode.who


def without_monitors(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """A machine of the site that leaves without a name or a word is checking that SSH is up."""
    has_left = rows["error"].eq_missing(LEFT)
    return rows.remove(has_left & context.is_home(rows["src"])) if has_left.any() else rows


def compromise(detector: Detector, episode: Episode) -> Finding:
    """From an episode with the measures of `ENTRY`."""
    users, service = episode["entered_as"], episode["service"]
    episode.measures["accounts"] = linking_names(users, service, episode.targets)
    prize = f"into {episode.whom}"
    if service == "kerberos":
        prize = "a ticket"
        episode.measures["entered"] = []  # a ticket is no way into the server that issues it
    return detector.finding(
        episode,
        f"{guesser(episode)} got {prize}{f' as {listing(users)}' if users else ''} after guessing",
        f"After {count(episode['failures'], 'failure')}, it logged in over {service_name(service)}"
        f" {'once' if episode['logins'] == 1 else count(episode['logins'], 'time')}.",
        Severity.HIGH,
        id=stable_id(detector.id, "entry", *episode.key, episode.start.isoformat()),
        kind="account-compromise",
        techniques=["T1078"],
        targets=[*episode.targets, *users],
    )


def attempts(events: Events) -> pl.LazyFrame:
    """Every login whose outcome is known. One made on the host itself has that as its source."""
    shared = ("time", "uid", "src", "dst", "user", "file", "offset")
    is_refused = pl.col("status") == 401
    basic = events[Table.HTTP].filter(
        pl.col("user").is_not_null(), is_refused | (pl.col("status") < 400)
    )
    is_machine = IN_DOMAIN & pl.col("user").str.ends_with("$").fill_null(False)
    is_local = pl.col("src").is_null() | (IS_LOGGED & pl.col("src").is_in(["127.0.0.1", "::1"]))
    named = events[Table.AUTH].remove(is_machine)
    named = named.with_columns(src=pl.when(is_local).then("dst").otherwise("src"))
    return pl.concat(
        [
            pl.concat([named.drop_nulls("success"), _gone_no_further(named, events)]).select(
                *shared, "service", "client", "success", "failures", "error", "method", "host"
            ),
            basic.select(
                *shared,
                service=pl.lit("http"),
                client="user_agent",
                success=~is_refused,
                failures=is_refused.cast(pl.UInt32),
                **dict.fromkeys(("error", "method", "host"), pl.lit(None, pl.String)),
            ),
        ]
    )


def _gone_no_further(logins: pl.LazyFrame, events: Events) -> pl.LazyFrame:
    """Windows refuses an SMB login in a way that Zeek leaves blank. One that works is then used."""
    used = pl.concat(events[table].select("uid") for table in (Table.SMB, Table.RPC))
    return (
        logins.filter(
            pl.col("service") == "ntlm",
            pl.col("dst_port").is_in(_SMB_PORTS),
            pl.col("success").is_null() & pl.col("error").is_null(),
        )
        .join(used, on="uid", how="anti")
        .with_columns(success=False, failures=pl.lit(1, pl.UInt32), error=pl.lit("inferred"))
    )
