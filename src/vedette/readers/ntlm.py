"""NTLM logins from any format, as rows of the auth table."""

import polars as pl

# What an NT status says of a login: its success, and its error. Any other decides nothing.
OUTCOMES: dict[int, tuple[bool | None, str | None]] = {
    0: (True, None),
    0xC0000064: (False, "unknown-user"),
    0xC000006A: (False, "wrong-password"),
    0xC000006D: (False, "refused"),
    0xC0000072: (False, "locked"),
    0xC0000234: (False, "locked"),
    0xC0000071: (None, "expired"),
    0xC0000193: (None, "expired"),
    0xC0000224: (None, "expired"),
}
UNDECIDED = None, "other"


def logins(attempts: pl.DataFrame) -> pl.DataFrame:
    """Takes `user` and `success`. An anonymous session is no login.

    No account's name has a colon, but a careless tool's list of `name:password` does.
    """
    name = pl.col("user").str.to_lowercase().str.replace("[@:].*", "")
    return attempts.with_columns(
        user=name, service=pl.lit("ntlm"), failures=(~pl.col("success")).fill_null(False)
    ).filter(pl.col("user") != "")
