import json

import pytest

from vedette.demo import packets, payloads

GUESSER, SERVER = "203.0.113.66", "10.0.0.7"


def test_ssh_guessing_that_fails(scan, traffic):
    for n in range(12):
        traffic.ssh(n * 5, GUESSER, SERVER, refusals=1, gets_in=False)
    (finding,) = scan(traffic).findings
    assert (finding.kind, finding.severity, finding.sources) == ("brute-force", "medium", [GUESSER])
    assert finding.reason.startswith("Failed 12 SSH logins on 12 connections in 55 s.")


def test_guessing_that_succeeds_is_high_however_often_the_thief_returns(scan, traffic):
    for n in range(60):
        traffic.ftp(n * 5, GUESSER, SERVER, [("admin", 12 <= n < 59)])
    finding, entry = scan(traffic).findings
    assert (finding.severity, entry.kind) == ("high", "account-compromise")
    assert finding.reason.endswith("Then it logged in as admin.")


def test_a_login_elsewhere_or_by_someone_else_is_no_break_in(scan, traffic):
    for n in range(12):
        traffic.ftp(n * 5, GUESSER, SERVER, [("bob", False)])
    traffic.ftp(100, GUESSER, "10.0.0.8", [("bob", True)])
    traffic.ftp(100, GUESSER, SERVER, [("alice", True)])
    (finding,) = scan(traffic).findings
    assert (finding.severity, finding.evidence["users"]) == ("medium", ["bob"])


@pytest.mark.parametrize("captured", [GUESSER, SERVER])
def test_ftp_guessing_seen_from_one_side(scan, traffic, captured):
    for n in range(40):
        traffic.ftp(n * 5, GUESSER, SERVER, [("admin", False)])
    result = scan(
        packets.pcap(f for f in traffic.frames() if f[1][26:30] == packets.packed(captured))
    )
    assert [(f.kind, f.sources) for f in result.findings] == [("brute-force", [GUESSER])]
    assert "one direction only" in result.notes[0]


def test_slow_guessing_across_hosts(scan, traffic):
    for n in range(40):
        traffic.ftp(n * 1200, GUESSER, f"10.0.{n}.7", [(f"user{n}", False)])
    (finding,) = scan(traffic).findings
    assert (len(finding.targets), finding.evidence["user_count"]) == (40, 40)


def test_http_basic_guessing_on_one_connection(scan, traffic):
    connection = traffic.connection(0, GUESSER, SERVER, 80)
    for _ in range(20):
        request = payloads.http_request("a", "/", "Authorization: Basic YWRtaW46eA==\r\n")
        connection.exchange(request, payloads.http_response(b"", "401 Unauthorized"))
    assert "20 HTTP logins on 1 connection" in scan(traffic).findings[0].reason


def test_typing_mistakes_key_agents_and_a_busy_jump_host_are_no_guessing(scan, traffic):
    for n in range(2):
        traffic.ssh(n * 30, "10.0.0.2", SERVER, refusals=6, gets_in=False)
    traffic.ssh(90, "10.0.0.2", SERVER, refusals=1, gets_in=True)
    for n in range(40):
        traffic.ssh(n * 5, "10.0.0.3", SERVER, refusals=4, gets_in=True)
        traffic.ssh(n * 5, "10.0.0.4", SERVER, refusals=1, gets_in=n % 3 > 0)
    assert scan(traffic).findings == []


def connections(sizes):
    common = {"id.orig_h": GUESSER, "id.resp_h": SERVER, "id.resp_p": 3389, "proto": "tcp"}
    common |= {"conn_state": "SF", "duration": 2, "resp_bytes": 1500}
    rows = (
        common | {"ts": 1e9 + 4 * n, "uid": f"C{n}", "id.orig_p": 40000 + n, "orig_bytes": size}
        for n, size in enumerate(sizes)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_guessing_shows_in_flows_alone(scan):
    (finding,) = scan(connections(1200 + n % 9 for n in range(50))).findings
    assert (finding.detector, finding.kind) == ("repeated-logins", "brute-force")


def test_sessions_of_differing_size_are_no_guessing(scan):
    assert scan(connections(500 + 200 * n for n in range(50))).findings == []


def test_one_known_failure_does_not_hide_the_rest(scan):
    known = {"ts": 1e9, "uid": "C0", "id.orig_h": GUESSER, "id.resp_h": SERVER, "id.resp_p": 3389}
    log = connections([1200] * 50) + json.dumps(known | {"auth_success": False})
    assert scan(log).findings[0].evidence["connections"] == 49


def test_health_checks_are_no_guessing(scan, traffic):
    for n in range(100):
        check = traffic.connection(n * 2, "10.0.0.2", SERVER, 21)
        check.exchange(b"", b"220 Ready\r\n")
        check.exchange(b"QUIT\r\n", b"221 Bye\r\n")
        check.close()
    assert scan(traffic).findings == []
