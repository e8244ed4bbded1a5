"""Indicators that are ready to match, and an account of those that were left out."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import polars as pl

from vedette.phrases import count, listing
from vedette.results import PassedOver
from vedette.rules.files import Refusal
from vedette.rules.intel import networks
from vedette.rules.intel.entries import KIND, Kind

_MOST_NOTES = 5
_MOST_LABELS = 12  # of a listed domain


class Seen(StrEnum):
    """What a value in the evidence is."""

    ADDRESS = "address"
    NAME = "name"
    URL = "URL"  # host and path, with no scheme or port
    FINGERPRINT = "fingerprint"
    HASH = "hash"


_KINDS = {
    Seen.ADDRESS: (Kind.ADDRESS, Kind.NETWORK),
    Seen.NAME: (Kind.DOMAIN, Kind.ADDRESS, Kind.NETWORK),  # a Host header may be an address
    Seen.URL: (Kind.URL,),
    Seen.FINGERPRINT: (Kind.JA3, Kind.JA4, Kind.MD5_OR_JA3),
    Seen.HASH: (Kind.HASH, Kind.MD5_OR_JA3),
}


class Listed(NamedTuple):
    path: str
    title: str | None


class Summary(NamedTuple):
    files: list[Listed]
    passed_over: list[PassedOver]
    loaded: dict[str, int]
    causes: list[tuple[str, int, int, int]]  # with how many, and the first one's file and line


@dataclass(frozen=True)
class Indicators:
    """In the tables, `file` is a place in the summary's files."""

    summary: Summary
    entries: pl.LazyFrame
    networks: pl.DataFrame
    refused: pl.LazyFrame

    @property
    def loaded(self) -> dict[str, int]:
        """How many indicators of each kind are ready to match."""
        return self.summary.loaded

    @property
    def passed_over(self) -> list[PassedOver]:
        return self.summary.passed_over

    @property
    def refusals(self) -> list[Refusal]:
        return [
            Refusal(self.summary.files[file].path, line, cause, f"{cause}: {text or ''}", id or "")
            for file, line, cause, text, id in self.refused.collect().iter_rows()
        ]

    @property
    def notes(self) -> list[str]:
        notes = [f"{each.path}: passed over: {each.reason}" for each in self.passed_over]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"{count(len(notes) - _MOST_NOTES, 'more list')} passed over"]
        if causes := self.summary.causes:
            told = [
                f"{cause} ({number:,}, first at {self.summary.files[file].path}:{line})"
                for cause, number, file, line in causes
            ]
            total = count(sum(each[1] for each in causes), "indicator")
            notes.append(f"Left out {total}: {listing(told, _MOST_NOTES)}.")
        return notes

    def can_match(self, seen: Seen) -> bool:
        return any(kind in self.loaded for kind in _KINDS[seen])

    def matches(self, values: Mapping[Seen, pl.Series]) -> pl.DataFrame:
        """Each distinct `value`, with what it was `seen` as and each entry that covers it."""
        wanted = pl.concat(
            self._keys(seen, each.drop_nulls().unique()).with_columns(seen=pl.lit(seen))
            for seen, each in values.items()
        )
        # Not `is_in`, whose set would be built again for each piece of the file.
        found = self.entries.join(wanted.lazy(), "key", "semi", maintain_order="left").collect()
        found = found.unique(["key", "kind", "port", "until", "file"], keep="first")
        fitting = pl.DataFrame(
            [(seen.value, kind.value) for seen, kinds in _KINDS.items() for kind in kinds],
            {"seen": pl.String, "kind": KIND},
            orient="row",
        )
        return wanted.join(found, "key").join(fitting, ["seen", "kind"])

    def _keys(self, seen: Seen, values: pl.Series) -> pl.DataFrame:
        """Every `key` that would cover a `value`."""
        key = pl.col("key")
        keys = [pl.DataFrame({"value": values, "key": values})]
        if seen in (Seen.ADDRESS, Seen.NAME):
            keys.append(networks.holding(self.networks, values))
        if seen == Seen.URL:
            bare = keys[0].filter(key.str.contains("?", literal=True))
            keys.append(bare.with_columns(key=key.str.splitn("?", 2).struct[0]))
        if seen == Seen.NAME and Kind.DOMAIN in self.loaded:
            labels = (
                keys[0].filter(~key.str.contains(r"^[0-9.]+$")).with_columns(key.str.split("."))
            )
            for size in range(2, _MOST_LABELS + 1):
                if len(labels := labels.filter(key.list.len() > size)):
                    keys.append(labels.with_columns(key.list.tail(size).list.join(".")))
        return pl.concat(keys)
