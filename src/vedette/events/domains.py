"""Questions about columns of DNS names, which are kept in lower case with no final dot."""

from functools import cache
from pathlib import Path

import polars as pl

_PRIVATE_SECTION = "===BEGIN PRIVATE DOMAINS==="
# Dynamic DNS services that hand out names to anyone, and that the suffix list lacks.
_HANDING_OUT = (
    "mooo.com chickenkiller.com crabdance.com ignorelist.com jumpingcrab.com strangled.net"
    " twilightparadox.com us.to yi.org dynserv.com 3322.org no-ip.com dynu.com"
).split()
_LISTED_DYNAMIC = (
    "ddns.net duckdns.org dyndns.org hopto.org no-ip.biz no-ip.org sytes.net zapto.org"
).split()


@cache
def _rules(with_private: bool) -> pl.Series:
    from publicsuffixlist import PSLFILE  # most scans never need it

    text = Path(PSLFILE).read_text(encoding="utf-8")
    lines = (text if with_private else text.partition(_PRIVATE_SECTION)[0]).splitlines()
    rules = (line for line in lines if line and not line.startswith("//"))
    listed = pl.Series([rule if rule.isascii() else rule.encode("idna").decode() for rule in rules])
    return pl.concat([listed, listed.str.strip_prefix("*.")]).unique()


@cache
def _top_level() -> pl.Series:
    return _rules(True).str.extract(r"([^.]+)$").unique()


def registered(names: pl.Series, with_private: bool = True) -> pl.Series:
    """The domain that someone registered: `a.b.example.co.uk` gives `example.co.uk`.

    A name that is a public suffix, a single label or an address gives itself. `with_private` counts
    services that hand out names, such as duckdns.org and cloudfront.net, as suffixes. The list's
    own library takes a name at a time, which is too slow for a busy resolver's log.
    """
    rules = _rules(with_private)
    wildcards = rules.filter(rules.str.starts_with("*.")).str.slice(2).implode()
    exceptions = rules.filter(rules.str.starts_with("!")).str.slice(1).implode()
    depth = rules.str.count_matches(".", literal=True) + 1
    name, labels = pl.col("name"), pl.col("labels")

    def last(count: int | pl.Expr) -> pl.Expr:
        return labels.list.tail(count).list.join(".")

    distinct = pl.DataFrame({"name": names.unique()}).with_columns(labels=name.str.split("."))
    distinct = distinct.with_columns(domain=last(2))
    # Only names that end as some longer rule does need a closer look.
    longer = pl.DataFrame({"labels": rules.filter(depth > 1).str.split(".")})
    endings = longer.select(last(2)).to_series().implode()
    is_special = pl.col("domain").is_in(endings) | labels.list.last().is_in(wildcards)
    suffix_size = pl.lit(1)
    for size in range(2, max(depth) + 1):
        is_suffix = last(size).is_in(rules.implode()) | last(size - 1).is_in(wildcards)
        is_suffix &= (labels.list.len() >= size) & ~last(size).is_in(exceptions)
        suffix_size = pl.when(is_suffix).then(size).otherwise(suffix_size)
    special = distinct.filter(is_special).with_columns(domain=last(suffix_size + 1))
    distinct = pl.concat([special, distinct.filter(~is_special.fill_null(False))]).select(
        name, domain=pl.when(name.str.contains(r"^[\d.]+$|:")).then(name).otherwise("domain")
    )
    found = pl.DataFrame({"name": names}).join(distinct, "name", "left", maintain_order="left")
    return found["domain"].alias(names.name)


def owned(names: pl.Series) -> pl.Series:
    """The domain that one party controls: the registered one, or a name from a dynamic service."""
    domains = registered(names)
    with_one_more = pl.lit(names).str.extract(r"([^.]+\.[^.]+\.[^.]+)$")
    longer = pl.when(domains.is_in(_HANDING_OUT)).then(with_one_more)
    return pl.select(longer.fill_null(domains).alias(names.name)).to_series()


def is_dynamic(names: pl.Expr) -> pl.Expr:
    """Under one of the best-known dynamic DNS services."""
    return is_under(names, *_HANDING_OUT, *_LISTED_DYNAMIC)


def is_public(names: pl.Expr) -> pl.Expr:
    """Whether a name ends in one of the internet's top-level domains, unlike `printer.lan`."""
    return names.str.extract(r"\.([^.]+)$").is_in(_top_level().implode()).fill_null(False)


def is_suffix(names: pl.Expr) -> pl.Expr:
    """Whether unrelated people have names right under this one, as under co.uk or duckdns.org."""
    return names.is_in(pl.concat([_rules(True), pl.Series(_HANDING_OUT)]).implode())


def chosen_label(domains: pl.Expr) -> pl.Expr:
    """The part of a domain that its owner made up."""
    return domains.str.extract(r"^([^.]*)")


def is_under(names: pl.Expr, *domains: str) -> pl.Expr:
    """A domain covers its subdomains, on label boundaries only."""
    escaped = "|".join(pl.escape_regex(domain) for domain in domains)
    return names.str.contains(rf"(?:^|\.)(?:{escaped})$") if domains else pl.lit(False)
