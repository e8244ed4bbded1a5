import lzma
import subprocess
import sys
import zipfile

import pytest
from log_samples import day, job, line, saved

import vedette
from vedette.detectors import odd_lines
from vedette.errors import BaselineError

NOON = 86_400 + 43_250
CRASH = line(NOON, "store[7]: segfault at 0 ip 00007f2a sp 00007ffd error 4", "kernel")
DEPARTURES = {
    "new": [line(NOON + n, f"cannot reach the replica at 10.0.0.{n}") for n in range(60)],
    "rate": [line(NOON + n / 9, f"Finished with job-{n}", process=n) for n in range(400)],
    "order": [each for n in range(60) for each in job(NOON + n, n, steps=(0, 1, 3))],
    "value": [each for n in range(60) for each in job(NOON + n, n, size=10**7)],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    log = saved(folder, day(0))
    vedette.learn_baseline(log, folder / "baseline")
    vedette.train(log, folder / "model", key="process")
    return folder


@pytest.fixture
def found(folder, tmp_path):
    def found(lines, by="baseline"):
        given = {"baseline" if by == "baseline" else "models": folder / by}
        log = saved(tmp_path, sorted(day(1, users=("cy", "zoe", "segfault")) + lines))
        return [each for each in vedette.scan(log, **given).findings if each.kind == "log-anomaly"]

    return found


@pytest.mark.parametrize("by", ["baseline", "model"])
def test_new_names_addresses_and_numbers_are_no_anomaly(found, by):
    assert found([], by) == []


@pytest.mark.parametrize("by", ["baseline", "model"])
def test_a_new_harmless_message_is_low_and_a_crash_is_medium(found, by):
    chatter = [line(NOON + n, "Reloaded the configuration", process=n) for n in range(80)]
    assert [each.severity for each in found(chatter, by)] == ["low"]
    (finding,) = found([*chatter, CRASH], by)
    assert (finding.severity, finding.sources) == ("medium", ["web-01"])
    assert "segfault at 0 ip 00007f2a" in finding.reason


@pytest.mark.parametrize(
    ("sign", "expected", "came"),
    [
        ("new", "a known kind of message", "a new one 60 times"),
        ("rate", 'at most 2 of "Finished with <*>" in 10 min', "402"),
        ("order", '"Verified the checksum of <*>" after "Copied', '"Finished with <*>"'),
        ("value", "size from 20", "size 10000000"),
    ],
)
def test_a_large_departure_is_one_medium_finding_and_a_small_one_is_not(
    found, sign, expected, came
):
    (finding,) = found(DEPARTURES[sign])
    lead = finding.evidence["departures"][0]
    assert (finding.severity, lead["sign"], lead["came"]) == ("medium", sign, came)
    assert lead["expected"].startswith(expected)
    assert lead["lines"][0]["message"] in finding.reason
    assert all(each.severity == "low" for each in found(DEPARTURES[sign][:8]))


@pytest.mark.parametrize("sign", ["order", "value"])
def test_a_model_alarms_at_many_flagged_sequences(found, sign):
    assert [each.severity for each in found(DEPARTURES[sign], "model")] == ["medium"]
    assert [each.severity for each in found(DEPARTURES[sign][:3], "model")] == ["low"]


def test_made_up_host_names_give_a_bounded_number_of_findings(found, monkeypatch):
    monkeypatch.setattr(odd_lines, "MOST_FINDINGS", 5)
    findings = found([*(line(NOON, "hello there", host=f"a{n}") for n in range(30)), CRASH])
    assert sorted(each.evidence["source_count"] for each in findings) == [1, 1, 1, 1, 27]
    assert [each.sources for each in findings if each.severity == "medium"] == [["web-01"]]


def test_a_short_history_is_said_and_raises_no_alarm(tmp_path):
    baseline = vedette.learn_baseline(saved(tmp_path, day(0, hours=2))).baseline
    result = vedette.scan(saved(tmp_path, [*day(1, 1), CRASH]), baseline=baseline)
    assert [each.severity for each in result.findings] == ["low"]
    assert result.still_learning.hosts == ["web-01"]


def test_a_log_that_names_no_host_goes_by_its_file(tmp_path):
    usual = [f"2024-05-01 {hour:02}:00:00 INFO all is well\n" for hour in range(24)]
    baseline = vedette.learn_baseline(saved(tmp_path, usual)).baseline
    log = saved(tmp_path, ["2024-05-02 01:00:00 FATAL the index is corrupted\n"])
    (finding,) = vedette.scan(log, baseline=baseline).findings
    assert (finding.severity, finding.sources) == ("medium", [str(log)])


def test_what_was_not_judged_is_said(folder, tmp_path, demo_files):
    notes = vedette.scan(saved(tmp_path, day(1, 1))).notes
    assert any("not looked for in 48 log lines" in note for note in notes)
    result = vedette.scan(demo_files, models=folder / "model", baseline=folder / "baseline")
    assert any("judged nothing" in note for note in result.notes)


def test_a_damaged_table_is_refused(folder, tmp_path):
    with zipfile.ZipFile(folder / "baseline") as old, zipfile.ZipFile(tmp_path / "b", "w") as new:
        for name in old.namelist():
            new.writestr(name, b"before,event,lines\n-1,x,2" if "order" in name else old.read(name))
    with pytest.raises(BaselineError):
        vedette.scan(saved(tmp_path, day(1, 1)), baseline=tmp_path / "b")


def test_a_scan_loads_no_training_library(folder):
    script = (
        "import sys, vedette; vedette.scan(sys.argv[1], models=sys.argv[2]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, folder / "evidence", folder / "model"]
    assert not {b"torch", b"sklearn", b"lightgbm"} & set(subprocess.check_output(command).split())


def test_a_real_logs_second_half_is_quiet(public_data, tmp_path):
    text = lzma.decompress((public_data / "logs/sshd/elastic_auth.log.xz").read_bytes()).decode()
    lines = text.splitlines(keepends=True)
    baseline = vedette.learn_baseline(saved(tmp_path, lines[:3560])).baseline
    findings = vedette.scan(saved(tmp_path, lines[3560:]), baseline=baseline).findings
    assert {each.severity for each in findings if each.kind == "log-anomaly"} <= {"low"}


@pytest.mark.parametrize(
    "message",
    ["No corruption found.", "Rootkit hunter check started", "Disconnect: segfault [preauth]"],
)
def test_a_grave_word_that_is_not_meant_so_is_low(scan, folder, message):
    result = scan("".join([*day(1), line(NOON, message, "checker")]), folder / "baseline")
    assert [finding.severity for finding in result.findings] == ["low"]
