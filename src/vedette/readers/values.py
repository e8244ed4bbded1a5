"""A log's values, which arrive as text, as typed columns. What makes no sense becomes null."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv6Address

import polars as pl

from vedette.events.tables import LATEST_SECOND, TIME
from vedette.readers.distinct import each_distinct
from vedette.readers.tally import Tally

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
_ADDRESS = rf"^(?:{IPV4}|[0-9a-f]{{0,4}}(?::[0-9a-f]{{0,4}}){{2,7}})$"
_FIRST_MILLISECOND = 1e11  # as seconds this is in the year 5138; as milliseconds, in 1973
_LARGEST_COUNT = 1 << 53
_LONGEST_DURATION = 1e9


def decimal(text: pl.Expr) -> pl.Expr:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def time(text: pl.Series) -> pl.Series:
    """Seconds or milliseconds since 1970, or ISO 8601. A time without a zone is in UTC."""
    number = decimal(pl.lit(text))
    micros = pl.when(number >= _FIRST_MILLISECOND).then(number * 1e3).otherwise(number * 1e6)
    result = pl.select(micros.round().cast(pl.Int64, strict=False)).to_series()
    if result.has_nulls():
        iso = pl.lit(text).str.replace(" ", "T", literal=True)
        spellings = (
            iso.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{zone}", time_unit="us", strict=False)
            for zone in ("%#z", "")
        )
        result = pl.select(pl.coalesce(result, *(t.dt.epoch("us") for t in spellings))).to_series()
    is_sane = result.is_between(0, LATEST_SECOND * 10**6)
    return pl.select(pl.when(is_sane).then(result * 1000).cast(TIME)).to_series()


def address(text: pl.Expr) -> pl.Expr:
    bare = text.str.to_lowercase().str.strip_prefix("::ffff:")
    sound = pl.when(bare.str.contains(_ADDRESS) & ~bare.str.contains(":::|::.+::")).then(bare)
    return sound.map_batches(_shortest, pl.String, is_elementwise=True)


def party(text: pl.Expr) -> pl.Expr:
    """An address, or else the name that a host's log has in its place."""
    bare = text.str.replace("%.*", "").str.to_lowercase()  # fe80::1%eth0
    return pl.coalesce(address(bare), pl.when(~bare.is_in(["", "-", "local"])).then(bare))


def _shortest(addresses: pl.Series) -> pl.Series:
    """Suricata writes IPv6 in full."""

    def shortened(text: str) -> str | None:
        with suppress(ValueError):
            return str(IPv6Address(text))
        return None

    padded = addresses.filter(addresses.str.contains(":0", literal=True)).unique()
    return addresses.replace(padded, each_distinct(padded, shortened)) if len(padded) else addresses


def count(text: pl.Expr, largest: int = _LARGEST_COUNT) -> pl.Expr:
    number = text.cast(pl.Float64, strict=False)
    return pl.when(number.is_between(0, largest)).then(number).cast(pl.Int64)


def short(text: pl.Expr) -> pl.Expr:
    return count(text, 0xFFFF)


def duration(text: pl.Expr) -> pl.Expr:
    seconds = decimal(text)
    return pl.when(seconds.is_between(0, _LONGEST_DURATION)).then(seconds)


def truth(text: pl.Expr) -> pl.Expr:
    meanings = {"t": True, "true": True, "f": False, "false": False}
    return text.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def required(
    records: pl.DataFrame, needs: Mapping[str, tuple[str, str]], tally: Tally
) -> pl.DataFrame:
    """Skip records with a null in these columns, each given with its field and what that means."""
    for column, (field, meaning) in needs.items():
        if records[column].has_nulls():
            bad = records.filter(pl.col(column).is_null())
            line, value = bad["line"][0], bad[field][0]
            fault = "is missing" if value is None else f"is {value[:40]!r}, not {meaning}"
            tally.skip(len(bad), line, f"line {line:,}: {field} {fault}")
            records = records.drop_nulls(column)
    return records
