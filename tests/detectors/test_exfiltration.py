import pytest
from sites import DAY, DESKS, HOUR, alarms

from vedette.demo import packets

VICTIM, DROP = DESKS[0], "203.0.113.80"


def test_an_upload_to_a_bare_address(scan, logs):
    logs.office(4 * HOUR)
    for part in range(6):
        logs.conn(3 * HOUR + 60 * part, VICTIM, DROP, sent=10_000_000, received=2000)
    (finding,) = alarms(scan(logs))
    assert (finding.kind, finding.title) == ("exfiltration", f"{VICTIM} uploaded 60.0 MB to {DROP}")
    assert "the address was never looked up" in finding.reason


def test_an_upload_to_a_drop_site(scan, logs):
    logs.office(4 * HOUR).visit(3 * HOUR, VICTIM, DROP, "store3.gofile.io", sent=2_000_000_000)
    (finding,) = alarms(scan(logs))
    assert finding.targets == ["store3.gofile.io", DROP]


def test_an_upload_to_a_name_that_is_new_after_a_day(scan, logs):
    logs.office(2 * DAY, visits_an_hour=2)
    logs.visit(1.5 * DAY, VICTIM, DROP, "files.rare.example", sent=300_000_000)
    assert [finding.kind for finding in alarms(scan(logs))] == ["exfiltration", "anomaly"]


def nightly_backup(logs):
    for night in range(4):
        logs.conn(night * DAY + 2 * HOUR, VICTIM, DROP, 22, sent=5_000_000_000)


def one_backup_to_a_name(logs):
    logs.visit(6 * HOUR, VICTIM, DROP, "vault.backups.example", sent=5_000_000_000)


def backup_inside(logs):
    logs.conn(2 * HOUR, VICTIM, "10.0.0.30", 9103, sent=50_000_000_000)


def everyones_backup(logs):
    for desk in DESKS:
        logs.conn(2 * HOUR, desk, DROP, sent=800_000_000)


def a_call(logs):
    logs.conn(2 * HOUR, VICTIM, DROP, 8801, sent=900_000_000, received=700_000_000)


def a_download_from_our_server(logs):
    logs.conn(2 * HOUR, DROP, VICTIM, 8000, sent=500, received=900_000_000)


@pytest.mark.parametrize(
    "look_alike",
    [
        *(nightly_backup, one_backup_to_a_name, backup_inside, everyones_backup),
        *(a_call, a_download_from_our_server),
    ],
)
def test_harmless_uploads_stay_below_medium(scan, logs, look_alike):
    look_alike(logs.office(8 * HOUR, visits_an_hour=5))
    assert alarms(scan(logs)) == []


def pings(traffic, exchanges):
    for time, (request, reply) in enumerate(exchanges):
        traffic.add(time, packets.icmp(VICTIM, DROP, 8, payload=request))
        traffic.add(time + 0.1, packets.icmp(DROP, VICTIM, 0, payload=reply))
    return traffic


def test_a_file_in_the_padding_of_pings(scan, traffic):
    chunks = [bytes(16) + traffic.random.randbytes(16) * 2 for _ in range(20)]
    (finding,) = scan(pings(traffic, zip(chunks, chunks, strict=True))).findings
    assert (finding.kind, finding.sources, finding.targets) == ("exfiltration", [VICTIM], [DROP])
    assert "20 different payloads" in finding.reason


def test_a_shell_in_the_replies(scan, traffic):
    commands = [f"type C:\\Users\\ada\\Documents\\{n}.txt".encode() for n in range(4)]
    (finding,) = scan(pings(traffic, [(b"", command) for command in commands])).findings
    assert finding.reason.endswith("4 replies echoed no request.")


@pytest.mark.parametrize("sizes", [[56] * 300, [1400] * 300, range(1200, 1500)])
def test_pings_with_a_clock_in_them_and_a_search_for_the_mtu_are_harmless(scan, traffic, sizes):
    sent = [n.to_bytes(16) + bytes(at % 256 for at in range(size)) for n, size in enumerate(sizes)]
    assert scan(pings(traffic, zip(sent, sent, strict=True))).findings == []


@pytest.mark.parametrize(
    ("sent", "received", "count"), [(91_337, 40_219, 1), (140_000, 140_000, 0), (6_000_000, 0, 1)]
)
def test_a_tunnel_from_flow_records_alone(scan, logs, sent, received, count):
    counts = {"orig_pkts": 100, "resp_pkts": 100, "id.orig_p": 8}
    logs.conn(0, VICTIM, DROP, 0, sent, received, proto="icmp", duration=100, **counts)
    assert [finding.detector for finding in scan(logs).findings] == ["icmp-tunnel"] * count
