"""Findings as the Detection Findings of the Open Cybersecurity Schema Framework."""

from datetime import UTC, datetime, timedelta
from typing import Any

from vedette import __version__
from vedette.outputs import exported
from vedette.outputs.exported import Kind, Party, first, without_blanks
from vedette.results import Finding, Incident, Report, Severity, Verdict

SCHEMA_VERSION = "1.3.0"
_CLASS = {
    "category_uid": 2,
    "category_name": "Findings",
    "class_uid": 2004,
    "class_name": "Detection Finding",
}
# The activity, and the status. This class has no attribute for a verdict.
_STANDINGS = {
    None: ((1, "Create"), (1, "New"), None),
    Verdict.REAL: ((2, "Update"), (2, "In Progress"), "True Positive"),
    Verdict.FALSE: ((3, "Close"), (3, "Suppressed"), "False Positive"),
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TACTICS = {
    "Initial Access": "TA0001",
    "Execution": "TA0002",
    "Persistence": "TA0003",
    "Privilege Escalation": "TA0004",
    "Defense Evasion": "TA0005",
    "Credential Access": "TA0006",
    "Discovery": "TA0007",
    "Lateral Movement": "TA0008",
    "Collection": "TA0009",
    "Exfiltration": "TA0010",
    "Command and Control": "TA0011",
    "Impact": "TA0040",
    "Resource Development": "TA0042",
    "Reconnaissance": "TA0043",
}
_RULE, _STATISTICAL, _LEARNING = (1, "Rule"), (3, "Statistical"), (4, "Learning (ML/DL)")
_BEHAVIOURAL = (2, "Behavioral")
_ANALYTICS = {
    "signature": _RULE,
    "intel": _RULE,
    "anomaly": _STATISTICAL,
    "log-anomaly": _STATISTICAL,
    "malicious-flow": _LEARNING,
}
_OBSERVABLES = {
    Kind.HOST_NAME: (1, "Hostname"),
    Kind.ADDRESS: (2, "IP Address"),
    Kind.MAC: (3, "MAC Address"),
    Kind.ACCOUNT: (4, "User Name"),
    Kind.OTHER: (0, "Unknown"),
}


def to_ocsf(report: Report) -> str:
    return exported.json_lines(report, _detection)


def _detection(finding: Finding, incident: Incident) -> dict[str, Any]:
    sources, targets = exported.sources(finding), exported.targets(finding)
    start, severity = _milliseconds(finding.start), exported.severity(finding, incident)
    return without_blanks(
        {
            **_CLASS,
            **_standing(incident),
            "time": start,
            "start_time": start,
            "end_time": _milliseconds(finding.end),
            "timezone_offset": 0,
            "severity_id": severity.rank + 1,
            "severity": _caption(severity),
            "message": finding.title,
            "metadata": {
                "version": SCHEMA_VERSION,
                "product": {"name": "Vedette", "vendor_name": "Vedette", "version": __version__},
                "uid": finding.id,
                "correlation_uid": incident.id,
            },
            "finding_info": _information(finding, incident),
            "evidences": [_evidence(finding, sources, targets, incident.host_names)],
            "observables": [*_observables(sources, "sources"), *_observables(targets, "targets")],
            "remediation": without_blanks({"desc": incident.advice}),
            "unmapped": {
                "incident": incident.model_dump(
                    mode="json", include={"id", "title", "severity", "stages"}
                )
            },
        }
    )


def _standing(incident: Incident) -> dict[str, Any]:
    (activity_id, activity), (status_id, status), verdict = _STANDINGS[incident.verdict]
    return {
        "activity_id": activity_id,
        "activity_name": activity,
        "type_uid": 200400 + activity_id,
        "type_name": f"Detection Finding: {activity}",
        "status_id": status_id,
        "status": status,
        "status_detail": verdict or incident.reopened,
    }


def _information(finding: Finding, incident: Incident) -> dict[str, Any]:
    type_id, type_name = _ANALYTICS.get(finding.kind, _BEHAVIOURAL)
    analytic = str(finding.evidence.get("rule_id", finding.detector))
    return without_blanks(
        {
            "uid": finding.id,
            "title": finding.title,
            "desc": finding.reason,
            "types": [finding.kind],
            "first_seen_time": _milliseconds(finding.start),
            "last_seen_time": _milliseconds(finding.end),
            "analytic": {
                "uid": analytic,
                "name": finding.detector,
                "type_id": type_id,
                "type": type_name,
            },
            "attacks": _attacks(finding),
            "data_sources": [*dict.fromkeys(record.file for record in finding.records)],
            "related_events": [
                {"uid": incident.id, "type_uid": 200501, "type_name": "Incident Finding: Create"}
            ],
        }
    )


def _attacks(finding: Finding) -> list[dict[str, Any]]:
    tactic = without_blanks({"name": finding.tactic, "uid": _TACTICS.get(finding.tactic)})
    techniques = [
        {"technique": {"uid": each.partition(".")[0]}}
        | ({"sub_technique": {"uid": each}} if "." in each else {})
        for each in finding.techniques
    ]
    return [*filter(None, (without_blanks({"tactic": tactic, **t}) for t in techniques or [{}]))]


def _evidence(
    finding: Finding, sources: list[Party], targets: list[Party], names: dict[str, str]
) -> dict[str, Any]:
    port, protocol = exported.service(finding)
    destination = _endpoint(targets, finding.evidence.get("target_count", 1), names)
    actor, user = first(sources, Kind.ACCOUNT), first(targets, Kind.ACCOUNT)
    data = finding.model_dump(mode="json", include={"sources", "targets", "evidence", "records"})
    return without_blanks(
        {
            "src_endpoint": _endpoint(sources, finding.evidence.get("source_count", 1), names),
            "dst_endpoint": destination and without_blanks(destination | {"port": port}),
            "connection_info": protocol and {"direction_id": 0, "protocol_name": protocol},
            "actor": actor and {"user": {"name": actor}},
            "user": user and {"name": user},
            "data": data,
        }
    )


def _endpoint(parties: list[Party], total: int, names: dict[str, str]) -> dict[str, Any]:
    """The busiest party, with the other ways in which the finding names the same machine."""
    machines = [each for each in parties if each.kind != Kind.ACCOUNT]
    if not machines:
        return {}
    text, kind = machines[0]
    # A name or hardware address that is not counted stands before its own IP address.
    has_address = kind == Kind.ADDRESS or len(machines) > total
    return without_blanks(
        {
            "name": names.get(text, None if kind == Kind.ADDRESS else text),
            "ip": first(machines[:2], Kind.ADDRESS) if has_address else None,
            "hostname": text if kind == Kind.HOST_NAME else None,
            "mac": text if kind == Kind.MAC else None,
        }
    )


def _observables(parties: list[Party], role: str) -> list[dict[str, Any]]:
    return [
        {"name": f"evidences[0].data.{role}[{at}]", "value": text}
        | dict(zip(("type_id", "type"), _OBSERVABLES[kind], strict=True))
        for at, (text, kind) in enumerate(parties)
    ]


def _caption(severity: Severity) -> str:
    return "Informational" if severity == Severity.INFO else severity.capitalize()


def _milliseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(milliseconds=1)
