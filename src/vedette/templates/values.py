"""The numbers in messages, and the range that each keeps to under its template."""

import polars as pl

from vedette.templates.masking import MOST_CHARACTERS

RANGES = pl.Schema(
    {
        "event": pl.UInt32,
        "name": pl.String,
        "lines": pl.Int64,
        "low": pl.Float64,
        "high": pl.Float64,
    }
)
MARGIN = 10
_LEAST_LINES = 30
_MOST_A_LINE = 8
_COUNTER_RISES = 0.75  # of the steps in which it changes
# size 67108864, took=0.25s, bytes: 512
_NAMED = r"[A-Za-z_]{1,40}[ =:(]{1,3}[0-9][0-9A-Za-z_.:/-]*"
_PARTS = r"^(?<name>[A-Za-z_]+)[ =:(]+(?<value>[0-9]{1,18}(?:\.[0-9]+)?)(?:ms|s|[kKMG]?B)?[.:]?$"
_IDENTIFIER = (
    r"(?i)(?:id|port|session|user|process|child|thread|job|task|code|status|errno|line|slot"
    r"|version|inode|serial|seq|key|addr|address)$"
)


def numbers_in(lines: pl.DataFrame) -> pl.DataFrame:
    """From `message`: each number as `value`, under the `name` of the word before it."""
    found = pl.col("message").str.head(MOST_CHARACTERS).str.extract_all(_NAMED)
    return (
        lines.lazy()
        .with_columns(found=found.list.head(_MOST_A_LINE))
        .drop("message")
        .explode("found")
        .with_columns(pl.col("found").str.extract_groups(_PARTS))
        .unnest("found")
        .filter(~pl.col("name").str.contains(_IDENTIFIER))
        .cast({"value": pl.Float64})
        .collect()
    )


def ranges_of(lines: pl.DataFrame) -> pl.DataFrame:
    """From each `event` and `message`, in order of time. Counters have no range."""
    value = pl.col("value")
    rises, changes = (value.diff() > 0).sum(), (value.diff() != 0).sum()
    return (
        numbers_in(lines.select("event", "message"))
        .group_by("event", "name")
        .agg(
            lines=pl.len(),
            low=value.min(),
            high=value.max(),
            is_counter=(changes >= _LEAST_LINES / 2) & (rises > _COUNTER_RISES * changes),
        )
        .filter(pl.col("lines") >= _LEAST_LINES, ~pl.col("is_counter"))
        .drop("is_counter")
        .cast(RANGES)
        .sort("event", "name")
    )


def outliers(lines: pl.DataFrame, ranges: pl.DataFrame) -> pl.DataFrame:
    """The lines' numbers that leave their range, by the factor `excess`, and that in words."""
    checked = lines.filter(pl.col("event").is_in(ranges["event"].implode()))
    value, low, high = (pl.col(name) + 1 for name in ("value", "low", "high"))
    return (
        numbers_in(checked)
        .join(ranges, ["event", "name"], maintain_order="left")
        .with_columns(excess=pl.max_horizontal(value / high, low / value))
        .filter(pl.col("excess") > 1)
        .with_columns(
            expected=pl.format("{} from {} to {}", "name", _spelled("low"), _spelled("high")),
            came=pl.format("{} {}", "name", _spelled("value")),
        )
    )


def _spelled(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_suffix(".0")
