"""Finding rows by number first, and reading them afterwards.

Polars tests a condition on one column against each distinct value in a Parquet part, and reads the
other columns only where it holds. A condition on two columns makes it decode both whole.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]


def numbers_where(rows: pl.LazyFrame, *conditions: pl.Expr) -> pl.LazyFrame:
    return rows.with_row_index("row").filter(True, *conditions).select("row")


def picked(rows: pl.LazyFrame, numbers: Numbers) -> pl.DataFrame:
    """The rows with these numbers, in the table's order."""
    if not len(numbers):
        return rows.clear().collect()
    first, last = int(numbers.min()), int(numbers.max())
    is_wanted = pl.col("row").is_in(pl.Series(numbers - first, dtype=pl.UInt32).implode())
    stretch = rows.slice(first, last - first + 1).with_row_index("row")
    return stretch.filter(is_wanted).drop("row").collect()


def spread(numbers: Numbers, most: int) -> Numbers:
    """At most so many, evenly spaced, with the first and the last among them."""
    if len(numbers) <= most:
        return numbers
    return numbers.take(np.linspace(0, len(numbers) - 1, most).round().astype(np.intp))
