"""Runs a set of rules on the evidence of one scan, as it is read."""

from typing import TYPE_CHECKING

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table
from vedette.rules.suricata.judge import Judge
from vedette.rules.suricata.logs import LogMatcher
from vedette.rules.suricata.ruleset import Ruleset

if TYPE_CHECKING:
    from vedette.rules.suricata.captures import CaptureMatcher


class Matching:
    """Matches go to `sink`, as rows of the match table."""

    def __init__(self, ruleset: Ruleset, sink: Sink) -> None:
        self._judge = Judge(ruleset, sink)
        self._logs = LogMatcher(self._judge)
        self._captures: CaptureMatcher | None = None

    def inspector(self) -> "CaptureMatcher":
        from vedette.rules.suricata.captures import CaptureMatcher  # Numba is slow to import

        self._captures = CaptureMatcher(self._judge)
        return self._captures

    def add_logged(self, table: Table, rows: pl.DataFrame) -> None:
        self._logs.add(table, rows)

    def close(self) -> list[str]:
        """Return notes on what the rules could not see."""
        self._logs.close()
        self._judge.flush()
        return [*self._judge.notes(), *(self._captures.notes() if self._captures else ())]
