"""Linked findings as ranked incidents, each with a title, a severity and what to do next."""

import polars as pl

from vedette.detectors.catalogue import DETECTORS
from vedette.incidents.corroboration import corroborated
from vedette.incidents.host_names import HostNames
from vedette.incidents.linking import actors, entered, linked
from vedette.phrases import count, listing
from vedette.results import Finding, Incident, Severity, stable_id

_BREAK_IN_ADVICE = "Cut {} off from the network, keep its logs, and change the account's password."


def incidents_of(findings: list[Finding], dhcp: pl.LazyFrame) -> list[Incident]:
    """The most severe first; then those with more kinds of activity; then the earliest."""
    if not findings:
        return []
    names = HostNames(dhcp, {party for each in findings for party in each.sources + each.targets})
    incidents = [_incident(group, names) for group in linked(corroborated(findings))]
    return ranked(incidents)


def ranked(incidents: list[Incident]) -> list[Incident]:
    return sorted(
        incidents,
        key=lambda i: (-i.severity.rank, -len({f.kind for f in i.findings}), i.start, i.id),
    )


def _incident(findings: list[Finding], names: HostNames) -> Incident:
    lead = max(findings, key=lambda finding: (bool(entered(finding)), finding.severity.rank))
    title, severity, advice = lead.title, lead.severity, DETECTORS[lead.detector].advice
    alarming = [finding for finding in findings if finding.severity >= Severity.MEDIUM]
    if hosts := entered(lead):
        advice = _BREAK_IN_ADVICE.format(listing(hosts))
        if any(f.start > lead.start and set(actors(f)) & set(hosts) for f in alarming):
            title = f"{lead.sources[0]} broke into {listing(hosts)} and attacked from there"
            severity = Severity.CRITICAL
    elif others := {actor for f in alarming for actor in actors(f)} - set(lead.sources):
        title += f", as did {count(len(others), 'other source')}" * (lead.kind != "flood")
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
