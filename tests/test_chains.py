from datetime import date, timedelta

import pytest
from domain import CONTROLLER as DOMAIN_CONTROLLER
from domain import WRONG_PASSWORD, kerberos
from sites import DAY, DESKS, HOUR, alarms
from summaries import Half, event

import vedette
from vedette.demo import windows
from vedette.demo.traffic import START

INTRUDER, SERVER, CONTROLLER, PROXY = "198.51.100.66", "10.0.0.20", "203.0.113.80", "10.0.0.2"


def scan_ports(logs, time, source, target):
    for port in range(1, 41):
        logs.conn(time + port / 100, source, target, port, state="REJ")


def guess(logs, time, source, target, gets_in=False):
    for n in range(15):
        outcome = {"auth_success": gets_in and n == 14, "auth_attempts": 2}
        logs.add(time + 3 * n, source, target, 22, **outcome)


def beacon(logs, time, source, target=CONTROLLER):
    for moment in logs.beat(time, 1200, 10):
        logs.conn(moment, source, target)


def weak_beacon(logs, time, source, target=CONTROLLER):
    for moment in logs.beat(time, 1500, 60):
        logs.conn(moment, source, target)


def incidents(result):
    return [incident for incident in result.incidents if incident.severity >= "medium"]


def test_scan_then_guessed_password_then_beacon_amid_the_internets_probing(scan, logs):
    for stranger in range(1, 60):
        (scan_ports, guess)[stranger % 2](logs, stranger * 2 * HOUR, f"192.0.2.{stranger}", SERVER)
    scan_ports(logs, DAY, INTRUDER, SERVER)
    guess(logs, DAY + 300, INTRUDER, SERVER, gets_in=True)
    beacon(logs, DAY + 900, SERVER)
    chain, probing = scan(logs, disabled=()).incidents
    assert (chain.severity, probing.severity) == ("critical", "medium")
    assert chain.stages == ["Reconnaissance", "Credential Access", "Command and Control"]
    assert {source for finding in chain.findings for source in finding.sources} == {
        INTRUDER,
        SERVER,
    }
    assert probing.title == f"59 outside sources probed {SERVER}"


def test_a_host_that_turns_soon_after_being_guessed_at_is_the_same_story(scan, logs):
    guess(logs, 0, INTRUDER, SERVER)
    beacon(logs, 600, SERVER)
    (incident,) = scan(logs).incidents
    assert incident.severity == "high"
    assert incident.title == f"Attack on {SERVER}: credential access, then command and control"


def test_a_chain_outranks_its_parts(scan, logs):
    beacon(logs, 0, DESKS[1], "203.0.113.99")
    beacon(logs, HOUR, DESKS[0])
    scan_ports(logs, 2 * HOUR, DESKS[0], SERVER)
    chain, single = scan(logs).incidents
    assert {finding.severity for finding in chain.findings} == {"medium"}
    assert (chain.severity, single.severity) == ("high", "medium")


@pytest.mark.parametrize(("time", "severity"), [(HOUR + 600, "medium"), (0, "low")])
def test_a_chain_lifts_a_low_finding_that_follows_an_alarm(scan, logs, time, severity):
    scan_ports(logs, HOUR, DESKS[0], SERVER)
    weak_beacon(logs, time, DESKS[0])
    (incident,) = scan(logs).incidents
    assert [f.severity for f in incident.findings if f.kind == "beacon"] == [severity]


def test_repeats_of_a_weak_finding_are_no_alarm(scan, logs):
    for n in range(30):
        weak_beacon(logs, 60 * n, DESKS[0], f"203.0.113.{n + 1}")
    result = scan(logs, disabled=())
    assert len(result.findings) >= 30
    assert incidents(result) == []


def test_hosts_that_call_one_controller_are_one_incident(scan, logs):
    beacon(logs, 0, DESKS[0])
    beacon(logs, 600, DESKS[1])
    (incident,) = scan(logs).incidents
    assert incident.title == f"{DESKS[0]} beacons to {CONTROLLER}, as did 1 other source"


