import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sites import DAY, DESKS, HOUR, Logs, alarms
from sklearn.cluster import DBSCAN

import vedette
from vedette.baseline.grouping import NOISE, dbscan
from vedette.demo import packets, windows
from vedette.demo.traffic import Traffic

HOST, OUTSIDE, SERVER = DESKS[0], "203.0.113.80", "10.0.0.20"
STORED = Path(__file__).parent / "stored" / "baseline-1.vedette"


def learn(folder, logs):
    (folder / "day.log").write_text(str(logs))
    return vedette.learn_baseline(folder / "day.log", folder / "site.baseline")


def first_day():
    logs = Logs().office(DAY)
    for time in logs.beat(0, DAY, HOUR):
        logs.conn(time, DESKS[1], SERVER, 22)
    return logs


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    learn(folder := tmp_path_factory.mktemp("baseline"), first_day())
    return folder / "site.baseline"


@pytest.fixture
def next_day():
    return Logs(seed=2).office(DAY, start=DAY)


def test_another_ordinary_day_is_quiet(scan, baseline, next_day):
    next_day.conn(1.5 * DAY, DESKS[1], SERVER, 22)
    result = scan(next_day, baseline)
    assert (result.findings, result.still_learning) == ([], None)


def test_a_stored_baseline_opens_and_tells_a_departure_in_plain_words(scan, next_day):
    next_day.visit(1.5 * DAY, HOST, "192.0.2.1", "www.site1.example", sent=90_000_000)
    (finding,) = alarms(scan(next_day, STORED))
    assert (finding.kind, finding.sources) == ("anomaly", [HOST])
    assert finding.targets[0] == "192.0.2.1"
    assert finding.title == f"{HOST} sent 90.0 MB, which is unusual for it"
    assert finding.reason.endswith(" kB), going by its 25 h in the baseline.")


@pytest.mark.parametrize(
    ("connection", "measure"),
    [((HOST, SERVER, 22), "new_admin"), ((OUTSIDE, HOST, 4444), "new_server")],
)
def test_one_connection_of_a_new_sort(scan, baseline, next_day, connection, measure):
    next_day.conn(1.5 * DAY, *connection)
    (finding,) = alarms(scan(next_day, baseline))
    assert (finding.sources, finding.targets) == ([connection[0]], [connection[1]])
    assert [each["measure"] for each in finding.evidence["departures"]] == [measure]


def test_like_departures_are_one_incident_and_another_sort_is_its_own(scan, baseline, next_day):
    for n, desk in enumerate(DESKS[:5]):
        for _ in range(40):
            next_day.look_up(1.5 * DAY + 900 * n, desk, "wpad.old-office.example")
    next_day.conn(1.5 * DAY, DESKS[6], SERVER, 3389)
    many, one = sorted(scan(next_day, baseline).incidents, key=lambda each: -len(each.findings))
    assert (len(many.findings), len(one.findings)) == (
        5,
        2,
    )  # as the client and as the server saw it
    assert many.title.endswith("as did 4 other sources")


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1, max_size=60))
def test_dbscan_agrees_with_scikit_learn(points):
    points = np.array(points, float)
    ours, theirs = dbscan(points, 1.5, 3), DBSCAN(1.5, min_samples=3).fit(points)
    assert ((ours == NOISE) == (theirs.labels_ == -1)).all()
    core = theirs.core_sample_indices_
    pairs = set(zip(ours[core], theirs.labels_[core], strict=True))
    assert len(pairs) == len(set(ours[core])) == len(set(theirs.labels_[core]))


@pytest.mark.parametrize(("sent", "severity"), [(30_000_000, "low"), (90_000_000, "medium")])
def test_a_new_host_is_held_to_the_site_while_it_is_learned(
    scan, baseline, next_day, sent, severity
):
    next_day.visit(1.5 * DAY, "10.0.0.200", "192.0.2.1", "www.site1.example", sent=sent)
    result = scan(next_day, baseline)
    assert result.still_learning.hosts == ["10.0.0.200"]
    assert [(f.kind, f.severity) for f in result.findings] == [("anomaly", severity)]


