"""Supplies the year and the zone that a log leaves out, and says what was assumed."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import polars as pl

from vedette.events.tables import TIME
from vedette.phrases import listing, one_or_count
from vedette.settings import Settings

_NEW_YEAR, _LATE_LINE = -4, 11  # steps from one line's month to the next's
_AFTER_OTHERS, _AFTER_NOW = timedelta(days=30), timedelta(days=1)
_NEAR, _YEAR = timedelta(days=31), timedelta(days=366)
_ROTATION = timedelta(days=93)  # the most between the starts of a log's files


class Clock:
    """One for all the files of a scan. Show it the dated events first, with `saw`."""

    def __init__(self, settings: Settings) -> None:
        self._year, self._zone = settings.log_year, settings.log_zone
        self._latest: datetime | None = None
        self._earliest: datetime | None = None
        self._starts: list[datetime] = []  # of the files with no year
        self._limit: datetime | None = None  # none of those begins later
        self._years: dict[str, tuple[int, int]] = {}  # each file's current year and month
        self._first_years: dict[str, int] = {}
        self._zoneless: dict[str, None] = {}

    def saw(self, times: pl.Series) -> None:
        if isinstance(latest := times.max(), datetime):
            self._latest = max(self._latest or latest, latest)
        if isinstance(earliest := times.min(), datetime):
            self._earliest = min(self._earliest or earliest, earliest)

    def expect(self, start: datetime | None) -> None:
        """Tell it where each file with no year begins before any is read, so that they agree."""
        if start:
            self._starts.append(start)

    def with_years(self, times: pl.Series, file: str) -> pl.Series:
        """Times of a file, in its order, that were parsed with a stand-in for the year."""
        month = times.dt.month().cast(pl.Int32)
        first = times.drop_nulls().first()
        if not isinstance(first, datetime):
            return times
        if file not in self._years:
            if self._year:
                self._first_years[file] = self._year + self._is_after_new_year(first)
            else:
                self._limit = self._limit or self._likely_limit(first, times.drop_nulls()[-1])
                self._first_years[file] = _last_before(first, self._limit).year
            self._years[file] = self._first_years[file], first.month
        year, last_month = self._years[file]
        if month.min() == month.max() == last_month:  # as in most blocks
            written = datetime(first.year, last_month, 1, tzinfo=UTC)
            shift = written.replace(year=min(max(year, 1970), 2190)) - written
            return pl.select(pl.lit(times) + pl.lit(shift, pl.Duration("ns"))).to_series()
        month = month.forward_fill().fill_null(last_month)
        step = month - month.shift(fill_value=last_month)
        years = year + ((step <= _NEW_YEAR).cast(pl.Int32) - (step >= _LATE_LINE)).cum_sum()
        self._years[file] = years[-1], month[-1]
        start = pl.datetime(
            pl.lit(years.clip(1970, 2190)), pl.lit(month), 1, time_unit="ns", time_zone="UTC"
        )
        return pl.select(start + (times - times.dt.truncate("1mo"))).to_series()

    def _is_after_new_year(self, first: datetime) -> bool:
        """Files run over New Year if they begin close to it on both sides, and not all year."""
        if len(starts := sorted(self._starts)) < 2:
            return False
        gap, resumes = max((later - earlier, later) for earlier, later in pairwise(starts))
        return starts[0] + _YEAR - starts[-1] <= _ROTATION < gap and first < resumes

    def _likely_limit(self, first: datetime, last: datetime) -> datetime:
        """By the other evidence if that puts a log near it, or else by today."""
        if self._earliest and self._latest:
            limit = self._latest + _AFTER_OTHERS
            ends = [_last_before(start, limit) for start in self._starts]
            ends.append(_last_before(first, limit) + (last - first) % _YEAR)
            if max(ends) >= self._earliest - _NEAR:
                return limit
        return datetime.now(UTC) + _AFTER_NOW

    def in_utc(self, times: pl.Series, has_zone: pl.Series, file: str) -> pl.Series:
        """Of an hour that comes twice the first is taken; one that is skipped moves on an hour."""
        if (has_zone | times.is_null()).all():
            return times
        if not self._zone:
            self._zoneless[file] = None
            return times

        def placed(local: pl.Series) -> pl.Series:
            zoned = local.dt.replace_time_zone(
                self._zone, ambiguous="earliest", non_existent="null"
            )
            return zoned.dt.convert_time_zone("UTC")

        shifted = placed(times).fill_null(placed((times + timedelta(hours=1)).cast(TIME)))
        return times.zip_with(has_zone, shifted)

    def notes(self) -> Iterator[str]:
        if self._first_years and not self._year:
            files = one_or_count(list(self._first_years), "log")
            years = listing(sorted(set(self._first_years.values())))
            yield f"No year is written in {files}: taken to begin in {years}. --year sets it."
        if self._zoneless:
            files = one_or_count(list(self._zoneless), "log")
            yield f"No time zone is written in {files}: taken as UTC. --zone sets it."


def _last_before(time: datetime, limit: datetime) -> datetime:
    """The last such day of the year that is not after the limit."""
    year = limit.year - ((time.month, time.day) > (limit.month, limit.day))
    return datetime(year, time.month, 1, tzinfo=UTC) + timedelta(days=time.day - 1)
