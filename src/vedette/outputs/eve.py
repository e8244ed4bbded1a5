"""Findings as the alerts of Suricata's EVE log."""

import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from vedette.outputs import exported
from vedette.outputs.exported import Kind, first, without_blanks
from vedette.results import Finding, Incident, Report, Severity

_FIRST_ID, _IDS = 1_900_000_000, 100_000_000  # far from the ids of published rules
# EVE's 1 is the highest. The words are those of rules' `signature_severity`.
_SEVERITIES = {
    Severity.CRITICAL: (1, "Critical"),
    Severity.HIGH: (1, "Major"),
    Severity.MEDIUM: (2, "Major"),
    Severity.LOW: (3, "Minor"),
    Severity.INFO: (4, "Informational"),
}


def to_eve(report: Report) -> str:
    return exported.json_lines(report, _alert)


def _alert(finding: Finding, incident: Incident) -> dict[str, Any]:
    port, protocol = exported.service(finding)
    priority, word = _SEVERITIES[exported.severity(finding, incident)]
    return without_blanks(
        {
            "timestamp": _time(finding.start),
            "event_type": "alert",
            "src_ip": first(exported.sources(finding), Kind.ADDRESS),
            "dest_ip": first(exported.targets(finding), Kind.ADDRESS),
            "dest_port": port,
            "proto": protocol and protocol.upper(),
            "alert": {
                "action": "allowed",
                "gid": 1,
                "signature_id": _signature_id(finding),
                "rev": 1,
                "signature": finding.evidence.get("signature") or finding.title,
                "category": finding.evidence.get("category") or finding.kind,
                "severity": priority,
                "metadata": {"signature_severity": [word], "tag": _tags(finding, incident)},
            },
            "flow": {"start": _time(finding.start), "end": _time(finding.end)},
        }
    )


def _signature_id(finding: Finding) -> int:
    """A Suricata rule keeps its own. Any other rule or detector has the same one in every scan."""
    rule = finding.evidence.get("rule_id")
    if isinstance(rule, int):
        return rule
    return _FIRST_ID + zlib.crc32(f"{finding.detector}{rule or ''}".encode()) % _IDS


def _tags(finding: Finding, incident: Incident) -> list[str]:
    """Some releases of the schema refuse unknown keys even in `metadata`; all allow tags."""
    facts: dict[str, Sequence[str]] = {
        "detector": [finding.detector],
        "severity": [finding.severity],
        "finding": [finding.id],
        "incident": [incident.id],
        "incident_title": [incident.title],
        "incident_severity": [incident.severity],
        "verdict": [incident.verdict or ""],
        "rule": [finding.rule],
        "tactic": [finding.tactic],
        "technique": finding.techniques,
        "source": finding.sources,
        "target": finding.targets,
        "reason": [finding.reason],
    }
    return [f"{name}:{value}" for name, values in facts.items() for value in values if value]


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f%z}"
