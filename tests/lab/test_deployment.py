"""From a table of labelled flows to findings in a capture."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from tables import traffic_table

import vedette
from vedette.demo import packets
from vedette.demo.traffic import START
from vedette.errors import ModelError
from vedette.learning import model_file
from vedette.learning.card import FORMAT_VERSION
from vedette.learning.flow_features import flow_features

STORED = Path(__file__).parents[1] / "stored"
INTRUDER = "203.0.113.66"


@pytest.fixture(scope="module")
def capture(demo_files):
    return next(path for path in demo_files if path.suffix == ".pcap")


@pytest.fixture(scope="module")
def labelled(capture):
    flows = vedette.flows(capture).remove(dst="10.0.0.25")
    return flows.with_columns(
        label=pl.when(src=INTRUDER).then(pl.lit("recon")).otherwise(pl.lit("benign"))
    )


def findings(capture, model):
    result = vedette.scan(
        capture, models=model, settings=vedette.Settings(disabled=("flow-model",))
    )
    return result, [
        f for f in result.findings if f.detector == "user-model" and f.sources == [INTRUDER]
    ]


@pytest.mark.parametrize("features", ["all", "portable"])
def test_a_model_of_ones_own_network_raises_an_incident(capture, labelled, features, tmp_path):
    vedette.train(labelled, tmp_path / "model", model="c45", features=features)
    result, (found,) = findings(capture, tmp_path / "model")
    assert (found.kind, found.severity, found.targets) == (
        "malicious-flow",
        "medium",
        ["10.0.0.20"],
    )
    assert found.evidence["features"] and "mainly for" in found.reason
    assert (
        vedette.predict(tmp_path / "model", capture)["attack"].sum()
        >= found.evidence["flows"]
        > 1000
    )
    assert any(f.evidence.get("corroborated_by") == found.id for f in result.findings)


def test_a_model_from_a_benchmarks_layout_only_corroborates(capture):
    flows = vedette.flows(capture, features="cic")
    table = flows.with_columns(
        Label=pl.when(pl.col("Src IP") == INTRUDER).then(pl.lit("Scan")).otherwise(pl.lit("BENIGN"))
    )
    result, (found,) = findings(
        capture, vedette.train(table, model="c45", features="portable").model
    )
    assert found.severity == "low" and "another network" in result.notes[0]
    with pytest.raises(ModelError, match=r"cannot compute: .*flow_iat_mean.*--features portable"):
        findings(capture, vedette.train(table, model="c45").model)


@pytest.mark.parametrize(("zipmap", "kind"), [(True, np.float32), (False, np.float64)])
def test_a_wrapped_graph_scores_as_its_library_does_and_scans(
    capture, labelled, tmp_path, zipmap, kind
):
    names, rows = ["recent_ports", "is_reset"], flow_features(labelled)
    matrix = rows.select(names).to_numpy().astype(kind)
    theirs = LogisticRegression().fit(matrix, (rows["label"] == "recon").cast(int))
    (graph := tmp_path / "own.onnx").write_bytes(
        to_onnx(theirs, matrix[:1], options={"zipmap": zipmap}).SerializeToString()
    )
    vedette.wrap(
        graph,
        tmp_path / "model",
        features=names,
        data=labelled,
        false_alarm_rate=0.02,
        own_network=True,
    )
    assert vedette.Model.load(tmp_path / "model").score(rows) == pytest.approx(
        theirs.predict_proba(matrix)[:, 1], abs=1e-4
    )
    assert (
        vedette.evaluate(tmp_path / "model", labelled).models[0].false_positive_rate.value <= 0.02
    )
    assert findings(capture, tmp_path / "model")[1][0].severity == "medium"
    with pytest.raises(vedette.VedetteError, match="protocol holds text"):
        vedette.wrap(graph, features="duration,protocol", data=labelled)
    with pytest.raises(ModelError, match="rows of 3 floats"):
        vedette.wrap(graph, features="a,b,c")
    with pytest.raises(ModelError, match="3 classes are named"):
        vedette.wrap(graph, features=names, classes="normal,dos,probe")


def test_clean_captures_join_training_and_a_bare_scan_can_be_predicted(labelled, traffic, tmp_path):
    for port in range(1, 60):
        traffic.probe(START + port / 100, "10.9.0.1", "10.9.0.2", port)
    (bare := tmp_path / "bare.pcap").write_bytes(packets.pcap(traffic.frames()))
    found = vedette.train(labelled, model="c45", clean=bare)
    assert found.evaluation.classes["normal"] == (labelled["label"] == "benign").sum() + 59
    assert "service" in found.model.feature_names
    with pytest.warns(UserWarning, match="no value for service"):
        rows = vedette.predict(found.model, bare, copy="dst_port")
    assert rows["dst_port"].to_list() == [str(port) for port in range(1, 60)]


def test_a_model_of_the_original_meter_warns_of_corrected_flows(capture):
    corrected = vedette.flows(capture, features="cic")
    original = corrected.drop("Total TCP Flow Time").with_columns(
        Label=pl.col("Src IP") == INTRUDER
    )
    with pytest.warns(UserWarning, match="cut and count flows differently"):
        vedette.predict(vedette.train(original, model="c45").model, corrected)


def test_the_stored_models_have_a_part_of_every_kind():
    parts = ""
    for path in STORED.glob("model-[!1]*.vedette"):
        with zipfile.ZipFile(path) as archive:
            parts += archive.read("parts.json").decode()
    assert {kind for kind in model_file._KINDS if f'"{kind}"' not in parts} == {"Part"}


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_stored_model_gives_the_scores_that_it_gave_when_written(version):
    model = vedette.Model.load(STORED / f"model-{version}.vedette")
    rows = pl.DataFrame(model.card.measured["rows"])
    assert model.score(rows) == pytest.approx(model.card.measured["scores"], abs=1e-4)


def pickled():
    stored = io.BytesIO()
    np.save(stored, np.array([print], object), allow_pickle=True)
    return stored.getvalue()


def as_array(values):
    np.save(stored := io.BytesIO(), values)
    return stored.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        lambda parts, _: {parts["feature"]: pickled()},
        lambda parts, tree: {parts["first_child"]: as_array(0 * tree.first_child)},
        lambda parts, tree: {parts["probabilities"]: as_array(9 * tree.probabilities)},
        lambda parts, _: {"parts.json": json.dumps(parts | {"kind": "Path"})},
        lambda parts, _: {"parts.json": json.dumps(parts | {"share": parts["threshold"]})},
        lambda *_: {"parts.json": "[" * 100_000},
    ],
    ids=["pickle", "loop", "no probabilities", "unknown kind", "member twice", "nesting"],
)
def test_a_tampered_model_file_is_refused(tmp_path, change):
    model = vedette.train(traffic_table(), tmp_path / "sound", model="c45", split="none").model
    with (
        zipfile.ZipFile(tmp_path / "sound") as sound,
        zipfile.ZipFile(tmp_path / "bad", "w") as bad,
    ):
        members = {name: sound.read(name) for name in sound.namelist()}
        for name, content in (
            members | change(json.loads(members["parts.json"]), model.part)
        ).items():
            bad.writestr(name, content)
    with pytest.raises(ModelError, match="not a usable model"):
        vedette.Model.load(tmp_path / "bad")
