"""Kerberos exchanges from any format, as logins and tickets."""

from collections.abc import Iterator

import polars as pl

from vedette.events.tables import Table

# By RFC 4120's number or name, or by the words that MIT's server sends and Zeek logs in its place.
_REFUSALS = {
    "wrong-password": "^(?:24|31)$|PREAUTH_FAILED|BAD_INTEGRITY",
    "unknown-user": "^6$|C_PRINCIPAL_UNKNOWN|CLIENT_NOT_FOUND",
    "locked": "^18$|CLIENT_REVOKED|LOCKED.OUT",
}
_UNDECIDED = {
    "password-needed": "^25$|PREAUTH_REQUIRED|NEEDED_PREAUTH",
    "expired": "^23$|KEY.EXP",
}
_CIPHERS = {
    "aes256": "^(?:18|20)$|(?i)aes256",
    "aes128": "^(?:17|19)$|(?i)aes128",
    "rc4": "^2[34]$|(?i)rc4",
    "des": "^[123]$|(?i)^des.cbc",
}


def tables(exchanges: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Takes `is_login`, `user`, `service`, `success`, and `error` and `cipher` in any spelling."""
    error, success = pl.col("error"), pl.col("success")
    rows = exchanges.with_columns(
        user=pl.col("user").str.to_lowercase().str.replace("@.*", "").replace("", None),
        error=_named(error, _REFUSALS | _UNDECIDED),
    )
    # An error does not say what it answers, but these only answer logins.
    is_login = pl.col("is_login").fill_null(error.is_not_null() & (error != "other"))
    is_refused = error.is_in(list(_REFUSALS)).fill_null(False)
    logins = rows.filter(is_login).with_columns(
        service=pl.lit("kerberos"),
        client=None,
        success=pl.when(success | is_refused).then(~is_refused),
        failures=is_refused,
    )
    yield Table.AUTH, logins
    tickets = rows.remove(is_login).with_columns(
        pl.col("service").str.to_lowercase(), cipher=_named(pl.col("cipher"), _CIPHERS)
    )
    yield Table.TICKET, tickets


def _named(said: pl.Expr, patterns: dict[str, str]) -> pl.Expr:
    named = (pl.when(said.str.contains(p)).then(pl.lit(name)) for name, p in patterns.items())
    return pl.coalesce(*named, pl.when(said.is_not_null()).then(pl.lit("other")))
