from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from vedette.baseline.accounts import account
from vedette.detectors.detector import PERSISTENCE, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured
from vedette.detectors.signs import has
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import listing
from vedette.results import Finding, Severity

_GROUPS = r"^(?:sudo|wheel|admins?|root|administrators|AdministratorAccess|IAMFullAccess)$"
# By number, since names are translated: administrators; account, server and backup operators;
# and the admins of a domain, its schema and its forest.
_GROUP_IDS = r"^S-1-5-32-5(?:44|48|49|51)$|^S-1-5-21-.*-5(?:12|18|19)$"
_NOBODY = r"^S-1-1-0$|^S-1-5-(?:7|11|19|20)$|-501$|^(?:nobody|www-data|apache|nginx|daemon|guest)$"
_AT_WORK = timedelta(hours=12)  # a session can last a working day


@dataclass(frozen=True)
class PrivilegedAccount(Detector):
    """An account is made an administrator, on Linux, Windows or AWS.

    It is high for a second account with user id 0, and for a guest or a service's account. It is
    medium for an account that has just been created. It is low for an older one, and where no
    person is seen at work, as when a machine sets itself up.
    """

    id = "privileged-account"
    kind = "host-behaviour"
    tactic = PERSISTENCE
    techniques = ("T1136", "T1098")
    tables = (Table.ACTION, Table.AUTH)
    key = ("dst", "subject")
    quiet_seconds = 3600
    harmless = "A new administrator's first day."
    advice = "Find the request for this account. If there is none, disable it."

    hours: float = threshold(
        24, "hours for which an account is new", "Intruders do both at once; promotions come later."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        action, subject, detail = pl.col("action"), pl.col("subject"), pl.col("detail")
        changes = events[Table.ACTION].filter(
            action.is_in(["create-account", "add-to-group", "set-user-id"]), "success"
        )
        if (rows := changes.drop_nulls("subject").sort("time", "offset").collect()).is_empty():
            return
        is_creation = action == "create-account"
        # Windows adds an account to a group by its id, which its creation gave with the name.
        names = rows.filter(is_creation, has("detail", "^S-1-")).select("detail", "subject")
        is_root = (is_creation & has("detail", "^UID=0,")) | (
            (action == "set-user-id") & (detail == "0")
        )
        is_granted = (action == "add-to-group") & (
            has("detail", _GROUPS) | has("operation", _GROUP_IDS)
        )
        created = pl.when(is_creation).then("time").forward_fill().over("subject")
        rows = (
            rows.with_columns(subject.replace(dict(names.iter_rows())) if len(names) else subject)
            .with_columns(is_new=(pl.col("time") - created).dt.total_seconds() <= self.hours * 3600)
            .filter(is_root | is_granted)
            .with_columns(is_root=is_root, src=pl.coalesce("src", "dst"), account=account())
        )
        if rows.is_empty():
            return
        is_person = ~has("user", r"\$$|^(?:system|root)$") & pl.col("user").is_not_null()
        rows = rows.join_asof(
            _people(events), on="time", by="host", tolerance=_AT_WORK, check_sortedness=False
        )
        for episode in measured(
            in_episodes(rows, self.key, self.quiet_seconds),
            self.key,
            groups=commonest(detail.filter(~pl.col("is_root"))),
            by=commonest(pl.when(is_person).then("user").otherwise("at_work")),
            accounts=commonest(pl.col("account").filter(is_person)),
            is_new=pl.col("is_new").any(),
            is_root=pl.col("is_root").any(),
            is_nobody=has("subject", _NOBODY).any(),
        ):
            name, by = episode.key[1], listing(episode["by"])
            how = (
                "was given user id 0"
                if episode["is_root"]
                else f"was put in {listing(episode['groups'])}"
            )
            severity = Severity.MEDIUM if episode["is_new"] and by else Severity.LOW
            yield self.finding(
                episode,
                f"{'New account ' if episode['is_new'] else ''}{name} became an administrator"
                f" of {episode.whom}",
                f"It {'was created and ' if episode['is_new'] else ''}{how}"
                f"{f', with {by} at work' if by else ', with no person seen at work'}.",
                Severity.HIGH if episode["is_root"] or episode["is_nobody"] else severity,
                targets=[*episode.targets, name],
            )


def _people(events: Events) -> pl.DataFrame:
    """The shadow tools do not say who ran them, so go by who last logged in or used sudo."""
    logins = events[Table.AUTH].filter("success", pl.col("service") == "ssh")
    switches = events[Table.ACTION].filter(pl.col("action").is_in(["sudo", "su"]))
    seen = pl.concat(rows.select("time", "host", at_work="user") for rows in (logins, switches))
    return seen.drop_nulls().sort("time").collect()
