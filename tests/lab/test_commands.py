import base64
import json
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from tables import saved, traffic_table

import vedette
from vedette.learning.methods.catalogue import METHODS
from vedette.learning.sequences.methods import METHODS as SEQUENCE_METHODS

VEDETTE = Path(sys.executable).with_name("vedette")
HOSTILE = "=<script>$x^$</script>[red]\x1b[2J"


def run(*arguments, status=0, input=""):
    done = subprocess.run(
        [VEDETTE, *map(str, arguments)], input=input, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for seed, name in enumerate(["training.csv", "test.csv"]):
        table = traffic_table(seed=seed).with_columns(pl.col("label").replace("scan", HOSTILE))
        saved(folder, table.with_row_index("id", 20_000_001), name)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    done = run("train", folder / "training.csv", "-o", folder / "model")
    assert "id (an identifier)" in done.stdout and "95% interval" in done.stdout
    assert "\x1b" not in done.stdout and "trained on 600 rows" in done.stderr
    return folder / "model"


def test_predict_writes_an_explained_row_for_each_row(folder, model):
    output = folder / "verdicts.csv"
    run(
        "predict",
        model,
        folder / "test.csv",
        "-o",
        output,
        "--explain",
        "--copy",
        "id,label",
        "--families",
        "hierarchical",
    )
    rows = pl.read_csv(output)
    assert rows.columns[:5] == ["attack", "score", "category", "file", "line"]
    assert rows["id"].to_list() == list(range(20_000_001, 20_000_601))
    floods = rows.filter(label="flood")
    assert floods["attack"].sum() == len(floods) and (floods["category"] == "flood").all()
    assert floods["explanation"].str.contains(r"^packets 5,0\d\d \(usually \d+\) \+").all()
    assert f"'{HOSTILE}" in rows["category"]
    assert rows["family"].is_null().equals(rows["attack"] == 0, check_names=False)


@pytest.mark.parametrize("method", ["dbscan", "hierarchical"])
def test_families_follow_the_kinds_of_attack(folder, model, method):
    attacks = pl.read_csv(folder / "test.csv").remove(label="normal")
    attacks = attacks.with_columns(noise=0.5, jitter=0.5, service=pl.lit("telnet"))
    found = vedette.evaluate(model, attacks, families=method)
    families = found.models[0].families
    assert {each.commonest_class for each in families.families} == {"flood", HOSTILE}
    assert families.silhouette > 0.8 and families.adjusted_rand > 0.75


def test_evaluate_prints_what_the_python_api_returns(folder, model):
    printed = json.loads(run("evaluate", model, folder / "test.csv", "--format", "json").stdout)
    returned = vedette.evaluate(model, folder / "test.csv").model_dump(mode="json")
    for each in (printed, returned):
        del each["models"][0]["scoring_seconds"]
    assert printed == returned and printed["models"][0]["recall"]["value"] == 1


def test_compare_ranks_models_and_writes_a_page_that_shows_text_as_text(folder):
    page = folder / "page.html"
    done = run(
        "compare",
        folder / "training.csv",
        "--model",
        "pca,c45",
        "--split",
        "k-fold",
        "--folds",
        "2",
        "--report",
        page,
    )
    assert 0 < done.stdout.index("\nc45 ") < done.stdout.index("\npca ")
    html = page.read_text()
    titles = set(re.findall(r'<img alt="([^"]*)"', html))
    assert titles == {
        "ROC curves.",
        "Precision and recall.",
        "Classes.",
        "Correlation.",
        "Confusion.",
        "Feature importance.",
    }
    plots = [base64.b64decode(each) for each in re.findall(r"base64,([^\"]*)", html)]
    assert all(b"<svg" in plot for plot in plots)
    assert (
        "<script" not in html
        and "&lt;script&gt;" in html
        and "http" not in html.split("base64")[0].replace("http-equiv", "")
    )


def test_models_lists_the_catalogue():
    assert [entry["name"] for entry in json.loads(run("models", "--format", "json").stdout)] == [
        *METHODS,
        *SEQUENCE_METHODS,
    ]
    assert "confidence=0.25" in run("models").stdout


def test_mistakes_give_one_line_and_lose_nothing(folder, model, tmp_path):
    data = shutil.copy(folder / "test.csv", tmp_path)
    lacking = saved(tmp_path, traffic_table().drop("seconds"))
    for arguments, message in [
        (["train", data, "-o", data], "also an input"),
        (["train", data, "-o", tmp_path / "no/model"], "folder is missing"),
        (["predict", model, data, "-o", tmp_path / "out.txt"], "must end in"),
        (["predict", model, lacking, "-o", tmp_path / "out.csv"], "needs: seconds"),
        (["evaluate", data, data], "not a usable model"),
    ]:
        assert message in run(*arguments, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["table.csv", "test.csv"]
    assert Path(data).read_bytes() == (folder / "test.csv").read_bytes()


def test_predicting_loads_no_training_library(folder, model):
    script = (
        f"import sys, vedette; vedette.predict({str(model)!r}, {str(folder / 'test.csv')!r});"
        "print({'sklearn', 'lightgbm', 'torch', 'numba', 'onnx', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_an_input_inside_a_folder_is_not_overwritten(folder, model, tmp_path):
    data = Path(shutil.copy(folder / "test.csv", tmp_path))
    for write in (vedette.train, partial(vedette.write_predictions, model)):
        with pytest.raises(vedette.VedetteError, match="also an input"):
            write(tmp_path, data)
    assert data.read_bytes() == (folder / "test.csv").read_bytes()


def test_copies_are_as_written_and_misfits_are_told(model, tmp_path):
    written = {"host": "10.0.0.0", "code": "007", "big": "9007199254740993", "noise": "0.50"}
    table = traffic_table(5).with_columns(service=6, **{k: pl.lit(v) for k, v in written.items()})
    with pytest.warns(UserWarning, match="100% of the values of service are new"):
        rows = vedette.predict(model, saved(tmp_path, table), copy=list(written))
    assert rows.select(list(written)).row(0, named=True) == written


def test_a_labelled_log_from_a_pipe_with_a_label_of_its_own():
    fields = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto orig_bytes conn_state Verdict"
    lines = [
        f"{n}.0 C{n} 10.0.0.1 1 10.0.0.2 80 tcp {n % 2 * 900 + n} SF {n % 2}" for n in range(99)
    ]
    log = "\n".join([f"#fields {fields}", *lines]).replace(" ", "\t")
    done = run("compare", "-", "--label", "verdict", "--model", "c45", input=log)
    assert "49.5% are attacks" in done.stdout
