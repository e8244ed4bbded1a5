from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.baseline.accounts import account
from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector
from vedette.detectors.episodes import commonest, in_episodes, measured
from vedette.events.addresses import subnet
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity


@dataclass(frozen=True)
class StolenKey(Detector):
    """A key that AWS issued to one machine is used elsewhere, while the machine goes on.

    Calls through a VPC endpoint, and those that AWS's services make with it, are left out.
    """

    id = "stolen-key"
    kind = "account-compromise"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1552.005",)
    tables = (Table.ACTION,)
    key = ("machine", "src")
    quiet_seconds = 21_600
    harmless = "A machine that is given a new public address, or goes out by several gateways."
    advice = "Revoke the role's sessions, and find out how the machine's key was read."

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        src = pl.col("src")
        calls = events[Table.ACTION].filter(pl.col("session").str.contains("^i-[0-9a-f]+ ASIA"))
        rows = calls.drop_nulls(["src", "user"]).sort("time", "offset").collect()
        if rows.is_empty():
            return
        home, machine = pl.col("home"), pl.col("session").str.extract(r"^\S+", 0)
        rows = rows.with_columns(machine=machine, home=src.first().over(machine), account=account())
        is_home = subnet(src) == subnet(home)
        # A machine that is stopped and started has a new address and key, and leaves the old ones.
        is_shared = is_home.any().over("session") | (
            pl.col("time") < pl.col("time").filter(is_home).max().over("machine")
        )
        rows = rows.filter(~is_home, is_shared, src.str.contains(":") == home.str.contains(":"))
        for episode in measured(
            in_episodes(rows, self.key, self.quiet_seconds),
            self.key,
            role=pl.first("user"),
            machine=pl.first("machine"),
            first_address=home.first(),
            calls=pl.len(),
            operations=commonest(pl.col("operation")),
            accounts=commonest(pl.col("account")),
        ):
            yield self.finding(
                episode,
                f"{episode.who} used the key of machine {episode['machine']}",
                f"Made {count(episode['calls'], 'call')} ({listing(episode['operations'])}) as"
                f" {episode['role']}, though the machine is at {episode['first_address']}.",
                Severity.HIGH,
            )
