import csv
import io
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vedette
from vedette.results import Finding, Incident, Report

START = datetime(2024, 5, 1, 10, tzinfo=UTC)
# The keys of an alert that EVE's schema knows, of those that could apply.
EVE_KEYS = {"timestamp", "event_type", "src_ip", "dest_ip", "dest_port", "proto", "alert", "flow"}
ALERT_KEYS = {"action", "gid", "signature_id", "rev", "signature", "category", "severity"}


def report_of(verdict=None, **changes):
    counts = {"source_count": 1, "target_count": 1}
    fields = {
        **{"id": "f1", "kind": "scan", "detector": "port-scan", "severity": "medium"},
        **{"title": "A title", "reason": "A reason.", "start": START, "end": START},
        **{"sources": ["10.0.0.5"], "targets": ["10.0.0.7"], "techniques": [], "tactic": ""},
        **{"records": [], **changes, "evidence": counts | changes.get("evidence", {})},
    }
    shared = {name: fields[name] for name in ("title", "severity", "start", "end")}
    incident = Incident(
        id="i1",
        advice="Act.",
        host_names={},
        findings=[Finding(**fields)],
        verdict=verdict,
        **shared,
    )
    return Report([], [], [], [incident])


def events(report, format):
    return [json.loads(line) for line in vedette.export(report, format).splitlines()]


