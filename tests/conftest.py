import os
from pathlib import Path

import hypothesis
import pytest
from sites import Logs

import vedette
from vedette.demo import packets
from vedette.demo.scenario import write_scenario
from vedette.demo.traffic import START, Traffic

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("VEDETTE_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the public data is not here")
    return folder.absolute()


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory):
    return write_scenario(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def traffic():
    return Traffic()


@pytest.fixture
def logs():
    return Logs()


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    """Scan traffic, logs, frames or a file's bytes. The flow model is off unless asked for."""
    path = tmp_path_factory.mktemp("scan") / "evidence"

    def scan(evidence, baseline=None, **settings):
        if isinstance(evidence, Logs):
            evidence = str(evidence)
        elif isinstance(evidence, Traffic):
            evidence = packets.pcap(evidence.frames())
        elif isinstance(evidence, list):
            evidence = packets.pcap((START + n / 100, frame) for n, frame in enumerate(evidence))
        path.write_bytes(evidence.encode() if isinstance(evidence, str) else evidence)
        settings = vedette.Settings(**{"disabled": ("flow-model",), **settings})
        return vedette.scan(path, settings=settings, baseline=baseline)

    return scan
