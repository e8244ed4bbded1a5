import json

import pytest

import vedette


def guesses(start, count, source="203.0.113.66", target="10.0.0.7", gets_in=False):
    """Lines of Zeek's ssh.log."""
    common = {"id.orig_h": source, "id.resp_h": target, "id.resp_p": 22}
    rows = (
        common
        | {"ts": 1e9 + start + n, "uid": f"C{source}{start + n}"}
        | {"auth_success": gets_in and n == count - 1}
        for n in range(count)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def guessing():
    return guesses


@pytest.fixture
def case(tmp_path):
    return tmp_path / "case"


@pytest.fixture
def add(tmp_path, case):
    """Scan some text into the case, as a new file each time."""

    def add(text, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.log"
        path.write_text(str(text))
        return vedette.scan(path, case=case, **options)

    return add


@pytest.fixture(scope="session")
def demo_case(demo_files, tmp_path_factory):
    """For reading only."""
    folder = tmp_path_factory.mktemp("demo-case") / "case"
    vedette.scan(demo_files, case=folder)
    return folder
