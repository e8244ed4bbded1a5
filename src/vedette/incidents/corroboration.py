"""A flow model raises the findings that it agrees with."""

from collections import defaultdict

from vedette.detectors.anomaly import Anomaly
from vedette.detectors.flow_model import FlowModel
from vedette.detectors.user_model import UserModel
from vedette.incidents.parties import is_alarm
from vedette.results import Finding, Severity, overlap

OPINIONS = (FlowModel.id, UserModel.id)
_RAISED = {Severity.LOW: Severity.MEDIUM, Severity.MEDIUM: Severity.HIGH}


def corroborated(findings: list[Finding]) -> list[Finding]:
    opinions: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.detector in OPINIONS and "usual" not in finding.evidence:
            opinions[finding.sources[0]].append(finding)
    return [_with_opinion(finding, opinions.get(finding.sources[0], [])) for finding in findings]


def agrees(opinion: Finding, finding: Finding) -> bool:
    return overlap(opinion, finding) and not set(opinion.targets).isdisjoint(finding.targets)


def _with_opinion(finding: Finding, opinions: list[Finding]) -> Finding:
    # An anomaly is an opinion too. What the baseline knows, or a case has kept, is settled.
    is_settled = "usual" in finding.evidence or "corroborated_by" in finding.evidence
    is_open = finding.detector not in (*OPINIONS, Anomaly.id) and not is_settled
    for opinion in opinions if is_open else ():
        if agrees(opinion, finding):
            # A weak sign and a model that knows another network do not make an alarm.
            may_raise = is_alarm(finding) or is_alarm(opinion)
            changes = {
                "severity": _RAISED.get(finding.severity, finding.severity)
                if may_raise
                else finding.severity,
                "evidence": finding.evidence | {"corroborated_by": opinion.id},
            }
            return finding.model_copy(update=changes)
    return finding
