import gzip
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import vedette
from vedette.demo import packets

COMMAND = [sys.executable, "-m", "vedette"]
ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(tmp_path):
    def run(*arguments, input=b"", **environment):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            input=input,
            capture_output=True,
            cwd=tmp_path,
            env=os.environ | {"COLUMNS": "100"} | environment,
            check=False,
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


def test_the_demo_prints_what_the_readme_shows(run, tmp_path):
    status, output, errors = run("demo")
    assert (status, "synthetic" in errors) == (0, True)
    assert output.split("\n\n")[1] in (ROOT / "README.md").read_text()
    assert "broke into" in (tmp_path / "vedette-demo.html").read_text()
    assert run("scan", "vedette-demo")[1:] == (output, "")


def test_json_from_standard_input(run, demo_files):
    status, output, _ = run(
        "scan", "-", "--format", "json", input=gzip.compress(demo_files[0].read_bytes())
    )
    document = json.loads(output)
    assert status == 0
    assert document["inputs"][0].items() >= {"path": "-", "format": "pcap", "skipped": 0}.items()
    incident = document["incidents"][0]
    assert incident.keys() >= {"id", "title", "severity", "start", "end", "findings"}
    assert incident["start"] == "2024-05-01T10:04:00.002500Z"
    assert incident["findings"][0].keys() >= {
        *("kind", "detector", "severity", "sources", "targets", "techniques"),
        *("start", "end", "reason", "evidence"),
    }


@pytest.mark.parametrize(("severity", "status"), [("medium", 1), ("HIGH", 0)])
def test_fail_on(run, demo_files, severity, status):
    assert run("scan", demo_files[1], "--fail-on", severity)[0] == status


def test_options_narrow_and_steer_the_scan(run, demo_files):
    def findings(*options):
        document = json.loads(run("scan", *demo_files, "--format", "json", *options)[1])
        return [f for incident in document["incidents"] for f in incident["findings"]]

    assert [f["detector"] for f in findings("--host", "10.0.9.5")] == ["password-guessing"]
    (scan,) = findings(
        *(
            "--until",
            "2024-05-01T12:05+02:00",
            "--disable",
            "flow-model",
            "--home-net",
            "203.0.113.1/24",
        )
    )
    assert (scan["detector"], scan["tactic"]) == ("port-scan", "Discovery")


def test_settings_are_read_from_the_working_folder(run, tmp_path, demo_files):
    (tmp_path / "vedette.toml").write_text(
        "[thresholds.password-guessing]\ntotal = 100\nburst = 50\n"
    )
    _, output, errors = run("scan", demo_files[1])
    assert output.startswith("No incident needs attention.")
    assert "vedette.toml" in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour = 1", "no setting is called colour"),
        ("home_networks = ['10.0.0/8']", "home_networks: '10.0.0/8' does not appear"),
        ("disabled = ['scan']", "no detector is called scan"),
        ("thresholds.port-scan.hosts = 1", "port-scan has no threshold hosts"),
        ("thresholds.port-scan.ports = -1", "thresholds.port-scan.ports: Input should be greater"),
        ("= 1", "not valid TOML"),
    ],
)
def test_bad_settings_are_explained(tmp_path, demo_files, text, message):
    (tmp_path / "settings").write_text(text)
    with pytest.raises(vedette.VedetteError, match=message):
        vedette.scan(demo_files, settings=vedette.Settings.load(tmp_path / "settings"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan", "absent"], "absent: no such file"),
        (["scan", "-"], "-: it is empty"),
        (["scan", "-", "--since", "yesterday"], "is not like 2024-05-01"),
        (["scan", "-", "--host", "10.0.0"], "not an IP or hardware address"),
        (["flows", "-", "-o", "flows.xlsx"], "must end in .parquet or .csv"),
        (["flows", "-", "-o", "absent/flows.csv"], "cannot be written"),
        (["flows", "a.csv", "-o", "a.csv"], "also an input"),
        (["flows", "-", "-o", "flows.csv"], "no record was read"),
    ],
)
def test_errors_exit_with_2_and_leave_nothing_behind(run, tmp_path, arguments, message):
    status, output, errors = run(*arguments)
    assert (status, output, list(tmp_path.iterdir())) == (2, "", [])
    assert message in errors


