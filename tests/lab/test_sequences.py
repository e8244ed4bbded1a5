import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import ROUTINE, day, job, saved, traces
from tables import traffic_table

import vedette
from vedette.errors import InputError, ModelError, SettingsError
from vedette.learning.parts.traces import Traces
from vedette.learning.sequences.reading import kind_of
from vedette.learning.sequences.trace_files import read_traces

VEDETTE = Path(sys.executable).with_name("vedette")
STORED = Path(__file__).parents[1] / "stored"
SETTINGS = {"event-counts": {}, "deeplog": {"steps": 200, "units": 16, "folds": 2}}
ODD = [
    "open read check exec write close\n",
    "open read\n",
    "open read write check close\n",
    "open read check write write write write close\n",
]


@pytest.fixture(scope="module", params=SETTINGS)
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequences")
    options = {"model": request.param, "split": "none", "settings": SETTINGS[request.param]}
    vedette.train(saved(folder, traces()), folder / "model", **options)
    return folder / "model"


def test_new_events_early_ends_order_and_counts_are_flagged_and_explained(model, tmp_path):
    rows = vedette.predict(model, saved(tmp_path, [*ODD, "\n", *traces(20, 1)]), explain=True)
    assert rows["attack"].to_list() == [True] * 4 + [False] * 20
    assert rows["line"][3:5].to_list() == [4, 6]
    assert rows["explanation"][0] == (
        'At step 4: expected "write", but got the new event "exec" after "check"'
    )


def test_a_sequence_marked_harmless_passes_and_the_others_do_not(model, tmp_path):
    odd = saved(tmp_path, ODD)
    command = [VEDETTE, "harmless", model, odd, "-o", tmp_path / "taught", "--only", "1"]
    subprocess.run(command, check=True, capture_output=True)
    assert vedette.predict(tmp_path / "taught", odd)["attack"].to_list() == [False, *[True] * 3]
    assert not vedette.predict(vedette.mark_harmless(model, odd), odd)["attack"].any()
    elsewhere = saved(tmp_path, ["open exec read read check write close\n"], "elsewhere")
    assert vedette.predict(tmp_path / "taught", elsewhere)["attack"][0]
    with pytest.raises(InputError, match="no sequence 9"):
        vedette.mark_harmless(model, odd, only=9)


def test_scoring_loads_no_training_library(model, tmp_path):
    script = "import sys, vedette; vedette.predict(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, model, saved(tmp_path, ODD)])
    assert not {b"torch", b"sklearn", b"lightgbm"} & set(loaded.split())


def test_the_commands_take_traces_without_being_told(tmp_path):
    def run(*arguments):
        return subprocess.run([VEDETTE, *arguments], capture_output=True, check=True).stdout

    normal, odd = saved(tmp_path, traces()), saved(tmp_path, ODD, "odd")
    run("train", normal, "-o", tmp_path / "model")
    page = ["--report", tmp_path / "page.html", "--format", "json"]
    (scores,) = json.loads(run("evaluate", tmp_path / "model", normal, "--attacks", odd, *page))[
        "models"
    ]
    assert (scores["model"], scores["f1"]["value"]) == ("event-counts", 1)


def test_test_rows_never_reach_the_model(tmp_path):
    data = saved(tmp_path, traces())
    vedette.train(data, tmp_path / "alone", split="none")
    tested = vedette.train(
        data, test=saved(tmp_path, ODD, "odd"), attacks=saved(tmp_path, ODD, "a")
    )
    alone = vedette.Model.load(tmp_path / "alone")
    assert tested.model.card.sequences == alone.card.sequences
    assert np.array_equal(tested.model.part.limits, alone.part.limits)


def test_the_false_alarm_budget_holds_on_new_normal_sequences(tmp_path):
    def varied(seed):
        chance = np.random.default_rng(seed)
        lines = [chance.zipf(1.6, chance.integers(5, 40)).clip(max=30) for _ in range(1500)]
        return saved(tmp_path, [" ".join(map(str, each)) + "\n" for each in lines], str(seed))

    found = vedette.train(varied(0), test=varied(1), false_alarm_rate=0.06).evaluation
    assert 0.01 < found.models[0].false_positive_rate.value < 0.075


def test_a_labelled_table_of_steps_trains_a_classifier(tmp_path):
    chance, lines = np.random.default_rng(0), ["sha256,labels,0,1,2,3,4,5,6,7\n"]
    for number in range(200):
        calls = [*chance.choice(ROUTINE, 5), *["inject"] * (number % 2), "", ""]
        lines.append(f"{number:064x},{number % 2},{','.join(calls)}\n")
    data = saved(tmp_path, lines)
    found = vedette.compare(data, models="ngram-classifier,event-counts")
    assert [each.f1.value > 0.9 for each in found.models] == [True, True]
    model = vedette.train(data, model="ngram-classifier").model
    assert '"inject"' in vedette.predict(model, data, explain=True)["explanation"][1]
    assert not vedette.predict(vedette.mark_harmless(model, data, only=3), data)["attack"][1]


@pytest.mark.parametrize("key", [r"job-\d+", r"job-(\d+)", "process"])
def test_a_log_is_grouped_by_a_key_and_its_values_are_checked(tmp_path, key):
    model = vedette.train(saved(tmp_path, day(0)), key=key).model
    lines = [*job(0, 1, user="zoe"), *job(1, 2, steps=(0, 1, 3)), *job(2, 3, size=900_000)]
    log = saved(tmp_path, sorted(lines))
    rows = vedette.predict(model, log, explain=True)
    assert rows["attack"].to_list() == [False, True, True]
    assert "Verified the checksum" in rows["explanation"][1]
    assert rows["explanation"][2].endswith("but got size 900000")
    taught = vedette.mark_harmless(model, log, only=rows["key"][2])
    assert vedette.predict(taught, log)["attack"].to_list() == [False, True, False]


