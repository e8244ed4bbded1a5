import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from consoles import START, ask, running

import vedette
from vedette.case.search import Event
from vedette.console.guard import MOST_ADDRESS_BYTES, MOST_BODY_BYTES
from vedette.console.serving import Console
from vedette.console.subjects import own_fields

NOBODY = {"Authorization": None}


@pytest.fixture(scope="module")
def shared(scanned_demo):
    """For the tests that change nothing."""
    with running(scanned_demo) as console:
        yield console


def entered(console):
    """The console's path, and a browser's headers, after it followed the printed link."""
    answer = ask(console, f"/?token={console.token}", **NOBODY)
    return answer.headers["Location"], NOBODY | {
        "Cookie": answer.headers["Set-Cookie"].split(";")[0]
    }


def test_the_command_prints_a_link_logs_nothing_and_stops(scanned_demo):
    command = [sys.executable, "-m", "vedette", "serve", scanned_demo, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url, token = process.stdout.readline().strip().split("/?token=")
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url) and len(token) >= 32
            assert (
                ask(SimpleNamespace(url=url, token=token), f"/?token={token}", **NOBODY).status
                == 303
            )
        finally:
            process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, output, len(errors.splitlines())) == (0, "", 1)
    assert token not in errors


def test_a_missing_case_and_a_port_in_use_are_explained(shared, scanned_demo, tmp_path):
    with pytest.raises(vedette.VedetteError, match="there is no case here"):
        vedette.serve(tmp_path / "nothing", port=0)
    port = int(shared.url.rsplit(":")[-1])
    with pytest.raises(vedette.VedetteError, match=f"port {port} is in use; give another"):
        Console(scanned_demo, port)


def test_nothing_is_told_without_the_token(shared):
    root, _ = entered(shared)
    paths = ask(shared, "/api/openapi.json").json["paths"]
    calls = [
        (path.replace("{id}", "1"), method.upper()) for path in paths for method in paths[path]
    ]
    pages = [
        "/",
        root,
        "/docs",
        "/report.html",
        "/api/openapi.json",
        "/?token=%C3%A9",
        "/static/../api/case",
    ]
    for path, method in calls + [(each, "GET") for each in pages]:
        for given in (None, "Bearer wrong", "Bearer "):
            answer = ask(
                shared, path, method, Authorization=given, Cookie=f"vedette={shared.token}"
            )
            assert answer.status == 401 and root.encode() not in answer.content, path


