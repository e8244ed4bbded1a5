"""Hides what is plainly a value, so that a million messages become a few thousand shapes."""

import numpy as np
import polars as pl

ANY = "<*>"
MOST_CHARACTERS = 2000  # of a message; what follows says little about its kind
_WORD = r"""[^\s=:,;()\[\]{}<>"'|]"""
_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_VALUES = (
    rf"\b(?:{_DAY},? +)?{_MONTH} +0\b",  # Fri Jun 17
    r"\b[a-z]+://[^\s\"')\]>]+",  # https://example.org/a
    r"\b(?:[0a-fA-F]{1,4}::?){3,}[0a-fA-F]{1,4}\b",  # 0a:1b:ff:3d:4e:5f, fe80::1:2:3
    rf"{_WORD}*0{_WORD}*",  # blk_-6670958, 192.0.2.1, eth0
    rf"\B/{_WORD}+",  # /var/log/syslog
    r"\b[a-f]{8,}\b",  # ffffffff
    r"\b(?:[a-zA-Z][a-zA-Z-]*\.)+(?:com|net|org|edu|gov|[a-z]{2})\b(?:\.[a-z]+)*",  # example.org
)
_USER = r"\b((?:for|of|[Ii]nvalid|[Ii]llegal) user )[^\s(]*"  # a guessed name may be empty
_UNIT = r"<\*> ?(?:[KMGT]i?B|B|bytes|ms|sec)\b"
_RUN = r"<\*>(?:[ :,]+<\*>)+"
_MOST_NAME = 100
_ROWS_AT_ONCE = 1 << 14


def shapes_of(
    messages: pl.Series, programs: pl.Series | None = None
) -> tuple[pl.Series, pl.Series]:
    """The distinct masked messages in order of first sight, and each message's place among them.

    A program's name is joined to the first word by a tab, so two programs never share a template.
    """
    rough, places = distinct(_without_numbers(messages))
    shape = pl.col(rough.name).str.replace_all("|".join(_VALUES), ANY)
    shape = shape.str.replace(_USER, f"${{1}}{ANY}")
    shape = shape.str.replace_all(r"\s+", " ").str.replace_all(_UNIT, ANY)
    shape = shape.str.replace_all(" ()", f" ({ANY})", literal=True)
    masked = rough.to_frame().select(shape.str.replace_all(_RUN, ANY).str.strip_chars())
    shapes, again = distinct(masked.to_series())
    places = again.gather(places)
    if programs is None or not programs.count():
        return shapes, places
    names, name_places = distinct(programs.fill_null(""))
    pairs, places = distinct(name_places.cast(pl.UInt64) * len(shapes) + places)
    name = names.str.head(_MOST_NAME).str.replace_all(r"\s", "_")
    name = (name + "\t").replace("\t", "").gather(pairs // len(shapes))
    shapes, again = distinct(name + shapes.gather(pairs % len(shapes)))
    return shapes, again.gather(places)


def in_words(template: str) -> str:
    return template.replace("\t", ": ")


def distinct(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values in order of first sight, and each value's place among them."""
    found = values.unique(maintain_order=True)
    numbered = found.to_frame("value").with_row_index("place")
    return found, values.to_frame("value").join(numbered, "value", maintain_order="left")["place"]


def _without_numbers(messages: pl.Series) -> pl.Series:
    """Each run of digits becomes one 0. On bytes that is several times quicker than a pattern."""
    texts = (
        messages.fill_null("").str.head(MOST_CHARACTERS).str.replace_all("\n", " ", literal=True)
    )
    pieces = [texts.clear()]
    for at in range(0, len(texts), _ROWS_AT_ONCE):
        joined = texts.slice(at, _ROWS_AT_ONCE).str.join("\n").cast(pl.Binary).item()
        codes = np.frombuffer(joined.translate(bytes.maketrans(b"123456789", b"0" * 9)), np.uint8)
        is_digit = codes == ord("0")
        is_kept = np.ones(len(codes), np.bool_)
        is_kept[1:] = ~(is_digit[1:] & is_digit[:-1])
        short = pl.Series([codes[is_kept].tobytes().decode()])
        pieces.append(short.str.split("\n").explode())
    return pl.concat(pieces).rename("shape")
