import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from evtx_files import SYSMON, event, evtx, logon
from sites import DESKS, RESOLVER, alarms

from vedette.demo.traffic import START

DESK, SERVER, BAD = DESKS[0], "10.0.0.20", "203.0.113.66"
MD5, SHA256 = "a1" * 16, "c3" * 32


@pytest.fixture
def match(scan, tmp_path):
    def match(evidence, *lines, **settings):
        (path := tmp_path / "feed.txt").write_text("\n".join(lines))
        match.result = scan(evidence, intel=[path], **settings)
        return [each for each in match.result.findings if each.kind == "intel"]

    return match


def told(findings):
    return [(each.severity, each.title) for each in findings]


def test_one_contact_is_one_finding_that_names_its_list(match, traffic):
    traffic.look_up(START, DESK, RESOLVER, "cdn.evil.example", BAD)
    traffic.https(START + 1, DESK, BAD, "cdn.evil.example", 2000)
    (finding,) = match(traffic, "# Bad things", "evil.example # Some RAT", BAD)
    assert told([finding]) == [("high", f"{DESK} connected to the listed domain cdn.evil.example")]
    assert finding.reason.startswith(
        f"evil.example is in feed.txt (Some RAT); {BAD} is in feed.txt (Bad things)."
    )
    assert (finding.sources, finding.targets) == ([DESK], ["cdn.evil.example", BAD])
    assert [each["line"] for each in finding.evidence["indicators"]] == [2, 3]


def test_domains_cover_subdomains_on_label_boundaries(match, logs):
    for name in ("notevil.example", "evil.example.org", "example", "a.b.xn--bcher-kva.example"):
        logs.look_up(0, DESK, name)
    assert told(match(logs, "evil.example", "bücher.example")) == [
        ("medium", f"{DESK} looked up the listed domain a.b.xn--bcher-kva.example")
    ]


def test_severity_follows_the_outcome(match, logs):
    logs.conn(0, DESKS[0], BAD)
    logs.conn(1, DESKS[1], BAD, state="REJ")
    logs.look_up(2, DESKS[2], "shared.example", BAD)
    logs.conn(3, DESKS[3], "198.51.100.9")
    logs.look_up(4, DESKS[4], "evil.example", "192.0.2.5")
    logs.conn(5, DESKS[4], "192.0.2.5", 4444)
    found = match(logs, BAD, "198.51.100.0/24", "evil.example")
    by_source = {each.sources[0]: each.severity for each in found}
    assert [by_source[each] for each in DESKS[:5]] == ["high", "medium", "low", "medium", "high"]
    assert len(found) == 5


def test_an_entry_holds_for_its_port_and_until_its_time(match, logs):
    logs.conn(0, DESKS[0], BAD, 8443)
    logs.conn(0, DESKS[1], BAD, 443)
    logs.conn(7200, DESKS[2], BAD, 8443)
    assert {each.sources[0] for each in match(logs, f"{BAD}:8443")} == {DESKS[0], DESKS[2]}
    until = datetime.fromtimestamp(START + 3600, UTC).isoformat()
    stix = {"type": "indicator", "id": "indicator--1", "valid_until": until}
    found = match(logs, json.dumps(stix | {"pattern": f"[ipv4-addr:value = '{BAD}']"}))
    assert {each.sources[0] for each in found} == {DESKS[0], DESKS[1]}


def test_knocks_pool_and_our_refusals_are_no_calls(match, logs):
    for n in range(1, 41):
        logs.conn(n, f"198.51.100.{n}", SERVER, 23, state="REJ")
    logs.conn(50, SERVER, "198.51.100.1", 3, proto="icmp", state="OTH", **{"id.orig_p": 3})
    logs.conn(51, SERVER, "198.51.100.2", 5555, state="RSTOS0", history="R")
    logs.conn(60, BAD, SERVER, 22)
    assert told(match(logs, "198.51.100.0/24", BAD)) == [
        ("info", f"40 listed sources tried to reach {SERVER}"),
        ("low", f"The listed {BAD} connected to {SERVER}"),
    ]
    assert [each.title for each in match.result.incidents] == [
        f"41 outside sources probed {SERVER}"
    ]


def test_a_listed_source_that_gets_in_or_takes_data(match, logs):
    assert told(match(evtx([logon(0, "bob", BAD)]), BAD)) == [
        ("high", f"The listed {BAD} logged in to ws-01.corp.example")
    ]
    assert match(evtx([logon(0, "bob", BAD, works=False)]), BAD)[0].severity == "low"
    logs.conn(0, BAD, SERVER, 5432, received=9_000_000)
    logs.conn(0, "192.0.2.9", SERVER, 443, received=9_000_000)
    assert [each.sources for each in match(logs, BAD, "192.0.2.9") if each.severity > "low"] == [
        [BAD]
    ]


def test_urls_match_with_any_query_and_through_a_proxy(match, logs):
    logs.request(0, DESKS[0], "192.0.2.1", "Files.example:8080", "/a/Load.exe?id=7")
    logs.request(1, DESKS[1], "10.0.0.3", "files.example", "http://files.example/a/Load.exe", 3128)
    logs.request(1.1, "10.0.0.3", "192.0.2.1", "files.example", "/a/Load.exe")
    logs.request(2, DESKS[2], "192.0.2.1", "files.example", "/a/Load.exe.sig")
    found = match(logs, "hxxp://files[.]example/a/Load.exe")
    assert {(each.sources[0], each.severity) for each in found} == {
        (desk, "high") for desk in DESKS[:2]
    }


def test_a_resolver_is_not_blamed_for_its_client(match, logs):
    logs.look_up(0, DESK, "evil.example")
    logs.look_up(0.1, RESOLVER, "evil.example", resolver="192.0.2.53")
    assert [each.sources for each in match(logs, "evil.example")] == [[DESK]]


