"""Zeek's JSON: one object a line."""

import polars as pl

from vedette.readers.lines import Lines
from vedette.readers.tally import Tally
from vedette.readers.zeek.logs import FIELDS, LIST_FIELDS

_SPELLINGS = {name: list(dict.fromkeys([name, name.replace(".", "_")])) for name in FIELDS}
_SCHEMA = {
    key: pl.List(pl.String) if name in LIST_FIELDS else pl.String()
    for name, keys in _SPELLINGS.items()
    for key in keys
}


def parse(lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    """The fields that are used, as text, and the lines that they came from."""
    text = lines.joined()
    try:
        objects = pl.read_ndjson(text, schema=_SCHEMA, ignore_errors=True)
    except pl.exceptions.PolarsError:
        # One bad line fails the block, so find the sound ones with a slower parser.
        sound = pl.Series(text.decode(errors="replace").split("\n")[:-1]).str.json_path_match("$")
        is_sound = sound.is_not_null().to_numpy()
        lines[~is_sound].skip("not valid JSON", tally)
        lines = lines[is_sound]
        if not len(lines):
            return pl.DataFrame(), lines
        text = "\n".join(sound.drop_nulls().to_list()).encode()
        objects = pl.read_ndjson(text, schema=_SCHEMA, ignore_errors=True)
    fields = objects.select(pl.coalesce(keys).alias(name) for name, keys in _SPELLINGS.items())
    return fields.select(c for c in fields if c.name == "ts" or c.null_count() < len(c)), lines