def test_flows_as_parquet_and_csv(run, tmp_path, demo_files):
    expected = vedette.flows(demo_files)
    assert f"Wrote {len(expected):,} flows" in run("flows", *demo_files, "-o", "f.parquet")[2]
    run("flows", *demo_files, "-o", "f.CSV")
    assert pl.read_parquet(tmp_path / "f.parquet").equals(expected)
    assert pl.read_csv(tmp_path / "f.CSV", schema=expected.schema).equals(expected)


def test_cic_flows_as_parquet_and_csv(run, tmp_path, demo_files):
    expected = vedette.flows(demo_files, features="cic")
    status, _, errors = run("flows", *demo_files, "-o", "f.parquet", "--features", "cic")
    assert (status, f"Wrote {len(expected):,} flows" in errors) == (0, True)
    assert "passed over: a log lacks the packets" in errors
    run("flows", *demo_files, "-o", "f.csv", "--features", "cic")
    written = pl.read_parquet(tmp_path / "f.parquet")
    assert written.sort("Timestamp", maintain_order=True).equals(expected)
    as_text = written.with_columns(pl.col("Timestamp").dt.to_string("%F %T.%6f"))
    assert pl.read_csv(tmp_path / "f.csv").equals(as_text)


def test_cic_flows_need_a_capture(run, tmp_path, demo_files):
    status, _, errors = run("flows", demo_files[1], "-o", "f.csv", "--features", "cic")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "a log lacks the packets" in errors


def test_a_formula_in_a_log_stays_text_in_csv(run, tmp_path):
    record = {"ts": 1, "uid": "=1+1", "id.orig_h": "::1", "id.resp_h": "::2", "id.resp_p": 1}
    run("flows", "-", "-o", "f.csv", input=json.dumps(record | {"conn_state": "S0"}).encode())
    assert pl.read_csv(tmp_path / "f.csv")["uid"].to_list() == ["'=1+1"]


def test_hostile_text_stays_text_in_a_terminal(run, tmp_path):
    hostile = "\x1b]0;owned\x07[bold]\u202e"
    record = {"id.orig_h": "::1", "id.resp_h": "::2", "id.resp_p": 21, "command": "PASS"}
    rows = (record | {"ts": n, "reply_code": 530, "user": hostile} for n in range(20))
    (tmp_path / "log").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / hostile).touch()
    _, output, errors = run("scan", ".")
    for text in (output, errors):
        assert r"\x1b]0;owned\x07[bold]\u202e" in text


def test_a_terminal_that_knows_only_ascii(run):
    record = {"id.orig_h": "::1", "id.resp_h": "::2", "id.resp_p": 21, "command": "PASS"}
    rows = (record | {"ts": n, "reply_code": 530, "user": "zo\xeb"} for n in range(20))
    log = "\n".join(map(json.dumps, rows)).encode()
    assert r"as zo\xeb" in run("scan", "-", input=log, PYTHONIOENCODING="ascii")[1]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_while_a_pipe_is_silent_leaves_nothing_behind(tmp_path, demo_files, stop):
    command = [*COMMAND, "flows", "-", "-o", "f.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(demo_files[0].read_bytes())  # returns once most of it has been read
        process.stdin.flush()
        time.sleep(0.3)
        process.send_signal(stop)
        assert process.wait(timeout=30) == 128 + stop
    assert list(tmp_path.iterdir()) == []


def test_a_closed_pipe_is_no_incident(demo_files):
    with subprocess.Popen([*COMMAND, "scan", demo_files[1]], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_scanning_imports_no_training_library(demo_files):
    script = "import sys, vedette; vedette.scan(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, demo_files[0]], text=True
    ).split()
    assert "onnxruntime" in modules
    assert {"lightgbm", "sklearn", "torch", "onnx"}.isdisjoint(modules)


def test_compiling_is_announced_once_and_long_work_shows_a_bar(run, tmp_path):
    (tmp_path / "a.pcap").write_bytes(packets.pcap([(1, packets.udp("::1", 5, "::2", 6))]))
    cache = {"VEDETTE_CACHE_DIR": str(tmp_path / "cache"), "TERM": "xterm"}
    ours, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "scan", "a.pcap"],
        cwd=tmp_path,
        env=os.environ | cache,
        stdout=terminal,
        stderr=terminal,
    ):
        shown = b""
        while b"Read 1 packet" not in shown:
            shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(terminal)
    assert shown.count(b"Compiling the packet decoder") == 1
    assert b"Reading" in shown
    assert run("scan", "a.pcap", **cache)[2] == ""
