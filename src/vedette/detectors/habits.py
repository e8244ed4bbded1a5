"""What sets administration apart from intrusion when both use the same means: it repeats itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import LATERAL_MOVEMENT, Context, Detector, threshold
from vedette.detectors.episodes import Episode
from vedette.phrases import count
from vedette.results import Finding

_DAY_HOURS = 20  # a daily job may start a few hours sooner than it did the day before


@dataclass(frozen=True)
class Movement(Detector):
    """A detector of something that administrators do too."""

    kind = "lateral-movement"
    tactic = LATERAL_MOVEMENT
    quiet_seconds = 3600

    earlier_days: float = threshold(
        2,
        "earlier days on which the source did the same",
        "Once may have been the same intruder, or a one-off; twice is a job.",
    )

    @classmethod
    def habits(cls, finding: Finding) -> set[str]:
        """An administrator's targets change, but not the means."""
        return {f"{cls.id} {finding.sources[0]} {means}" for means in finding.techniques}


def earlier_days(same: Sequence[str]) -> pl.Expr:
    """For rows in order of time: on how many days before each, rows like it were seen.

    Days count from the first such row, so work that runs over midnight is not two days'.
    """
    hours = (pl.col("time") - pl.col("time").min()).dt.total_hours()
    day = (hours + 24 - _DAY_HOURS) // 24
    return (day.rle_id().cast(pl.Int64)).over(same)


def hours_active(same: Sequence[str]) -> pl.Expr:
    return pl.col("time").dt.truncate("1h").n_unique().over(same)


def sameness(done: pl.Expr) -> pl.Expr:
    """An aggregate: the share of the targets that got the commonest set of values."""
    whole = done.unique().hash().sum().over("dst").filter(pl.col("dst").is_first_distinct())
    return whole.unique_counts().max() / whole.len()


def may_roll_out(episode: Episode, context: Context) -> bool:
    """A baseline that has learned the source knows better than a guess whether it does that."""
    return not (context.baseline and context.baseline.has_learned(episode.sources[0]))


def as_before(episode: Episode) -> str:
    return f"It did the same on {count(episode['earlier_days'], 'earlier day')}."
