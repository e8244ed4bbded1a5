"""Lists with an indicator a line, perhaps with a remark after it; and hosts files."""

import re

import polars as pl

from vedette.rules.intel.entries import KINDS_BY_WORD, NOT_FOR_DETECTION, conformed

COMMENT_MARKS = ("#", ";", "//", "!")
HOSTS_LINE = (
    r"^(?:0\.0\.0\.0|127\.0\.0\.1|255\.255\.255\.255|::1?|f[ef]0[0-9]::[0-9%lo]+)\s+[^\s#;]"
)
_OWN_NAMES = r"^(?:localhost(?:\.localdomain)?|local|broadcasthost|ip6-.*|0\.0\.0\.0)$"
_HEADINGS = [*KINDS_BY_WORD, "ioc", "iocs", "indicator", "indicators", "value"]
_ADDRESS = r"[0-9]+(?:(?:\.|\[\.\])[0-9]+){3}"
# 192.0.2.0 - 192.0.2.9, or DShield's 192.0.2.0	192.0.2.255	24
RANGE = rf"^({_ADDRESS})(?:\s*-\s*({_ADDRESS})|\t({_ADDRESS})\t[0-9]{{1,2}}\b)"
_NAME = r"(?:[A-Za-z0-9_-]+(?:\.|\[\.\]))+[A-Za-z][A-Za-z0-9-]+"
_SEVERAL = "|".join(
    rf"^(?:(?:{each})(?:[\s,;]+|$))+$"
    for each in (rf"{_ADDRESS}(?:/[0-9]+)?|[0-9a-fA-F]{{32,64}}", _NAME)
)
# An ad blocker's exception or rule on how a page looks, and a name that a DNS zone lets through.
ALLOWING = r"^@@|^[^\s/#]+#[@?$%]?#\S|\sCNAME\s+rpz-passthru"
_LEAD = r"^(?:[-*•]|[0-9]{1,4}[.)])\s+|^(?i:ip|ipv[46]|domain|url|c2|md5|sha-?1|sha-?256):\s+"


def title_of(lines: pl.DataFrame) -> str | None:
    """The first comment that has words, which is how feeds say what they are."""
    for text in lines["text"].head(20):
        if not text.startswith(COMMENT_MARKS):
            break
        if re.search(r"[^\W\d]{3}", text) and not text.startswith("#fields") and '","' not in text:
            return str(text.strip("#;/! \t*=-,"))
    return None


def without_comments(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.filter(~pl.col("text").str.contains(f"^(?:{'|'.join(COMMENT_MARKS)})"))


def entries_of(lines: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    lines = without_comments(lines)
    if len(lines) and re.sub(r"[\W_]", "", lines["text"][0].lower()) in _HEADINGS:
        lines = lines.slice(1).with_columns(type=pl.lit(lines["text"][0]))
    is_bare = ~lines["text"].str.contains(r"[\s,;|#]")
    bare, others = lines.filter(is_bare), lines.filter(~is_bare)
    is_allowing = text.str.contains(ALLOWING)
    allowed, others = others.filter(is_allowing), others.filter(~is_allowing)
    is_hosts, is_several = text.str.contains(HOSTS_LINE), text.str.contains(_SEVERAL)
    hosts, others = others.filter(is_hosts), others.filter(~is_hosts)
    parts = (
        bare,
        allowed.with_columns(cause=pl.lit(NOT_FOR_DETECTION)),
        _words(hosts.with_columns(text.str.replace(r"^\S+", ""))).remove(
            text.str.contains(_OWN_NAMES)
        ),
        _words(others.filter(is_several)),
        _with_remarks(others.filter(~is_several)),
    )
    return pl.concat(map(conformed, parts))


def _words(lines: pl.DataFrame) -> pl.DataFrame:
    halves = pl.col("text").str.splitn("#", 2)
    return lines.with_columns(
        text=halves.struct[0].str.extract_all(r"[^\s,;]+"), about=halves.struct[1].str.strip_chars()
    ).explode("text")


def _with_remarks(lines: pl.DataFrame) -> pl.DataFrame:
    """A URL may hold commas, so only white space ends it. `||name^` is an ad blocker's rule."""
    text = pl.col("text")
    lines = lines.with_columns(
        text.str.replace(_LEAD, "")
        .str.replace(r"^\|\|([^^]+)\^(?:\$all)?$", "$1")
        .str.replace(RANGE, "${1}-${2}${3}")
    )
    value = text.str.extract(r"^(?:[^\s,;|/]*/[^\s0-9]\S*[^\s,;]|[^\s,;|]+)", 0).fill_null(text)
    remark = text.str.strip_prefix(value).str.strip_chars(' \t,;|#*"')
    return lines.with_columns(text=value, about=pl.when(remark != "").then(remark))
