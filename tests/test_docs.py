import json
import re
import subprocess
import sys
from pathlib import Path

from tables import saved, traffic_table

from vedette import scan
from vedette.baseline.measures import MEASURES
from vedette.demo.scenario import write_scenario
from vedette.events.tables import SCHEMAS
from vedette.learning.evaluation.results import Evaluation, Scores
from vedette.learning.methods.catalogue import METHODS
from vedette.learning.options import Options
from vedette.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"


def example(language, page="usage.md"):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_detector_reference_is_current():
    written = subprocess.check_output([sys.executable, DOCS / "write_detectors.py"], text=True)
    assert written == (DOCS / "detectors.md").read_text(), "run `make docs`"


def test_every_column_and_setting_is_described():
    events, usage = ((DOCS / name).read_text() for name in ("events.md", "usage.md"))
    for column in {column for schema in SCHEMAS.values() for column in schema}:
        assert f"`{column}`" in events or f"`{column[4:]}`" in events
    assert all(f"`{name}" in usage for name in Settings.model_fields)
    baseline = (DOCS / "baseline.md").read_text()
    assert all(f"| `{m.name}` | {m.shown(m.floor)} |" in baseline for m in MEASURES.values())


def test_the_examples_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_scenario(Path("vedette-demo"))
    exec(example("python"), {})
    assert capsys.readouterr().out.startswith("critical 203.0.113.66 broke into")
    Path("vedette.toml").write_text(example("toml"))
    assert Settings.load("vedette.toml").thresholds == {"port-scan": {"ports": 50}}
    Path("vedette.toml").write_text(example("toml", "incidents.md"))
    assert len(Settings.load("vedette.toml").suppress) == 2


def test_the_example_of_a_case_works(demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan(demo_files, case="office")
    exec(example("python", "cases.md"), {})
    assert Path("proof.pcapng").stat().st_size and Path("office.vedette").exists()


def test_the_labs_pages_are_complete_and_its_example_works(tmp_path, monkeypatch, capsys):
    lab, methods = ((DOCS / name).read_text() for name in ("lab.md", "methods.md"))
    assert all(f"`{name}`" in methods for name in METHODS)
    assert all(
        f"--{name.replace('_', '-')}" in lab for name in Options.model_fields.keys() - {"settings"}
    )
    shown = json.loads(example("json", "lab.md"))
    assert (list(shown), list(shown["models"][0])) == (
        list(Evaluation.model_fields),
        list(Scores.model_fields),
    )
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, traffic_table(), "flows.csv")
    exec(example("python", "lab.md"), {})
    assert capsys.readouterr().out.endswith(" 1.0\n")