@pytest.fixture(scope="module")
def case(demo_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "case"
    return folder, vedette.scan(demo_files, case=folder)


def test_eve_alerts_have_known_keys_and_suricatas_times(case):
    alerts = events(case[1], "eve")
    assert len(alerts) == len(case[1].findings) > 3
    assert alerts == sorted(alerts, key=lambda alert: alert["timestamp"])
    for alert in alerts:
        assert alert.keys() <= EVE_KEYS
        assert alert["alert"].keys() == ALERT_KEYS | {"metadata"}
        assert alert["alert"]["metadata"].keys() == {"signature_severity", "tag"}
        assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{6}\+0000", alert["timestamp"])
        assert ip_address(alert["src_ip"])
    tags = {tag for alert in alerts for tag in alert["alert"]["metadata"]["tag"]}
    assert {f"incident:{incident.id}" for incident in case[1].incidents} <= tags


def test_ocsf_findings_have_what_their_class_requires(case):
    found = {each["finding_info"]["uid"]: each for each in events(case[1], "ocsf")}
    for incident in case[1].incidents:
        for finding in incident.findings:
            event = found[finding.id]
            numbers = [event[f"{name}_uid"] for name in ("category", "class", "type")]
            assert (numbers, event["activity_id"]) == ([2, 2004, 200401], 1)
            assert event["time"] == pytest.approx(finding.start.timestamp() * 1000, abs=1)
            assert event["metadata"]["version"] == "1.3.0"
            assert event["metadata"]["product"]["vendor_name"]
            assert event["finding_info"]["title"] == finding.title
            assert event["finding_info"]["related_events"][0]["uid"] == incident.id
            assert [o["value"] for o in event["observables"]] == finding.sources + finding.targets


@pytest.mark.parametrize(
    ("severity", "eve", "ocsf"),
    [("info", 4, 1), ("low", 3, 2), ("medium", 2, 3), ("high", 1, 4), ("critical", 1, 5)],
)
def test_the_two_scales_run_opposite_ways(severity, eve, ocsf):
    report = report_of(severity=severity)
    assert events(report, "eve")[0]["alert"]["severity"] == eve
    assert events(report, "ocsf")[0]["severity_id"] == ocsf


def test_names_and_accounts_are_never_given_as_addresses():
    report = report_of(sources=["alice"], targets=["web-01", "root"], evidence={"user": "alice"})
    (alert,), (event,) = events(report, "eve"), events(report, "ocsf")
    assert not {"src_ip", "dest_ip"} & alert.keys()
    assert {"source:alice", "target:root"} <= set(alert["alert"]["metadata"]["tag"])
    evidence = event["evidences"][0]
    assert (evidence["actor"], evidence["user"]) == ({"user": {"name": "alice"}}, {"name": "root"})
    assert evidence["dst_endpoint"] == {"name": "web-01", "hostname": "web-01"}
    assert [each["type_id"] for each in event["observables"]] == [4, 1, 4]


def test_a_destination_has_its_name_address_and_port():
    report = report_of(
        targets=["c2.example", "2001:db8::9"],
        evidence={"port": 8443, "protocol": "tcp"},
        techniques=["T1071.001"],
        tactic="Command and Control",
    )
    (alert,), (event,) = events(report, "eve"), events(report, "ocsf")
    assert (alert["dest_ip"], alert["dest_port"], alert["proto"]) == ("2001:db8::9", 8443, "TCP")
    expected = {"hostname": "c2.example", "ip": "2001:db8::9", "port": 8443}
    assert event["evidences"][0]["dst_endpoint"].items() >= expected.items()
    assert event["finding_info"]["attacks"] == [
        {
            "tactic": {"name": "Command and Control", "uid": "TA0011"},
            "technique": {"uid": "T1071"},
            "sub_technique": {"uid": "T1071.001"},
        }
    ]


def test_a_suricata_rule_keeps_its_id_and_other_rules_get_their_own():
    ids = [
        events(report_of(evidence={"rule_id": rule}), "eve")[0]["alert"]["signature_id"]
        for rule in (2_019_401, "one-sigma-rule", "another")
    ]
    assert ids[0] == 2_019_401
    assert 1_900_000_000 <= min(ids[1:]) < max(ids[1:]) < 2**31


def test_a_suricata_rule_keeps_its_message_and_class():
    rule = {"rule_id": 7, "signature": "ET X", "category": "Misc Attack"}
    alert = events(report_of(evidence=rule), "eve")[0]["alert"]
    assert (alert["signature"], alert["category"]) == ("ET X", "Misc Attack")


@pytest.mark.parametrize(
    ("verdict", "eve", "ocsf"),
    [
        (None, 1, [200401, "New", None, 4]),
        ("real", 1, [200402, "In Progress", "True Positive", 4]),
        ("false", 4, [200403, "Suppressed", "False Positive", 1]),
    ],
)
def test_only_what_is_open_looks_like_a_new_alarm(verdict, eve, ocsf):
    report = report_of(verdict, severity="high")
    alert, event = events(report, "eve")[0]["alert"], events(report, "ocsf")[0]
    tags = dict(tag.split(":", 1) for tag in alert["metadata"]["tag"])
    assert (alert["severity"], tags.get("verdict"), tags["severity"]) == (eve, verdict, "high")
    assert [*map(event.get, ("type_uid", "status", "status_detail", "severity_id"))] == ocsf
    (row,) = csv.DictReader(io.StringIO(vedette.export(report, "csv")))
    assert row["incident_verdict"] == (verdict or "")


@given(st.text('=+-@;," \t\r\n\x1b\u2028aé', min_size=1))
def test_evidence_stays_text_in_a_spreadsheet(text):
    report = report_of(title=text, reason=text, sources=[text], evidence={"uri": text})
    table = vedette.export(report, "csv")
    assert len(table.splitlines()) == 2
    for separator in ",;":
        rows = list(csv.reader(io.StringIO(table), delimiter=separator))
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
    assert events(report, "ocsf")[0]["message"] == events(report, "eve")[0]["alert"]["signature"]


def test_no_finding_gives_no_line():
    empty = Report([], [], [], [])
    assert vedette.export(empty, "eve") == vedette.export(empty, "ocsf") == ""
    assert vedette.export(empty, "csv").startswith("incident_id,incident_severity,")
    with pytest.raises(vedette.VedetteError, match="there are text, json, eve, ocsf, csv"):
        vedette.export(empty, "xml")


def test_a_case_gives_later_what_its_scan_gave(case):
    folder, result = case
    for format in ("eve", "ocsf", "csv"):
        assert vedette.export(folder, format) == vedette.export(result, format)
    assert result.incidents[0].id in vedette.export(folder, "text")
    command = [sys.executable, "-m", "vedette", "report"]
    printed = subprocess.check_output([*command, folder, "--format", "csv"], text=True)
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [row["id"] for row in rows] == [finding.id for finding in result.findings]
    missing = subprocess.run([*command, folder / "none"], capture_output=True, text=True)
    assert (missing.returncode, "there is no case here" in missing.stderr) == (2, True)


def test_the_pages_example_works(demo_files, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/exports.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("vedette-demo").symlink_to(demo_files[0].parent)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert names["alerts"].count("\n") + 1 == names["table"].count("\n") > 3
    assert all(f"`{column}`" in page for column in names["table"].split("\n")[0].split(","))
