"""Which columns of a table hold its indicators, and which say something about them."""

from collections.abc import Sequence
from itertools import zip_longest

import polars as pl

from vedette.events.domains import is_public
from vedette.readers.values import time
from vedette.rules.intel.entries import (
    KINDS_BY_WORD,
    NOT_FOR_DETECTION,
    Entry,
    Kind,
    conformed,
    framed,
    word,
)
from vedette.rules.intel.values import keyed

_VALUES = "iocvalue indicatorvalue observablevalue indicator ioc iocs observable value".split()
_ROLES = {
    "type": "ioctype indicatortype observabletype attributetype type",
    "port": "dstport destport destinationport port",
    "to_ids": "toids action",
    "until": "validuntil expirationtime expirationdatetime expirationdate expiration expires",
    "family": "malwareprintable malware malwarefamily family signature listingreason sblid",
    "remark": "description metadesc desc comment comments reason note notes threattype threat title"
    " name label category tags metasource",
}
_NOTHING = ["", "-", "n/a", "N/A", "None", "null"]
_HARMLESS = "(?i)^(?:0|false|no|allow|allowed)$"
_SOURCES = ("srcip", "ipsrc", "sourceip")
_MOST_PORTS = 20
_ANY = "any"  # with a number, the name of a column whose values say what they are


def value_columns(names: Sequence[str]) -> list[str]:
    """Beside a column for indicators of any type, one named `url` is where to read more."""
    words = [*dict.fromkeys(map(word, names))]
    if general := [each for each in _VALUES if each in words]:
        return general[:1]
    return [each for each in words if each in KINDS_BY_WORD or each.rstrip("0123456789") == _ANY]


def used(names: Sequence[str]) -> dict[str, int]:
    """The places of the value columns by their names, and of the others by their roles."""
    words = [word(name) for name in names]
    places = {each: words.index(each) for each in value_columns(names)}
    for role, choices in _ROLES.items():
        if found := [words.index(each) for each in choices.split() if each in words]:
            places[role] = found[0]
    return places


def kinds_of(texts: Sequence[str]) -> list[str | None]:
    """What each text would be as an indicator."""
    found = keyed(framed(Entry(at, text) for at, text in enumerate(texts)))
    kinds = dict(found.filter(pl.col("cause").is_null()).select("line", "kind").iter_rows())
    return [kinds.get(at) for at in range(len(texts))]


def guessed_names(rows: list[list[str]]) -> list[str] | None:
    """For a table with no header that we know. After the first column of indicators, a URL is
    likely a reference, and `win.emotet` a family."""
    names: list[str] = []
    by_column = [*zip_longest(*rows, fillvalue="")]
    kinds = iter(kinds_of([cell for cells in by_column for cell in cells]))
    for at, cells in enumerate(by_column):
        own = [(next(kinds), cell) for cell in cells]
        if value_columns(names):
            is_name = pl.select(is_public(pl.lit(pl.Series(cells)))).to_series()
            own = [
                (kind, cell)
                for (kind, cell), is_known in zip(own, is_name, strict=True)
                if kind != Kind.URL and (kind != Kind.DOMAIN or is_known)
            ]
        if sum(bool(kind) for kind, _ in own) >= len(cells) / 2:
            names.append(f"{_ANY}{at}")
        else:
            has_words = sum(cell[:1].isalpha() for cell in cells) >= len(cells) / 2
            names.append("description" if has_words else "")
    return names if value_columns(names) else None


def entries_of(cells: pl.DataFrame) -> pl.DataFrame:
    """From the `used` columns and `line`."""
    text = pl.col(pl.String)
    cells = cells.with_columns(text.str.strip_chars())
    cells = cells.with_columns(pl.when(~text.is_in(_NOTHING)).then(text).name.keep())
    cells = _with_a_port_each(cells) if "port" in cells else cells
    if "until" in cells:  # a small number is of days, or means never
        cells = cells.with_columns(until=time(cells["until"].str.replace("^[0-9.]{1,8}$", "")))
    values = [name for name in cells.columns if name not in (*_ROLES, "line")]
    cells = cells.with_columns(pl.lit(None, pl.String).alias(r) for r in _ROLES if r not in cells)
    cells = cells.with_columns(
        about=pl.coalesce(pl.format("{}, {}", "family", "remark"), "family", "remark"),
        cause=pl.when(pl.col("to_ids").str.contains(_HARMLESS)).then(pl.lit(NOT_FOR_DETECTION)),
    )
    urls = [name for name in values if KINDS_BY_WORD.get(name) == Kind.URL]
    empty = cells.filter(pl.all_horizontal(pl.col(values).is_null()))
    parts = [empty.with_columns(cause=pl.lit("no indicator in its row"))]
    for name in values:
        rows, kind = cells.drop_nulls(name), KINDS_BY_WORD.get(name)
        if urls and kind in (Kind.ADDRESS, Kind.DOMAIN):  # only where the URL is hosted
            rows = rows.filter(pl.col(urls[0]).is_null())
        rows = rows.with_columns(text=name, type=pl.lit(name) if kind else "type")
        parts.append(rows.drop("port") if name in _SOURCES else rows)  # the port is the far end's
    return pl.concat(map(conformed, parts))


def _with_a_port_each(cells: pl.DataFrame) -> pl.DataFrame:
    """From `443/tcp`, `any` or `80, 443`."""
    port = pl.col("port").str.replace_all("(?i)/?(?:tcp|udp)/?", "")
    port = pl.when(~port.str.contains(r"(?i)^(?:any|all|\*|)$")).then(port)
    ports = port.str.extract_all(r"[^\s,;]+")
    is_few = ports.list.len().is_between(1, _MOST_PORTS)
    return cells.with_columns(
        port=pl.when(is_few).then(ports).otherwise(pl.concat_list(port))
    ).explode("port")
