"""Findings that the site has explained: by a suppression in its settings, or as a learned habit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

import polars as pl

from vedette.baseline.profile import Baseline
from vedette.detectors.catalogue import DETECTORS
from vedette.errors import SettingsError
from vedette.events.domains import is_under
from vedette.events.names import is_address
from vedette.results import Finding, Severity, Suppressed, overlap
from vedette.settings import Party, Suppression

Tied = Mapping[str, str]  # the addresses of hosts, by the names that logs give them


class Suppressions:
    """Checks its rules at once, before any evidence is read."""

    def __init__(self, rules: Sequence[Suppression], today: date) -> None:
        kinds = sorted({detector.kind for detector in DETECTORS.values()})
        for rule in rules:
            if rule.kind and rule.kind not in kinds and rule.kind.split(":")[0] not in DETECTORS:
                raise SettingsError(
                    f"suppress: no kind or detector is called {rule.kind}; the kinds are"
                    f" {', '.join(kinds)}"
                )
        expired = [rule for rule in rules if rule.expires and rule.expires < today]
        self._rules = [rule for rule in rules if rule not in expired]
        self.notes = [f'The suppression "{r.reason}" expired on {r.expires}.' for r in expired]

    def apply(self, findings: list[Finding], tied: Tied) -> tuple[list[Finding], list[Suppressed]]:
        rules = self.covering(findings, tied)
        counts = Counter(rule.reason for rule in rules.values())
        kept = [each for each in findings if each.id not in rules]
        return kept, [Suppressed(reason=reason, findings=n) for reason, n in counts.items()]

    def covering(self, findings: list[Finding], tied: Tied) -> dict[str, Suppression]:
        """The first rule that covers each finding, by the finding's id."""
        rules = {
            finding.id: rule
            for finding in findings
            for rule in reversed(self._rules)
            if _covers(rule, finding, tied)
        }
        explained = [each for each in findings if each.id in rules]
        for anomaly in (each for each in findings if each.kind == "anomaly"):
            if same := next((each for each in explained if _is_echo(anomaly, each)), None):
                rules.setdefault(anomaly.id, rules[same.id])
        return rules


def narrowest_kind(finding: Finding) -> str:
    return f"{finding.detector}:{finding.rule}" if finding.rule else finding.detector


def _is_echo(anomaly: Finding, other: Finding) -> bool:
    """Whether an anomaly is only the traffic of another finding, measured another way."""
    is_between = set(anomaly.sources[:1]) <= set(other.sources) and set(anomaly.targets[:1]) <= set(
        other.targets
    )
    return overlap(anomaly, other) and is_between


def _covers(rule: Suppression, finding: Finding, tied: Tied) -> bool:
    """Every party must be covered, so a finding whose list was cut never is."""
    counts = finding.evidence
    return (
        (
            rule.kind in (None, finding.kind, finding.detector)
            or rule.kind == narrowest_kind(finding)
        )
        and _are_in(finding.sources, counts["source_count"], rule.host, tied)
        and _are_in(finding.targets, counts["target_count"], rule.target, tied)
        and (rule.domain is None or _are_under(finding.targets, rule.domain))
    )


def _are_in(parties: list[str], total: int, network: Party | None, tied: Tied) -> bool:
    if network is None:
        return True
    if isinstance(network, str):
        same = [address for name, address in tied.items() if name.lower() == network]
        return total == 1 and parties[0].lower() in (network, *same)
    if total > len(parties):
        return False
    addresses = list(filter(None, map(_address, parties)))
    return bool(addresses) and all(a in network for a in addresses)


@lru_cache(maxsize=4096)
def _address(party: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(party)
    except ValueError:  # a name or a hardware address, given beside the address
        return None


def _are_under(targets: list[str], domain: str) -> bool:
    name = pl.col("name")
    names = pl.DataFrame({"name": targets}, {"name": pl.String}).filter(~is_address(name))
    return len(names) > 0 and names.select(is_under(name, domain).all()).item()


def habits_of(finding: Finding) -> set[str]:
    """What a baseline may learn of a finding. A high one is never normal."""
    return (
        DETECTORS[finding.detector].habits(finding) if finding.severity < Severity.HIGH else set()
    )


def with_habits(findings: list[Finding], baseline: Baseline) -> list[Finding]:
    """What the baseline saw this site do as well is low, and no chain lifts it."""
    return [
        as_usual(each, "The baseline saw this too.")
        if baseline.has_habits(habits_of(each))
        else each
        for each in findings
    ]


def as_usual(finding: Finding, why: str, **evidence: object) -> Finding:
    return finding.model_copy(
        update={
            "severity": min(finding.severity, Severity.LOW),
            "reason": f"{finding.reason} {why}",
            "evidence": finding.evidence | {"usual": True} | evidence,
        }
    )
