"""What the exports share: a line for each finding, and what kind of thing each party is."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from ipaddress import ip_address
from typing import Any, NamedTuple

from vedette.results import Finding, Incident, Report, Severity, Verdict

_MAC = re.compile(r"[0-9a-f]{2}(?::[0-9a-f]{2}){5}")
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_HOST_NAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")


class Kind(Enum):
    ADDRESS = auto()
    MAC = auto()
    HOST_NAME = auto()
    ACCOUNT = auto()
    OTHER = auto()


class Party(NamedTuple):
    text: str
    kind: Kind


def severity(finding: Finding, incident: Incident) -> Severity:
    """What was marked false must not alarm a receiver that sorts by severity alone."""
    return Severity.INFO if incident.verdict == Verdict.FALSE else finding.severity


def json_lines(report: Report, event: Callable[[Finding, Incident], dict[str, Any]]) -> str:
    """In order of time, as a log is."""
    pairs = [(finding, incident) for incident in report.incidents for finding in incident.findings]
    pairs.sort(key=lambda pair: pair[0].start)
    return "".join(json.dumps(event(*pair), separators=(",", ":")) + "\n" for pair in pairs)


def sources(finding: Finding) -> list[Party]:
    """Where a log gives no address, the account that acted stands in for it."""
    user = finding.evidence.get("user")
    return [
        _party(each, is_account=each == user and each not in finding.targets[:1])
        for each in finding.sources
    ]


def targets(finding: Finding) -> list[Party]:
    """Accounts follow the hosts, which alone are counted in `target_count`."""
    hosts = finding.evidence.get("target_count", len(finding.targets))
    return [_party(each, is_account=at >= max(hosts, 1)) for at, each in enumerate(finding.targets)]


def first(parties: list[Party], kind: Kind) -> str | None:
    return next((each.text for each in parties if each.kind == kind), None)


def service(finding: Finding) -> tuple[int | None, str | None]:
    """The port and protocol, where a finding is about one alone."""
    evidence = finding.evidence
    port, protocol, ports = evidence.get("port"), evidence.get("protocol"), evidence.get("ports")
    if isinstance(ports, list) and len(ports) == 1:
        number, _, named = str(ports[0]).partition("/")
        port, protocol = int(number) if number.isdecimal() else None, named or protocol
    has_ports = protocol in (None, "tcp", "udp", "sctp")
    return (
        port if isinstance(port, int) and has_ports else None,
        protocol if protocol in ("tcp", "udp", "sctp", "icmp") else None,
    )


def without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    """Neither schema allows null, and EVE's allows no empty list."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _party(text: str, is_account: bool) -> Party:
    with suppress(ValueError):
        ip_address(text)
        if "%" not in text:
            return Party(text, Kind.ADDRESS)
    if _MAC.fullmatch(text):
        return Party(text, Kind.MAC)
    if is_account:
        return Party(text, Kind.ACCOUNT)
    return Party(text, Kind.HOST_NAME if _HOST_NAME.fullmatch(text) else Kind.OTHER)
