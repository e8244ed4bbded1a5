from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import habits
from vedette.detectors.detector import CREDENTIAL_ACCESS, Context
from vedette.detectors.episodes import in_episodes, measured
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count
from vedette.results import Finding, Severity

_PULL, _LOOK_UPS = "DRSGetNCChanges", ("DRSCrackNames", "DRSDomainControllerInfo")
_KERBEROS_PORT = 88


@dataclass(frozen=True)
class DirectoryReplication(habits.Movement):
    """A host that is no domain controller asks one for the directory, password hashes included.

    A host counts as a controller when it answers Kerberos or replication calls. Since the evidence
    may not show that, the finding is low unless the source first looked names up on the same
    connection: DCSync tools must, and controllers know them. Then it is high, unless it is a habit.
    """

    id = "directory-replication"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1003.006",)
    tables = (Table.RPC, Table.FLOW)
    key = ("src",)
    harmless = "A server that copies accounts to a cloud directory, or a password audit."
    advice = "If nobody expects this, treat every password in the domain as known, krbtgt's first."

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        operation = pl.col("operation")
        calls = events[Table.RPC].filter(interface="drsuapi").collect()
        if _PULL not in calls["operation"]:
            return
        key_servers = events[Table.FLOW].filter(pl.col("dst_bytes") > 0, dst_port=_KERBEROS_PORT)
        controllers = pl.concat([calls["dst"], key_servers.select("dst").unique().collect()["dst"]])
        pulls = (
            calls.with_columns(look_ups=operation.is_in(_LOOK_UPS).sum().over("uid"))
            .filter(operation == _PULL, ~pl.col("src").is_in(controllers.unique().implode()))
            .sort("time")
            .with_columns(earlier_days=habits.earlier_days(self.key))
        )
        for episode in measured(
            in_episodes(pulls, self.key, self.quiet_seconds),
            self.key,
            requests=pl.len(),
            refused=pl.col("success").eq_missing(False).sum(),
            look_ups=pl.col("look_ups").max(),
            earlier_days=pl.col("earlier_days").min(),
        ):
            reason = (
                f"Made {count(episode['requests'], 'replication request')} in {episode.length},"
                " and was not seen to serve as a domain controller."
            )
            severity = Severity.LOW
            if episode["earlier_days"] >= self.earlier_days:
                reason += f" {habits.as_before(episode)}"
            elif episode["look_ups"]:
                reason += f" It made {count(episode['look_ups'], 'look-up')} too, as DCSync does."
                severity = Severity.HIGH
            episode.measures["reached"] = []
            title = f"{episode.who} asked {episode.whom} for the domain's password hashes"
            yield self.finding(episode, title, reason, severity)
