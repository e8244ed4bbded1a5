"""The ways in which logs write a line's time, and finding which one a file uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from vedette.events.tables import LATEST_SECOND, TIME

NO_YEAR = 2000  # stands in for a year that is not written; it has a 29 February
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK, _FRACTION = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}", r"(?:[.,][0-9]+)?"
_ZONE = r"(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| UTC| GMT)"
_LEAD = 120  # characters that may come before a time
_LEAST_SHARE = 0.3  # stack traces can outnumber the lines that have a time


@dataclass(frozen=True)
class Stamp:
    pattern: str
    formats: tuple[str, ...]  # none for seconds since 1970
    has_year: bool = True

    def split(self, lines: pl.Series) -> pl.DataFrame:
        """Each line's `time` as written, whether that `has_zone`, and the `rest` after it."""
        pattern = rf"^(?:.{{0,{_LEAD}}}?[^0-9A-Za-z])??(?:{self.pattern})"
        head, written = pl.col("head"), pl.col("written")
        rows = (
            pl.LazyFrame({"line": lines})
            .with_columns(head=pl.col("line").str.extract(pattern, 0))
            .select(
                written=head.str.extract(f"(?:{self.pattern})$", 0),
                rest=pl.col("line").str.strip_prefix(head).str.strip_chars_start(" \t]|:,"),
            )
        )
        if not self.formats:
            return rows.select(time=_epoch(written), has_zone=True, rest="rest").collect()
        written = written.str.replace(",", ".", literal=True)
        if _ZONE in self.pattern:
            written = written.str.replace(" (?:UTC|GMT)$", "Z")
        written = written if self.has_year else f"{NO_YEAR} " + written
        found = rows.with_columns(written=written).collect()
        time, has_zone = pl.repeat(None, len(found), dtype=TIME, eager=True), pl.lit(False)
        for format in self.formats:
            if (time.is_null() & found["written"].is_not_null()).any():
                parsed = _parsed(found["written"], format if self.has_year else f"%Y {format}")
                has_zone |= pl.lit(time.is_null() & parsed.is_not_null() & ("z" in format))
                time = time.fill_null(parsed)
        return found.select(time=time, has_zone=has_zone, rest="rest")


def _parsed(written: pl.Series, format: str) -> pl.Series:
    micros = written.str.to_datetime(format, time_unit="us", strict=False).dt.epoch("us")
    return pl.select(_sane(pl.lit(micros))).to_series()


def _epoch(written: pl.Expr) -> pl.Expr:
    return _sane((written.cast(pl.Float64) * 1e6).round().cast(pl.Int64))


def _sane(micros: pl.Expr) -> pl.Expr:
    return pl.when(micros.is_between(0, LATEST_SECOND * 10**6)).then(micros * 1000).cast(TIME)


def _zoned(*formats: str) -> tuple[str, ...]:
    return tuple(f"{format}{zone}" for format in formats for zone in ("%#z", " %#z", ""))


# 2024-05-01T10:00:00.123456+02:00, or 2024-05-01 10:00:00,123
ISO = Stamp(
    rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:T| +){_CLOCK}{_FRACTION}{_ZONE}?",
    _zoned("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f"),
)
# May  1 10:00:00
CLASSIC = Stamp(rf"{_MONTH} +[0-9]{{1,2}} {_CLOCK}{_FRACTION}", ("%b %e %H:%M:%S%.f",), False)
_STAMPS = (
    # Wed May 01 10:00:00.123 2024, as in Apache's error log
    Stamp(
        rf"{_MONTH} +[0-9]{{1,2}} {_CLOCK}{_FRACTION} (?:19|20)[0-9]{{2}}\b",
        ("%b %e %H:%M:%S%.f %Y",),
    ),
    ISO,
    CLASSIC,
    # May 01 2024 10:00:00, as from Cisco's devices
    Stamp(rf"{_MONTH} +[0-9]{{1,2}} [0-9]{{4}} {_CLOCK}{_FRACTION}", ("%b %e %Y %H:%M:%S%.f",)),
    # 2024/05/01 10:00:00, as from nginx and Go
    Stamp(rf"[0-9]{{4}}/[0-9]{{2}}/[0-9]{{2}} {_CLOCK}{_FRACTION}", ("%Y/%m/%d %H:%M:%S%.f",)),
    # 01/May/2024:10:00:00 +0200, or 01-May-2024 10:00:00.123 as from Tomcat and BIND
    Stamp(
        rf"[0-9]{{2}}[/ -]{_MONTH}[/ -][0-9]{{4}}[: ]{_CLOCK}{_FRACTION}{_ZONE}?",
        _zoned("%d/%b/%Y:%H:%M:%S%.f", "%d-%b-%Y %H:%M:%S%.f", "%d %b %Y %H:%M:%S%.f"),
    ),
    # 24/05/01 10:00:00, as from Spark
    Stamp(rf"[0-9]{{2}}/[0-9]{{2}}/[0-9]{{2}} {_CLOCK}", ("%y/%m/%d %H:%M:%S",)),
    # 240501 100000, as from Hadoop
    Stamp(r"[0-9]{2}[01][0-9][0-3][0-9] [0-2][0-9]{5}\b", ("%y%m%d %H%M%S",)),
    # 20240501-10:00:00:123
    Stamp(r"20[0-9]{6}-[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}", ("%Y%m%d-%H:%M:%S",)),
    # 05-01 10:00:00.123, as from Android, or 05.01 10:00:00
    Stamp(
        rf"[01][0-9][.-][0-3][0-9] {_CLOCK}{_FRACTION}",
        ("%m-%d %H:%M:%S%.f", "%m.%d %H:%M:%S%.f"),
        False,
    ),
    # 1714557600.123, as from auditd and Squid
    Stamp(r"1[0-9]{9}(?:\.[0-9]+)?\b", ()),
)


def stamp_of(lines: Sequence[str]) -> Stamp | None:
    """The way of writing times that comes first on most of these lines, if enough have one."""
    sample = [line for line in lines if line.strip()]
    votes = dict.fromkeys(_STAMPS, 0)
    for line in sample:
        places = [
            (found.start(), order)
            for order, stamp in enumerate(_STAMPS)
            if (found := re.search(rf"(?<![0-9A-Za-z])(?:{stamp.pattern})", line[: 2 * _LEAD]))
            and found.start() <= _LEAD
        ]
        if places:
            votes[_STAMPS[min(places)[1]]] += 1
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] and sum(votes.values()) >= _LEAST_SHARE * len(sample) else None
