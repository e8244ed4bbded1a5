"""Linked findings as ranked incidents, each with a title, a severity and what to do next."""

from vedette.events.site import Site
from vedette.events.tables import Table
from vedette.incidents import chains
from vedette.incidents.corroboration import corroborated
from vedette.incidents.host_names import HostNames
from vedette.incidents.linking import CROWD, Story, linked
from vedette.incidents.parties import is_alarm
from vedette.incidents.telling import Telling, of_attack, of_probing
from vedette.results import Finding, Incident, Severity, overlap, stable_id


def incidents_of(findings: list[Finding], site: Site) -> list[Incident]:
    if not findings:
        return []
    findings = _with_bursts_explained(findings, site)
    parties = {party for each in findings for party in each.sources + each.targets}
    names = HostNames(site.events[Table.DHCP], parties)
    incidents = []
    for story, is_probing in linked(findings, site):
        if is_probing and len({s for each in story for s in each.sources}) >= CROWD:
            incidents.append(_incident(story, of_probing(story), [], names))
            continue
        story = corroborated(_without_echoes(story))
        if not is_probing:
            story = chains.lifted(story)
        stages = chains.stages(story)
        telling = of_probing(story) if is_probing and len(stages) > 1 else of_attack(story, site)
        incidents.append(_incident(story, telling, stages, names))
    return sorted(incidents, key=rank)


def rank(incident: Incident) -> tuple[object, ...]:
    """The most severe first; then by stages, then by kinds of alarm; then the earliest."""
    kinds = {finding.kind for finding in incident.findings if is_alarm(finding)}
    stages = max(len(incident.stages), 1)
    return -incident.severity.rank, -stages, -len(kinds), incident.start, incident.id


def _with_bursts_explained(findings: list[Finding], site: Site) -> list[Finding]:
    """An attack fills its target's log, which is no second alarm."""
    alarms = [each for each in findings if is_alarm(each) and each.kind != "log-anomaly"]

    def is_explained(finding: Finding) -> bool:
        signs = {each["sign"] for each in finding.evidence["departures"] if each["is_alarming"]}
        hosts = {site.addresses.get(name, name) for name in finding.sources}
        return signs == {"rate"} and any(
            overlap(each, finding) and hosts & set(each.targets) for each in alarms
        )

    return [
        each.model_copy(update={"severity": Severity.LOW})
        if each.kind == "log-anomaly" and is_explained(each)
        else each
        for each in findings
    ]


def _without_echoes(story: Story) -> Story:
    """A low anomaly during an alarm only says again that something happened."""
    alarms = [each for each in story if is_alarm(each)]
    return [
        each
        for each in story
        if each.kind != "anomaly"
        or is_alarm(each)
        or not any(overlap(alarm, each) for alarm in alarms)
    ]


def _incident(story: Story, telling: Telling, stages: list[str], names: HostNames) -> Incident:
    return Incident(
        id=stable_id("incident", story[0].id),
        **telling._asdict(),
        stages=stages,
        start=story[0].start,
        end=max(finding.end for finding in story),
        host_names={
            party: name
            for finding in story
            for party in finding.sources + finding.targets
            if (name := names.at(party, finding.start))
        },
        findings=story,
    )
