import gzip
import json
from contextlib import suppress

import pytest
from evtx_files import RDP_CORE, SECURITY, SYSMON, event, evtx, logon
from host_logs import call, console, trail
from hypothesis import given
from hypothesis import strategies as st

import vedette
from vedette.errors import InputError

EVENTS = [
    logon(0, "CORP\\Ada", "::ffff:10.0.0.5", kind=10),
    logon(1, "SYSTEM", "-", kind=5),
    logon(2, "bob", "-", works=False, kind=2),
    event(SYSMON, 1, 3, Image="C:\\é.exe", CommandLine="é /x", User="CORP\\ada"),
    event(SECURITY, 4769, 4, TargetUserName="ada@CORP", TicketEncryptionType="0x17", Status="0x0"),
]
CALLS = [
    console(0, "ada", "198.51.100.7", works=False),
    call(1, "GetObject", "zoë", asked={"bucketName": "plans", "key": "a.pdf"}),
    call(2, "ListUsers", source="AWS Internal", errorCode="AccessDenied"),
]


def test_every_windows_event_is_kept_with_its_fields_and_place(scan):
    result = scan(file := evtx(EVENTS))
    log = result.events("log")
    assert (result.inputs[0].format, result.inputs[0].records) == ("evtx", 5)
    assert log["event_id"].to_list() == [4624, 4624, 4625, 1, 4769]
    assert (log["channel"][3], json.loads(log["fields"][3])["Image"]) == (SYSMON[1], "C:\\é.exe")
    assert log["message"][3] == "Sysmon/1 start-process: user=ada program=- subject=C:\\é.exe"
    assert all(file[offset : offset + 2] == b"**" for offset in log["offset"])
    assert result.events("auth").select("service", "user", "src", "dst", "error").rows() == [
        ("rdp", "ada", "10.0.0.5", "ws-01.corp.example", None),
        ("local", "bob", None, "ws-01.corp.example", "wrong-password"),
    ]
    assert result.events("ticket").select("user", "cipher").rows() == [("ada", "rc4")]


def test_a_damaged_chunk_spares_the_others(scan):
    file = bytearray(evtx(EVENTS * 12))
    file[4096 + 65536 : 4096 + 65536 + 8] = b"whatever"
    (read,) = scan(bytes(file)).inputs
    assert read.records == 40 and "held no readable record" in read.problem


def test_one_failure_that_windows_reports_three_times_counts_once(scan):
    check = {"TargetUserName": "admin", "Workstation": "KALI", "Status": "0xc000006a"}
    events = [
        each
        for at in range(0, 120, 10)
        for each in (
            logon(at, "admin", "203.0.113.66", works=False),
            event(SECURITY, 4776, at, **check),
            event(RDP_CORE, 140, at, IPString="203.0.113.66"),
        )
    ]
    (finding,) = scan(evtx(events)).findings
    assert (finding.severity, finding.evidence["failures"]) == ("medium", 12)


@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 255)), max_size=8), st.booleans())
def test_damage_never_ends_a_scan(scan, changes, is_cut):
    for whole, start in ((evtx(EVENTS), 4096), (trail(CALLS).encode(), 0)):
        file = bytearray(whole)
        for place, byte in changes:
            file[(start + place) % len(file)] = byte
        with suppress(InputError):
            scan(bytes(file[: start + 700] if is_cut else file))


FORMS = {
    "document": trail(CALLS).encode(),
    "gzip": gzip.compress(trail(CALLS).encode()),
    "indented": json.dumps({"Records": CALLS}, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "array": json.dumps(CALLS).encode(),
    "lines": "\r\n".join(map(json.dumps, CALLS)).encode(),
    "concatenated": "".join(trail([each]) for each in CALLS).encode(),
    "EventBridge": "\n".join(json.dumps({"id": "1", "detail": each}) for each in CALLS).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_cloudtrail_in_each_form(scan, form):
    result = scan(FORMS[form])
    assert [(i.format, i.records, i.skipped) for i in result.inputs] == [("cloudtrail", 3, 0)]
    assert result.events("auth").select("service", "user", "dst", "success").rows() == [
        ("console", "ada", "aws-111122223333", False)
    ]
    assert result.events("action").select("action", "user", "src", "subject", "success").rows() == [
        ("read-data", "zoë", "198.51.100.7", "plans/a.pdf", True),
        ("call", "ada", None, None, False),
    ]


def test_a_broken_event_is_skipped_and_places_hold_across_blocks(scan):
    events = [call(n, "ListUsers", asked={"pad": "x" * 9000}) for n in range(400)]
    text = trail(events).replace('"ListUsers"', "ListUsers", 1)
    result = scan(text, chunk_bytes=1)
    assert (result.inputs[0].records, result.inputs[0].skipped) == (399, 1)
    assert all(text.startswith('{"eventVersion', at) for at in result.events("log")["offset"])


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from([*CALLS[0], "errorCode", "detail"]), VALUES, max_size=3))
def test_any_value_in_any_field(scan, changes):
    (read,) = scan(trail([*CALLS, CALLS[1] | changes])).inputs
    assert read.records + read.skipped == 4


def test_the_public_trail_is_one_incident(public_data):
    (incident,) = vedette.scan(public_data / "logs/cloudtrail-invictus").incidents
    assert {"Defense Evasion", "Exfiltration", "Persistence"} <= set(incident.stages)


def test_a_command_loses_its_password(scan):
    fields = {"Image": "C:\\Windows\\net.exe", "CommandLine": "net user eve S3cret! /add"}
    result = scan(evtx([event(SYSMON, 1, 0, "WS-01", **fields)]))
    assert result.events("action")["detail"].to_list() == ["net user eve *** /add"]
