"""Rules match while a file is read, so a case's matches last until it is read with rules again."""

from collections.abc import Collection, Mapping

import polars as pl

_IDENTITY = ("time", "offset", "uid", "rule_id")


def merged(
    stored: pl.LazyFrame,
    new: pl.LazyFrame,
    renamed: tuple[Mapping[str, str], Mapping[str, str]],
    matched_again: Collection[str],
) -> pl.LazyFrame:
    """`renamed` has the names that the files of the stored and of the new matches now go by."""
    stored, new = (
        rows.with_columns(pl.col("file").replace(names))
        for rows, names in zip((stored, new), renamed, strict=True)
    )
    again = [renamed[1].get(name, name) for name in matched_again]
    stored = stored.filter(~pl.col("file").is_in(pl.Series(again, dtype=pl.String).implode()))
    return pl.concat([stored, new.join(stored, on=_IDENTITY, how="anti", nulls_equal=True)])
