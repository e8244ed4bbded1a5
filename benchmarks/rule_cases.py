"""The cases of suricata-verify: what each expects, and what a scan gives."""

from pathlib import Path

import yaml

import vedette
from vedette.detectors.catalogue import DETECTORS

RULES_ALONE = vedette.Settings(disabled=tuple(DETECTORS.keys() - {"suricata-rule"}))


def differences(case: Path) -> list[str]:
    """Where the hits that findings count are not the alerts that the case expects."""
    result = vedette.scan(case / "input.pcap", rules=case / "test.rules", settings=RULES_ALONE)
    hits = [each.evidence for each in result.findings if each.detector == "suricata-rule"]
    expected: dict[tuple[str, object], dict[object, int]] = {}
    for check in yaml.safe_load((case / "test.yaml").read_text())["checks"]:
        match = check.get("filter", {}).get("match", {})
        if match.get("event_type", "alert") == "alert" and "filter" in check:
            named = (("rule_id", "alert.signature_id"), ("signature", "alert.signature"))
            key = next(((ours, match[name]) for ours, name in named if name in match), ("", None))
            expected.setdefault(key, {})[match.get("pcap_cnt")] = check["filter"]["count"]
    found = []
    for (name, value), by_packet in expected.items():
        wanted = by_packet.get(None, sum(by_packet.values()))
        got = sum(each["count"] for each in hits if each.get(name) == value)
        if got != wanted:
            found.append(f"{value}: {got} hits, not {wanted}")
    return found if expected else ["it expects nothing"]
