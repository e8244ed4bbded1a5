"""A site's baseline: what each host does at most, whom it knows, and the site's habits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import polars as pl

from vedette.baseline.limits import LEAST_HOURS
from vedette.baseline.log_profile import LogProfile
from vedette.results import Finding, Report

SCHEMAS = {
    "hosts": pl.Schema({"host": pl.String, "hours": pl.Int64}),
    "ceilings": pl.Schema({"host": pl.String, "measure": pl.String, "usual": pl.Float64}),
    "known": pl.Schema({"host": pl.String, "kind": pl.String, "value": pl.String}),
}
SITE = ""  # the host of what is known to the site as a whole


@dataclass(frozen=True, eq=False)
class Baseline:
    """`hosts`, `ceilings` and `known` are Polars frames, which docs/baseline.md describes."""

    start: datetime
    end: datetime
    measures: list[str]  # those that the evidence could show
    threshold: float  # the multiple of a limit from which a departure is medium
    hosts: pl.DataFrame
    ceilings: pl.DataFrame
    known: pl.DataFrame
    logs: LogProfile = field(default_factory=LogProfile, kw_only=True)

    def is_new(self, facts: pl.DataFrame) -> pl.Series:
        known = self.known.with_columns(is_new=False)
        marked = facts.join(known, ["host", "kind", "value"], "left", maintain_order="left")
        return marked["is_new"].fill_null(True)

    def has_learned(self, host: str) -> bool:
        return len(self.hosts.filter(pl.col("hours") >= LEAST_HOURS, host=host)) > 0

    def knows_destination(
        self, host: str, domain: str | None, addresses: Sequence[str]
    ) -> bool | None:
        """A domain goes by its name, unless the baseline was learned from flows alone.

        None where too little of the host was seen for its absence to mean anything.
        """
        if domain and self._values["domain"]:
            is_known = domain in self._values["domain"]
        else:
            is_known = not self._values["peer"].isdisjoint(addresses)
        return is_known or (False if self.has_learned(host) else None)

    def has_habits(self, habits: Collection[str]) -> bool:
        return bool(habits) and self._values["habit"].issuperset(habits)

    @cached_property
    def _values(self) -> dict[str, set[str]]:
        return {
            kind: set(self.known.filter(kind=kind)["value"].unique())
            for kind in ("domain", "peer", "habit")
        }


@dataclass(frozen=True)
class Learned:
    """A baseline, with the alarms that its evidence held and a report of what was read."""

    baseline: Baseline
    habits: list[Finding]  # learned as normal
    left_out: list[Finding]
    report: Report
