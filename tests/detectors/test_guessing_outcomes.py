import pytest
from host_logs import DAY, HOUR, line, login

GUESSER, INSIDE = "203.0.113.66", "10.0.0.9"
PAM = "authentication failure; logname=bob uid=1001 euid=0 tty=pts/0 ruser=bob rhost=  user="


def found(result):
    return sorted((each.kind, each.severity) for each in result.findings)


def guesses(number, gap, source=GUESSER):
    return "".join(login(n * gap, "root", source, False) for n in range(number))


def crowd(pattern, sources=20):
    return "".join(
        login(n * 200, "root", pattern.format(n % sources + 1), False) for n in range(60)
    )


def said(program, *messages, gap=4):
    return "".join(line(n * gap, each, program) for n, each in enumerate(messages))


FTP = f"pam_unix(vsftpd:auth): {PAM}bob".replace("rhost=", f"rhost=::ffff:{GUESSER}")
MAIL = f"user=<bob>, method=PLAIN, rip={GUESSER}, lip=10.0.0.2"
OPENED = "session): session opened for user root(uid=0) by bob(uid=1001)"
BREAK_INS = {
    "later": guesses(20, 3) + login(2 * HOUR, "root", GUESSER),
    "slow": guesses(40, 2 * HOUR) + login(80 * HOUR, "root", GUESSER),
    "crowd": crowd("203.{}.0.1") + login(4 * HOUR, "root", "203.7.0.1"),
    "network": crowd("2a03:1:2:3::{}", 60) + login(4 * HOUR, "root", "2a03:1:2:3::999"),
    "su": said("su", *[f"pam_unix(su:auth): {PAM}root"] * 12, f"pam_unix(su:{OPENED}"),
    "sudo": said("sudo", *[f"pam_unix(sudo:auth): {PAM}bob"] * 12, f"pam_unix(sudo:{OPENED}"),
    "ftp": said("vsftpd", *[FTP] * 12, f'[bob] OK LOGIN: Client "::ffff:{GUESSER}"'),
    "mail": said(
        "dovecot",
        *[f"imap-login: Disconnected (auth failed, 2 attempts in 2 secs): {MAIL}"] * 6,
        f"imap-login: Login: {MAIL}",
    ),
}


@pytest.mark.parametrize("name", BREAK_INS)
def test_a_guesser_gets_in(scan, name):
    assert ("account-compromise", "high") in found(scan(BREAK_INS[name]))


def test_su_names_who_tried_and_has_no_connections(scan):
    for finding in scan(BREAK_INS["su"]).findings:
        assert finding.title.startswith("bob ") and "connection" not in finding.reason


def test_the_owner_of_a_guessed_account_is_no_guesser(scan):
    owner = login(4 * HOUR, "root", GUESSER, False) + login(4 * HOUR + 9, "root", GUESSER)
    assert found(scan(crowd("203.{}.0.1") + owner)) == [("brute-force", "medium")]
    much_later = guesses(20, 3) + login(9 * DAY, "root", GUESSER)
    assert found(scan(much_later)) == [("brute-force", "medium")]


def test_another_way_in_is_told(scan):
    (finding,) = scan(guesses(20, 3) + login(99, "ada", GUESSER, method="publickey")).findings
    assert finding.reason.endswith("The source also logged in as ada, with a key.")


def test_wrong_names_before_a_key_are_low(scan):
    names = said("sshd", *(f"Invalid user u{n} from {GUESSER} port {n + 1}" for n in range(5)))
    log = names + login(99, "ada", GUESSER, method="publickey")
    assert found(scan(log)) == [("brute-force", "low")]


def test_a_job_with_an_old_password_is_low_only_inside(scan):
    for source, severity in ((INSIDE, "low"), (GUESSER, "high")):
        log = guesses(40, 300, source) + login(40 * 300, "root", source)
        assert found(scan(log))[-1] == ("brute-force", severity)


def test_a_monitor_is_nothing_only_inside(scan):
    for source, expected in ((INSIDE, []), (GUESSER, [("brute-force", "medium")])):
        left = (f"Received disconnect from {source} port {n + 1}:11:  [preauth]" for n in range(40))
        assert found(scan(said("sshd", *left, gap=60))) == expected


def test_a_directorys_user_does_not_fail(scan):
    passed = f"pam_sss(sudo:auth): {PAM}bob".replace("failure", "success")
    once = [f"pam_unix(sudo:auth): {PAM}bob", passed, f"pam_unix(sudo:{OPENED}"]
    assert scan(said("sudo", *once * 40)).events("auth").is_empty()
