"""Entries that ordinary evidence is full of. Feeds do list them, by mistake or as padding."""

import hashlib
from collections.abc import Iterable
from ipaddress import ip_network

import polars as pl

from vedette.events.domains import is_suffix
from vedette.rules.intel import networks
from vedette.rules.intel.entries import Kind
from vedette.settings import PRIVATE_NETWORKS

_NOBODYS = (
    *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3"),
    *("::/127", "fe80::/10", "ff00::/8"),
)
_SHARED = "100.64.0.0/10"
_MAY_BE_NOBODYS = r"^(?:0\.|127\.|169\.254\.|2[2-5][0-9]\.|::|f)"
_SHORTEST_4, _SHORTEST_6 = 8, 16  # bits of prefix
_EMPTY_FILES = [
    hashlib.new(name, content, usedforsecurity=False).hexdigest()
    for name in ("md5", "sha1", "sha256")
    for content in (b"", b"\n", b"\r\n", b" ", b"\0")
]
_OWN_NAMES = ["localhost.localdomain", "localhost.local"]


def with_causes(entries: pl.DataFrame) -> pl.DataFrame:
    """One private address may be meant, as a lab's attacker is. A private range never is."""
    key, kind = pl.col("key"), pl.col("kind")
    sound = entries.filter(pl.col("cause").is_null()).select("key", "kind")
    may_be = (kind == Kind.NETWORK) | (kind == Kind.ADDRESS) & key.str.contains(_MAY_BE_NOBODYS)
    ranges = networks.measured(sound.filter(may_be)["key"])
    length = pl.col("length")
    is_wide = (length < _SHORTEST_6) | (
        ~key.str.contains(":") & (length < networks.MAPPED_BITS + _SHORTEST_4)
    )
    is_reserved = _overlaps(*_NOBODYS) | (length < 128) & _overlaps(_SHARED, *PRIVATE_NETWORKS)
    names = sound.filter(kind=Kind.DOMAIN).select("key")
    causes: dict[str, Iterable[str]] = {
        "too wide a network": ranges.filter(is_wide)["key"],
        "private or reserved": [*ranges.filter(is_reserved)["key"], *_OWN_NAMES],
        "public suffix": names.filter(is_suffix(key))["key"] if len(names) else [],
        "hash of an empty file": [*_EMPTY_FILES, *("0" * size for size in (32, 40, 64))],
    }
    by_key = {each: cause for cause, keys in reversed(causes.items()) for each in keys}
    found = key.replace_strict(by_key, default=None, return_dtype=pl.String)
    return entries.with_columns(cause=pl.coalesce("cause", found))


def _overlaps(*ranges: str) -> pl.Expr:
    spans = (networks.span(ip_network(each)) for each in ranges)
    return pl.any_horizontal(
        (pl.col("first") <= pl.lit(last, pl.UInt128))
        & (pl.col("last") >= pl.lit(first, pl.UInt128))
        for first, last in spans
    )