@pytest.mark.parametrize("has_times", [True, False])
def test_a_first_field_labels_lines_and_is_no_part_of_them(tmp_path, has_times):
    lines = [f"{'ALERT' if at >= 180 else '-'} {each}" for at, each in enumerate(day(0, 4))]
    lines = lines if has_times else [" ".join(np.delete(each.split(" "), 1)) for each in lines]
    training = vedette.train(saved(tmp_path, lines), label="first-field", window=4)
    assert training.evaluation.classes == {"normal": 45, "ALERT": 3}
    assert training.evaluation.models[0].recall.value == 0


def test_labels_may_come_from_a_table_of_keys(tmp_path):
    log = saved(tmp_path, day(0, 2) + job(9000, 5, steps=(0,)))
    labels = ["Job,Label\n", "job-5,Anomaly\n", *(f"job-{1000 + n},Normal\n" for n in range(20))]
    label = str(saved(tmp_path, labels, "Labels.csv"))
    found = vedette.train(log, key=r"job-\d+", label=label).evaluation
    assert (found.models[0].f1.value, found.notes[0]) == (
        1,
        "Left out 4 sequences without a label.",
    )


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"key": "("}, SettingsError, "not a regular expression"),
        ({"key": "absent"}, InputError, "no line has the key"),
        ({"window": "soon"}, SettingsError, "--window takes"),
        ({"window": "1d"}, InputError, "5 normal sequences"),
        ({"balance": "smote"}, SettingsError, "for tables"),
        ({"split": "k-fold"}, SettingsError, "sequences take"),
        ({"label": "kind"}, SettingsError, "first-field"),
        ({"settings": {"trees": 1}}, SettingsError, "no setting trees"),
        ({"model": "c45", "key": "process"}, SettingsError, "models of sequences"),
        ({"model": "ngram-classifier"}, InputError, "needs attacks"),
    ],
)
def test_mistakes_are_named(tmp_path, options, error, words):
    with pytest.raises(error, match=words):
        vedette.train(saved(tmp_path, day(0, 2)), **options)


def test_a_model_of_traces_is_no_use_to_a_scan(model, tmp_path):
    with pytest.raises(ModelError, match="learned from traces"):
        vedette.scan(saved(tmp_path, day(0, 1)), models=model)


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("has_header", [True, False])
def test_a_table_is_not_taken_for_sequences(tmp_path, separator, has_header):
    table = traffic_table().select(pl.lit("2024-05-01T10:00:00").alias("time"), pl.all())
    table = table.drop("time") if separator == " " and not has_header else table
    table.write_csv(tmp_path / "table", separator=separator, include_header=has_header)
    assert kind_of([str(tmp_path / "table")], is_sure=False) is None


@given(
    st.lists(st.lists(st.sampled_from(["1", "22", "NtClose"]), max_size=5), min_size=1).filter(any)
)
def test_traces_are_read_as_written(tmp_path_factory, sequences):
    path = saved(tmp_path_factory.mktemp("t"), ["\r\n".join(map(" ".join, sequences))])
    corpus = read_traces([[str(path)]], None, vedette.Progress())
    found = [corpus.traces.take(np.array([at])).events for at in corpus.trace_numbers]
    assert [[corpus.symbols[at] for at in each] for each in found] == list(filter(None, sequences))


@given(st.lists(st.text('ab01 ,"\n\0é', max_size=20) | st.just("h,label,0,1,2,3\n"), max_size=9))
def test_any_text_trains_a_model_or_is_refused(tmp_path_factory, pieces):
    path = saved(tmp_path_factory.mktemp("t"), [*pieces, *["\n", *pieces] * 5])
    try:
        model = vedette.train(path, model="event-counts").model
    except InputError:
        return
    assert len(vedette.predict(model, saved(path.parent, ["a b 1\n"]), explain=True)) == 1


@given(st.lists(st.lists(st.integers(1, 5), min_size=1), min_size=1), st.integers(1, 4))
def test_windows_never_span_two_sequences(sequences, size):
    found = Traces(np.concatenate(sequences), np.array(list(map(len, sequences)))).windows(size)
    padded = [[0] * (size - 1) + each + [0] for each in sequences]
    assert found.tolist() == [p[at : at + size] for p in padded for at in range(len(p) - size + 1)]


@pytest.mark.parametrize("name", ["sequences", "deeplog", "ngrams"])
def test_a_stored_model_gives_the_scores_that_it_gave_when_written(tmp_path, name):
    model = vedette.Model.load(STORED / f"model-3-{name}.vedette")
    scores = vedette.predict(model, saved(tmp_path, model.card.measured["lines"]))["score"]
    assert scores.to_list() == pytest.approx(model.card.measured["scores"], abs=1e-3)


def test_hdfs_is_told_apart(public_data):
    folder = public_data / "logs/hdfs-deeplog"
    test, attacks = folder / "hdfs_test_normal.rebuilt.xz", folder / "hdfs_test_abnormal.xz"
    found = vedette.train(folder / "hdfs_train.xz", test=test, attacks=attacks).evaluation
    assert found.classes == {"normal": 4855 + 553_366, "attack": 16_838}
    assert found.models[0].f1.value > 0.985
