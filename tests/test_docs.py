import re
import subprocess
import sys
from pathlib import Path

from vedette.demo.scenario import write_scenario
from vedette.events.tables import SCHEMAS
from vedette.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / "usage.md").read_text(), re.DOTALL)[1]


def test_the_detector_reference_is_current():
    written = subprocess.check_output([sys.executable, DOCS / "write_detectors.py"], text=True)
    assert written == (DOCS / "detectors.md").read_text(), "run `make docs`"


def test_every_column_and_setting_is_described():
    events, usage = ((DOCS / name).read_text() for name in ("events.md", "usage.md"))
    for column in {column for schema in SCHEMAS.values() for column in schema}:
        assert f"`{column}`" in events or f"`{column[4:]}`" in events
    assert all(f"`{name}" in usage for name in Settings.model_fields)


def test_the_examples_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_scenario(Path("vedette-demo"))
    exec(example("python"), {})
    assert capsys.readouterr().out.startswith("critical 203.0.113.66 broke into")
    Path("vedette.toml").write_text(example("toml"))
    assert Settings.load("vedette.toml").thresholds == {"port-scan": {"ports": 50}}
