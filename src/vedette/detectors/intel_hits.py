"""The events that hold an indicator, and which of them are one contact."""

from collections import defaultdict

import polars as pl

from vedette.detectors.sightings import LOOKUPS, Deed, of_flows, sightings
from vedette.events.names import is_address
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.readers.text.secrets import masked
from vedette.rules.intel.entries import Kind
from vedette.rules.intel.indicators import Indicators, Seen

_USED_WITHIN, _RELAYED_WITHIN = "60s", "30s"


def hits(events: Events, intel: Indicators, site: Site) -> pl.DataFrame:
    """A row for each event and entry that match, in order of time. Only distinct values are looked
    up, so the size of the lists hardly matters."""
    places = [each for each in sightings(events, site.addresses) if intel.can_match(each.seen)]
    if not places:
        return pl.DataFrame()
    distinct = pl.collect_all(each.rows.select(pl.col("value").unique()) for each in places)
    by_kind: dict[Seen, list[pl.Series]] = defaultdict(list)
    for place, values in zip(places, distinct, strict=True):
        by_kind[place.seen].append(values["value"])
    matches = intel.matches({seen: pl.concat(each) for seen, each in by_kind.items()})
    matches = matches.rename({"file": "list"})
    found = []
    for place, values in zip(places, distinct, strict=True):
        matched = matches.filter(seen=place.seen).join(values, "value", "semi")["value"]
        found += [place.detailed(matched)] if len(matched) else []
    if not found:
        return pl.DataFrame()
    rows = pl.concat(found).collect().join(matches, ["seen", "value"]).drop_nulls("src")
    rows = _in_force(_with_visits(rows, events))
    rows = _without_relayed(rows.sort("time", "offset", "key", "list"))
    return rows.with_columns(masked(rows["value"]))  # a URL's query is told with it


def _in_force(rows: pl.DataFrame) -> pl.DataFrame:
    """An entry may hold for one port, or until a time. A name is looked up without a port."""
    is_other_port = pl.col("port").ne_missing(pl.col("value_port")) & pl.col("port").is_not_null()
    is_name = (pl.col("kind") == Kind.DOMAIN) & pl.col("value_port").is_null()
    is_late = pl.col("time").dt.cast_time_unit("us") >= pl.col("until")
    return rows.remove((is_other_port & ~is_name) | is_late.fill_null(False))


def _with_visits(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Adds the flows to the addresses that a listed name had just given."""
    asked = rows.filter(deed=Deed.LOOKED_UP)
    if asked.is_empty():
        return rows
    pointer = ["file", "offset", "time"]
    lookups = events[Table.DNS].join(asked.lazy().select(pointer), pointer, how="semi")
    answers = lookups.select(*pointer, given="answers").explode("given").drop_nulls().collect()
    is_sinkhole = pl.col("given").str.contains(r"^(?:0\.0\.0\.0|127\..*|::1?)$")
    asked = asked.join(answers.remove(is_sinkhole), pointer)
    if asked.is_empty():
        return rows
    flows = next(of_flows(events[Table.FLOW])).detailed(asked["given"].unique()).collect()
    entry = [name for name in rows.columns if name not in flows.columns]
    visits = (
        flows.drop("value")
        .sort("time")
        .join_asof(
            asked.select("time", "src", "value", *entry, dst="given").sort("time", "key", "list"),
            on="time",
            by=["src", "dst"],
            tolerance=_USED_WITHIN,
            check_sortedness=False,
        )
    )
    return pl.concat([rows, visits.drop_nulls("key").select(rows.columns)])


def _without_relayed(rows: pl.DataFrame) -> pl.DataFrame:
    """Drops what a resolver or proxy did because a client had just asked it to."""
    is_by_name = pl.col("seen") != Seen.ADDRESS
    asked = rows.filter(is_by_name, ~pl.col("is_source"), pl.col("src") != pl.col("dst"))
    asked = asked.select("time", "key", src="dst", is_relayed=True).drop_nulls()
    marked = rows.join_asof(
        asked,
        on="time",
        by=["src", "key"],
        strategy="nearest",
        tolerance=_RELAYED_WITHIN,
        check_sortedness=False,
    )
    return marked.filter(pl.col("is_relayed").is_null()).drop("is_relayed")


def with_contacts(rows: pl.DataFrame, site: Site) -> pl.DataFrame:
    """Names each row's `contact` by its first indicator.

    A host's matches are one contact if they are of one entry, one far address or one look-up.
    """
    dst = pl.col("dst")
    is_lookup = pl.col("deed").is_in(LOOKUPS)
    is_far = is_address(dst) & ~is_lookup & ~dst.is_in(list(site.proxies)) & (dst != pl.col("src"))
    event = pl.format("{}:{}", "file", "offset")
    tie = pl.when(is_far).then(dst).when(is_lookup).then("subject").otherwise(event)
    # One network or fingerprint spans unrelated hosts, so it ties none together.
    is_broad = (pl.col("kind") == Kind.NETWORK) | (pl.col("seen") == Seen.FINGERPRINT)
    rows = rows.with_columns(first=pl.int_range(pl.len()), tie=tie.fill_null(event))
    is_alone = is_broad.all().over("src", "tie")
    rows = rows.with_columns(
        entry=pl.when(~is_broad | is_alone).then("key").otherwise("tie"),
    )
    for shared in ("entry", "tie") * 2 + ("entry",):
        rows = rows.with_columns(pl.col("first").min().over("src", shared))
    return rows.with_columns(contact=pl.col("key").gather("first")).drop("first", "tie", "entry")
