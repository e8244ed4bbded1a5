from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from vedette.detectors.detector import (
    COMMAND_AND_CONTROL,
    CREDENTIAL_ACCESS,
    DISCOVERY,
    IMPACT,
    INITIAL_ACCESS,
    LATERAL_MOVEMENT,
    RECONNAISSANCE,
    Context,
    Detector,
    threshold,
)
from vedette.detectors.episodes import commonest, in_episodes, measured, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

# By words in the descriptions of Suricata's classification.config; the first that fits counts.
_TACTICS = {
    "trojan|command and control|c2|malware": COMMAND_AND_CONTROL,
    "privilege|web application attack|exploit|executable code": INITIAL_ACCESS,
    "login|password|credential": CREDENTIAL_ACCESS,
    "scan|attempted information leak": RECONNAISSANCE,
    "denial of service|mining": IMPACT,
}
_FROM_INSIDE = {INITIAL_ACCESS: LATERAL_MOVEMENT, RECONNAISSANCE: DISCOVERY}
_NO_ATTACK = r"(?i)^(?:ET(?:PRO)? (?:INFO|POLICY|HUNTING|GAMES|CHAT|P2P)|SURICATA) "


@dataclass(frozen=True)
class SensorAlert(Detector):
    """Suricata's alerts, from its EVE log. The repeats of a rule by one source are one finding.

    Priority 1 is medium, and high where one of the site's hosts shows malware; 2 is low, and the
    rest is info. Rules on policy, on protocol errors or for information are low at most. Below
    medium, all outside sources of a rule are one finding.
    """

    id = "sensor-alert"
    kind = "signature"
    tactic = ""
    techniques = ()
    tables: ClassVar[tuple[Table, ...]] = (Table.ALERT,)
    key = ("rule_id", "party")
    quiet_seconds = 6 * 3600
    harmless = "A rule that is broader than its name."
    advice = "Read the rule, and look at the alert's packet or payload in the sensor's log."

    whose: ClassVar[str] = "Suricata's rule"

    alerts: float = threshold(1, "alerts", "One match of a good rule is enough.")

    def more_measures(self) -> dict[str, pl.Expr]:
        return {}

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        rows = events[self.tables[0]].collect()
        if rows.is_empty():
            return
        category, priority, src = map(pl.col, ("category", "priority", "src"))
        guessed = pl.coalesce(
            pl.when(category.str.contains(f"(?i){words}")).then(pl.lit(tactic))
            for words, tactic in _TACTICS.items()
        )
        is_no_attack = pl.col("signature").str.contains(_NO_ATTACK) | category.str.contains(
            "Privacy"
        )
        rows = rows.with_columns(
            is_ours=context.site.is_ours(rows["src"]),
            is_at_ours=context.site.is_ours(rows["dst"]),
            is_no_attack=is_no_attack.fill_null(False),
        ).with_columns(
            is_urgent=(priority == 1).fill_null(False) & ~pl.col("is_no_attack"),
            tactic=pl.when(~pl.col("is_no_attack")).then(pl.coalesce("tactic", guessed)),
        )
        rows = rows.with_columns(party=pl.when(pl.col("is_ours") | pl.col("is_urgent")).then(src))
        for episode in measured(
            where(in_episodes(rows, self.key, self.quiet_seconds), pl.len() >= self.alerts),
            self.key,
            **{name: pl.min(name) for name in ("rule_id", "signature", "category", "priority")},
            count=pl.len(),
            ports=commonest(pl.format("{}/{}", "dst_port", "protocol")),
            techniques=pl.col("techniques").first(),
            tactic=pl.min("tactic"),
            is_ours=pl.col("is_ours").all(),
            is_within=(pl.col("is_ours") & pl.col("is_at_ours")).all(),
            is_urgent=pl.col("is_urgent").all(),
            **self.more_measures(),
        ):
            tactic, techniques, is_ours, is_within, is_urgent = map(
                episode.measures.pop, ("tactic", "techniques", "is_ours", "is_within", "is_urgent")
            )
            severity = Severity.LOW if (episode["priority"] or 3) <= 2 else Severity.INFO
            if is_urgent:
                is_malware = is_ours and tactic == COMMAND_AND_CONTROL
                severity = Severity.HIGH if is_malware else Severity.MEDIUM
            signature = episode["signature"] or f"rule {episode['rule_id']}"
            often = f"{count(episode['count'], 'time')} in {episode.length}"
            often = "once" if episode["count"] == 1 else often
            yield self.finding(
                episode,
                f"{episode.who} set off {signature}",
                f"{self.whose} {episode['rule_id']} matched {often}, towards {episode.whom}"
                + (f" on {listing(episode['ports'])}." if episode["ports"] else ".")
                + (f" Named: {listing(names)}." if (names := episode.measures.get("names")) else "")
                + (f" Its class: {episode['category']}." if episode["category"] else ""),
                severity,
                tactic=(_FROM_INSIDE.get(tactic, tactic) if is_within else tactic) or "",
                techniques=techniques or [],
            )
