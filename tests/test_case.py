import gzip
import json
import shutil
import sqlite3
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

import vedette
from vedette.errors import CaseError, InputError


def failures(start, count, source="203.0.113.66"):
    common = {"id.orig_h": source, "id.resp_h": "10.0.0.7", "id.resp_p": 22, "auth_success": False}
    rows = (common | {"ts": 1e9 + start + n, "uid": f"C{start + n}"} for n in range(count))
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def case(tmp_path):
    return tmp_path / "case [1]"


@pytest.fixture
def add(tmp_path, case):
    def add(text, name="ssh.log"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return vedette.scan(tmp_path / name, case=case)

    return add


def test_a_case_keeps_events_and_incidents_wherever_it_is_moved(demo_files, case, tmp_path):
    plain, kept = vedette.scan(demo_files, digests=True), vedette.scan(demo_files, case=case)
    opened = vedette.open_case(case.rename(tmp_path / "moved"))
    assert opened.incidents == kept.incidents == plain.incidents
    assert opened.inputs == plain.inputs
    assert opened.events("http").equals(plain.events("http"))


def test_the_same_evidence_counts_once_even_renamed_or_compressed(add, case):
    first = add(failures(0, 12))
    add(failures(0, 12))
    again = add(gzip.compress(failures(0, 12).encode()), "ssh.log.1.gz")
    assert [f.evidence for f in again.findings] == [f.evidence for f in first.findings]
    assert len(again.inputs) == len(list(case.rglob("*.parquet"))) == 1


def test_a_result_from_before_the_case_changed_says_so(add):
    stale, _ = add(failures(0, 12)), add(failures(0, 20))
    with pytest.raises(CaseError, match="open it again"):
        stale.events("auth")


def test_a_log_that_has_grown_updates_its_finding(add):
    before, after = add(failures(0, 12)), add(failures(0, 20))
    assert [(f.id, f.evidence["failures"]) for f in after.findings] == [(before.findings[0].id, 20)]


@pytest.mark.parametrize("name", ["earlier.log", "ssh.log"])
def test_a_shorter_copy_adds_nothing(add, case, name):
    before = add(failures(0, 20))
    result = add(failures(0, 12), name)
    assert result.inputs == before.inputs
    assert [each.records for each in result.inputs] == [20]
    assert len(result.events("auth")) == 20
    assert len(list(case.rglob("*.parquet"))) == 1


def test_a_rotated_log_adds_to_what_its_name_held_before(add):
    assert add(failures(0, 6)).incidents == []
    result = add(failures(6, 6))
    assert result.findings[0].evidence["failures"] == 12
    assert set(result.events("auth")["file"]) == {each.path for each in result.inputs}
    assert len(result.inputs) == 2


def test_an_incident_keeps_its_id_when_earlier_findings_join_it(add):
    (before,) = add(failures(500, 12)).incidents
    (after,) = add(failures(0, 12, source="203.0.113.67"), "other.log").incidents
    assert (after.id, len(after.findings)) == (before.id, 2)


def test_narrowing_a_result_leaves_the_case_whole(demo_files, case):
    since = datetime(2024, 5, 1, 10, 24, tzinfo=UTC)
    narrowed = vedette.scan(demo_files, case=case, since=since)
    assert {finding.kind for finding in narrowed.findings} == {"beacon", "flood"}
    assert len(vedette.open_case(case).incidents) == 3


def test_a_failed_scan_leaves_the_case_as_it_was(add, case, demo_files):
    before, parts = add(failures(0, 12)), sorted(case.rglob("*.parquet"))

    class Interrupting(vedette.Progress):
        def stage(self, description, total):
            if description == "Detecting":
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vedette.scan(demo_files, case=case, progress=Interrupting())
    with pytest.raises(InputError):
        add("nothing")
    assert vedette.open_case(case).incidents == before.incidents
    assert sorted(case.rglob("*.parquet")) == parts


def test_an_interrupt_just_after_the_commit_keeps_the_scan(add, case, monkeypatch):
    class Interrupted(sqlite3.Connection):
        def execute(self, statement, *values):
            rows = super().execute(statement, *values)
            if statement == "COMMIT":
                raise KeyboardInterrupt
            return rows

    add(failures(0, 12))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Interrupted))
        add(failures(100, 12))
    assert len(vedette.open_case(case).events("auth")) == 24


def test_what_is_not_a_usable_case_is_refused(add, case, tmp_path, demo_files):
    add(failures(0, 12))
    with pytest.raises(CaseError, match="new or empty folder"):
        vedette.scan(demo_files, case=tmp_path)
    with pytest.raises(CaseError, match="no case here"):
        vedette.open_case(tmp_path)
    other = sqlite3.connect(case / "case.sqlite", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    with pytest.raises(CaseError, match="another scan"):
        add(failures(0, 12))
    other.executescript("PRAGMA user_version = 99")
    other.close()
    with pytest.raises(CaseError, match="later release"):
        vedette.open_case(case)


def test_a_case_of_format_1_opens_and_grows(add, case):
    shutil.copytree(Path(__file__).parent / "stored/case-1", case)
    stored = vedette.open_case(case)
    assert [finding.detector for finding in stored.findings] == ["port-scan"]
    assert (len(stored.events("flow")), stored.events("tls")["server_name"][0]) == (22, "a.example")
    assert stored.incidents[0].id in [incident.id for incident in add(failures(0, 12)).incidents]


def test_a_case_of_format_2_opens_whole():
    stored = vedette.open_case(Path(__file__).parent / "stored/case-2")
    (incident,) = stored.incidents
    assert incident.stages == ["Credential Access", "Lateral Movement"]
    assert [len(stored.events(table)) for table in ("log", "rpc", "action")] == [22, 3, 1]


def test_a_case_of_format_3_opens_whole_and_grows(add, case):
    shutil.copytree(Path(__file__).parent / "stored/case-3", case)
    stored, opened = vedette.open_case(case), vedette.Investigation(case)

    def judged(result):
        return {
            each.findings[0].sources[0]: (each.verdict, [note.text for note in each.notes])
            for each in result.incidents
            if each.verdict
        }

    expected = {"10.0.0.5": ("real", ["The desk is off the network."])}
    assert judged(stored) == expected | {"203.0.113.66": ("false", [])}
    assert [(each.reason, each.findings) for each in stored.suppressed] == [("Our own audit", 1)]
    assert opened.queue().states == {"open": 0, "real": 1, "false": 1, "suppressed": 1}
    assert opened.search("").tables == {"auth": 24, "http": 1, "match": 1, "file": 1}
    assert opened.search("sid:1000001").tables == opened.search("1000001").tables == {"match": 1}
    assert stored.events("file")["name"].to_list() == ["setup.exe"]
    assert stored.provenance.rules[0].path == "/evidence/local.rules"
    grown = add(failures(0, 12))
    assert (judged(grown), grown.suppressed) == (judged(stored), stored.suppressed)
