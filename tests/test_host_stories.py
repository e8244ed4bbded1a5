"""Stories that hosts' logs tell, alone and beside access logs."""

import pytest
from host_logs import line, login
from sites import DAY, HOUR, alarms
from visits import line as request

import vedette

OUTSIDER, DESK = "203.0.113.66", "10.0.0.101"


def guesses(start, number=40):
    return "".join(login(start + n, "root", OUTSIDER, works=False) for n in range(number))


def new_administrator(time, by_login=True):
    return (
        login(time, "ada", DESK, method="publickey") * by_login
        + line(time + 5, "new user: name=carol, UID=1005, GID=1005, home=/home/carol", "useradd")
        + line(time + 9, "add 'carol' to group 'sudo'", "usermod")
    )


def test_guesses_that_the_log_shows_to_fail_do_not_explain_an_administrators_work(scan):
    incidents = scan(guesses(0) + new_administrator(600)).incidents
    assert [(each.severity, len(each.findings)) for each in incidents] == [("medium", 1)] * 2


def test_a_web_shell_and_what_follows_on_the_one_machine_are_one_story(tmp_path):
    commands = ("id", "whoami", "uname+-a")
    requests = (
        request(n * 9, f"/up/x.php?cmd={each}", size=n) for n, each in enumerate(commands, 1)
    )
    (tmp_path / "access.log").write_text("".join(requests))
    (tmp_path / "auth.log").write_text(
        line(90, "new user: name=x, UID=0, GID=0, home=/", "useradd")
    )
    (incident,) = vedette.scan(tmp_path).incidents
    assert incident.title.endswith("web shell on web-01")
    assert "Take the script off the server" in incident.advice
    assert "If there is none, disable it" in incident.advice


@pytest.mark.parametrize(("name", "left"), [("WEB-01", 0), ("web-02", 1)])
def test_a_suppression_takes_a_hosts_name(scan, name, left):
    result = scan(new_administrator(0), suppress=[{"target": name, "reason": "onboarding"}])
    assert len(alarms(result)) == left


def test_the_lines_that_guessing_leaves_are_no_second_alarm(scan, tmp_path):
    (tmp_path / "day").write_text("".join(guesses(n * HOUR, 1) for n in range(24)))
    baseline = vedette.learn_baseline(tmp_path / "day").baseline
    assert [each.kind for each in alarms(scan(guesses(2 * DAY, 900), baseline))] == ["brute-force"]
