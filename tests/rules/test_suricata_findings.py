"""Matches as findings: their rank, on logs, and in a case."""

import json

import pytest

import vedette
from vedette.demo import packets, payloads

CLIENT, SERVER = "10.0.0.5", "203.0.113.9"
NAME_RULE = 'alert dns $HOME_NET any -> any any (dns.query; content:"bad.example"; endswith; {})'


def ask(traffic, *times):
    for time in times:
        traffic.look_up(time, CLIENT, "10.0.0.1", "www.bad.example", SERVER)
    return traffic


def test_priority_sets_the_severity_and_repeats_merge(with_rules, traffic):
    options = [
        'msg:"Own trojan"; classtype:trojan-activity; reference:cve,2020-1; metadata:'
        " mitre_tactic_name Command_And_Control, mitre_technique_id T1071;",
        "classtype:attempted-admin;",
        "classtype:trojan-activity; priority:2;",
        "classtype:misc-activity;",
        'msg:"ET INFO A name"; classtype:trojan-activity;',
    ]
    findings = with_rules(ask(traffic, 0, 5, 9), *map(NAME_RULE.format, options)).findings
    findings.sort(key=lambda each: each.evidence["rule_id"])
    assert [each.severity for each in findings] == ["high", "medium", "low", "info", "low"]
    first = findings[0]
    assert (first.kind, first.sources, first.techniques) == ("signature", [CLIENT], ["T1071"])
    assert (first.evidence["count"], first.evidence["references"]) == (3, ["CVE-2020-1"])
    assert first.evidence["rule_file"].endswith("own.rules:1")
    assert "www.bad.example" in first.reason


def test_a_match_names_its_flow_and_keeps_no_secret(with_rules, traffic):
    connection = traffic.connection(0, CLIENT, SERVER, 80)
    request = payloads.http_request("a.example", "/?password=hunter2")
    connection.exchange(request, payloads.http_response(b"evil"))
    result = with_rules(traffic, 'http.uri; content:"hunter2";', 'file.data; content:"evil";')
    flow = result.events("flow").select("uid", "src", "dst").row(0)
    assert result.events("match").select("uid", "src", "dst").rows() == [flow, flow]
    assert "hunter2" not in str([result.findings, result.events("match").rows()])


def test_a_site_with_public_addresses_is_told_to_name_them(with_rules, traffic):
    for number in range(9):
        traffic.https(number, "198.51.100.7", f"203.0.113.{number}", "bad.example", 100)
    rule = 'alert tls $HOME_NET any -> any any (tls.sni; content:"bad.example";)'
    result = with_rules(traffic, rule)
    assert (result.findings, "198.51.100.7" in result.notes[0]) == ([], True)
    result = with_rules(traffic, rule, home_networks=["198.51.100.0/24"])
    assert (result.findings[0].evidence["count"], result.notes) == (9, [])


def test_rules_on_names_and_urls_run_on_zeek_logs(hits):
    ends = {"id.orig_h": CLIENT, "id.orig_p": 5000, "id.resp_h": SERVER}
    rows = [
        {"_path": "dns", "id.resp_p": 53, "proto": "udp", "query": "www.bad.example"},
        {"_path": "ssl", "id.resp_p": 443, "server_name": "bad.example", "version": "TLSv12"},
        {
            "_path": "http",
            "id.resp_p": 80,
            "request_body_len": 0,
            "user_agent": "Tool",
            "method": "GET",
            "host": "A.example",
            "uri": "/gate.php",
        },
    ]
    log = "\n".join(
        json.dumps({"ts": 1.7e9, "uid": f"C{n}", **ends, **row}) for n, row in enumerate(rows)
    )
    gate = 'http.uri; content:"/gate.php"; '
    rules = [
        NAME_RULE.format(""),
        'flow:established,to_server; tls.sni; content:"bad.";',
        gate + 'http.host; content:"a.example"; http.method; content:"GET";',
        gate + 'http.method; content:"POST";',
        gate + 'http.header_names; content:!"Referer";',  # a log cannot tell
        gate + "flowbits:isnotset,fine;",
        f"alert http $EXTERNAL_NET any -> any any ({gate})",
    ]
    assert hits(log, *rules) == [1, 1, 1, 0, 0, 0, 0]


def test_an_access_log_is_of_our_server_and_thresholds_go_by_time(hits):
    line = '{} - - [01/May/2024:10:{:02}:00 +0000] "GET /x?q=%3Cscript HTTP/1.1" 200 5 "-" "Tool"\n'
    log = "".join(line.format("10.0.0.9", minute) for minute in (0, 30, 1, 31))
    rule = 'alert http $EXTERNAL_NET any -> $HTTP_SERVERS any (http.uri; content:"<script"; {})'
    limit = "threshold:type limit, track by_src, count 1, seconds 300;"
    outward = 'alert http $HOME_NET any -> $EXTERNAL_NET any (http.user_agent; content:"Tool";)'
    assert hits(log, rule.format(""), rule.format(limit), outward) == [4, 2, 0]
    assert hits(log, rule.format(""), "pass ip 10.0.0.9 any -> any any ()") == [0, 0]
    anywhere = 'http.uri; content:"<script";'
    assert hits(log, anywhere, rule_variables={"HTTP_SERVERS": "10.0.0.300"}) == [4]


@pytest.fixture
def rescan(tmp_path, traffic):
    (tmp_path / "a.pcap").write_bytes(packets.pcap(ask(traffic, 0, 5).frames()))
    for sid in (1, 2):
        (tmp_path / f"{sid}.rules").write_text(NAME_RULE.format(f"sid:{sid};"))

    def rescan(name, sid=None, **options):
        rules = [tmp_path / f"{sid}.rules"] if sid else []
        result = vedette.scan(tmp_path / name, rules=rules, case=tmp_path / "case", **options)
        found = (each for each in result.findings if each.kind in ("signature", "intel"))
        return {
            each.evidence.get("rule_id", each.kind): each.evidence.get("count") for each in found
        }

    return rescan


def test_a_case_keeps_matches_until_their_file_is_read_with_rules_again(rescan, traffic, tmp_path):
    assert rescan("a.pcap") == {}
    assert rescan("a.pcap", 1) == rescan("a.pcap", 1) == rescan("a.pcap") == {1: 2}
    (tmp_path / "copy.pcap").write_bytes((tmp_path / "a.pcap").read_bytes())
    assert rescan("copy.pcap", 2) == {2: 2}
    (tmp_path / "a.pcap").write_bytes(packets.pcap(ask(traffic, 9).frames()))
    assert rescan("a.pcap") == {2: 2}
    assert rescan("a.pcap", 1) == rescan("copy.pcap", 1) == {1: 3}
    assert len(vedette.open_case(tmp_path / "case").events("dns")) == 3


def test_a_case_keeps_what_indicators_found_until_others_are_given(rescan, tmp_path):
    (tmp_path / "bad.txt").write_text("bad.example\n")
    (tmp_path / "other.txt").write_text("other.example\n")
    assert list(rescan("a.pcap", intel=tmp_path / "bad.txt")) == list(rescan("a.pcap")) == ["intel"]
    assert rescan("a.pcap", since="2024-05-01T10:00:01").keys() == {"intel"}
    assert rescan("a.pcap", intel=tmp_path / "other.txt") == {}
