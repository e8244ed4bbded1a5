import pytest
from evtx_files import evtx, logon
from host_logs import DAY, HOUR, console, line, login, places, trail

import vedette
from vedette.demo import packets
from vedette.errors import SettingsError

GUESSER, HOME, SERVER = "203.0.113.66", "198.51.100.7", "10.0.0.7"


def found(result):
    return sorted((each.detector, each.kind, each.severity) for each in result.findings)


def guesses(number, source=GUESSER, user="root", start=0, gap=5):
    return "".join(login(start + n * gap, user, source, False) for n in range(number))


def routine(days=8, user="ada", source=HOME, method="publickey"):
    times = (day * DAY + hour * HOUR for day in range(days) for hour in (0, 3))
    return "".join(login(at, user, source, method=method) for at in times)


BREAK_IN = [
    ("password-guessing", "account-compromise", "high"),
    ("password-guessing", "brute-force", "high"),
]


@pytest.mark.parametrize(
    "evidence",
    [
        guesses(12) + login(60, "root", GUESSER),
        evtx([logon(n * 20, "root", GUESSER, works=n == 12) for n in range(13)]),
        trail([console(n * 20, "root", GUESSER, works=n == 12) for n in range(13)]),
    ],
    ids=["sshd", "windows", "console"],
)
def test_success_after_guessing(scan, evidence):
    result = scan(evidence)
    assert (found(result), len(result.incidents)) == (BREAK_IN, 1)
    assert all(each.sources == [GUESSER] for each in result.findings)


def test_mistyping_and_a_key_after_guesses_are_no_break_in(scan):
    assert found(scan(guesses(6, HOME, "ada") + login(60, "ada", HOME))) == []
    by_key = guesses(12) + login(60, "root", GUESSER, method="publickey")
    assert found(scan(by_key)) == [("password-guessing", "brute-force", "medium")]


def test_a_long_run_from_the_owners_own_address(scan):
    log = login(0, "root", GUESSER) + guesses(40, start=60) + login(300, "root", GUESSER)
    assert found(scan(log)) == BREAK_IN


def test_guessing_at_the_keyboard_has_the_host_as_its_source(scan):
    said = "pam_unix(su:auth): authentication failure; logname=x uid=1 ruser=x rhost=  user=root"
    (finding,) = scan("".join(line(n, said, "su") for n in range(12))).findings
    assert (finding.sources, finding.targets) == (["web-01"], ["web-01"])


def test_a_crowd_of_slow_guessers_and_the_one_that_gets_in(scan):
    log = "".join(login(n * HOUR, f"user{n % 7}", f"203.0.{n % 9}.1", False) for n in range(40))
    assert found(scan(log)) == [("slow-guessing", "brute-force", "medium")]
    result = scan(log + login(41 * HOUR, "backup", "203.0.3.1"))
    assert found(result)[0] == ("slow-guessing", "account-compromise", "high")
    assert result.incidents[0].findings[-1].sources == ["203.0.3.1"]


def test_many_people_who_each_mistype_are_no_crowd(scan):
    people = ((n * HOUR, f"user{n}", f"203.0.{n}.1") for n in range(40))
    log = "".join(login(at, *who, False) + login(at + 9, *who) for at, *who in people)
    assert found(scan(log)) == []


NIGHT = login(8 * DAY + 16 * HOUR, "ada", GUESSER)


def test_a_login_unlike_the_accounts_past(scan):
    result = scan(routine() + NIGHT)
    assert found(result) == [("unusual-login", "suspicious-login", "medium")]
    assert "method that is new for it (password) and came at 02:00" in result.findings[0].reason
    assert result.still_learning is None


def test_a_hotel_is_low_and_a_nomad_is_nothing(scan):
    hotel = routine() + login(8 * DAY, "ada", GUESSER, method="publickey")
    assert found(scan(hotel)) == [("unusual-login", "suspicious-login", "low")]
    assert found(scan("".join(login(n * DAY, "ada", f"203.{n}.0.1") for n in range(9)))) == []


def test_too_short_a_past_is_still_learning_until_a_baseline_supplies_it(scan, tmp_path):
    result = scan(routine(2) + NIGHT)
    assert (found(result), result.still_learning.accounts) == ([], ["ada"])
    (tmp_path / "past").write_text(routine() + guesses(12, user="ada") + login(70, "ada", GUESSER))
    vedette.learn_baseline(tmp_path / "past", baseline := tmp_path / "site.baseline")
    assert found(scan(NIGHT, baseline)) == [("unusual-login", "suspicious-login", "medium")]
    usual = scan(login(9 * DAY, "ada", HOME, method="publickey"), baseline)
    assert (found(usual), usual.still_learning) == ([], None)


