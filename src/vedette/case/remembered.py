"""The standings of a case's incidents, of which only what has changed is worked out again."""

import threading
from datetime import UTC, datetime
from functools import reduce
from ipaddress import IPv4Network

import numpy as np
import polars as pl

from vedette.case.folder import Case
from vedette.case.journal import Journal
from vedette.case.standing import Standings, covering
from vedette.events.addresses import in_network
from vedette.incidents.suppression import Tied
from vedette.settings import Party, Suppression


class Remembered:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._lock = journal, threading.Lock()
        self._scan, self._outline = "", pl.DataFrame()
        self._covered: dict[Suppression, set[str]] = {}
        self._anchors: pl.DataFrame | None = None
        self._latest: tuple[object, Standings] | None = None

    def standings(self, case: Case) -> Standings:
        with self._lock:
            if (scan := case.revision()) != self._scan:
                self._scan, self._outline, self._covered = scan, case.outline(), {}
            today = datetime.now(UTC).date()  # suppressions expire at midnight
            key = scan, self._journal.revision(), today
            if self._latest is None or self._latest[0] != key:
                rules = self._journal.rules()
                if new := [rule for rule in rules if rule not in self._covered]:
                    self._covered |= _covered(new, self._outline, case)
                in_force = [rule for rule in rules if not rule.expires or rule.expires >= today]
                covered = set().union(*(self._covered[rule] for rule in in_force))
                self._anchors = self._journal.anchors(self._anchors)
                self._latest = key, Standings(self._outline, self._anchors, covered)
            return self._latest[1]


def _covered(
    rules: list[Suppression], outline: pl.DataFrame, case: Case
) -> dict[Suppression, set[str]]:
    """Only the findings that a rule may cover are read for it."""
    tied = case.account().tied
    rows = outline.drop("words", "parties").rechunk().with_row_index("row")
    sources, targets = (
        rows.select("row", party=side).explode("party").drop_nulls()
        for side in ("sources", "targets")
    )
    kinds = rows.select("finding", "kind", "detector", both=pl.format("{}:{}", "detector", "rule"))
    # An anomaly may be the echo of a finding of any kind.
    anomalies = rows.filter(kind="anomaly").group_by(pl.col("sources").list.first())
    echoes = dict(anomalies.agg("finding").iter_rows())
    covered = {}
    for rule in rules:
        having = [
            parties.filter(_is_in(party, tied))["row"].to_numpy()
            for parties, party in ((sources, rule.host), (targets, rule.target))
            if party is not None
        ]
        own = kinds[reduce(np.intersect1d, having)] if having else kinds
        ids = {id for id, *names in own.iter_rows() if rule.kind in (None, *names)}
        findings = case.findings(list(ids))
        others = {id for f in findings for source in f.sources for id in echoes.get(source, ())}
        findings += case.findings(list(others - ids))
        covered[rule] = set(covering([rule], findings, tied))
    return covered


def _is_in(party: Party, tied: Tied) -> pl.Expr:
    column = pl.col("party")
    if isinstance(party, str):
        same = [address for name, address in tied.items() if name.lower() == party]
        return column.str.to_lowercase().is_in([party, *same])
    if isinstance(party, IPv4Network) and party.num_addresses == 1:
        return column == str(party[0])
    return in_network(column, party)
