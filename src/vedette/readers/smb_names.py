"""The names of shares, files and pipes in logs, spelled as they are from captures."""

import polars as pl


def path(written: pl.Expr) -> pl.Expr:
    """Zeek may double each backslash or write it as \\x5c, and writes other bytes as \\xNN."""
    slashed = written.str.replace_all(r"\\\\|\\x5c", "/")
    separator = r"\\([^x]|x[^89a-f]|x.[^0-9a-f]|x.?$|$)"
    return slashed.str.replace_all(separator, "/${1}").str.strip_chars_start("/")


def last_part(written: pl.Expr) -> pl.Expr:
    return path(written).str.extract("([^/]+)$")


def share(written: pl.Expr) -> pl.Expr:
    return last_part(written).str.to_uppercase()
