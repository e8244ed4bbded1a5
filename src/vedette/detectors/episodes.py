"""What detectors share: cutting events into episodes, and measuring those.

An episode is a run of events with the same key and no long silence. It depends on no clock tick or
window, so the same evidence gives the same episodes however it was divided.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl

from vedette.phrases import one_or_count, span
from vedette.results import RecordPointer

MOST_PARTIES = 100
MOST_SAMPLES = 10
_MOST_RECORDS = 3


@dataclass(frozen=True)
class Episode:
    key: tuple[object, ...]
    start: datetime
    end: datetime
    sources: list[str]  # busiest first
    targets: list[str]
    source_count: int
    target_count: int
    records: list[RecordPointer]
    measures: dict[str, Any]

    def __getitem__(self, measure: str) -> Any:
        return self.measures[measure]

    @property
    def length(self) -> str:
        return span((self.end - self.start).total_seconds())

    @property
    def who(self) -> str:
        return one_or_count(self.sources, "source", self.source_count)

    @property
    def whom(self) -> str:
        return one_or_count(self.targets, "host", self.target_count)


def of_busy(rows: pl.LazyFrame, key: Sequence[str], is_busy: pl.Expr) -> pl.DataFrame:
    """The rows of the keys that pass a cheap test, so that the rest never has to be in memory."""
    busy = rows.group_by(key).agg(is_busy=is_busy).filter("is_busy").select(key).collect()
    if busy.is_empty():
        return pl.DataFrame(schema=rows.collect_schema())
    return rows.join(busy.lazy(), on=key, how="semi", nulls_equal=True).collect()


def in_episodes(
    rows: pl.DataFrame, key: Sequence[str], quiet_seconds: float, is_busy: pl.Expr | None = None
) -> pl.DataFrame:
    """Gather each key's rows in order of time, and number the episodes.

    Rows may have an `end` after their `time`. Keys for which `is_busy` fails are left out early.
    """
    # Numbers sort many times faster than text.
    rows = rows.with_columns(episode=pl.struct(key).hash())
    if is_busy is not None:
        rows = where(rows, is_busy)
    episode, ended = pl.col("episode"), pl.col("end").cum_max().over("episode")
    if "end" not in rows.columns:
        rows, ended = rows.with_columns(end="time"), pl.col("time")
    goes_on = (episode == episode.shift()) & (
        pl.col("time") - ended.shift() <= pl.duration(seconds=quiet_seconds)
    )
    rows = rows.sort("episode", "time", maintain_order=True)
    return rows.with_columns(episode=(~goes_on).fill_null(True).cum_sum())


def where(rows: pl.DataFrame, holds: pl.Expr) -> pl.DataFrame:
    """The rows of the episodes for which an aggregate holds."""
    passed = rows.group_by("episode").agg(holds=holds).filter("holds")
    return rows.filter(pl.col("episode").is_in(passed["episode"].implode()))


def one_each() -> pl.Expr:
    """The amount to use where rows are to be counted."""
    return pl.col("time").is_not_null().cast(pl.Int64)


def peak(amount: pl.Expr, seconds: float) -> pl.Expr:
    """An aggregate: the most of `amount` in any stretch so long. A long row's is spread evenly."""
    start = pl.col("time").dt.epoch("ns")
    length = (pl.col("end").dt.epoch("ns") - start).clip(int(seconds * 1e9))
    return most_at_once(amount * (seconds * 1e9 / length), start, start + length)


def most_at_once(amount: pl.Expr, start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """An aggregate: the highest sum of `amount` over rows that overlap in time."""
    thousandths = (amount * 1000).cast(pl.Int64)  # whole numbers add up the same in any order
    changes = (-thousandths).append(thousandths).sort_by(end.append(start), maintain_order=True)
    return (changes.cum_sum().max() / 1000).round().cast(pl.Int64)


def commonest(values: pl.Expr, most: int = MOST_SAMPLES) -> pl.Expr:
    """An aggregate: the most frequent values, with ties in their own order."""
    ordered = values.drop_nulls().sort()
    by_count = ordered.unique(maintain_order=True).sort_by(
        ordered.unique_counts(), descending=True, maintain_order=True
    )
    return by_count.head(most)


def measured(rows: pl.DataFrame, key: Sequence[str], **measures: pl.Expr) -> Iterator[Episode]:
    """Each episode of the rows with its parties, from `src` and `dst`, and these aggregates."""
    if rows.is_empty():
        return
    episodes = rows.group_by("episode", maintain_order=True).agg(
        pl.struct(key).first().alias("_key"),
        pl.col("time").min().dt.replace_time_zone(None).alias("_start"),
        pl.col("end").max().dt.replace_time_zone(None).alias("_end"),
        commonest(pl.col("src"), MOST_PARTIES).alias("_sources"),
        commonest(pl.col("dst"), MOST_PARTIES).alias("_targets"),
        pl.col("src").n_unique().alias("_source_count"),
        pl.col("dst").n_unique().alias("_target_count"),
        pl.struct("file", "offset")
        .bottom_k_by(["time", "offset"], _MOST_RECORDS)
        .alias("_records"),
        **measures,
    )
    for row in episodes.iter_rows(named=True):
        yield Episode(
            key=tuple(row["_key"].values()),
            start=row["_start"].replace(tzinfo=UTC),
            end=row["_end"].replace(tzinfo=UTC),
            sources=row["_sources"],
            targets=row["_targets"],
            source_count=row["_source_count"],
            target_count=row["_target_count"],
            records=[
                RecordPointer(**record)
                for record in sorted(row["_records"], key=lambda r: (r["file"], r["offset"]))
            ],
            measures={name: row[name] for name in measures},
        )
