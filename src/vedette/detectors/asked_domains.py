"""The domains that each source asked for, in order, with what became of each."""

import polars as pl

from vedette.detectors.lookups import (
    AAAA,
    ADDRESS,
    NO_ERROR,
    NO_SUCH_NAME,
    SERVER_FAILURE,
    A,
    lookups,
    without_relayed,
)
from vedette.events.domains import chosen_label, is_dynamic, is_public, is_under, owned, registered
from vedette.events.store import Events
from vedette.events.tables import Table

# Blockchain roots, which malware likes because nobody can seize a name there.
_OTHER_ROOTS = ("bit", "bazar", "coin", "emc", "lib")
_QUERY, _CODE = pl.col("query"), pl.col("response_code")


def _for_addresses(events: Events) -> pl.LazyFrame:
    return lookups(events).filter(pl.col("query_type").is_in([A, AAAA]).fill_null(True))


def busy_askers(events: Events, failures: float, domains: float) -> pl.Series:
    """The sources with so many names that failed, or so many that are a domain and no more."""
    dots = _QUERY.str.strip_prefix("www.").str.count_matches(".", literal=True)
    has_failed = _CODE.ne_missing(NO_ERROR) & dots.is_between(1, 3)
    is_domain = (dots == 1) | is_dynamic(_QUERY)
    counted = (
        _for_addresses(events)
        .select("src", name=_QUERY.hash(), has_failed=has_failed, is_domain=is_domain)
        .filter(pl.col("has_failed") | pl.col("is_domain"))
        .unique()
        .group_by("src")
        .agg(is_busy=(pl.sum("has_failed") >= failures) | (pl.sum("is_domain") >= domains))
    )
    return counted.filter("is_busy").collect()["src"]


def asked_domains(events: Events, sources: pl.Series) -> pl.DataFrame:
    """A row for each source and domain, which is `dst`, however often and however it was asked.

    A name with a search suffix appended counts for the suffix, so it adds nothing.
    """
    is_theirs = pl.col("src").is_in(sources.implode())
    answers = pl.col("answers").list.eval(pl.element().filter(pl.element().str.contains(ADDRESS)))
    columns = "time", "src", "query", "response_code", "file", "offset"
    rows = _for_addresses(events).filter(is_theirs).select(*columns, address=answers.list.min())
    named = rows.filter(is_public(_QUERY) | is_under(_QUERY, *_OTHER_ROOTS)).collect()
    named = without_relayed(named.filter(_QUERY.str.contains(r"^[\w-]+(?:\.[\w-]+)+$")), events)
    domains = (
        named.with_columns(dst=owned(named["query"]))
        .sort("time", "offset")
        .group_by("src", "dst", maintain_order=True)
        .agg(
            pl.first("time", "file", "offset"),
            pl.min("address"),
            end=pl.max("time"),
            is_bare=(pl.col("dst") == _QUERY).any(),
            exists=(_CODE == NO_ERROR).any() | pl.col("address").is_not_null().any(),
            is_missing=(_CODE == NO_SUCH_NAME).any(),
            has_failed=_CODE.is_in([NO_SUCH_NAME, SERVER_FAILURE]).any(),
        )
        .with_columns(
            pl.col("is_missing", "has_failed") & ~pl.col("exists"),
            label=chosen_label(pl.col("dst")),
        )
    )
    # CDNs and clouds hand out random names that exist.
    is_handed_out = registered(domains["dst"], with_private=False) != domains["dst"]
    # A browser's probe is asked alone too, which shows where the search suffix is a public one.
    alone = events[Table.DNS].filter(is_theirs, ~_QUERY.str.contains(".", literal=True))
    return (
        domains.filter(~is_handed_out | pl.col("is_missing") | is_dynamic(pl.col("dst")))
        .join(alone.select("src", label="query").collect(), ["src", "label"], "anti")
        .sort("src", "time", "offset", "dst")
    )
