"""Linked findings as ranked incidents, each with a title, a severity and what to do next."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from vedette.detectors.catalogue import DETECTORS
from vedette.incidents.corroboration import corroborated
from vedette.incidents.host_names import HostNames
from vedette.incidents.linking import actors, entered, linked
from vedette.phrases import count, listing
from vedette.results import Finding, Incident, Severity, stable_id

_MOST_HOSTS = 10
_BREAK_IN_ADVICE = "Cut {} off from the network, keep the logs, and change the guessed password."


def incidents_of(findings: list[Finding], dhcp: pl.LazyFrame) -> list[Incident]:
    """The most severe first; then those with more kinds of activity; then the earliest."""
    if not findings:
        return []
    names = HostNames(dhcp, {party for each in findings for party in each.sources + each.targets})
    incidents = [_incident(group, names) for group in linked(corroborated(findings))]
    return sorted(
        incidents,
        key=lambda i: (-i.severity.rank, -len({f.kind for f in i.findings}), i.start, i.id),
    )


def _incident(findings: list[Finding], names: HostNames) -> Incident:
    lead = max(findings, key=lambda finding: (bool(entered(finding)), finding.severity.rank))
    title, severity, advice = lead.title, lead.severity, DETECTORS[lead.detector].advice
    alarming = [finding for finding in findings if finding.severity >= Severity.MEDIUM]
    if break_ins := [finding for finding in findings if entered(finding)]:
        hosts = list(dict.fromkeys(host for finding in break_ins for host in entered(finding)))
        advice = _BREAK_IN_ADVICE.format(listing(hosts, _MOST_HOSTS))
        if pivot := next(_pivots(break_ins, alarming), None):
            title = "{} broke into {} and attacked from there".format(*pivot)
            severity = Severity.CRITICAL
    elif lead.kind != "flood":  # a flood's title names no source
        others = {actor for each in alarming for actor in actors(each)} - set(lead.sources)
        title += f", as did {count(len(others), 'other source')}" if others else ""
    return Incident(
        id=stable_id("incident", findings[0].id),
        title=title,
        severity=max(severity, *(finding.severity for finding in findings)),
        start=findings[0].start,
        end=max(finding.end for finding in findings),
        advice=advice,
        host_names={
            party: name
            for finding in findings
            for party in finding.sources + finding.targets
            if (name := names.at(party, finding.start))
        },
        findings=findings,
    )


def _pivots(break_ins: list[Finding], findings: list[Finding]) -> Iterator[tuple[str, str]]:
    """Each intruder, with a host that it entered and that attacked afterwards."""
    for break_in in break_ins:
        since = datetime.fromisoformat(break_in.evidence["entered_at"])
        later = {
            a
            for each in findings
            if each is not break_in and each.end > since
            for a in actors(each)
        }
        yield from ((break_in.sources[0], host) for host in entered(break_in) if host in later)
