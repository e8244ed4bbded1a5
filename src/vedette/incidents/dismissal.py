"""Findings like those that people marked false, which a model from `train CASE` makes low.

Likeness is narrow, so that a verdict on one thing hides no other: the same detector and rule, the
same parties or habit, and no more severe.
"""

from collections.abc import Iterable, Mapping

from vedette.detectors.catalogue import DETECTORS
from vedette.incidents.corroboration import OPINIONS
from vedette.incidents.parties import entered
from vedette.incidents.suppression import as_usual
from vedette.results import FLOW_MODEL_ID, Finding, Severity

Dismissed = Mapping[str, Severity]


def dismissed_by(false: Iterable[Finding], real: Iterable[Finding]) -> dict[str, Severity]:
    """What is also like a real finding is not learned."""
    doubtful = {name for each in real for names in _likenesses(each) for name in names}
    learned: dict[str, Severity] = {}
    for finding in false:
        for name in _likenesses(finding)[0] - doubtful:
            learned[name] = max(_own_severity(finding), learned.get(name, Severity.INFO))
    return dict(sorted(learned.items()))


def is_dismissed(finding: Finding, dismissed: Dismissed) -> bool:
    severity = _own_severity(finding)
    return any(
        names and all(name in dismissed and severity <= dismissed[name] for name in names)
        for names in _likenesses(finding)
    )


def with_dismissals(findings: list[Finding], dismissed: Dismissed) -> list[Finding]:
    return [
        as_usual(each, "Its like was marked false.", lowered_from=each.severity.value)
        if "usual" not in each.evidence and is_dismissed(each, dismissed)
        else each
        for each in findings
    ]


def _likenesses(finding: Finding) -> list[set[str]]:
    """Each way to describe it, the narrowest first. All the names of one way must be known."""
    detector, evidence = DETECTORS.get(finding.detector), finding.evidence
    if detector and (habits := detector.habits(finding)):
        return [habits]
    what = FLOW_MODEL_ID if finding.detector in OPINIONS else finding.detector
    what += f" rule {finding.rule}" if finding.rule else ""
    what += " got in" if entered(finding) else ""
    if evidence.get("source_count", 1) > 1:
        return [{f"{what} from many to {target}" for target in finding.targets}]
    to_many = {f"{what} from {source} to many" for source in finding.sources[:1]}
    if evidence.get("target_count", 1) > 1:
        return [to_many]
    return [
        {f"{what} from {s} to {t}" for s in finding.sources[:1] for t in finding.targets[:1]},
        to_many,
    ]


def _own_severity(finding: Finding) -> Severity:
    """At most what its detector gave it, before anything lifted, raised or lowered it."""
    if "lowered_from" in finding.evidence:
        return Severity(finding.evidence["lowered_from"])
    if "lifted" in finding.evidence:
        return Severity.LOW
    is_raised = "corroborated_by" in finding.evidence and finding.severity == Severity.HIGH
    return Severity.MEDIUM if is_raised else finding.severity