def test_a_fingerprint_is_weak_where_a_browser_has_it(match, logs):
    logs.add(0, DESK, BAD, 443, established=True, ja3=MD5)
    assert [each.severity for each in match(logs, MD5)] == ["medium"]
    for n in range(1, 12):
        logs.add(n, DESK, f"192.0.2.{n}", 443, established=True, ja3=MD5)
    assert [each.severity for each in match(logs, MD5)] == ["low"]


FILES = {
    "zeek": {"ts": START, "fuid": "F1", "uid": "C1", "id.orig_h": DESK, "id.orig_p": 50000}
    | {"id.resp_h": BAD, "id.resp_p": 80, "is_orig": False, "filename": "a.exe", "md5": MD5},
    "old zeek": f"#fields\tts\tfuid\ttx_hosts\trx_hosts\tconn_uids\tfilename\tis_orig\tmd5\n"
    f"{START}\tF1\t{BAD}\t{DESK}\tC1,C2\ta.exe\tF\t{MD5}\n",
    "eve": {
        "timestamp": "2024-05-01T10:00:00.000000+0000",
        "event_type": "fileinfo",
        "proto": "TCP",
    }
    | {"src_ip": BAD, "src_port": 80, "dest_ip": DESK, "dest_port": 50000}
    | {"fileinfo": {"filename": "a.exe", "md5": MD5, "size": 9}},
}


@pytest.mark.parametrize("name", FILES)
def test_a_listed_file_on_the_wire(match, name):
    log = FILES[name]
    found = match(log if isinstance(log, str) else json.dumps(log), MD5.upper())
    assert told(found) == [("high", f"{DESK} fetched a listed file from {BAD}")]
    files = match.result.events("file").select("src", "dst", "name", "is_upload")
    assert files.rows() == [(DESK, BAD, "a.exe", False)]


def test_sysmon(match):
    hashes = f"MD5={MD5.upper()},SHA256={SHA256.upper()},IMPHASH={'D' * 32}"
    calls = {"Initiated": "true", "SourceIp": DESK, "DestinationPort": 443, "Protocol": "tcp"}
    log = evtx(
        [
            event(SYSMON, 1, 0, Image="C:\\a.exe", CommandLine="a.exe", Hashes=hashes),
            event(SYSMON, 22, 1, QueryName="Evil.example", QueryResults=f"::ffff:{BAD};"),
            event(SYSMON, 3, 2, Image="C:\\a.exe", DestinationIp=BAD, **calls),
            event(SYSMON, 1, 3, Image="C:\\curl.exe", CommandLine='curl "http://x.example/b"'),
        ]
    )
    assert told(match(log, MD5, SHA256, "evil.example", BAD, "x.example")) == [
        ("high", "ws-01.corp.example ran a listed file"),
        ("high", f"ws-01.corp.example connected to the listed address {BAD}"),
        ("medium", "ws-01.corp.example ran a command that names the listed domain x.example"),
    ]
    assert len(match.result.incidents) == 1
    assert match(log, "d" * 32) == []


def test_a_careless_feed_raises_no_alarm(match, logs):
    logs.office(1800)
    logs.visit(5, DESK, "192.0.2.200", "www.google.com")
    logs.look_up(6, DESK, "a.example", resolver="8.8.8.8")
    found = match(logs, "0.0.0.0", "10.0.0.0/8", RESOLVER, "example", "google.com", "8.8.8.8")
    assert (len(found), alarms(match.result)) == (3, [])
    assert "Left out 3 indicators" in match.result.notes[0]


def test_one_private_address_can_be_listed(match, logs):
    logs.conn(0, DESK, "10.0.0.66", 4444)
    assert told(match(logs, "10.0.0.66")) == [("medium", "The site's own 10.0.0.66 is on a list")]


def test_a_scanner_of_a_public_server_is_not_taken_for_the_sites_own(match, logs):
    logs.conn(0, BAD, "192.0.2.80", 23, state="REJ")
    assert told(match(logs, BAD)) == [("info", f"The listed {BAD} tried to reach 192.0.2.80")]


def test_the_pages_example_works(demo_files, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/intel.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("vedette-demo").symlink_to(demo_files[0].parent)
    Path("bad.txt").write_text(re.search(r"```text\n(.*?)```", page, re.DOTALL)[1])
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert f"The listed {BAD} logged in to {SERVER}" in capsys.readouterr().out


def test_contacts_beyond_the_limit_are_one_finding(match, logs):
    listed = [f"192.0.2.{n}" for n in range(1, 9)]
    for n, address in enumerate(listed):
        logs.conn(n, DESK, address, state="SF" if n > 5 else "S0")
    found = match(logs, *listed, thresholds={"intel": {"findings": 2}})
    assert [each.severity for each in found] == ["medium", "high", "high"]
    assert found[0].title == f"{DESK} matched 6 more indicators"


def test_matches_join_the_story_of_their_host(match, demo_files):
    found = match(demo_files[0].read_bytes(), BAD)
    story = match.result.incidents[0]
    assert story.stages[:3] == ["Reconnaissance", "Credential Access", "Initial Access"]
    assert found and all(each in story.findings for each in found)
    assert (story.severity, story.title.startswith(f"{BAD} broke into")) == ("critical", True)


def test_a_secret_in_a_matching_url_is_masked(match, logs):
    logs.request(0, DESK, BAD, "evil.example", "/login.php?user=ada&password=hush")
    (finding,) = match(logs, "http://evil.example/login.php")
    assert "password=***" in finding.title
    assert "hush" not in finding.model_dump_json()