def test_an_attack_in_the_history_is_not_learned_but_a_habit_is(scan, tmp_path, next_day):
    logs = first_day()
    for day, each in enumerate((logs, next_day)):
        for port in range(1, 200):
            each.conn((day + 0.5) * DAY, HOST, SERVER, port, state="REJ")
        for time in each.beat(day * DAY, HOUR, 10):
            each.conn(time, DESKS[2], OUTSIDE, 7000)
    learned = learn(tmp_path, logs)
    assert [f.kind for f in learned.left_out + learned.habits] == ["scan", "beacon"]
    result = scan(next_day, learned.baseline)
    assert sorted((f.kind, f.sources[0]) for f in alarms(result)) == [
        ("anomaly", HOST),
        ("scan", HOST),
    ]


def test_a_noisy_site_gets_a_higher_threshold(tmp_path):
    logs = first_day()
    for n, desk in enumerate(DESKS):
        logs.visit(n * HOUR, desk, "192.0.2.1", "www.site1.example", sent=(n + 2) * 20_000_000)
    assert learn(tmp_path, logs).baseline.threshold == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize(("hours", "severity"), [(2, "low"), (30, "medium")])
def test_without_a_baseline_a_host_is_compared_with_its_past_and_peers(scan, hours, severity):
    logs = Logs().office((hours + 1) * HOUR)
    logs.visit(hours * HOUR, HOST, "192.0.2.1", "www.site1.example", sent=90_000_000)
    result = scan(logs)
    assert [(f.kind, f.severity) for f in result.findings] == [("anomaly", severity)]
    assert bool(result.still_learning) == (hours < 6)


def run(*arguments):
    command = [sys.executable, "-m", "vedette", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_commands_say_when_there_is_too_little_history(tmp_path):
    log, file = tmp_path / "hour.log", tmp_path / "site.baseline"
    log.write_text(str(Logs().office(HOUR)))
    assert "Still learning what is normal for 8 hosts" in run("scan", log).stdout
    assert run("baseline", log, "-o", file).stdout.startswith("Still learning: a host needs 6 h")
    assert file.stat().st_mode & 0o077 == 0
    document = json.loads(run("scan", log, "--baseline", file, "--format=json").stdout)
    assert document["still_learning"]["host_count"] == 8
    assert "it is also an input" in run("baseline", log, "-o", log).stderr


@pytest.mark.parametrize(
    ("member", "content", "message"),
    [
        ("baseline.json", '{"format_version": 2}', "a later release"),
        ("baseline.json", "[]", "or damaged"),
        ("hosts.csv", "host,hours\na,many\n", "or damaged"),
        ("known.csv", None, "or damaged"),
    ],
)
def test_a_damaged_baseline_is_refused(tmp_path, member, content, message):
    with zipfile.ZipFile(STORED) as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for name in good.namelist():
            if text := content if name == member else good.read(name):
                bad.writestr(name, text)
    with pytest.raises(vedette.VedetteError, match=message):
        vedette.scan(tmp_path, baseline=tmp_path / "bad")


def test_an_admin_host_that_the_baseline_knows_stays_low_and_another_does_not(scan, tmp_path):
    before, today = Traffic(), Traffic()
    windows.install_service(before, 0, "10.0.0.9", DESKS[0])
    (tmp_path / "before.pcap").write_bytes(packets.pcap(before.frames()))
    baseline = vedette.learn_baseline(tmp_path / "before.pcap").baseline
    windows.install_service(today, DAY, "10.0.0.9", DESKS[1])
    windows.install_service(today, DAY, DESKS[2], DESKS[3])
    assert [finding.sources for finding in alarms(scan(today, baseline))] == [[DESKS[2]]]


def test_a_roll_out_is_no_excuse_for_a_host_that_never_does_one(scan, baseline, traffic):
    for n in range(12):
        windows.install_service(traffic, DAY + n, HOST, f"10.0.1.{n + 1}")
    assert alarms(scan(traffic)) == []
    assert "remote-execution" in [each.detector for each in alarms(scan(traffic, baseline))]
