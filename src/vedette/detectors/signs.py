"""What detectors share that look for single, telling actions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from vedette.baseline.accounts import account
from vedette.detectors.detector import LATERAL_MOVEMENT, Context, Detector
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_MOST_LETTERS = 160


@dataclass(frozen=True)
class Sign:
    """Rows of `action` for which something `holds`, with at `least` so many subjects."""

    words: str  # what was done, after "Someone"
    tactic: str
    technique: str
    severity: Severity
    actions: tuple[str, ...]
    holds: pl.Expr
    least: int = 1


def has(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).str.contains(f"(?is){pattern}").fill_null(False)


@dataclass(frozen=True)
class SignDetector(Detector):
    """Of its signs, the first that fits an action has it."""

    tables: ClassVar[tuple[Table, ...]] = (Table.ACTION,)
    key: ClassVar[tuple[str, ...]] = ("dst", "actor", "sign")
    quiet_seconds = 3600

    @classmethod
    def habits(cls, finding: Finding) -> set[str]:
        doers = finding.evidence["programs"] or finding.evidence["users"] or [""]
        return {f"{cls.id} {finding.targets[0]} {finding.evidence['sign']} {d}" for d in doers}

    def signs(self) -> Sequence[Sign]:
        raise NotImplementedError

    def actions(self, events: Events) -> pl.LazyFrame:
        """With the `actor` whom a finding is about: the remote host, or else this one."""
        is_local = pl.col("src").str.contains(r"^127\.|^::1$")
        remote = pl.when(~is_local).then("src")
        return events[Table.ACTION].with_columns(actor=pl.coalesce(remote, "dst"), src=remote)

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        actions = self.actions(events)
        if not (present := set(actions.select(pl.col("action").unique()).collect()["action"])):
            return
        signs = self.signs()
        plans = [
            actions.filter(pl.col("action").is_in(sign.actions))
            .filter(sign.holds)
            .with_columns(sign=n)
            for n, sign in enumerate(signs)
            if present.intersection(sign.actions)
        ]
        if not plans or (rows := pl.concat(plans).collect()).is_empty():
            return
        rows = rows.filter(pl.struct("file", "offset").is_first_distinct()).with_columns(
            src=pl.coalesce("src", "actor"),
            least=pl.col("sign").replace_strict({n: sign.least for n, sign in enumerate(signs)}),
            account=account(),
        )
        rows = in_episodes(rows, self.key, self.quiet_seconds)

        def sample(name: str) -> pl.Expr:
            return commonest(pl.col(name).str.head(_MOST_LETTERS), 3)

        for episode in measured(
            where(rows, pl.col("subject").n_unique() >= pl.first("least")),
            self.key,
            sign=pl.first("sign"),
            times=pl.len(),
            denied=(~pl.col("success")).sum(),
            subject_count=pl.col("subject").drop_nulls().n_unique(),
            accounts=commonest(pl.col("account").filter(is_personal())),
            **{
                f"{name}s": sample(name)
                for name in ("user", "program", "operation", "subject", "detail")
            },
        ):
            yield self._told(episode, signs[episode["sign"]])

    def _told(self, episode: Episode, sign: Sign) -> Finding:
        episode.measures["sign"] = sign.words
        is_remote = episode.sources != episode.targets
        extras: dict[str, Any] = {"tactic": sign.tactic, "techniques": [sign.technique]}
        if is_remote and sign.tactic == LATERAL_MOVEMENT:
            episode.measures["reached"] = episode.targets
            extras["kind"] = "lateral-movement"
        who = listing(episode["users"], 1) or (episode.who if is_remote else "Someone")
        reason = f"{self.account_of(episode)}."
        if episode["times"] > 1:
            reason += f" {count(episode['times'], 'time')} in {episode.length}."
        if denied := episode["denied"]:
            reason += f" {'It was' if denied == episode['times'] else f'{denied:,} were'} denied."
        title = f"{who} {sign.words} ({episode.whom})"
        return self.finding(episode, title, reason, sign.severity, **extras)

    def account_of(self, episode: Episode) -> str:
        """The particulars, as the log has them."""
        program, detail = listing(episode["programs"], 2), listing(episode["details"], 1)
        target = listing(episode["subjects"], 2, episode["subject_count"])
        told = f"{f' with {program}' if program else ''}{f' to {target}' if target else ''}"
        if told:
            return f"It was done{told}{f', and the log records: {detail}' if detail else ''}"
        return f"The log records: {detail}" if detail else "The log gives no particulars"


def is_personal() -> pl.Expr:
    """Every host has accounts of these names, so they tie nothing together."""
    is_common = has("user", r"\$$|^(?:system|root|(?:local|network) service|anonymous logon)$")
    return ~is_common | (pl.col("account") != pl.col("user"))