def test_the_link_trades_its_token_for_a_cookie_under_a_secret_path(shared):
    answer = ask(shared, f"/search?q=a+b&token={shared.token}", **NOBODY)
    root, browser = entered(shared)
    assert answer.headers["Location"] == f"{root}search?q=a+b" and len(root) > 16
    assert shared.token not in str(answer.headers)
    assert {"HttpOnly", f"Path={root[:-1]}"} < set(answer.headers["Set-Cookie"].split("; "))
    browser["Cookie"] += "; vedette=set-by-another-port"
    assert ask(shared, root, **browser).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Host": "127.0.0.1.rebound.example"}, 400),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "script"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 200),
        ({"Content_Length": str(MOST_BODY_BYTES + 1)}, 413),
        ({"Transfer_Encoding": "chunked"}, 411),
    ],
)
def test_host_origin_and_size_are_checked_even_with_the_token(shared, headers, status):
    answer = ask(shared, "/api/revision", **headers)
    policy = answer.headers["Content-Security-Policy"]
    assert (answer.status, answer.headers["Cache-Control"]) == (status, "no-store")
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_browsers_change_needs_its_origin(console):
    root, browser = entered(console)
    path = (
        f"{root}api/incidents/{ask(console, '/api/incidents').json['incidents'][0]['id']}/verdict"
    )
    assert ask(console, path, "PUT", {"verdict": "real"}, **browser).status == 403
    assert (
        ask(console, path, "PUT", {"verdict": "real"}, Origin=console.url, **browser).status == 200
    )


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/incidents/nothing", 404, "no incident nothing"),
        ("/findings/%00%ff", 404, "no finding"),
        ("/search?q=a+OR", 400, "must follow OR"),
        ("/search?page=x", 422, "valid integer"),
        ("/search?size=0", 400, "page holds"),
        ("/incidents?since=whenever", 400, "whenever"),
        ("/incidents?severity=dire", 400, "severity is called dire"),
        ("/host", 422, "Field required"),
        ("/nowhere", 404, "Not Found"),
        ("/search?q=" + "a" * MOST_ADDRESS_BYTES, 414, "bytes at most"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_are_explained_on_pages_and_in_the_api(shared, path, status, words):
    page, answer = ask(shared, path.replace("/incidents?", "/?")), ask(shared, f"/api{path}")
    assert (page.status, answer.status) == (status, status)
    assert words in page.content.decode() and words in answer.json["detail"]


def test_bad_bodies_are_explained(shared):
    path = f"/api/incidents/{ask(shared, '/api/incidents').json['incidents'][0]['id']}"
    for body in (
        {"verdict": "maybe"},
        {},
        "{",
        "[" * 100_000,
        b"\xff",
        {"verdict": None, "\ud800": 1},
    ):
        answer = ask(shared, f"{path}/verdict", "PUT", body)
        assert answer.status in (400, 422) and isinstance(answer.json["detail"], str)
    assert ask(shared, f"{path}/notes", "POST", {"text": " "}).status == 400
    assert (
        "hide everything"
        in ask(shared, "/api/suppressions", "POST", {"reason": "x"}).json["detail"]
    )
    assert ask(shared, f"/api/notes/{10**30}", "DELETE").status == 422


def test_triage_through_the_api(console, case):
    first, second, _ = (each["id"] for each in ask(console, "/api/incidents").json["incidents"])
    before = ask(console, "/api/revision").json
    assert (
        ask(console, f"/api/incidents/{first}/verdict", "PUT", {"verdict": "real"}).json["verdict"]
        == "real"
    )
    note = ask(console, f"/api/incidents/{first}/notes", "POST", {"text": "Seen."}).json
    (rule,) = ask(console, f"/api/incidents/{second}/suppressions", "POST", {"reason": "Ours"}).json
    assert ask(console, "/api/revision").json != before
    assert ask(console, "/api/suppressions").json == [rule]
    states = ask(console, "/api/incidents?state=open").json["states"]
    assert states == {"open": 1, "real": 1, "false": 0, "suppressed": 1}
    assert vedette.open_case(case).incidents[0].notes[0].text == "Seen."
    for path in (f"/api/notes/{note['id']}", f"/api/suppressions/{rule['id']}"):
        assert [ask(console, path, "DELETE").status for _ in range(2)] == [204, 404]
    assert ask(console, "/api/incidents").json["total"] == 3


def test_events_profiles_and_packets_through_the_api(shared, tmp_path):
    story = ask(shared, "/api/incidents?kind=beacon").json["incidents"][0]
    beacon = next(each for each in story["findings"] if each["kind"] == "beacon")
    behind = ask(shared, f"/api/findings/{beacon['id']}/events?most=5").json
    assert behind["totals"]["tls"] == 120 and behind["events"][0]["fields"]["src"] == "10.0.0.20"
    assert ask(shared, "/api/search?q=table:tls+cdn.statsync.example").json["total"] == 120
    assert "web-01" in ask(shared, "/api/host?name=10.0.0.20").json["names"]
    assert ask(shared, "/api/account?name=administrator").json["logins"][0]["target"] == "10.0.0.30"
    assert len(ask(shared, "/api/case").json["inputs"][0]["sha256"]) == 64
    scan = next(each["id"] for each in story["findings"] if each["detector"] == "port-scan")
    cut = ask(shared, f"/api/findings/{scan}/packets")
    assert cut.headers["Content-Disposition"] == f'attachment; filename="finding-{scan}.pcapng"'
    (tmp_path / "cut").write_bytes(cut.content)
    assert len(vedette.flows(tmp_path / "cut")) == 1000


def test_an_events_own_fields_are_listed():
    def listed(text):
        return own_fields(Event("log", START, {"fields": text}))

    assert listed('{"Image": "a.exe", "Ids": [1]}') == [("Image", "a.exe"), ("Ids", "[1]")]
    assert listed('{"cut sh') == [("fields", '{"cut sh')]


def test_every_link_leads_somewhere(shared):
    root, _ = entered(shared)
    waiting, seen = [root], set()
    while waiting:
        answer = ask(shared, path := waiting.pop())
        assert answer.status == 200, path
        for link in re.findall(
            r'(?:href|src|data-load)="(/[^"#]*)', answer.content.decode("latin-1")
        ):
            shape = re.sub(r"=[^&]*", "", link)  # one value of each parameter is enough
            if shape not in seen and shape.count("&") < 2:
                seen.add(shape)
                waiting.append(link.replace("&amp;", "&"))
    assert {
        f"{root}{page}" for page in ("models", "docs", "host?name", "account?name", "search?q")
    } < seen


def test_the_manual_and_the_openapi_page_list_every_call(shared):
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text()
    page = ask(shared, "/docs").content.decode()
    for path, methods in ask(shared, "/api/openapi.json").json["paths"].items():
        assert path in page and all(f"{method.upper()} {path}`" in manual for method in methods)


def test_a_body_that_is_not_declared_json_is_told_so(shared):
    form = "application/x-www-form-urlencoded"  # as `curl -d` sends it
    answer = ask(shared, "/api/suppressions", "POST", {"reason": "x"}, Content_Type=form)
    assert (answer.status, "Content-Type: application/json" in answer.json["detail"]) == (415, True)
