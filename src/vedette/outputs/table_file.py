"""Flows or predictions as a CSV or Parquet file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from vedette.atomic import replacing
from vedette.errors import OutputError
from vedette.events import cic_columns

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
_CSV_ROWS_AT_ONCE = 1 << 18


def _count(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect().item())


def _to_parquet(rows: pl.LazyFrame, path: Path) -> None:
    rows.sink_parquet(path, compression_level=1)


def as_plain_text() -> pl.Expr:
    """A log can hold any text, and a spreadsheet would run what starts like a formula."""
    return pl.col(pl.String).str.replace(r"^( *[=+\-@\t\r])", "'${1}")


def _to_csv(rows: pl.LazyFrame, path: Path) -> None:
    is_cic = rows.collect_schema() == cic_columns.SCHEMA
    time_format = cic_columns.TIME_FORMAT if is_cic else _TIME_FORMAT
    # In slices, because Polars would read far ahead of the slow writer and hold it all.
    with path.open("wb") as file:
        for at in range(0, max(_count(rows), 1), _CSV_ROWS_AT_ONCE):
            piece = rows.slice(at, _CSV_ROWS_AT_ONCE).with_columns(as_plain_text())
            piece.sink_csv(file, include_header=not at, datetime_format=time_format)


_WRITERS = {".parquet": _to_parquet, ".csv": _to_csv}


def writer_for(path: Path) -> Callable[[pl.LazyFrame, Path], None]:
    if writer := _WRITERS.get(path.suffix.lower()):
        return writer
    raise OutputError(f"the name must end in {' or '.join(_WRITERS)}", path)


@contextmanager
def writing(path: Path) -> Iterator[Callable[[pl.LazyFrame], int]]:
    """Refuses a bad path before any evidence is read. The writer returns its count of rows."""
    writer = writer_for(path)
    with replacing(path) as draft:

        def write(rows: pl.LazyFrame) -> int:
            try:
                writer(rows, draft)
            except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
                raise OutputError(f"cannot be written: {error}", path) from error
            return _count(rows)

        yield write
