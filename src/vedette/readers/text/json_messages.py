"""Logs of one JSON object a line, journald's among them, as messages."""

import re

import polars as pl

from vedette.readers import values
from vedette.readers.json_lines import parse_objects
from vedette.readers.lines import Lines
from vedette.readers.tally import Tally

_JOURNALD_TIME = "__REALTIME_TIMESTAMP"  # in microseconds
_KEYS = {
    "written": ("@timestamp", "timestamp", "time", "ts", "datetime", "date", "asctime", "@t"),
    "host": ("_HOSTNAME", "hostname", "host"),
    "program": ("SYSLOG_IDENTIFIER", "_COMM", "program", "app", "service", "logger", "name"),
    "process": ("_PID", "SYSLOG_PID", "pid"),
    "message": ("MESSAGE", "message", "msg", "log", "text", "event", "@m", "@mt"),
}
_SCHEMA = {key: pl.String() for keys in (*_KEYS.values(), [_JOURNALD_TIME]) for key in keys}
_START = rb'^(?:\xef\xbb\xbf)?[ \t]*\{.*"(?:%s)"\s*:.*\}\s*$'
JOURNALD = re.compile(_START % _JOURNALD_TIME.encode(), re.M)
ANY = re.compile(_START % "|".join(_KEYS["written"]).encode(), re.M)


def parse(lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    """An object with no key for a message is its own."""
    is_json = lines.first_bytes == ord("{")
    lines[~is_json].skip("not a JSON object", tally)
    if not is_json.any():
        return pl.DataFrame(), lines[is_json]
    objects, lines = parse_objects(lines[is_json], _SCHEMA, tally)
    if not len(lines):
        return objects, lines
    rows = objects.select(pl.coalesce(keys).alias(name) for name, keys in _KEYS.items())
    millis = (objects[_JOURNALD_TIME].cast(pl.Float64, strict=False) / 1000).cast(pl.String)
    written = millis.fill_null(rows["written"]).str.replace(",", ".", literal=True)
    message = rows["message"].fill_null(lines.texts()) if rows["message"].has_nulls() else "message"
    rows = rows.with_columns(
        time=values.time(written),
        has_zone=~written.str.contains(r":[0-9]{2}:[0-9.]+$").fill_null(False),
        process=pl.col("process").cast(pl.UInt32, strict=False),
        message=message,
    )
    return rows.with_columns(pl.col("message").str.strip_chars_end()), lines