def test_a_busy_proxy_does_not_glue_its_clients_together(scan, logs):
    for desk in DESKS:
        logs.request(0, desk, PROXY, "a.example", "http://a.example/", 3128)
    for n, desk in enumerate(DESKS[:2]):
        name = f"c2-{n}.example"
        for time in logs.beat(0, 1200, 10):
            logs.request(time, desk, PROXY, name, f"http://{name}/", 3128)
            logs.request(time + 0.1, PROXY, f"203.0.113.{n + 1}", name)
    stories = [{s for f in each.findings for s in f.sources} for each in scan(logs).incidents]
    assert sorted(map(sorted, stories)) == [[DESKS[0], PROXY], [DESKS[1], PROXY]]


def alert(time, src, dst, priority, category, signature="ET MALWARE Example", rule=1, **more):
    half = Half(src=src, dst=dst, end=START + time)
    said = {
        "signature_id": rule,
        "signature": signature,
        "category": category,
        "severity": priority,
    }
    return event("alert", half, alert=said | more.pop("alert", {}), **more)


def test_suricatas_alerts_join_the_chain(logs, tmp_path):
    guess(logs, 0, INTRUDER, SERVER, gets_in=True)
    (tmp_path / "ssh.log").write_text(str(logs))
    metadata = {"mitre_tactic_name": ["Command_And_Control"], "mitre_technique_id": ["T1573"]}
    answer = {"direction": "to_client", "alert": {"metadata": metadata}}
    lines = (alert(600 + n, CONTROLLER, SERVER, 1, "Misc", **answer) for n in range(300))
    (tmp_path / "eve.json").write_text("".join(lines))
    (incident,) = vedette.scan(tmp_path).incidents
    *_, signature = incident.findings
    assert (incident.severity, signature.kind, signature.sources) == (
        "critical",
        "signature",
        [SERVER],
    )
    assert (signature.evidence["rule_id"], signature.evidence["count"]) == (1, 300)
    assert (signature.tactic, signature.techniques) == ("Command and Control", ["T1573"])


@pytest.mark.parametrize(
    ("priority", "category", "signature", "severity"),
    [
        (1, "A Network Trojan was detected", "ET MALWARE Example", "high"),
        (1, "Web Application Attack", "ET WEB_SERVER Example", "medium"),
        (1, "Potential Corporate Privacy Violation", "ET POLICY Example", "low"),
        (2, "Potentially Bad Traffic", "ET DNS Example", "low"),
        (3, "Generic Protocol Command Decode", "SURICATA STREAM example", "info"),
    ],
)
def test_an_alerts_severity(scan, priority, category, signature, severity):
    (finding,) = scan(alert(0, SERVER, CONTROLLER, priority, category, signature)).findings
    assert finding.severity == severity


def test_alerts_on_the_internets_probing_are_one_incident(scan):
    lines = (
        alert(n * 600, f"192.0.2.{n}", SERVER, 2, "Misc Attack", rule=n % 40) for n in range(200)
    )
    (incident,) = scan("".join(lines)).incidents
    assert (incident.title, incident.severity) == (f"200 outside sources probed {SERVER}", "low")


@pytest.fixture
def two_alarms(logs):
    scan_ports(logs, 0, DESKS[0], SERVER)
    for time in logs.beat(0, 1200, 10):
        logs.https(time, DESKS[1], CONTROLLER, "agent.tool.example")
    return logs


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ({"kind": "scan"}, ["beacon"]),
        ({"kind": "port-scan", "host": "10.0.0.0/24"}, ["beacon"]),
        ({"host": DESKS[1]}, ["scan"]),
        ({"target": CONTROLLER}, ["scan"]),
        ({"domain": "*.Tool.Example."}, ["scan"]),
        ({"domain": "ool.example"}, ["beacon", "scan"]),
        ({"host": SERVER}, ["beacon", "scan"]),
        ({"kind": "scan", "host": DESKS[1]}, ["beacon", "scan"]),
        ({"kind": "scan", "expires": date(2999, 1, 1)}, ["beacon"]),
    ],
)
def test_suppressions_leave_out_and_count(scan, two_alarms, rule, left):
    result = scan(two_alarms, suppress=[rule | {"reason": "ours"}])
    assert sorted(finding.kind for finding in alarms(result)) == left
    assert sum(each.findings for each in result.suppressed) == 2 - len(left)


