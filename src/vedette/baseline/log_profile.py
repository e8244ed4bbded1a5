"""What each program's log usually holds: its templates, their rates, their order and numbers."""

from dataclasses import dataclass, field
from datetime import timedelta
from zipfile import ZipFile

import polars as pl

from vedette.templates import values
from vedette.templates.masking import shapes_of
from vedette.templates.matching import matched

WINDOW = timedelta(minutes=10)
SCHEMAS = {
    "templates": pl.Schema(
        {"template": pl.String, "lines": pl.Int64, "most": pl.Int64, "hours": pl.Int64}
    ),
    "order": pl.Schema({"before": pl.UInt32, "event": pl.UInt32, "lines": pl.Int64}),
    "values": values.RANGES,
}
_LEAST_STEPS, _MOST_FOLLOWERS = 100, 3
_SAME_RUN = timedelta(minutes=1)  # after a longer silence, a process is on another task


@dataclass(frozen=True, eq=False)
class LogProfile:
    """An `event` is a row's number in `templates`. docs/logs.md describes the tables."""

    templates: pl.DataFrame = field(default_factory=SCHEMAS["templates"].to_frame)
    order: pl.DataFrame = field(default_factory=SCHEMAS["order"].to_frame)
    values: pl.DataFrame = field(default_factory=SCHEMAS["values"].to_frame)

    def __bool__(self) -> bool:
        return not self.templates.is_empty()

    @property
    def hours(self) -> int:
        return max(self.templates["hours"], default=0)

    def members(self) -> dict[str, bytes]:
        """For the baseline file."""
        tables = SCHEMAS if self else ()
        return {f"log_{name}.csv": getattr(self, name).write_csv().encode() for name in tables}

    @classmethod
    def read(cls, archive: ZipFile) -> "LogProfile":
        if "log_templates.csv" not in archive.namelist():
            return cls()
        tables = {
            name: pl.read_csv(archive.read(f"log_{name}.csv"), schema=schema).drop_nulls()
            for name, schema in SCHEMAS.items()
        }
        return cls(**tables)


def with_events(log: pl.LazyFrame, known: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """The lines in order of time, with their `event`, `window` and the event `before` in their
    process; and the known templates followed by the new ones."""
    lines = log.sort("time", maintain_order=True).collect()
    shapes, places = shapes_of(lines["message"], lines["program"])
    templates, numbers = matched(shapes.to_list(), known)
    time, process = pl.col("time"), ("host", "program", "process")
    lines = lines.with_columns(
        pl.col("host", "program").fill_null(""),
        pl.col("repeats").cast(pl.Int64),
        event=pl.Series(numbers, dtype=pl.UInt32).gather(places),
        window=time.dt.truncate(WINDOW),
    )
    before = pl.when(time.diff() <= _SAME_RUN).then(pl.col("event").shift())
    return lines.with_columns(before=before.over(process)), templates


def learn_logs(log: pl.LazyFrame) -> LogProfile:
    lines, templates = with_events(log, [])
    if lines.is_empty():
        return LogProfile()
    hours = (pl.max("time") - pl.min("time").over("program")).dt.total_hours()
    rates = (
        lines.with_columns(hours=hours)
        .group_by("event", "host", "window")
        .agg(pl.sum("repeats"), pl.max("hours"))
        .group_by("event")
        .agg(lines=pl.sum("repeats"), most=pl.max("repeats"), hours=pl.max("hours"))
        .sort("event")
    )
    # Where some follower came only once, others are likely still to come (Good and Turing).
    steps = pl.col("lines")
    is_fixed = (steps.sum() >= _LEAST_STEPS) & (pl.len() <= _MOST_FOLLOWERS) & (steps.min() > 1)
    order = lines.drop_nulls("before").group_by("before", "event").agg(lines=pl.len())
    return LogProfile(
        rates.select(pl.Series("template", templates), "lines", "most", "hours"),
        order.cast(SCHEMAS["order"])
        .filter(is_fixed.over("before"))
        .sort("before", -steps, "event"),
        values.ranges_of(lines),
    )
