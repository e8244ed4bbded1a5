from collections import Counter

import pytest
from rule_cases import RULES_ALONE

import vedette
from vedette.demo import packets
from vedette.demo.traffic import Traffic


@pytest.fixture
def with_rules(tmp_path):
    """Scan traffic or a log with rules, which get sids from 1. Bare options get a TCP header."""

    def scan(evidence, *rules, **settings):
        header = "alert tcp any any -> any any"
        whole = (each if each.endswith(")") else f"{header} ({each})" for each in rules)
        lines = (f"{each[:-1]} sid:{sid};)" for sid, each in enumerate(whole, 1))
        (tmp_path / "own.rules").write_text("\n".join(lines))
        is_traffic = isinstance(evidence, Traffic)
        content = packets.pcap(evidence.frames()) if is_traffic else str(evidence).encode()
        (tmp_path / "evidence").write_bytes(content)
        settings = vedette.Settings(**{"disabled": RULES_ALONE.disabled, **settings})
        rulebook = vedette.load_rules(tmp_path / "own.rules", settings=settings)
        assert not rulebook.refusals
        return vedette.scan(tmp_path / "evidence", rules=rulebook, settings=settings)

    return scan


@pytest.fixture
def hits(with_rules):
    """How often each rule alerts, in their order."""

    def hits(evidence, *rules, **settings):
        found = Counter(with_rules(evidence, *rules, **settings).events("match")["rule_id"])
        return [found[sid] for sid in range(1, len(rules) + 1)]

    return hits
