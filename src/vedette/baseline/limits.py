"""Limits from a host's past or from its peers, and how far each window goes beyond them."""

import polars as pl

from vedette.baseline.activity import hour
from vedette.baseline.measures import MEASURES

LEAST_HOURS = 6  # less cannot hold both the busy and the idle part of a day
LEAST_PEERS = 5
MARGIN = 3


def score(margin: float = MARGIN) -> pl.Expr:
    """A `value` as a multiple of its limit: the measure's floor, or `margin` times the `usual`."""
    floor = pl.col("measure").replace_strict({m.name: float(m.floor) for m in MEASURES.values()})
    return pl.col("value") / pl.max_horizontal(floor, margin * pl.col("usual"))


def most_of_others(values: pl.DataFrame, within: list[str], unit: str) -> pl.DataFrame:
    """For each `unit` in each group: its highest `value`, and as `usual` that of the others."""
    highest = values.group_by(*within, unit).agg(pl.max("value"))
    value, top = pl.col("value"), pl.col("top")
    leaders = highest.group_by(within).agg(top=value.top_k(2).sort(descending=True))
    runner_up = top.list.get(1, null_on_oob=True).fill_null(0)
    usual = pl.when(value < top.list.first()).then(top.list.first()).otherwise(runner_up)
    return highest.join(leaders, within).with_columns(usual=usual).drop("top")


def within_evidence(values: pl.DataFrame, hours: pl.DataFrame) -> pl.DataFrame:
    """The values that have something to go by, with the `usual`: the most of the host's earlier
    hours and of all other hosts. `past_hours` and `peers` say how much there was of each."""
    values = values.with_columns(hour=hour()).join(hours.select("host", since="hour"), "host")
    key = ["host", "measure"]
    past = (
        values.group_by(*key, "hour")
        .agg(pl.max("value"))
        .sort("hour")
        .select(*key, "hour", own=pl.col("value").cum_max().shift(fill_value=0).over(key))
    )
    others = most_of_others(values, ["measure"], "host").select(*key, others="usual")
    past_hours, peers = pl.col("past_hours"), len(hours) - 1
    return (
        values.join(past, [*key, "hour"])
        .join(others, key)
        .with_columns(past_hours=(pl.col("hour") - pl.col("since")).dt.total_hours(), peers=peers)
        .filter((past_hours >= LEAST_HOURS) | (peers >= LEAST_PEERS))
        .with_columns(usual=pl.max_horizontal("own", "others"))
    )
