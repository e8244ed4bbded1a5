"""One attack, one incident: gathers findings that share a party and are close in time."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from vedette.results import Finding, Severity

LINKED_WITHIN = timedelta(hours=6)
_MOST_ACTORS = 3  # the sources of a larger finding are a crowd, and may be forged


def actors(finding: Finding) -> list[str]:
    return finding.sources if len(finding.sources) <= _MOST_ACTORS else []


def entered(finding: Finding) -> list[str]:
    """The hosts that the finding shows were broken into."""
    return list(finding.evidence.get("entered", ()))


def _links(finding: Finding) -> Iterator[tuple[str, ...]]:
    """A host that was broken into acts for the intruder from then on."""
    for host in (*actors(finding), *entered(finding)):
        yield "actor", host
    # Many sources doing the same to one host, as on any exposed one, are one matter.
    if len(finding.targets) == 1 and finding.severity >= Severity.MEDIUM and not entered(finding):
        yield "target", finding.kind, finding.targets[0]


def linked(findings: list[Finding]) -> list[list[Finding]]:
    """Groups of findings, each in order of time."""
    findings = sorted(findings, key=lambda finding: (finding.start, finding.id))
    leaders = list(range(len(findings)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    latest: dict[tuple[str, ...], int] = {}
    for index, finding in enumerate(findings):
        for link in _links(finding):
            earlier = latest.setdefault(link, index)
            if finding.start - findings[earlier].end <= LINKED_WITHIN:
                leaders[leader(index)] = leader(earlier)
            if finding.end >= findings[earlier].end:
                latest[link] = index

    groups: dict[int, list[Finding]] = defaultdict(list)
    for index, finding in enumerate(findings):
        groups[leader(index)].append(finding)
    return list(groups.values())
