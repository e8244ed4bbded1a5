import json

import pytest
from host_logs import line, login
from hypothesis import given
from hypothesis import strategies as st

import vedette
from vedette.demo.traffic import START
from vedette.readers.text import logins

SOURCE = "203.0.113.66"
FROM = f"from {SOURCE} port 50022"
PAM = "authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost="


def logins_in(result):
    return result.events("auth").select("src", "user", "success", "failures", "error").rows()


def connection(*messages, program="sshd"):
    return "".join(line(n, each, program, process=7) for n, each in enumerate(messages))


# fmt: off
CONNECTIONS = {
    "one failure in five lines": (("admin", False, 1, "unknown-user"), [
        f"Invalid user admin {FROM}",
        "pam_unix(sshd:auth): check pass; user unknown",
        f"pam_unix(sshd:auth): {PAM}guesser.example ",
        f"Failed password for invalid user admin {FROM} ssh2",
        f"Connection closed by invalid user admin {SOURCE} port 50022 [preauth]"]),
    "repeats": (("root", False, 6, "wrong-password"), [
        f"Failed password for root {FROM} ssh2",
        f"message repeated 5 times: [ Failed password for root {FROM} ssh2]",
        f"error: maximum authentication attempts exceeded for root {FROM} ssh2 [preauth]",
        f"PAM 5 more {PAM.replace('failure', 'failures')}{SOURCE}  user=root"]),
    "key-only": (("root", False, 1, "refused"), [
        f"Received disconnect {FROM}:11: Bye Bye [preauth]",
        f"Disconnected from authenticating user root {SOURCE} port 50022 [preauth]"]),
    "old and key-only": ((None, False, 1, "refused"), [
        f"Received disconnect from {SOURCE}: 11: Bye Bye [preauth]"]),
    "an agent's keys": (("ada", True, 0, None), [
        *[f"Failed publickey for ada {FROM} ssh2: RSA SHA256:abc"] * 4,
        f"Accepted publickey for ada {FROM} ssh2: ED25519 SHA256:def",
        "pam_unix(sshd:session): session opened for user ada(uid=1000) by (uid=0)"]),
    "a directory's user": (("ada", True, 0, None), [
        f"pam_unix(sshd:auth): {PAM}{SOURCE}  user=ada",
        f"Accepted password for ada {FROM} ssh2"]),
    "prompts": (("root", False, 2, "refused"), [
        *[f"error: PAM: Authentication failure for root from {SOURCE}"] * 2,
        f"Failed keyboard-interactive/pam for root {FROM} ssh2"]),
    "PAM alone": (("root", False, 3, "wrong-password"), [
        f"{PAM}{SOURCE}  user=root",
        f"2 more {PAM.replace('failure', 'failures')}{SOURCE}  user=root"]),
}
# fmt: on


@pytest.mark.parametrize("program", ["sshd", "sshd-session", "sshd(pam_unix)"])
@pytest.mark.parametrize("name", CONNECTIONS)
def test_a_connection_is_one_row(scan, name, program):
    expected, messages = CONNECTIONS[name]
    assert logins_in(scan(connection(*messages, program=program))) == [(SOURCE, *expected)]


def test_a_monitors_visit_is_no_login(scan):
    closed = f"Connection closed by {SOURCE} port 50022 [preauth]"
    left = f"Received disconnect {FROM}:11: disconnected by user [preauth]"
    assert logins_in(scan(connection(closed, left))) == []


PIECES = ["x", " ", " from 192.0.2.1", " port 22", " ssh2", ": RSA a", " [preauth]", "é", "]"]


@given(st.lists(st.sampled_from([*PIECES, "Accepted password for root"]), max_size=6).map("".join))
def test_a_name_cannot_forge_a_source_or_a_success(scan, name):
    messages = [
        f"Invalid user {name} {FROM}",
        f"Failed password for invalid user {name} {FROM} ssh2",
        f"Failed publickey for invalid user {name} {FROM} ssh2: RSA SHA256:abc",
        f"Disconnected from invalid user {name} {SOURCE} port 50022 [preauth]",
        f"Received disconnect {FROM}:11: {name} [preauth]",
    ]
    rows = logins_in(scan("".join(line(n, each) for n, each in enumerate(messages))))
    assert {(row[0], row[2]) for row in rows} == {(SOURCE, False)}


def test_blocks_and_batches_change_nothing(scan, monkeypatch):
    every = [messages for _, messages in CONNECTIONS.values()][:-1] * 3
    log = "".join(line(n, said, process=n + 1) for n, each in enumerate(every) for said in each)
    whole = logins_in(scan(log))
    monkeypatch.setattr(logins, "_BATCH", 8)
    monkeypatch.setattr(logins, "_UNFINISHED", 4)
    assert logins_in(scan(log, chunk_bytes=100)) == whole
    assert len(whole) == len(every)


def test_journald_and_syslog_of_one_host_count_once(tmp_path):
    said = [(n, f"Failed password for root from 2001:db8::1 port {n + 1} ssh2") for n in range(12)]
    (tmp_path / "auth.log").write_text("".join(line(*each) for each in said))
    known = {"_HOSTNAME": "WEB-01", "SYSLOG_IDENTIFIER": "sshd"}
    entries = (
        known | {"__REALTIME_TIMESTAMP": str(int(START + n) * 10**6), "_PID": n, "MESSAGE": text}
        for n, text in said
    )
    (tmp_path / "journal").write_text("\n".join(map(json.dumps, entries)))
    for path in (tmp_path / "journal", tmp_path):
        (finding,) = vedette.scan(path).findings
        assert (finding.sources, finding.evidence["failures"]) == (["2001:db8::1"], 12)


def test_actions(scan):
    said = [
        ("sudo", "   ada : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/echo ; USER=x ; COMMAND=y"),
        ("sudo", "bob : user NOT in sudoers ; TTY=pts/1 ; PWD=/ ; USER=root ; COMMAND=/bin/sh"),
        ("su", "pam_unix(su-l:session): session opened for user root(uid=0) by ada(uid=1000)"),
        ("usermod", "add 'eve' to group 'sudo'"),
        ("usermod", "add 'eve' to shadow group 'sudo'"),
        ("gpasswd", "user eve added by root to group wheel"),
    ]
    log = "".join(line(n, message, program) for n, (program, message) in enumerate(said))
    rows = scan(log).events("action").select("action", "user", "subject", "detail", "success")
    assert rows.rows() == [
        ("sudo", "ada", "root", "/bin/echo ; USER=x ; COMMAND=y", True),
        ("sudo", "bob", "root", "/bin/sh", False),
        ("su", "ada", "root", None, True),
        ("add-to-group", None, "eve", "sudo", True),
        ("add-to-group", "root", "eve", "wheel", True),
    ]


def test_a_small_system_names_neither_itself_nor_openssh(scan):
    said = f"May  1 10:00:00 dropbear[7]: Bad password attempt for 'root' from {SOURCE}:50022\n"
    assert scan(said).events("auth").select("src", "dst").rows() == [(SOURCE, "localhost")]


def test_a_reused_process_id_is_another_connection(scan):
    assert (
        len(logins_in(scan(login(0, "root", SOURCE, False) + login(30_000, "root", SOURCE)))) == 2
    )


def test_a_stray_zero_is_borne_and_old_line_ends_are_refused(scan):
    log = "".join(login(n, "root", SOURCE, False) for n in range(100))
    assert len(logins_in(scan(log.replace("root", "ro\0ot", 1)))) == 100
    with pytest.raises(vedette.VedetteError, match="carriage return"):
        scan(log.replace("\n", "\r"))