def test_an_expired_suppression_hides_nothing_and_says_so(scan, two_alarms):
    expires = date(2020, 1, 1) - timedelta(days=1)
    result = scan(two_alarms, suppress=[{"kind": "scan", "reason": "audit", "expires": expires}])
    assert len(alarms(result)) == 2
    assert result.notes == ['The suppression "audit" expired on 2019-12-31.']


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('kind = "scan"', "suppress.reason: Field required"),
        ('reason = "x"', "it would hide everything"),
        ('reason = "x"\nkind = "scans"', "no kind or detector is called scans"),
        ('reason = "x"\nhosts = "10.0.0.1"', "there are reason, expires"),
        ('reason = "x"\ndomain = "http://a.example/"', "is not a domain"),
    ],
)
def test_a_wrong_suppression_is_refused(tmp_path, rule, message):
    (tmp_path / "vedette.toml").write_text(f"[[suppress]]\n{rule}")
    with pytest.raises(vedette.VedetteError, match=message):
        vedette.scan(tmp_path, settings=vedette.Settings.load(tmp_path / "vedette.toml"))


def test_a_guessed_account_links_its_later_use_but_not_the_domain_controller(scan, traffic):
    for n in range(8):
        kerberos(traffic, n, f"user{n}", WRONG_PASSWORD, client="10.0.0.66")
    kerberos(traffic, 9, "Carol", client="10.0.0.66")
    windows.install_service(traffic, 900, "10.0.0.67", "10.0.0.68", user="carol")
    for port in range(1, 50):
        traffic.probe(2 * HOUR, DOMAIN_CONTROLLER, "10.0.0.99", port, "RA")
    chain, other = scan(traffic).incidents
    assert [finding.title for finding in chain.findings] == [
        "10.0.0.66 guessed the password of carol",
        "10.0.0.66 got a ticket as carol after guessing",
        "10.0.0.67 ran code on 10.0.0.68",
    ]
    assert other.findings[0].sources == [DOMAIN_CONTROLLER]


def test_the_last_of_a_crowd_is_not_blamed_for_a_beacon(scan, logs):
    for stranger in range(1, 9):
        guess(logs, stranger * 600, f"192.0.2.{stranger}", SERVER)
    beacon(logs, HOUR, SERVER)
    assert sorted(incident.title for incident in scan(logs).incidents) == [
        f"{SERVER} beacons to {CONTROLLER}",
        f"8 outside sources probed {SERVER}",
    ]


def test_a_host_that_was_broken_into_stays_in_its_story(scan, logs):
    guess(logs, 0, INTRUDER, SERVER, gets_in=True)
    beacon(logs, 2 * DAY, SERVER)
    assert [incident.severity for incident in scan(logs).incidents] == ["critical"]


def test_different_rules_towards_one_resolver_are_different_incidents(scan):
    lines = (alert(0, DESKS[n], "10.0.0.1", 1, "Malware", rule=n) for n in (0, 1))
    assert len(scan("".join(lines)).incidents) == 2


def test_a_suppressed_upload_does_not_return_as_an_anomaly(scan, logs):
    logs.office(30 * HOUR, visits_an_hour=2)
    logs.visit(28 * HOUR, DESKS[0], CONTROLLER, "vault.rare.example", sent=2_000_000_000)
    result = scan(logs, suppress=[{"domain": "rare.example", "reason": "backup"}])
    assert (result.findings, result.suppressed[0].findings) == ([], 2)
