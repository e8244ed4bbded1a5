from collections.abc import Iterator
from dataclasses import dataclass

from vedette.detectors.detector import Context, Detector, threshold
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.results import Finding


@dataclass(frozen=True)
class Sigma(Detector):
    """Matches of the [Sigma rules](sigma.md) that `--rules` names.

    A rule's level is the severity, and its tags give the tactic and techniques. Its repeats on a
    host, or by a source, are one finding. Below medium, all outside sources of a rule are one.
    """

    id = "sigma"
    kind = "signature"
    tactic = ""
    techniques = ()
    tables = (
        *(Table.LOG, Table.ACTION, Table.AUTH, Table.HTTP, Table.DNS),
        *(Table.TLS, Table.FLOW, Table.SMB, Table.RPC, Table.TICKET),
    )
    key = ("rule", "party")
    quiet_seconds = 32 * 86400  # what a monthly job sets off is still one finding
    harmless = "A rule that is broader than its name; the finding has those that its author knows."
    advice = "Check the values that matched, and what else the host and account did at that time."

    matches: float = threshold(1, "matches", "One match of a good rule is enough.")

    @classmethod
    def habits(cls, finding: Finding) -> set[str]:
        evidence = finding.evidence
        if (
            evidence["source_count"] > 1
            or evidence["target_count"] > 1
            or evidence.get("is_probing")
        ):
            return set()
        return {" ".join([cls.id, evidence["rule_id"], *finding.sources, *finding.targets])}

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        if rules := context.rules.sigma:
            from vedette.detectors.sigma_findings import findings

            yield from findings(self, rules, events, context.site, self.matches)
