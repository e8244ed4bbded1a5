import json
from itertools import pairwise

import polars as pl
import pytest
from wrappers import pcapng

import vedette
from vedette.demo import packets, scenario
from vedette.demo.traffic import Traffic


def told(result):
    """Incidents without their pointers into files, which differ with the files."""
    left_out = {"findings": {"__all__": {"records"}}}
    return [incident.model_dump(exclude=left_out) for incident in result.incidents]


def scan_ports(traffic, time, source, target):
    for port in range(1, 101):
        traffic.probe(time + port / 100, source, target, port, "RA")


def test_the_demos_break_in_is_one_incident_in_order(demo_files):
    break_in, *others = vedette.scan(demo_files).incidents
    assert break_in.severity == "critical"
    assert [
        (f.detector, f.sources[-1]) for f in break_in.findings if f.detector != "flow-model"
    ] == [
        ("port-scan", scenario.INTRUDER),
        ("password-guessing", scenario.INTRUDER),
        ("arp-sweep", scenario.WEB),
        ("password-guessing", scenario.WEB),
        ("arp-spoof", scenario.WEB),
    ]
    assert break_in.host_names[scenario.WEB] == "web-01"
    assert [incident.findings[0].kind for incident in others] == ["brute-force", "flood"]


@pytest.mark.parametrize(
    "settings", [{"chunk_bytes": 997}, {"chunk_bytes": 70_000}, {"event_memory_bytes": 0}]
)
def test_chunks_and_spilling_change_nothing(demo_files, settings):
    whole = vedette.scan(demo_files)
    pieces = vedette.scan(demo_files, settings=vedette.Settings(**settings))
    assert pieces.incidents == whole.incidents
    for table in ("flow", "dns", "http", "tls", "auth", "arp"):
        assert pieces.events(table).equals(whole.events(table))


def test_splitting_over_files_in_any_order_changes_nothing(demo_files, tmp_path):
    capture, log = (path.read_bytes() for path in demo_files)
    frames, at = [], 24
    while at < len(capture):
        seconds, micros, size = (int.from_bytes(capture[at + n :][:4], "little") for n in (0, 4, 8))
        frames.append((seconds + micros / 1e6, capture[at + 16 : at + 16 + size]))
        at += 16 + size
    for number, (start, end) in enumerate(pairwise([*range(0, len(frames), 397), None])):
        write = pcapng if number % 2 else packets.pcap
        (tmp_path / f"ring{number * 7 % 31}").write_bytes(write(frames[start:end]))
    for number, line in enumerate(reversed(log.splitlines())):
        (tmp_path / f"ssh{number}").write_bytes(line)
    whole, split = vedette.scan(demo_files), vedette.scan(tmp_path)
    assert told(split) == told(whole)
    assert (
        split.events("flow")
        .drop("file", "offset")
        .equals(whole.events("flow").drop("file", "offset"))
    )


def test_a_zeek_log_of_the_same_flows_gives_the_same_incidents(scan, traffic):
    scan_ports(traffic, 0, "10.0.0.5", "10.0.0.7")
    for n in range(1500):
        traffic.probe(100 + n / 500, f"198.18.{n // 250}.{n % 250}", "10.0.0.8", 80)
    from_capture = scan(traffic, disabled=())
    names = {
        "src": "id.orig_h",
        "src_port": "id.orig_p",
        "dst": "id.resp_h",
        "dst_port": "id.resp_p",
    }
    names |= {
        "protocol": "proto",
        "state": "conn_state",
        "history": "history",
        "duration": "duration",
    }
    for ours, theirs in (("src", "orig"), ("dst", "resp")):
        names |= {f"{ours}_packets": f"{theirs}_pkts", f"{ours}_bytes": f"{theirs}_bytes"}
        names |= {f"{ours}_ip_bytes": f"{theirs}_ip_bytes"}
    rows = from_capture.events("flow").select(*names, ts=pl.col("time").dt.epoch("us") / 1e6)
    log = "".join(json.dumps(row) + "\n" for row in rows.rename(names).to_dicts())
    assert len(from_capture.incidents) == 2
    assert told(scan(log, disabled=())) == told(from_capture)


def test_many_scanners_of_one_host_are_one_incident_and_strangers_are_two(scan, traffic):
    for n in range(5):
        scan_ports(traffic, n * 600, f"192.0.2.{n}", "10.0.0.7")
    scan_ports(traffic, 0, "10.0.0.5", "10.0.0.8")
    assert sorted(incident.title for incident in scan(traffic).incidents) == [
        "10.0.0.5 scanned the ports of 10.0.0.8",
        "192.0.2.0 scanned the ports of 10.0.0.7, as did 4 other sources",
    ]


def test_an_address_has_the_name_of_whoever_held_it_then(scan):
    traffic = Traffic()
    traffic.lease(0, "10.0.0.5", "first")
    scan_ports(traffic, 100, "10.0.0.5", "10.0.0.7")
    traffic.lease(200, "10.0.0.5", "second")
    assert scan(traffic).incidents[0].host_names == {"10.0.0.5": "first"}


def test_the_flow_model_alone_is_low_and_raises_what_it_agrees_with(scan, traffic):
    scan_ports(traffic, 0, "10.0.0.5", "10.0.0.7")
    assert [incident.severity for incident in scan(traffic).incidents] == ["medium"]
    assert [incident.severity for incident in scan(traffic, disabled=()).incidents] == ["high"]
    (alone,) = scan(traffic, disabled=("port-scan",)).findings
    assert (alone.kind, alone.severity) == ("malicious-flow", "low")
    assert alone.evidence["features"][0]["words"] in alone.reason
