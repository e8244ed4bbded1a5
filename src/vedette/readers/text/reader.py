"""Reads a log of messages into the `log` table, and what they tell into `auth` and `action`."""

from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import formats
from vedette.readers.lines import Lines, blocks_of_lines, first_lines
from vedette.readers.opened import Opened
from vedette.readers.text import json_messages, syslog
from vedette.readers.text.actions import actions_in
from vedette.readers.text.clock import Clock
from vedette.readers.text.logins import Logins
from vedette.readers.text.sayings import by_program
from vedette.readers.text.secrets import masked
from vedette.readers.text.stamps import CLASSIC, ISO, Stamp, stamp_of

# node=web-01 type=EXECVE msg=audit(1714557600.123:78): argc=1 a0="id"
_AUDIT = r"^(?:node=(\S+) )?(type=\S+) msg=audit\("


def lacks_year(format: str, head: bytes) -> bool:
    stamp = stamp_of(first_lines(head)) if format in (formats.SYSLOG, formats.TEXT) else None
    return stamp is not None and not stamp.has_year


def yearless_start(head: bytes) -> datetime | None:
    """The first time of a log that `lacks_year`."""
    if not (stamp := stamp_of(lines := first_lines(head))):
        return None
    first = stamp.split(pl.Series(lines))["time"].drop_nulls().first()
    return first if isinstance(first, datetime) else None


def read_messages(
    opened: Opened, sink: Sink, clock: Clock, chunk_bytes: int, messages_only: bool = False
) -> None:
    logins = Logins(sink)
    try:
        for rows in _blocks(opened, clock, chunk_bytes):
            opened.tally.records += len(rows)
            rows = conform(Table.LOG, rows)
            safe = masked(rows["message"])
            sink(Table.LOG, rows.with_columns(message=safe))
            if opened.format != formats.TEXT and not messages_only:
                said = by_program(rows)
                logins.add(said)  # unmasked, or a user name could hide the rest of its line
                sink(Table.ACTION, actions_in(said.with_columns(message=safe)))
    finally:
        logins.close()


def _blocks(opened: Opened, clock: Clock, chunk_bytes: int) -> Iterator[pl.DataFrame]:
    """A line with no time, such as one of a stack trace, has that of the line before."""
    stamp, last = stamp_of(first_lines(opened.head)), None
    for lines in blocks_of_lines(opened, 4 * chunk_bytes):
        if opened.format in (formats.JOURNALD, formats.JSON_LINES):
            rows, lines = json_messages.parse(lines, opened.tally)
        else:
            rows = _text(lines, stamp, opened, clock) if len(lines) else pl.DataFrame()
        if not len(lines):
            continue
        times = clock.in_utc(rows["time"], rows["has_zone"], opened.name).forward_fill()
        first = last or times.drop_nulls().first() or datetime.fromtimestamp(0, UTC)
        times = times.fill_null(pl.Series([first]).cast(times.dtype))
        last = times[-1]
        rows = lines.located(rows.with_columns(time=times), opened.name)
        yield rows if "repeats" in rows.columns else rows.with_columns(repeats=1)


def _text(lines: Lines, stamp: Stamp | None, opened: Opened, clock: Clock) -> pl.DataFrame:
    texts = lines.texts()
    is_syslog = opened.format == formats.SYSLOG
    rows = conform(Table.LOG, texts.to_frame("message")).select("time", has_zone=True, rest=None)
    # A syslog daemon may change its format in the middle of a file, at an upgrade.
    for each in dict.fromkeys([stamp, ISO, CLASSIC] if is_syslog else [stamp]):
        if each and (is_open := rows["time"].is_null()).any():
            found = each.split(pl.select(pl.when(is_open).then(texts)).to_series())
            if not each.has_year:
                found = found.with_columns(
                    clock.with_years(found["time"], opened.name).alias("time")
                )
            is_found = found["time"].is_not_null()
            rows = pl.select(
                pl.when(is_found).then(found[name]).otherwise(rows[name]).alias(name)
                for name in rows.columns
            )
    rows = rows.with_columns(line=texts, rest=pl.coalesce("rest", texts))
    if is_syslog:
        return syslog.with_repeats(syslog.with_tags(rows))
    rows = rows.with_columns(message="rest")
    return _with_audit_tags(rows) if texts.str.contains(_AUDIT).any() else rows


def _with_audit_tags(rows: pl.DataFrame) -> pl.DataFrame:
    """auditd writes a record's host and type before its time."""
    tags = pl.col("line").str.extract_groups(_AUDIT + r"[0-9.:]+\): ?(.*)").struct
    return rows.with_columns(
        host=tags[0],
        program=pl.when(tags[1].is_not_null()).then(pl.lit("auditd")),
        message=pl.coalesce(tags[1] + " " + tags[2], "rest"),
    )
