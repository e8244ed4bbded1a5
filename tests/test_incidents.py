import json
import struct

import polars as pl
import pytest
from polars.testing import assert_frame_equal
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
        *[("password-guessing", scenario.INTRUDER)] * 2,  # the guessing, and the login
        ("beacon", scenario.WEB),
        ("arp-sweep", scenario.WEB),
        ("remote-execution", scenario.WEB),
        ("dns-tunnel", scenario.FILES),
    ]
    assert break_in.stages == [
        *("Reconnaissance", "Credential Access", "Command and Control"),
        *("Discovery", "Lateral Movement", "Exfiltration"),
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


def frames_of(path):
    capture, at = path.read_bytes(), 24
    while at < len(capture):
        seconds, micros, size = struct.unpack_from("<3I", capture, at)
        yield seconds + micros / 1e6, capture[at + 16 : at + 16 + size]
        at += 16 + size


def by_time(frames):
    return [frames[start : start + 397] for start in range(0, len(frames), 397)]


def by_direction(frames):
    return [[f for f in frames if (f[1][:6] < f[1][6:12]) == side] for side in (True, False)]


def by_both(frames):
    return [part for half in by_direction(frames) for part in by_time(half)]


@pytest.mark.parametrize("chunk_bytes", [5000, 1 << 22])
@pytest.mark.parametrize("divide", [by_time, by_direction, by_both])
def test_splitting_over_files_changes_nothing(demo_files, tmp_path, divide, chunk_bytes):
    for number, part in enumerate(divide(list(frames_of(demo_files[0])))):
        write = pcapng if number % 2 else packets.pcap
        (tmp_path / f"ring{number * 7 % 31}").write_bytes(write(part))
    for number, line in enumerate(reversed(demo_files[1].read_bytes().splitlines())):
        (tmp_path / f"ssh{number}").write_bytes(line)
    whole, split = (
        vedette.scan(demo_files),
        vedette.scan(tmp_path, settings=vedette.Settings(chunk_bytes=chunk_bytes)),
    )
    assert told(split) == told(whole)
    assert_frame_equal(
        *(result.events("flow").drop("file", "offset").sort("uid") for result in (split, whole))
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
        "5 outside sources probed 10.0.0.7",
    ]


@pytest.mark.parametrize(("time", "severity"), [(30, "high"), (2000, "critical")])
def test_only_an_attack_after_the_break_in_is_critical(scan, traffic, time, severity):
    for n in range(13):
        traffic.ftp(n * 40, "192.0.2.1", "10.0.0.20", [("admin", n == 12)])
        traffic.ssh(n * 40, "192.0.2.1", "10.0.0.30", refusals=1, gets_in=n == 12)
    scan_ports(traffic, time, "10.0.0.30", "10.0.0.40")
    (incident,) = scan(traffic).incidents
    assert incident.severity == severity
    assert all(host in incident.advice for host in ("10.0.0.20", "10.0.0.30"))


def test_narrowing_finds_hosts_beyond_a_cut_list_and_refuses_an_empty_range(demo_files):
    for host in ("10.0.0.99", "10.0.0.30"):
        (incident,) = vedette.scan(demo_files, hosts=host).incidents
        assert incident.severity == "critical"
    assert vedette.scan(demo_files, hosts="10.0.7.7").incidents == []
    with pytest.raises(vedette.VedetteError, match="the evidence is of 2024-05-01 10:00:00 to"):
        vedette.scan(demo_files, since="2030-01-01")


def test_narrowing_takes_a_hardware_address_in_any_spelling(tmp_path):
    liar = packets.mac_of("10.0.0.20")
    lies = (("10.0.0.1", "10.0.0.2"), ("10.0.0.2", "10.0.0.1")) * 30
    frames = (packets.arp(liar, *ends, is_reply=True, to=packets.mac_of(ends[1])) for ends in lies)
    (tmp_path / "a").write_bytes(packets.pcap(enumerate(frames)))
    assert len(vedette.scan(tmp_path, hosts="02-00-0A-00-00-14").incidents) == 1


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
