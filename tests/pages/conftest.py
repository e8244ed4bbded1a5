import shutil

import pytest
from consoles import running

import vedette


@pytest.fixture(scope="session")
def scanned_demo(tmp_path_factory, demo_files):
    folder = tmp_path_factory.mktemp("scanned") / "case"
    vedette.scan(demo_files, case=folder)
    return folder


@pytest.fixture
def case(scanned_demo, tmp_path):
    return shutil.copytree(scanned_demo, tmp_path / "case")


@pytest.fixture
def console(case):
    with running(case) as console:
        yield console
