"""Tells a timer's beat from the irregular visits of a person, over the episodes of check-ins."""

import polars as pl

_TOGETHER = 0.5  # seconds: what follows sooner is part of the same check-in
_MOST_IN_A_CHECK_IN = 4
_LEAST_GAP = 0.9  # below this, any dense traffic looks regular
_BY_CHANCE, _CHANCE_SPREAD = 0.47, 1.25  # the share on the beat among random arrivals; 2.5 sigma
_STRICT = 0.85  # on the beat so often, sizes need not be alike
MOST_BYTES = 30_000  # received by most check-ins; more is a stream or a download
_JITTER = 0.025  # the median deviation, as a share, of a sleep that is varied by a tenth


def rhythmic(rows: pl.DataFrame, least: float, on_beat: float) -> pl.DataFrame:
    """The rows of the episodes that keep a beat, each with its `gap` and whether that `is_on_beat`.

    A gap is on the beat within half of the median, at two or three times the median (a check-in was
    missed), or within a fifth of the gap before (the sleep was changed).
    """
    gap, usual, sent = pl.col("gap"), pl.col("usual"), pl.col("sent")
    elapsed = pl.when(pl.col("episode").diff() == 0).then(
        pl.col("time").dt.epoch("ns").diff() / 1e9
    )
    gaps = rows.with_row_index().with_columns(gap=elapsed).filter(gap >= _TOGETHER)
    beats = gap / usual
    gaps = gaps.with_columns(usual=gap.median().over("episode")).select(
        "index",
        "gap",
        "usual",
        is_on_beat=((beats - 1).abs() <= 0.5)
        | ((beats - beats.round().clip(2, 3)).abs() <= 0.1)
        | ((gap / gap.shift() - 1).abs() <= 0.2).fill_null(False),
        usual_sent=sent.median().over("episode"),
    )
    rows = rows.with_row_index().join(gaps, "index", "left", maintain_order="left")
    rows = rows.with_columns(
        is_alike=(sent - pl.col("usual_sent")).abs() <= (pl.col("usual_sent") / 10).clip(100)
    )
    share = pl.col("is_on_beat").mean()
    holds = (
        (check_ins() >= least)
        & (pl.len() <= _MOST_IN_A_CHECK_IN * check_ins())
        & (usual.max() >= _LEAST_GAP)
        & (share >= (_BY_CHANCE + _CHANCE_SPREAD / gap.count().sqrt()).clip(on_beat))
        & ((share >= _STRICT) | (pl.col("is_alike").mean().fill_null(1) >= on_beat))
        & (pl.col("received").quantile(0.75).fill_null(0) <= MOST_BYTES)
    )
    passed = rows.group_by("episode").agg(holds=holds).filter("holds")
    return rows.join(passed, "episode", "semi", maintain_order="left")


def check_ins() -> pl.Expr:
    return pl.col("gap").count() + 1


def is_jittered() -> pl.Expr:
    """An aggregate: the gaps are spread on purpose, evenly and within bounds."""
    deviation = (pl.col("gap") - pl.col("usual")).abs()
    near = deviation.filter(deviation <= 0.75 * pl.col("usual"))
    is_spread = near.median() >= (_JITTER * pl.col("usual").max()).clip(_TOGETHER)
    return is_spread & (near.count() >= 2 / 3 * deviation.count())
