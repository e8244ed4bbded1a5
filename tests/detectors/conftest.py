import pytest
from asking import Asking


@pytest.fixture
def ask(traffic):
    return Asking(traffic)


@pytest.fixture
def found(scan, traffic):
    return lambda: [each for each in scan(traffic).findings if each.kind in ("dga", "dns-tunnel")]
