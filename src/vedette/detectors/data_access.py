from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.baseline import accounts, limits
from vedette.baseline.accounts import USES
from vedette.detectors.detector import COLLECTION, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity


@dataclass(frozen=True)
class DataAccess(Detector):
    """In an hour, an account reads or calls [far more](accounts.md#data-access) than it ever has.

    It goes by the baseline and by the account's earlier days. With under three of those it is
    still learning, and what passes the floors is low.
    """

    id = "data-access"
    kind = "data-access"
    tactic = COLLECTION
    techniques = ("T1039", "T1530", "T1526")
    tables = (Table.ACTION,)
    key = ("account",)
    quiet_seconds = 7200
    harmless = "A migration, an audit, a search through a share, or a new backup job."
    advice = "Ask the account's owner. If it was not them, revoke its keys and sessions."

    margin: float = threshold(
        limits.MARGIN,
        "times the most seen before",
        "Work is heavy-tailed: a new record is common, one of three times the old is not.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        rows = accounts.data_use(events)
        if rows.select("time").head(1).collect().is_empty():
            return
        floor = pl.col("measure").replace_strict({name: use.floor for name, use in USES.items()})
        limit = pl.max_horizontal(floor, self.margin * pl.col("usual"))
        departures = (
            _with_past(accounts.usage(rows), context)
            .with_columns(score=pl.col("value") / limit)
            .filter(pl.col("score") >= 1)
            .sort("score", "measure", descending=True)
            .group_by("account", "hour")
            .agg(pl.max("score", "days"), departures=pl.struct("measure", "value", "usual"))
        )
        rows = rows.select("time", "src", "dst", "user", "account", "hour", "file", "offset")
        found = rows.join(departures.lazy(), ["account", "hour"]).collect()
        found = found.with_columns(
            src=pl.coalesce(pl.col("src").forward_fill().over("account"), "user")
        )
        worst = pl.col("score").arg_max()
        for episode in measured(
            in_episodes(found, self.key, self.quiet_seconds),
            self.key,
            **{name: pl.col(name).get(worst) for name in ("user", "departures", "days")},
        ):
            deeds = [
                USES[d["measure"]].words.format(f"{d['value']:,.0f}") for d in episode["departures"]
            ]
            told = [
                f"{deed} (before, at most {each['usual']:,.0f})" if episode["days"] else deed
                for deed, each in zip(deeds, episode["departures"], strict=True)
            ]
            is_learned = episode["days"] >= accounts.LEAST_DAYS
            past = f"Going by {count(episode['days'], 'earlier day')}, that is unlike it."
            episode.measures["accounts"] = [episode.key[0]]
            yield self.finding(
                episode,
                f"{episode['user']} {deeds[0]} in an hour",
                f"Within an hour it {listing(told)}."
                f" {past if is_learned else 'Its habits are still being learned.'}",
                Severity.MEDIUM if is_learned else Severity.LOW,
            )


def _with_past(usage: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Adds the `usual` most, and the number of `days` that this goes by."""
    key = ["account", "measure"]
    usage = usage.with_columns(day=pl.col("hour").dt.date())
    past = (
        usage.group_by(*key, "day")
        .agg(pl.max("value"))
        .sort("day")
        .select(
            *(*key, "day"),
            own=pl.col("value").cum_max().shift(fill_value=0).over(key),
            own_days=pl.int_range(pl.len()).over(key),
        )
    )
    known = accounts.known_usage(context.baseline)
    days = known.filter(measure="days").select(
        "account", days=pl.col("usual").cast(pl.Int64, strict=False)
    )
    return (
        usage.join(past, [*key, "day"])
        .join(known, key, "left")
        .join(days, "account", "left")
        .with_columns(
            usual=pl.max_horizontal("own", "usual"), days=pl.sum_horizontal("own_days", "days")
        )
    )
