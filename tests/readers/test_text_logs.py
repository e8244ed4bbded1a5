import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sites import Logs

import vedette

TEN = datetime(2024, 5, 1, 10, tzinfo=UTC)


def rows(result, *columns):
    return result.events("log").select(columns).rows()


@pytest.mark.parametrize(
    "line",
    [
        "May  1 10:00:00 web-01 cron[7]: job done",
        "<78>May 01 10:00:00 web-01 cron[7]: job done\r",
        "2024-05-01T12:00:00.000000+02:00 web-01 cron[7]: job done",
        "2024-05-01T10:00:00+0000 web-01 cron[7]: job done",
        "<78>1 2024-05-01T10:00:00Z web-01 cron 7 - - job done",
        '<78>1 2024-05-01T10:00:00Z web-01 cron 7 ID4 [a b="x\\"] y"][c] \ufeffjob done',
        json.dumps(
            {"__REALTIME_TIMESTAMP": "1714557600000000", "_HOSTNAME": "web-01", "_PID": "7"}
            | {"SYSLOG_IDENTIFIER": "cron", "MESSAGE": "job done"}
        ),
        json.dumps(
            {"time": "2024-05-01T10:00:00Z", "host": "web-01", "app": "cron", "pid": 7}
            | {"msg": "job done"}
        ),
    ],
)
def test_one_message_in_every_form(scan, line):
    result = scan(f"{line}\n", log_year=2024)
    assert rows(result, "time", "host", "program", "process", "message") == [
        (TEN, "web-01", "cron", 7, "job done")
    ]


@pytest.mark.parametrize(
    "start",
    [
        *("2024-05-01 10:00:00,000", "[Wed May 01 10:00:00 2024]", "2024/05/01 10:00:00"),
        *("01-May-2024 10:00:00.000", "24/05/01 10:00:00", "240501 100000", "05-01 10:00:00.000"),
        *("node-7 1714557600", "May 01 2024 10:00:00:", "[01/May/2024:12:00:00 +0200]"),
    ],
)
def test_any_log_with_times_is_read_and_a_stack_trace_shares_its_time(scan, start):
    result = scan(f"{start} ERROR it broke\n  at Main.run\n", log_year=2024)
    assert result.inputs[0].format == "text"
    assert rows(result, "time", "message") == [(TEN, "ERROR it broke"), (TEN, "at Main.run")]


@pytest.mark.parametrize("chunk_bytes", [20, 1 << 20])
def test_a_log_runs_over_new_year_with_a_late_line(scan, chunk_bytes):
    days = ["Dec 31 23:59:58", "Jan  1 00:00:01", "Dec 31 23:59:59", "Jan  1 00:00:02"]
    log = "".join(f"{day} h p: {n}\n" for n, day in enumerate(days))
    result = scan(log, log_year=2023, chunk_bytes=chunk_bytes)
    assert [(time.year, text) for time, text in rows(result, "time", "message")] == [
        *((2023, "0"), (2023, "2"), (2024, "1"), (2024, "3"))
    ]


def test_the_year_comes_from_other_evidence_or_else_is_the_latest(scan, tmp_path):
    logs, line = Logs(), "May  1 10:00:00 h p: text\n"
    logs.conn(0, "10.0.0.1", "10.0.0.2")
    (tmp_path / "a.log").write_text(line)
    (tmp_path / "b.log").write_text(str(logs))
    result = vedette.scan(tmp_path)
    assert rows(result, "time") == [(TEN,)]
    assert "taken to begin in 2024" in result.notes[0]
    ((alone,),) = rows(scan(line), "time")
    assert timedelta(days=-2) < datetime.now(UTC) - alone < timedelta(days=366)


def test_a_zone_applies_only_where_none_is_written(scan):
    log = "May  1 12:00:00 h p: a\n2024-05-01T10:00:00Z h p: b\nMay  1 12:00:00 h p: c\n"
    result = scan(log, log_year=2024, log_zone="europe/berlin")
    assert rows(result, "time") == [(TEN,)] * 3
    assert not [note for note in result.notes if "zone" in note]


def test_repeats_stand_for_their_messages(scan):
    log = (
        "May  1 10:00:00 h p[1]: message repeated 5 times: [ disk full]\n"
        "May  1 10:00:01 h q[2]: link down\n"
        "May  1 10:00:02 h last message repeated 3 times\n"
    )
    assert rows(scan(log), "program", "message", "repeats") == [
        *(("p", "disk full", 5), ("q", "link down", 1), ("q", "link down", 3))
    ]


def test_what_is_no_log_is_passed_over(tmp_path):
    (tmp_path / "syslog").write_text("May  1 10:00:00 h p: text\n")
    (tmp_path / "README").write_text("These are the logs.\nAsk Ada.\n")
    (tmp_path / "wtmp").write_bytes(b"\7\0\0\0\1\2\0\0tty1\0 May  1 10:00:00 h p: text")
    result = vedette.scan(tmp_path)
    assert [each.path.rsplit("/")[-1] for each in result.passed_over] == ["README", "wtmp"]


@given(st.lists(st.text(st.characters(exclude_characters="\0\n", codec="utf-8"), max_size=40)))
def test_no_line_is_lost_whatever_it_says(scan, messages):
    log = "".join(f"May  1 10:00:00 h p[1]: {message}\n" for message in ["first", *messages])
    result = scan(log)
    assert result.inputs[0].records == len(result.events("log")) == 1 + len(messages)
