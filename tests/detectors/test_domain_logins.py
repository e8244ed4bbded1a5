import json

import domain
import pytest
from domain import CLIENT, CONTROLLER, PASSWORD_NEEDED, UNKNOWN_USER, WRONG_PASSWORD, kerberos

USERS = [f"user{n}" for n in range(8)]


def severities(result):
    return [finding.severity for finding in result.findings]


@pytest.mark.parametrize("pause", [0.1, 600])
def test_one_password_on_many_accounts(scan, traffic, pause):
    for n, user in enumerate(USERS):
        kerberos(traffic, n * pause, user, WRONG_PASSWORD, "udp")
    (finding,) = scan(traffic).findings
    assert finding.title == f"{CLIENT} tried 8 Kerberos accounts on {CONTROLLER}"
    assert (finding.severity, finding.techniques) == ("medium", ["T1110.003"])


def test_a_spray_that_finds_an_account(scan, traffic):
    for n, user in enumerate(USERS):
        domain.smb_login(traffic, n, user)
    domain.smb_login(traffic, 9, "victim", 0)
    domain.smb_login(traffic, 900, "owner", 0)
    finding, entry = scan(traffic).findings
    assert (finding.severity, entry.evidence["accounts"]) == ("high", ["victim"])
    assert (finding.evidence["entered"], finding.evidence["entered_as"]) == (
        [domain.SERVER],
        ["victim"],
    )


def test_looking_for_names(scan, traffic):
    for n, user in enumerate(USERS):
        kerberos(traffic, n, user, UNKNOWN_USER)
    (finding,) = scan(traffic).findings
    assert "The server did not know 8 names." in finding.reason


def test_many_passwords_on_one_account(scan, traffic):
    for n in range(30):
        domain.smb_login(traffic, n, "administrator")
    assert severities(scan(traffic)) == ["medium"]


def test_one_account_on_many_hosts(scan, traffic):
    for n in range(12):
        domain.smb_login(traffic, n * 20, "administrator", server=f"10.0.2.{n + 1}")
    assert severities(scan(traffic)) == ["medium"]


def test_being_asked_for_a_password_is_no_failure(scan, traffic):
    for n in range(40):
        kerberos(traffic, n, f"user{n}", PASSWORD_NEEDED)
    assert not scan(traffic).findings


def test_a_machine_with_an_old_password(scan, traffic):
    for n in range(60):
        kerberos(traffic, n, "PC7$", WRONG_PASSWORD)
    assert not scan(traffic).findings


def test_a_phone_that_retries_until_its_password_is_put_right(scan, traffic):
    for n in range(80):
        kerberos(traffic, n * 30, "bob", WRONG_PASSWORD)
    kerberos(traffic, 2500, "bob")
    (finding,) = scan(traffic).findings
    assert (finding.severity, finding.evidence["entered"]) == ("low", [])


def test_people_who_mistype_on_a_terminal_server(scan, traffic):
    for n, user in enumerate(USERS):
        for attempt, error in enumerate([WRONG_PASSWORD, WRONG_PASSWORD, None]):
            kerberos(traffic, n * 60 + attempt * 9, user, error)
    assert not scan(traffic).findings


def test_a_gateway_where_a_few_of_many_give_up(scan, traffic):
    for n in range(60):
        kerberos(traffic, n * 20, f"user{n}", WRONG_PASSWORD if n % 6 == 5 else None)
    assert not scan(traffic).findings


@pytest.mark.parametrize("goes_on", [False, True])
def test_logins_whose_outcome_zeek_leaves_blank(scan, goes_on):
    lines = []
    for n, user in enumerate(USERS):
        ends = {"ts": n, "uid": f"C{n}", "id.orig_h": CLIENT, "id.resp_h": CONTROLLER}
        said = [{"username": user, "domainname": "CORP"}] + [{"share_type": "PIPE"}] * goes_on
        lines += [json.dumps(ends | {"id.resp_p": 445} | each) + "\n" for each in said]
    assert severities(scan("".join(lines))) == ([] if goes_on else ["medium"])


@pytest.mark.parametrize(
    ("service", "cipher", "found"),
    [("MSSQLSvc", 23, ["medium"]), ("MSSQLSvc", 18, []), ("cifs", 23, [])],
)
def test_kerberoasting_and_ordinary_tickets(scan, traffic, service, cipher, found):
    for n in range(10):
        kerberos(traffic, n, "bob", service=f"{service}/host{n}", cipher=cipher)
    assert severities(scan(traffic)) == found


def test_steady_guessing_at_one_account_is_no_saved_password(scan, traffic):
    for n in range(100):
        kerberos(traffic, n * 10, "administrator", WRONG_PASSWORD)
    assert [finding.severity for finding in scan(traffic).findings] == ["medium"]
