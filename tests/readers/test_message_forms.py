from datetime import UTC, datetime, timedelta

import pytest
from host_logs import line

import vedette

SAID = "Failed password for root from 203.0.113.66 port 50022 ssh2"


@pytest.mark.parametrize(
    ("start", "host", "program"),
    [
        ("May  1 10:00:00 web1 auth.info sshd[7]:", "web1", "sshd"),
        ("Wed May  1 10:00:00 2024 authpriv.info sshd[7]:", None, "sshd"),
        ("Wed 2024-05-01 10:00:00 UTC web1 sshd[7]:", "web1", "sshd"),
        ("Wed 2024-05-01 10:00:00 CEST web1 sshd[7]:", "web1", "sshd"),
        ("/var/log/auth.log:May  1 10:00:00 web1 sshd[7]:", "web1", "sshd"),
        ("auth.log.1:12:2024-05-01T10:00:00Z web1 sshd[7]:", "web1", "sshd"),
        ("May  1 10:00:00 web1 sshd[7]: [ID 800047 auth.info]", "web1", "sshd"),
        ("May  1 10:00:00 web1 Google Chrome Helper[7]:", "web1", "Google Chrome Helper"),
    ],
)
def test_forms_of_syslog(scan, start, host, program):
    log = scan(f"{start} {SAID}\n", log_year=2024).events("log")
    assert log.select("time", "host", "program", "process", "message").rows() == [
        (datetime(2024, 5, 1, 10, tzinfo=UTC), host, program, 7, SAID)
    ]


def test_a_table_is_no_log(scan):
    with pytest.raises(vedette.VedetteError, match="a table under a header"):
        scan("Timestamp,Src IP,Label\n" + "2018-02-14 08:31:00,192.0.2.1,Benign\n" * 3)


@pytest.mark.parametrize(
    "command",
    [
        *("mysql -uroot -p{} shop", "curl -s -u ada:{} example.org", "sshpass -p {} ssh db"),
        *("wget example.org/?password={}&a=1", "env PGPASSWORD={} psql", "x --password {}"),
        *("git clone https://ada:{}@example.org/a", "curl -H 'Authorization: Bearer {}'"),
        *('echo "token": "{}"', "mkdir -p /srv", "ssh -p 22 db", "mysql -p shop"),
    ],
)
def test_secrets_are_masked(scan, command):
    said = f"bob : user NOT in sudoers ; TTY=pts/1 ; PWD=/ ; USER=root ; COMMAND={command}"
    result = scan(line(0, said.format("hunter2"), "sudo"))
    assert result.events("log")["message"].to_list() == [said.format("***")]
    assert result.findings[0].reason.startswith(
        f"It was done with sudo to root, and the log records: {command.format('***')}"
    )


@pytest.mark.parametrize(("other", "years"), [("Dec 31", [2025, 2026]), ("Sep  1", [2025, 2025])])
def test_files_agree_on_the_year(tmp_path, other, years):
    (tmp_path / "auth.log").write_text("Jan  1 00:01:00 h p: text\n")
    (tmp_path / "auth.log.1").write_text(f"{other} 23:55:00 h p: text\n")
    log = vedette.scan(tmp_path, settings=vedette.Settings(log_year=2025)).events("log")
    assert log["time"].dt.year().to_list() == years


def test_a_stale_file_does_not_set_the_year(tmp_path):
    recent = datetime.now(UTC) - timedelta(days=7)
    (tmp_path / "auth.log").write_text(f"{recent:%b %d} 10:00:00 h p: text\n")
    (tmp_path / "dpkg.log").write_text(f"{recent - timedelta(days=1000):%F} 10:00:00 installed\n")
    assert vedette.scan(tmp_path).events("log")["time"].max().date() == recent.date()
