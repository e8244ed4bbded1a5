"""An incident told by ATT&CK stage, and incidents laid along time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vedette.incidents.parties import is_alarm
from vedette.outputs.pages.charts import Lane, Lanes, Period, Series, spans
from vedette.outputs.pages.graph import Graph, graph_of
from vedette.outputs.terminal import weightiest
from vedette.phrases import span
from vedette.results import Finding, Incident, Severity

_NO_STAGE = "Supporting signs"


@dataclass(frozen=True)
class Stage:
    name: str
    severity: Severity
    findings: list[Finding]


@dataclass(frozen=True)
class Story:
    incident: Incident
    stages: list[Stage]
    untold: list[Finding]  # those that the stages have no room for, the worst first
    graph: Graph | None
    timeline: Lanes | None

    @property
    def told(self) -> list[Finding]:
        return [finding for stage in self.stages for finding in stage.findings]


def story_of(incident: Incident, most_findings: int) -> Story:
    told = weightiest(incident.findings, most_findings)
    ids = {each.id for each in told}
    untold = [each for each in incident.findings if each.id not in ids]
    alarms = [*filter(is_alarm, incident.findings)] or incident.findings
    period = _period(incident.findings)
    lanes = [Lane(each.name, _spans(period, each.findings)) for each in _staged(incident.findings)]
    return Story(
        incident,
        _staged(told),
        sorted(untold, key=lambda each: -each.severity.rank),
        graph_of(alarms, incident.host_names),
        Lanes("", lanes, period.ticks()) if len(incident.findings) > 1 else None,
    )


def timeline_of(incidents: Sequence[Incident], link: Callable[[str], str]) -> Lanes:
    period = _period(incidents)
    lanes = [
        Lane(
            each.title,
            [spans(period, [*map(_seconds, each.findings)], each.severity)],
            *(lasted(each), link(each.id), each.severity),
        )
        for each in incidents
    ]
    return Lanes("", lanes, period.ticks())


def lasted(timed: Incident | Finding) -> str:
    return span((timed.end - timed.start).total_seconds())


def _staged(findings: Sequence[Finding]) -> list[Stage]:
    by_tactic = defaultdict(list)
    for finding in sorted(findings, key=lambda each: (not each.tactic, each.start)):
        by_tactic[finding.tactic].append(finding)
    unstaged = _NO_STAGE if len(by_tactic) > 1 else "Findings"
    return [
        Stage(tactic or unstaged, max(each.severity for each in own), own)
        for tactic, own in by_tactic.items()
    ]


def _period(timed: Sequence[Incident | Finding]) -> Period:
    first, last = min(each.start for each in timed), max(each.end for each in timed)
    return Period.around(first.timestamp(), last.timestamp())


def _seconds(finding: Finding) -> tuple[float, float]:
    return finding.start.timestamp(), finding.end.timestamp()


def _spans(period: Period, findings: Sequence[Finding]) -> list[Series]:
    times = defaultdict(list)
    for each in findings:
        times[each.severity].append(_seconds(each))
    return [spans(period, times[severity], severity) for severity in Severity if severity in times]
