import hashlib
import html
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from consoles import START, events_of, finding, incident
from hypothesis import given
from hypothesis import strategies as st

import vedette
from vedette.case.behind import Behind
from vedette.detectors.catalogue import DETECTORS
from vedette.outputs.pages import charts, graph, text
from vedette.outputs.pages.proof import proof_of
from vedette.outputs.pages.report import MOST_PROOFS, MOST_STORIES, report_page
from vedette.results import Report

NOTHING = Behind({}, {})


def run(*arguments, cwd):
    command = [sys.executable, "-m", "vedette", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def page_of(incidents, behind=NOTHING):
    return report_page(Report([], [], [], incidents), lambda *_: behind)


@pytest.fixture(scope="module")
def proofs(scanned_demo):
    result = vedette.open_case(scanned_demo)
    story = reversed(result.incidents[0].findings)
    return {each.detector: proof_of(each, result.events_behind(each)) for each in story}


def test_a_scan_writes_a_page_that_tells_all_and_loads_nothing(tmp_path, demo_files):
    (tmp_path / "notes.bin").write_bytes(bytes(range(256)))
    done = run(
        "scan",
        *demo_files,
        "notes.bin",
        "--report",
        "r.html",
        "--fail-on",
        "high",
        "--disable",
        "dga",
        cwd=tmp_path,
    )
    assert (done.returncode, "Wrote the report to r.html." in done.stderr) == (1, True)
    page = (tmp_path / "r.html").read_text()
    result = vedette.scan(demo_files)
    assert all(each.reason in html.unescape(page) for each in result.findings)
    assert all(hashlib.sha256(each.read_bytes()).hexdigest() in page for each in demo_files)
    assert re.findall(r'<h3 class="label">(.*?)<', page)[:6] == result.incidents[0].stages
    assert page.count('class="proof"') == len(result.findings)
    assert re.search(r"notes.bin.*was not read", page) and re.search(r"dga.*changed", page)
    assert f"Vedette {vedette.__version__}" in page and pl.__version__ in page
    assert not re.search(r"<script|<link|<img|src=|style=|url\(|@import", page)
    assert all(
        re.match(r"#|https://attack.mitre.org/", to) for to in re.findall(r'href="(.*?)"', page)
    )


def test_the_manuals_example_works(tmp_path, monkeypatch, demo_files):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_files[0].parent, "vedette-demo")
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert hashlib.sha256(demo_files[0].read_bytes()).hexdigest() in Path("report.html").read_text()


def test_a_case_gives_its_verdicts_and_notes_later(case, tmp_path):
    investigation = vedette.Investigation(case)
    first, second, _ = investigation.queue().incidents
    investigation.mark(second.id, "false")
    investigation.add_note(first.id, "Rebuilt it.\nTold Ana.")
    assert run("report", case, "--report", "r.html", cwd=tmp_path).returncode == 0
    page = (tmp_path / "r.html").read_text()
    assert "2 incidents need attention" in page and "1 incident was marked false" in page
    assert "Rebuilt it.<br>Told Ana." in page and f'id="incident-{second.id}"' not in page


def test_every_released_case_has_a_report(tmp_path):
    stored = [each.parent for each in (Path(__file__).parents[1] / "stored").rglob("case.sqlite")]
    assert stored
    for folder in stored:
        vedette.write_report(folder, tmp_path / "r.html")
        title = vedette.open_case(folder).incidents[0].title
        assert title in html.unescape((tmp_path / "r.html").read_text())


