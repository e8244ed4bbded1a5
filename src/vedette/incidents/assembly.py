"""Linked findings as ranked incidents, each with a title, a severity and what to do next."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from vedette.detectors.catalogue import DETECTORS
from vedette.events.site import Site
from vedette.events.tables import Table
from vedette.incidents import chains
from vedette.incidents.corroboration import corroborated
from vedette.incidents.host_names import HostNames
from vedette.incidents.linking import Story, linked
from vedette.incidents.parties import actors, entered, is_alarm, taken
from vedette.phrases import count, listing, one_or_count
from vedette.results import Finding, Incident, Severity, stable_id

_MOST_HOSTS = 10
_CROWD = 3  # of outside sources; from so many on, it is the internet's background
_PROBING_ADVICE = (
    "Any exposed host gets this, and nothing was seen to succeed. Close the ports that need not be"
    " open, and require keys on those that take logins."
)


class _Telling(NamedTuple):
    title: str
    severity: Severity
    advice: str


def incidents_of(findings: list[Finding], site: Site) -> list[Incident]:
    """The most severe first; then by stages, then by kinds of alarm; then the earliest."""
    if not findings:
        return []
    parties = {party for each in findings for party in each.sources + each.targets}
    names = HostNames(site.events[Table.DHCP], parties)
    incidents = []
    for story, is_probing in linked(findings, site):
        if is_probing and len({s for each in story for s in each.sources}) >= _CROWD:
            incidents.append(_incident(story, _background(story), [], names))
            continue
        story = corroborated(_without_echoes(story))
        if not is_probing:
            story = chains.lifted(story)
        stages = [] if is_probing else chains.stages(story)
        incidents.append(_incident(story, _attack(story, stages, site), stages, names))
    return sorted(
        incidents,
        key=lambda i: (
            *(-i.severity.rank, -max(len(i.stages), 1)),
            *(-len({f.kind for f in i.findings if is_alarm(f)}), i.start, i.id),
        ),
    )


def _without_echoes(story: Story) -> Story:
    """A low anomaly during an alarm only says again that something happened."""
    alarms = [each for each in story if is_alarm(each)]
    return [
        each
        for each in story
        if each.kind != "anomaly"
        or is_alarm(each)
        or not any(alarm.start <= each.end and each.start <= alarm.end for alarm in alarms)
    ]


def _incident(story: Story, telling: _Telling, stages: list[str], names: HostNames) -> Incident:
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


def _background(story: Story) -> _Telling:
    sources = {source for each in story for source in each.sources}
    targets = list(Counter(target for each in story for target in each.targets))
    title = f"{count(len(sources), 'outside source')} probed {one_or_count(targets, 'host')}"
    return _Telling(title, max(each.severity for each in story), _PROBING_ADVICE)


def _attack(story: Story, stages: list[str], site: Site) -> _Telling:
    lead = max(story, key=lambda f: (bool(entered(f)), f.severity.rank, bool(f.tactic)))
    title, advice = lead.title, DETECTORS[lead.detector].advice
    severity = chains.severity(story) if stages else lead.severity
    alarms = [finding for finding in story if is_alarm(finding)]
    hosts = [host for each in alarms for host in taken(each)]
    if len(stages) > 1:
        acting = dict.fromkeys(each.sources[0] for each in alarms if actors(each))
        hosts = list(dict.fromkeys([*filter(site.has, acting), *hosts]))
        if hosts and not entered(lead):
            title = f"Attack on {listing(hosts)}: {', then '.join(stages).lower()}"
    elif lead.kind != "flood" and not entered(lead):  # a flood's title names no source
        told = alarms or story
        others = {actor for each in told for actor in actors(each)} - set(lead.sources)
        title += f", as did {count(len(others), 'other source')}" if others else ""
    if hosts and (entered(lead) or len(stages) > 1):
        password = ", and change the guessed password" if entered(lead) else ""
        hosts = list(dict.fromkeys(hosts))
        advice = f"Cut {listing(hosts, _MOST_HOSTS)} off from the network, keep the logs{password}."
        advice = advice if password else advice.replace(", keep", " and keep")
    if pivot := next(_pivots(alarms), None):
        title, severity = (
            "{} broke into {} and attacked from there".format(*pivot),
            Severity.CRITICAL,
        )
    return _Telling(title, severity, advice)


def _pivots(alarms: Story) -> Iterator[tuple[str, str]]:
    """Each intruder, with a host that it entered and that attacked afterwards."""
    for break_in in filter(entered, alarms):
        since = datetime.fromisoformat(break_in.evidence["entered_at"])
        later = {
            a for each in alarms if each is not break_in and each.end > since for a in actors(each)
        }
        yield from ((break_in.sources[0], host) for host in entered(break_in) if host in later)
