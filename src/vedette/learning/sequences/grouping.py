"""Cutting a log into sequences, by a key or a window."""

import re

import polars as pl

from vedette.errors import SettingsError
from vedette.learning.datasets.layout import NORMAL
from vedette.learning.sequences.corpus import Corpus, traces_of
from vedette.phrases import count
from vedette.templates.masking import distinct, shapes_of

DEFAULT_WINDOW = "1m"
_COLUMNS = {
    "process": pl.format("{}[{}]", "program", "process"),
    "program": pl.col("program"),
    "host": pl.col("host"),
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def check(key: str | None, window: str | None) -> None:
    if window is not None:
        _window(window)
    if key is not None:
        try:
            pl.DataFrame(dict.fromkeys(("message", *_COLUMNS), "")).select(key_of(key))
        except pl.exceptions.PolarsError as error:
            reason = str(error).partition("\n\nThis error")[0].strip().splitlines()[-1]
            raise SettingsError(f"--key is not a regular expression: {reason}") from None


def key_of(key: str) -> pl.Expr:
    if key in _COLUMNS:
        return _COLUMNS[key]
    message = pl.col("message").str
    return pl.coalesce(message.extract(key, 1), message.extract(key, 0))


def _window(window: str) -> tuple[int, int | None]:
    """Its length, and the seconds of its unit unless that is lines."""
    if not (found := re.fullmatch(r"([1-9][0-9]{0,4})([smhd]?)", window)):
        raise SettingsError(f"--window takes a time such as 30s, 5m or 1h, or lines; not {window}")
    return int(found[1]), _SECONDS.get(found[2])


def grouped(lines: pl.DataFrame, key: str | None, window: str | None) -> Corpus:
    """Hosts never share a sequence, unless a key in their messages joins them.

    A sequence has the first `label` of its lines that is not normal.
    """
    by = ["group", "key"] if key and key not in _COLUMNS else ["group", "key", "host"]
    defaults = {"label": pl.lit(NORMAL), "group": pl.lit(0)}
    lines = lines.with_columns(**{n: v for n, v in defaults.items() if n not in lines.columns})
    total = len(lines)
    lines = lines.sort("time", maintain_order=True)
    lines = lines.with_columns(key=key_of(key) if key else pl.lit(None, pl.String))
    lines = lines.drop_nulls("key") if key else lines
    if window:
        length, unit = _window(window)
        place = pl.col("time").dt.epoch("s") // unit if unit else pl.int_range(pl.len()).over(by)
        lines, by = lines.with_columns(window=place // length), [*by, "window"]
    numbers = lines.select(by).unique(maintain_order=True).with_row_index("row")
    lines = lines.join(numbers, by, nulls_equal=True, maintain_order="left")
    lines = lines.sort("row", maintain_order=True)
    shapes, places = shapes_of(lines["message"], lines["program"])
    lines = lines.with_columns(symbol=places)
    label = pl.col("label")
    rows = lines.group_by("row", maintain_order=True).agg(
        pl.first("group", "file", "offset", "key", "host"),
        "symbol",
        start=pl.first("time"),
        end=pl.last("time"),
        label=label.filter(label != NORMAL).first().fill_null(NORMAL),
    )
    traces, trace_numbers = distinct(rows["symbol"])
    left_out = total - len(lines)
    return Corpus(
        rows.drop("row", "symbol").with_columns(trace=trace_numbers),
        traces_of(traces),
        shapes.to_list(),
        lines.select("row", "symbol", "time", "host", "program", "message", "file", "offset"),
        notes=[f"Left out {count(left_out, 'line')} without the key."] if left_out else [],
    )
