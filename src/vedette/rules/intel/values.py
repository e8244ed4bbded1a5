"""Entries as people write them, to keys that equal what the event tables hold.

Most entries of a large feed are keys already. Only the others are cleaned up, and of those only
IPv6 addresses, ranges and international names go through plain Python.
"""

from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network, summarize_address_range
from socket import AF_INET6, inet_ntop, inet_pton
from urllib.parse import quote

import idna
import polars as pl

from vedette.events.urls import url_parts
from vedette.readers.distinct import each_distinct
from vedette.readers.values import IPV4, short
from vedette.rules.intel.entries import KIND, KINDS_BY_WORD, Kind, is_other_type, word

NOT_UNDERSTOOD = "not understood"
_MOST_LETTERS = 8192
_DOMAIN = r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]*"
_FORMS = {
    Kind.ADDRESS: IPV4,
    Kind.DOMAIN: _DOMAIN,
    Kind.HASH: "[0-9a-f]{32}(?:[0-9a-f]{8}|[0-9a-f]{32})?",
    Kind.NETWORK: rf"{IPV4}/(?:[12]?[0-9]|3[01])",
    Kind.JA4: r"[tqd][0-9a-z]{2}[di][0-9]{4}[0-9a-z]{2}_[0-9a-f]{12}_[0-9a-f]{12}",
}
_PLAIN_URL = rf"^https?://(?:{_DOMAIN}|{IPV4})/[A-Za-z0-9_./?&=%+~-]+$"
_FILE_NAME = r"\.(?:exe|dll|sys|bat|ps1|vbs|js|hta|lnk|bin|dat|tmp|txt|pdf|docx?|xlsx?|rar|php)$"
_FANGS = {
    **{f"{left}{dot}{right}": "." for left, right in ("[]", "()", "{}") for dot in (".", "dot")},
    **{"[DOT]": ".", "(DOT)": ".", "\\.": ".", "[:]": ":", "[://]": "://", "[/]": "/"},
}
_WITH_PORTS = (Kind.ADDRESS, Kind.NETWORK, Kind.DOMAIN)
_PORT = r"^(\[.*\]|[^:]*):([0-9]{1,5})$"


def keyed(entries: pl.DataFrame) -> pl.DataFrame:
    """With each entry's `key`, `kind` and numeric `port`, or else its `cause`."""
    text, kind, declared = pl.col("text"), pl.col("kind"), pl.col("declared")
    entries = _with_types(entries).with_columns(key=text, kind=_kind(text))
    is_key = entries["kind"].is_not_null() | entries["cause"].is_not_null()
    if len(others := entries.filter(~is_key)):
        is_url = others["text"].str.contains(_PLAIN_URL).fill_null(False)
        urls = others.filter(is_url).with_columns(
            key=text.str.strip_prefix("http://").str.strip_prefix("https://"),
            kind=pl.lit(Kind.URL, KIND),
        )
        entries = pl.concat([entries.filter(is_key), urls, _cleaned(others.filter(~is_url))])
    is_md5 = (kind == Kind.HASH) & (pl.col("key").str.len_bytes() == 32)
    is_file = (kind == Kind.DOMAIN) & declared.is_null() & pl.col("key").str.contains(_FILE_NAME)
    port = short(pl.col("port")).cast(pl.UInt16)
    is_unsound = kind.is_null() | is_file | (port.is_null() & pl.col("port").is_not_null())
    of_md5 = pl.when(declared.is_in([Kind.JA3, Kind.HASH])).then(declared)
    return (
        entries.lazy()
        .with_columns(
            kind=pl.when(is_md5)
            .then(of_md5.fill_null(pl.lit(Kind.MD5_OR_JA3, KIND)))
            .otherwise(kind),
            port=pl.when((port > 0) & kind.is_in(_WITH_PORTS)).then(port),
            cause=pl.coalesce("cause", pl.when(is_unsound).then(pl.lit(NOT_UNDERSTOOD))),
        )
        .drop("type", "declared")
        .collect()
    )


def _kind(key: pl.Expr) -> pl.Expr:
    return pl.coalesce(
        pl.when(key.str.contains(f"^(?:{form})$")).then(pl.lit(kind, KIND))
        for kind, form in _FORMS.items()
    )