@pytest.fixture
def geoip(tmp_path):
    where = {"198.51.100.0/24": ("DE", 52.5, 13.4), "203.0.113.0/24": ("AU", -33.9, 151.2)}
    (tmp_path / "city.mmdb").write_bytes(places(where))
    return tmp_path / "city.mmdb"


def test_impossible_travel_and_a_flight(scan, geoip):
    first = login(0, "ada", HOME) + login(1, "ada", "2001:db8::1") + login(2, "ada", "gw.example")
    (finding,) = scan(first + login(HOUR, "ada", GUESSER), geoip=geoip).findings
    assert (finding.detector, finding.severity) == ("impossible-travel", "medium")
    assert finding.reason.endswith(f"(DE) and, 60 min later, from {GUESSER} (AU).")
    assert found(scan(first + login(DAY, "ada", GUESSER), geoip=geoip)) == []


def test_a_new_country_adds_a_point(scan, geoip):
    log = routine() + login(9 * DAY, "ada", GUESSER, method="publickey")
    (finding,) = scan(log, geoip=geoip).findings
    assert finding.severity == "medium" and "first from AU" in finding.reason


def test_a_wrong_database_is_an_error(scan, geoip):
    geoip.write_bytes(geoip.read_bytes()[:-20])
    for path in (geoip, geoip.parent, geoip.parent / "none"):
        with pytest.raises(SettingsError):
            scan(routine(), geoip=path)


def test_hopping_and_a_deployment(scan):
    def round_of(day):
        hosts = range(6)
        return "".join(
            login(day * DAY + n, "ada", HOME, method="publickey", host=f"db-{n}") for n in hosts
        )

    assert found(scan(routine() + round_of(8))) == [
        ("account-hopping", "lateral-movement", "medium")
    ]
    daily = "".join(map(round_of, range(8)))
    assert found(scan(daily)) == [("account-hopping", "lateral-movement", "low")]


def test_a_chain_of_hosts_needs_no_past(scan):
    log = "".join(login(n * 60, "ada", f"db-{n}", host=f"db-{n + 1}") for n in range(3))
    assert found(scan(log)) == [("account-hopping", "lateral-movement", "medium")]


def test_a_log_and_a_capture_tell_one_story_and_count_once(scan, traffic, tmp_path):
    for n in range(13):
        traffic.ssh(n * 5, GUESSER, SERVER, refusals=int(n < 12), gets_in=n == 12)
    ports = scan(traffic).events("flow")["src_port"]
    log = "".join(login(n * 5 + 1, "root", GUESSER, n == 12, port=p) for n, p in enumerate(ports))
    log += line(200, "new user: name=toor, UID=0, GID=0, home=/root, shell=/bin/sh", "useradd")
    (tmp_path / "auth.log").write_text(log)
    (tmp_path / "wire.pcap").write_bytes(packets.pcap(traffic.frames()))
    for host in ("WEB-01", SERVER):
        (incident,) = vedette.scan(tmp_path, hosts=host).incidents
    guessing = next(each for each in incident.findings if each.kind == "brute-force")
    assert (guessing.evidence["failures"], guessing.targets) == (12, [SERVER])
    assert (guessing.evidence["entered_as"], incident.findings[-1].sources) == (["root"], [SERVER])


def test_named_hosts_in_cases_narrowing_and_suppressions(scan, tmp_path):
    (path := tmp_path / "auth.log").write_text(log := guesses(12, "guesser.example"))
    vedette.scan(path, case=tmp_path / "case")
    path.write_text(log + login(60, "root", "guesser.example"))
    assert found(vedette.scan(path, case=tmp_path / "case", hosts="web-01")) == BREAK_IN
    assert len(vedette.open_case(tmp_path / "case").events("auth")) == 13
    assert vedette.scan(path, hosts=["db-01", SERVER]).incidents == []
    assert scan(log, suppress=[{"host": "0.0.0.0/0", "reason": "Addresses"}]).findings
    assert not scan(log, suppress=[{"domain": "web-01", "reason": "A honeypot"}]).findings


def test_the_public_log_blames_the_guesser_and_not_the_administrator(public_data):
    findings = vedette.scan(public_data / "logs/sshd").findings
    assert [f.sources for f in findings if f.kind == "account-compromise"] == [["24.151.103.17"]]
    assert not [f for f in findings if f.kind == "anomaly" or "85.245.107.41" in f.sources]
