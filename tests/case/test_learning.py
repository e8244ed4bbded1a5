"""The traffic is synthetic, so these show what a model does, and nothing of its accuracy."""

import subprocess
import sys

import pytest
from sites import DAY, HOUR, Logs, alarms

import vedette
from vedette.errors import InputError

MONITOR, UPDATES, CONTROLLER = "10.0.0.50", "198.51.100.7", "203.0.113.90"


def day(number, seed):
    """A monitor that sweeps ports, a program that polls, and an infected desk."""
    logs, start = Logs(seed), number * DAY
    logs.office(2 * HOUR, start)
    for port in range(1, 201):
        logs.conn(start + port / 10, MONITOR, f"10.0.0.{200 + number % 2}", port, state="REJ")
        logs.conn(start + 9 + port / 10, MONITOR, "10.0.0.202", port, state="REJ")
    for time in logs.beat(start, 2 * HOUR, 30):
        logs.conn(time, f"10.0.0.{101 + number}", UPDATES, 8883, sent=120, received=120)
        logs.conn(time + 7, f"10.0.0.{108 - number}", CONTROLLER, 4444, sent=333, received=60)
    return logs


def judge(result, case):
    for incident in result.incidents:
        is_real = any(CONTROLLER in finding.targets for finding in incident.findings)
        vedette.Investigation(case).mark(incident.id, "real" if is_real else "false")


def test_after_switching_the_like_of_false_incidents_is_low_and_the_rest_stay(add, case, tmp_path):
    judge(add(str(day(0, 1)) + str(day(1, 2))), case)
    command = [sys.executable, "-m", "vedette", "train", case, "-o", tmp_path / "our model"]
    printed = subprocess.check_output(command, text=True)
    assert "Switch. " in printed and f"--model '{tmp_path}/our model'" in printed

    logs = day(2, 3)
    for time in logs.beat(2 * DAY, 2 * HOUR, 30):  # just like the poller, but to somewhere new
        logs.conn(time, "10.0.0.104", "198.51.100.99", 8883, sent=120, received=120)
    for port in range(1, 201):
        logs.conn(2 * DAY + port / 10, "10.0.0.51", "10.0.0.203", port, state="REJ")
    (later := tmp_path / "later.log").write_text(str(logs))

    def alarming(**options):
        found = alarms(vedette.scan(later, **options))
        return {(f.sources if f.kind == "scan" else f.targets)[0] for f in found}

    kept = {CONTROLLER, "198.51.100.99", "10.0.0.51"}
    assert alarming() == {MONITOR, UPDATES, *kept}
    assert alarming(models=tmp_path / "our model") == kept

    # The verdicts hold under the new model, and training again forgets nothing.
    first = vedette.Model.load(tmp_path / "our model").card.taught.dismissed
    rescanned = add(day(0, 1), models=tmp_path / "our model")
    assert all(each.verdict for each in rescanned.incidents if each.severity >= "medium")
    again = vedette.learn_from_verdicts(case)
    assert again.comparison.current == str(tmp_path / "our model")
    assert {name for name in first if "flow-model" not in name} <= set(
        again.model.card.taught.dismissed
    )


def test_a_dismissed_guesser_that_gets_in_is_an_alarm(add, case, guessing):
    (incident,) = add(guessing(0, 12)).incidents
    vedette.Investigation(case).mark(incident.id, "false")
    model = vedette.learn_from_verdicts(case).model
    assert not alarms(add(guessing(9 * DAY, 12), models=model))
    assert alarms(add(guessing(20 * DAY, 12, gets_in=True), models=model))


def test_what_was_both_false_and_real_is_not_dismissed(add, case, guessing):
    inside = "".join(guessing(9 * n * DAY, 12, "10.0.0.9", "10.0.0.8") for n in range(4))
    add(inside + guessing(0, 12))
    opened = vedette.Investigation(case)
    *earlier, last = opened.queue(order="oldest").incidents
    for incident in earlier:
        opened.mark(incident.id, "false")
    opened.mark(last.id, "real")
    learned = vedette.learn_from_verdicts(case)
    (likeness,) = learned.model.card.taught.dismissed
    assert likeness == "password-guessing from 203.0.113.66 to 10.0.0.7"
    assert not learned.comparison.should_switch and "proved real" in learned.comparison.reason


def test_no_switch_that_loses_a_small_real_incident_for_a_gain_on_large_ones(add, case, tmp_path):
    def beacons(logs, net, **shape):
        for n in range(1, 13):
            for time in logs.beat((net - 1) * HOUR, HOUR, 30):
                logs.conn(time, f"10.0.{net}.{n}", f"198.18.{net}.{n}", **shape)
        return logs

    def mark(result, is_real):
        for incident in result.incidents:
            verdict = "real" if is_real(incident.findings[0].sources[0]) else "false"
            vedette.Investigation(case).mark(incident.id, verdict)

    (logs := Logs()).office(HOUR)
    mark(add(beacons(logs, 1, port=4444, sent=333, received=60)), lambda source: True)
    vedette.learn_from_verdicts(case, model := tmp_path / "model")
    result = add(beacons(logs, 2, port=8883, sent=120, received=120), models=model)
    mark(result, lambda source: source == "10.0.1.1" or source.startswith("10.0.2."))
    learned = vedette.learn_from_verdicts(case)
    assert learned.comparison.flow_trial.is_better

    def severity(result):
        return max(f.severity for f in result.findings if f.sources == ["10.0.1.1"])

    assert severity(add(logs, models=learned.model)) == severity(result) == "high"


def test_too_few_verdicts_are_refused(add, case, guessing):
    (incident,) = add(guessing(0, 12)).incidents
    with pytest.raises(InputError, match="no verdict to learn from"):
        vedette.learn_from_verdicts(case)
    vedette.Investigation(case).mark(incident.id, "real")
    with pytest.raises(InputError, match="too few verdicts"):
        vedette.learn_from_verdicts(case)
