"""Correlations over the hits of their rules, in time that grows as sorting does."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.events.store import Events
from vedette.rules.sigma.expressions import COMPARISONS, column_of, number
from vedette.rules.sigma.log_sources import SOURCES
from vedette.rules.sigma.matching import HITS, rows_of, values_of
from vedette.rules.sigma.rule import Condition, Correlation, Step

Array = NDArray[Any]
_GROWING = ("event_count", "value_count", "value_sum", "temporal")
_APART = "\x1f"


def correlated(rule: Correlation, hits: dict[str, pl.DataFrame], events: Events) -> pl.DataFrame:
    """The hits that take part in a match, with their `group`.

    Where `fires`, the hit completes a match, and `measure` is what was counted.
    """
    parts = [
        _with_values(hits[step.rule], step, events).with_columns(step=n)
        for n, step in enumerate(rule.steps)
    ]
    rows = pl.concat(parts).drop_nulls(["group", "value"])
    if rule.type not in ("event_count", "value_count") and rule.measured:
        rows = rows.with_columns(value=number(pl.col("value"))).drop_nulls("value")
    if not rule.type.startswith("temporal"):  # an event counts once, however many rules it fits
        rows = rows.unique(["source", "row", "group"], keep="first")
    if rows.is_empty():
        return rows.with_columns(fires=False, measure=0.0)
    rows = rows.sort("group", "time", "file", "offset", "step")
    span, index = rule.seconds * 1000, np.arange(len(rows))
    # On this clock groups are further apart than any window, so all are judged in one go.
    gaps = pl.col("time").dt.epoch("ms").diff().clip(0, span + 1)
    is_same = pl.col("group") == pl.col("group").shift()
    clock = rows.select(pl.when(is_same).then(gaps).otherwise(span + 1).cum_sum())[:, 0].to_numpy()
    starts = np.searchsorted(clock, clock - span)
    ends = np.searchsorted(clock, clock + span, "right")
    measure = np.full(len(rows), float(len(rule.steps)))
    if rule.logic:
        seen = {step.rule: rows["step"].to_numpy() == n for n, step in enumerate(rule.steps)}
        fires = _holds(rule.logic, seen, starts, ends, False)
    elif rule.type == "temporal_ordered":
        fires = _in_order(rows["step"].to_numpy(), len(rule.steps), starts)
    else:
        if rule.type in _GROWING and all(bound in ("gt", "gte") for bound, _ in rule.bounds):
            measure = _sliding(rule, rows, starts, ends)
        else:
            measure, starts = _in_turn(rule, rows, ends)
        tests = [COMPARISONS[bound](measure, limit) for bound, limit in rule.bounds]
        fires = np.logical_and.reduce([~np.isnan(measure), *tests])
    takes_part = _covered(starts[fires], index[fires] + 1, len(rows)) > 0
    return rows.with_columns(fires=fires, measure=measure).filter(takes_part)


def _with_values(hits: pl.DataFrame, step: Step, events: Events) -> pl.DataFrame:
    def together(names: Any) -> pl.Expr:
        columns = [pl.col(column_of(name)) for name in names]
        return pl.concat_str(columns, separator=_APART) if columns else pl.lit("")

    made = {"group": together(step.group_by), "value": together(step.measured)}
    parts = [HITS.to_frame().with_columns(pl.lit("").alias(name) for name in made)]
    for (name,), own in hits.select(HITS.names()).partition_by("source", as_dict=True).items():
        rows = rows_of(own, events[SOURCES[name].table])
        values = values_of(rows, [*step.group_by, *step.measured], SOURCES[name])
        parts.append(own.join(values.select("row", **made), "row"))
    return pl.concat(parts)


def group_values(group: str) -> list[str]:
    return group.split(_APART)


def _covered(starts: Array, ends: Array, total: int) -> Array:
    """For each row, how many of these ranges it lies in."""
    changes = np.bincount(starts, minlength=total + 1) - np.bincount(ends, minlength=total + 1)
    return changes.cumsum()[:total]


def _amounts(rule: Correlation) -> pl.Expr:
    return pl.col("repeats") * (pl.col("value") if rule.type == "value_sum" else 1)


def _kinds(rule: Correlation) -> str:
    return "step" if rule.type == "temporal" else "value"


def _sliding(rule: Correlation, rows: pl.DataFrame, starts: Array, ends: Array) -> Array:
    """The measure of the window that ends at each row."""
    if rule.type in ("event_count", "value_sum"):
        amounts = rows.select(_amounts(rule).cast(pl.Float64))[:, 0]
        sums = np.append(0, amounts.clip(-1e18, 1e18).to_numpy().cumsum())
        return np.asarray(sums[1:] - sums[starts])
    # A row stands for its value until it leaves the window, or the value comes again.
    again = pl.col("index").shift(-1).over(_kinds(rule)).fill_null(len(rows)).cast(pl.Int64)
    until = np.minimum(ends, rows.with_row_index().select(again)[:, 0].to_numpy())
    return _covered(np.arange(len(rows)), until, len(rows)).astype(float)


def _in_turn(rule: Correlation, rows: pl.DataFrame, ends: Array) -> tuple[Array, Array]:
    """Any sliding window starts with too few, so an upper bound or a mean takes whole ones.

    Each opens with the first row after the one before. Its last row gets its measure.
    """
    firsts, following = [0], ends.tolist()
    while firsts[-1] < len(rows):
        firsts.append(following[firsts[-1]])
    starts, value = np.repeat(firsts[:-1], np.diff(firsts)), pl.col("value")
    if rule.type in ("event_count", "value_sum"):
        measure = _amounts(rule).sum()
    elif rule.type in ("value_count", "temporal"):
        measure = pl.col(_kinds(rule)).n_unique()
    elif rule.type == "value_avg":
        measure = value.mean()
    else:
        measure = value.quantile(rule.percentile / 100, "linear")
    windows = rows.with_columns(start=starts).group_by("start", maintain_order=True)
    measures = np.full(len(rows), np.nan)
    measures[np.array(firsts[1:]) - 1] = windows.agg(measure=measure)["measure"].to_numpy()
    return measures, starts


def _in_order(steps: Array, total: int, starts: Array) -> Array:
    began = np.arange(len(steps))  # of the latest run of the steps so far, before each row
    for step in range(total - 1):
        began = np.append(-1, np.maximum.accumulate(np.where(steps == step, began, -1))[:-1])
    return np.asarray((steps == total - 1) & (began >= starts))


def _holds(
    logic: Condition, seen: dict[str, Array], starts: Array, ends: Array, is_negated: bool
) -> Array:
    """A rule that must not match must not do so for a timespan afterwards either."""
    kind, rule, parts = logic
    if kind == "not":
        return ~_holds(parts[0], seen, starts, ends, not is_negated)
    if kind == "seen":
        sums = np.append(0, seen[rule].cumsum())
        return np.asarray((sums[ends] if is_negated else sums[1:]) > sums[starts])
    combine = np.logical_and if kind == "and" else np.logical_or
    return np.asarray(combine.reduce([_holds(p, seen, starts, ends, is_negated) for p in parts]))
