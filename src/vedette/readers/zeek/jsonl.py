"""Zeek's JSON: one object a line."""

import polars as pl

from vedette.readers.json_lines import parse_objects
from vedette.readers.lines import Lines
from vedette.readers.tally import Tally
from vedette.readers.zeek import conn
from vedette.readers.zeek.logs import ENDS, FIELDS, LIST_FIELDS


def parse(lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    """The fields that are used, as text, and the lines that they came from."""
    # Parsing costs by the key, and conn.log is by far the largest log.
    is_conn = lines.joined().count(b'"conn_state":') == len(lines)
    names = (*ENDS, *conn.FIELDS) if is_conn else FIELDS
    spellings = {name: list(dict.fromkeys([name, name.replace(".", "_")])) for name in names}
    schema = {
        key: pl.List(pl.String) if name in LIST_FIELDS else pl.String()
        for name, keys in spellings.items()
        for key in keys
    }
    objects, lines = parse_objects(lines, schema, tally)
    if not len(lines):
        return pl.DataFrame(), lines
    fields = objects.select(pl.coalesce(keys).alias(name) for name, keys in spellings.items())
    return fields.select(c for c in fields if c.name == "ts" or c.null_count() < len(c)), lines
