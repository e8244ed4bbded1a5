from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import LATERAL_MOVEMENT, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured, of_busy, peak, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count
from vedette.results import Finding, Severity


@dataclass(frozen=True)
class Zerologon(Detector):
    """One host tries to set up a Netlogon channel over and over, as CVE-2020-1472 is exploited.

    Each try has one chance in 256. The finding is high when a password is then set.
    """

    id = "zerologon"
    kind = "lateral-movement"
    tactic = LATERAL_MOVEMENT
    techniques = ("T1210",)
    tables = (Table.RPC,)
    key = ("src", "dst")
    quiet_seconds = 600
    harmless = "A vulnerability scanner, or many hosts that start at once behind one address."
    advice = "Check that the controller is patched, and whether its own account's password changed."

    tries: float = threshold(
        20,
        "tries in a minute",
        "A member sets up one channel and keeps it; 92% of exploits need more than this.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        operation = pl.col("operation")
        is_try = operation.str.starts_with("NetrServerAuthenticate")
        is_set = operation.str.starts_with("NetrServerPasswordSet")
        calls = events[Table.RPC].filter(is_try | is_set, interface="netlogon")
        rows = of_busy(calls, self.key, pl.len() >= self.tries)
        if rows.is_empty():
            return
        rows = in_episodes(rows, self.key, self.quiet_seconds)
        for episode in measured(
            where(rows, peak(is_try.cast(pl.Int64), 60) >= self.tries),
            self.key,
            tries=is_try.sum(),
            passwords_set=is_set.sum(),
        ):
            tries = count(episode["tries"], "try", "tries")
            reason = f"Made {tries} at a Netlogon channel in {episode.length}."
            severity = Severity.MEDIUM
            if episode["passwords_set"]:
                reason, severity = f"{reason} Then it set a machine's password.", Severity.HIGH
            episode.measures["reached"] = []
            title = f"{episode.who} tried the Zerologon exploit on {episode.whom}"
            yield self.finding(episode, title, reason, severity)
