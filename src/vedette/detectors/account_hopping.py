from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.baseline import accounts
from vedette.detectors.account_history import with_novelty
from vedette.detectors.account_words import linking_names
from vedette.detectors.detector import LATERAL_MOVEMENT, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity


@dataclass(frozen=True)
class AccountHopping(Detector):
    """In hosts' logs, one account enters several hosts that it has not used, in a short time.

    That is medium for an account whose few usual hosts are known, or where it goes from each host
    on to the next. Otherwise it is low, for a deployment's first run in view looks the same.
    """

    id = "account-hopping"
    kind = "lateral-movement"
    tactic = LATERAL_MOVEMENT
    techniques = ("T1021", "T1078")
    tables = (Table.AUTH, Table.ACTION)
    key = ("account",)
    quiet_seconds = 3600
    harmless = "An administrator or a tool that takes on new machines."
    advice = "Ask the account's owner, and look at what it did on each host."

    hosts: float = threshold(4, "new hosts", "A new task brings a person to two or three.")
    hops: float = threshold(
        3, "new hosts, each entered from the last", "A jump host and its target are two."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        sessions = accounts.sessions(events).remove(pl.col("service").is_in(["console", "api"]))
        if sessions["host"].n_unique() < min(self.hosts, self.hops):
            return
        rows = with_novelty(sessions, context).filter("new_host")
        src, dst = pl.col("src"), pl.col("dst")
        rows = in_episodes(rows.with_columns(src.fill_null(dst)), self.key, self.quiet_seconds)
        goes_on = (src == dst.shift()) | (src == pl.col("host").shift().str.extract(r"^[^.]*", 0))
        steps = (goes_on.fill_null(False).not_().cum_sum()).unique_counts().max()
        for episode in measured(
            where(rows, (pl.len() >= self.hosts) | (steps >= self.hops)),
            self.key,
            user=pl.first("user"),
            services=commonest(pl.col("service")),
            path=dst.head(10),
            hops=steps,
            earlier_days=pl.first("days"),
            usual_hosts=pl.first("hosts"),
        ):
            user, hosts, days = episode["user"], episode.targets, episode["earlier_days"]
            is_chain = episode["hops"] >= self.hops
            is_unlike = (
                days >= accounts.LEAST_DAYS and episode["usual_hosts"] < episode.target_count
            )
            episode.measures.update(
                accounts=linking_names([user], episode["services"][0], hosts), reached=hosts
            )
            past = "No earlier day of its logins is known."
            if days:
                usual = count(episode["usual_hosts"], "host")
                past = f"It had used {usual} on {count(days, 'earlier day')}."
            yield self.finding(
                episode,
                f"{user} logged in to {episode.whom} that it had not used",
                f"Entered {listing(episode['path'], 4, episode.target_count)} in {episode.length}"
                f"{', going on from one to the next' if is_chain else ''}. {past}",
                Severity.MEDIUM if is_chain or is_unlike else Severity.LOW,
            )