@pytest.mark.parametrize(
    ("name", "message"), [("first.pcap", "must end in .html"), ("no/r.html", "folder is missing")]
)
def test_a_bad_name_is_refused_before_the_scan(tmp_path, name, message):
    (tmp_path / "first.pcap").write_text("evidence")
    done = run("scan", "--report", name, "missing.pcap", cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert (tmp_path / "first.pcap").read_text() == "evidence"


def test_pictures_show_what_was_measured(proofs):
    def spots(series):
        return [(int(x), int(y)) for x, y in re.findall(r"M(\d+) (\d+)", series.path)]

    beacon, ports = proofs["beacon"].picture, proofs["port-scan"].picture
    top = float(beacon.values[-1].label.removesuffix(" s"))
    gaps = [(100 - y) * top / 100 for _, y in spots(beacon.series[0])]
    assert len(gaps) == 119 and 7.5 < min(gaps) < max(gaps) < 12.5
    answered = next(each for each in ports.series if each.name == "answered")
    assert [(100 - y) * 10 for _, y in spots(answered)] == [
        20,
        80,
    ]  # 22 and 80, on a scale of 1,000
    assert [each.name for each in proofs["password-guessing"].picture.series] == [
        "failed",
        "succeeded",
    ]
    assert "new ports in 5 min" in proofs["flow-model"].picture.lanes[0].label
    assert "CreateServiceW updater" in [e.label for e in proofs["remote-execution"].picture.lanes]
    assert all(each.picture and each.sample and each.guidance for each in proofs.values())


def test_a_sample_is_scaled_to_the_whole_and_says_so():
    flows = events_of("x")["flow"]
    picture = proof_of(finding(kind="flood"), Behind({"flow": flows}, {"flow": 3000})).picture
    assert (picture.values[-1].label, picture.note.strip()) == (
        "1,000",
        "Estimated from an even sample.",
    )


@pytest.mark.parametrize("value", ["x", None])
def test_every_detector_and_any_other_is_drawn_from_any_table(value):
    known = {each.kind: each.id for each in DETECTORS.values()}.items()
    pairs = [
        *known,
        *(("scan", id) for id in ("port-scan", "arp-sweep", "slow-http", "icmp-tunnel")),
    ]
    for table, rows in events_of(value).items():
        rows = (
            rows if value else rows.with_columns(pl.when(False).then(pl.exclude("time", "offset")))
        )
        for kind, detector in [*pairs, ("intel", "intel"), ("novel", "novel")]:
            proof = proof_of(
                finding(kind=kind, detector=detector), Behind({table: rows}, {table: 3})
            )
            assert proof.picture and len(proof.sample.rows) == 3, (table, detector)


def test_a_finding_with_no_events_or_odd_evidence_still_tells_what_it_has():
    odd = {"features": ["a"], "departures": 3, "samples": "b", "users": "c", "author": "Someone"}
    page = page_of([incident([finding(evidence=odd, sources=[], targets=[])])])
    assert "<details open>" in page and "<dd>Someone</dd>" in page
    assert "No incident needs attention" in page_of([])


def test_thousands_of_incidents_make_a_page_that_can_be_sent():
    asked = []
    findings = [finding(f"f{n}", sources=[f"10.1.0.{n}"]) for n in range(100)]
    incidents = [
        incident([each.model_copy(update={"id": f"{n}{each.id}"}) for each in findings], f"i{n}")
        for n in range(30)
    ]
    incidents += [incident(findings[:1], f"j{n}") for n in range(5000)]
    page = report_page(Report([], [], [], incidents), lambda each, _: asked.append(each) or NOTHING)
    assert "5,030 incidents need attention" in page and "The first 500 of 5,005 incidents" in page
    assert (len(asked), page.count("<article")) == (MOST_PROOFS, MOST_STORIES)
    assert all('class="proof"' in each for each in page.split("<article")[1:])
    assert len(page) < 1_000_000


@pytest.mark.parametrize(
    "command",
    [
        "net user eve hunter2 /add",
        'net\tuser eve "hunter2 and so…',
        r'"C:\Windows\net1.exe" user "eve b" "hunter2 x"',
        r"net use z: \\dc\c$ hunter2 /user:corp\eve",
        r"net use \\dc\c$ /user:corp\eve hunter2",
        r"psexec \\dc -u eve -p hunter2 cmd",
        "wmic /node:dc /user:eve /password:hunter2 process list",
        "schtasks /create /ru eve /rp hunter2",
        "cmdkey /add:dc /user:eve /pass:hunter2",
        "ConvertTo-SecureString -String 'hunter2' -AsPlainText",
        "sekurlsa::pth /user:eve /ntlm:hunter2",
        "curl https://eve:hunter2@example.com/?token=hunter2",
        '{"masterUserPassword":"hunter2"}',
        "echo 'root:hunter2 x' | sudo chpasswd",
        "7z a -phunter2 x.7z /etc",
        r"C:\tools\rar.exe a -hphunter2 x.rar",
        "smbclient //dc/c -U eve%hunter2",
        "useradd -m -p hunter2 eve",
        "plink -pw hunter2 eve@dc",
        '$adminPassword = "hunter2"',
        "/login?next=%2Fa%3Ftoken%3Dhunter2%26b%3D1",
        "User: eve; ClearPassword: hunter2 x. 2 matches in 3 s.",
        "cs-cookie: a=1; id=hunter2. Sigma rule.",
    ],
)
def test_secrets_stay_out(command):
    told = finding(reason=command, title=command, evidence={"details": [command]})
    actions = events_of("x")["action"].with_columns(detail=pl.lit(command), subject=pl.lit(command))
    lines = events_of("x")["log"].with_columns(message=pl.lit(command))
    for table, rows in (("action", actions), ("log", lines)):
        page = page_of([incident([told])], Behind({table: rows}, {table: 3}))
        assert "hunter" not in page and "***" in page


def test_bodies_and_headers_stay_out_and_ordinary_text_stays_whole():
    requests = events_of("x")["http"].with_columns(
        body=pl.lit("hunter2"), headers=pl.lit("hunter2")
    )
    assert "hunter2" not in page_of(
        [incident([finding()])], Behind({"http": requests}, {"http": 3})
    )
    matches = {"matches": [{"User": "eve", "ClearPassword": "hunter2"}]}
    page = page_of([incident([finding(evidence=matches)])])
    assert "<td>eve</td>" in page and "hunter2" not in page
    for words in ("net user eve /add", "mkdir -p /tmp/x", "Change the password: it was guessed."):
        assert text.without_secrets(words) == words


def test_the_graph_follows_the_intruder(scanned_demo):
    story = vedette.open_case(scanned_demo).incidents[0]
    nodes = {
        each.party.label: each for each in graph.graph_of(story.findings, story.host_names).nodes
    }
    path = [nodes[each] for each in ("203.0.113.66", "10.0.0.20", "10.0.0.30", "example.net")]
    assert [each.y for each in path] == sorted({each.y for each in path})
    assert [each.is_taken for each in path] == [False, True, True, False]
    assert (path[1].name, nodes["253 targets"].party.role) == ("web-01", "crowd")


@given(
    st.lists(st.tuples(*[st.lists(st.sampled_from("abcdefghijkl"), max_size=5)] * 2), max_size=30)
)
def test_no_graph_has_nodes_that_overlap_or_stick_out(pairs):
    drawn = graph.graph_of([finding(sources=a, targets=b, evidence={}) for a, b in pairs], {})
    assert bool(drawn) == any(a or b for a, b in pairs)
    for one in drawn.nodes if drawn else ():
        assert one.width / 2 <= one.x <= graph.WIDTH - one.width / 2 and one.y < drawn.height
        assert all(o is one or o.y != one.y or abs(o.x - one.x) >= one.width for o in drawn.nodes)


@given(st.sampled_from([0, START.timestamp()]), st.floats(0, 9.5))
def test_any_stretch_of_time_has_a_few_labels(start, exponent):
    ticks = charts.Period.around(
        start, start + timedelta(seconds=10**exponent - 1).total_seconds()
    ).ticks()
    assert 1 <= len(ticks) <= 7 and len({each.label for each in ticks}) == len(ticks)


@pytest.mark.parametrize(
    ("days", "labels"), [(150, ["Jun 2024", "Jul 2024"]), (1800, ["2025", "2026"])]
)
def test_months_and_years_are_marked_where_they_begin(days, labels):
    period = charts.Period(START.timestamp(), START.timestamp() + days * 86_400)
    ticks = period.ticks()
    begins = START.replace(hour=0, **({"month": 6} if days < 365 else {"year": 2025, "month": 1}))
    assert [each.label for each in ticks[:2]] == labels
    assert ticks[0].percent == round((begins - START) / timedelta(days) * 100, 1)


@pytest.mark.parametrize("arguments", [["--help"], ["scan", "a.log"]])
def test_a_plain_command_imports_nothing_of_the_pages(tmp_path, arguments):
    (tmp_path / "a.log").write_text("2024-05-01T10:00:00+00:00 web cron[1]: started\n" * 3)
    command = [sys.executable, "-X", "importtime", "-m", "vedette", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert "vedette.cli.reporting" in done.stderr
    assert not re.findall(
        r"vedette\.(?:console|outputs\.pages)|jinja2|fastapi|uvicorn", done.stderr
    )