def _with_types(entries: pl.DataFrame) -> pl.DataFrame:
    """The type may join two values, as `filename|md5`, `domain|ip` and `ip-dst|port` do."""
    named, text = pl.col("type"), pl.col("text")
    types = entries["type"].drop_nulls().unique().to_list()
    if not types:
        return entries.with_columns(declared=pl.lit(None, KIND))
    kinds = {name: KINDS_BY_WORD.get(word(name)) for name in types}
    others = [name for name in types if is_other_type(name)]
    entries = entries.with_columns(
        declared=named.replace_strict(kinds, default=None, return_dtype=KIND),
        cause=pl.coalesce("cause", pl.when(named.is_in(others)).then("type " + named)),
    )
    if not (has_bar := entries["text"].str.contains("|", literal=True)).any():
        return entries
    is_joined = pl.lit(has_bar) & (pl.col("declared") != Kind.URL)
    is_joined = is_joined.fill_null(False) & pl.col("cause").is_null()
    left, right = text.str.extract(r"^(.*)\|"), text.str.extract(r"([^|]*)$")
    joined, has_port = entries.filter(is_joined), named.str.contains("(?i)port$")
    return pl.concat(
        [
            entries.filter(~is_joined),
            joined.filter(has_port).with_columns(text=left, port=right),
            joined.filter(~has_port).with_columns(text=right),
            joined.filter(~has_port, declared=Kind.DOMAIN).with_columns(text=left),
        ]
    )


def _cleaned(entries: pl.DataFrame) -> pl.DataFrame:
    key, host, path = pl.col("key"), pl.col("host"), pl.col("path")
    bare = key.str.strip_chars(" \t\"'`<>\u00a0\u200b").str.replace_many(_FANGS)
    is_network = key.str.contains(r"^(?:[0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F:.]+)/[0-9.]+$")
    # A URL that ends at its host names the whole site.
    rows = (
        entries.lazy()
        .with_columns(key=pl.when(key.str.len_bytes() <= _MOST_LETTERS).then(bare))
        .with_columns(**url_parts(key))
        .with_columns(
            host=pl.when(is_network).then(key).otherwise(host).str.to_lowercase(),
            path=pl.when(~is_network & ~path.is_in(["", "/", "/*"])).then(path),
        )
        .with_columns(
            port=pl.when(path.is_null()).then(pl.coalesce(host.str.extract(_PORT, 2), "port")),
            host=host.str.replace(_PORT, "$1")
            .str.replace(r"^([0-9.]+)/32$", "$1")
            .str.strip_chars_start("*.[")
            .str.strip_chars_end(".]"),
        )
        .with_columns(kind=_kind(host))
        .collect()
    )
    rows = pl.concat([rows.drop_nulls("kind"), _rewritten(rows.filter(pl.col("kind").is_null()))])
    is_odd = rows["path"].str.contains(r"[^!-~]").fill_null(False)
    escaped = each_distinct(rows["path"].filter(is_odd), _escaped)
    rows = pl.concat([rows.filter(~is_odd), rows.filter(is_odd).with_columns(path=escaped)])
    is_site = pl.col("kind").is_in([Kind.ADDRESS, Kind.DOMAIN]) & ~path.str.ends_with("*")
    return rows.with_columns(
        key=host + path.fill_null(""),
        kind=pl.when(path.is_null()).then("kind").when(is_site).then(pl.lit(Kind.URL, KIND)),
    ).select(entries.columns)


def _rewritten(rows: pl.DataFrame) -> pl.DataFrame:
    host = pl.col("host")
    may_be = rows.select(pl.when(host.str.contains(r"^[0-9a-f.:/ -]+$|[^ -~]")).then(host))["host"]
    rows = rows.with_columns(host=each_distinct(may_be, _spelled).str.split(" ")).explode("host")
    of_version_6 = pl.when(host.str.contains("/")).then(pl.lit(Kind.NETWORK, KIND))
    return rows.with_columns(
        kind=pl.when(host.str.contains(":"))
        .then(of_version_6.fill_null(pl.lit(Kind.ADDRESS, KIND)))
        .otherwise(_kind(host))
    )


def _spelled(text: str) -> str | None:
    """A range gives several networks, with spaces between them."""
    try:
        if not text.isascii():
            return idna.encode(text, uts46=True).decode()
        if "-" in text:
            first, last = (ip_address(_address(end.strip())) for end in text.split("-"))
            return " ".join(map(_network, summarize_address_range(first, last)))
        address, slash, length = text.partition("/")
        if slash:
            return _network(ip_network(f"{_address(address)}/{length}", strict=False))
        return _address(text)
    except (ValueError, TypeError, OSError):
        return None


def _network(network: IPv4Network | IPv6Network) -> str:
    return str(network[0] if network.num_addresses == 1 else network)


def _address(text: str) -> str:
    """Some lists pad each octet to three digits, so that they sort."""
    if ":" in text:  # the system's parser is ten times as fast, but has dots in some spellings
        text = inet_ntop(AF_INET6, inet_pton(AF_INET6, text))
        if "." not in text:
            return text
    elif all(len(octet) == 3 for octet in text.split(".")):
        text = ".".join(str(int(octet)) for octet in text.split("."))
    address = ip_address(text)
    return str(getattr(address, "ipv4_mapped", None) or address)


def _escaped(path: str) -> str:
    return quote(path, safe=bytes(range(0x21, 0x7F)))
