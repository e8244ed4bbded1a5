import pytest

from vedette.demo import packets, payloads

VICTIM = "10.0.0.7"


def crowd(n):
    return f"198.18.{n // 250 % 256}.{n % 250 + 1}"


ATTACKS = {
    "forged SYNs": ("syn-flood", lambda n: packets.tcp(crowd(n), 40000, VICTIM, 80, "S")),
    "SYNs from one host": ("syn-flood", lambda n: packets.tcp(crowd(0), n + 1, VICTIM, 80, "S")),
    "SYNs from one port": ("syn-flood", lambda n: packets.tcp(crowd(0), 40000, VICTIM, 80, "S")),
    "ACKs": ("syn-flood", lambda n: packets.tcp(crowd(n), 40000, VICTIM, 2000 + n, "A")),
    "UDP": ("udp-flood", lambda n: packets.udp(crowd(n), 40000, VICTIM, 50000 + n, b"x")),
    "UDP from any port": ("udp-flood", lambda n: packets.udp(crowd(n), n * 21, VICTIM, 2000, b"x")),
    "GRE": (
        "udp-flood",
        lambda n: packets.ethernet(crowd(n), VICTIM, packets.ip(crowd(n), VICTIM, 47, bytes(40))),
    ),
    "ICMP errors": ("icmp-flood", lambda n: packets.icmp(crowd(0), VICTIM, 3, 3)),
    "UDP to the syslog port": ("udp-flood", lambda n: packets.udp(crowd(n), 40000, VICTIM, 514)),
    "pings": ("icmp-flood", lambda n: packets.icmp(crowd(0), VICTIM, 8)),
    "smurf": ("icmp-flood", lambda n: packets.icmp(crowd(n % 50), VICTIM, 0)),
    "NTP": ("reflection", lambda n: packets.udp(crowd(n), 123, VICTIM, 40000, bytes(440))),
    "memcached": (
        "reflection",
        lambda n: packets.udp(crowd(n % 30), 11211, VICTIM, 80, bytes(1400)),
    ),
    "SYN-ACKs": ("reflection", lambda n: packets.tcp(crowd(n), 443, VICTIM, 40000, "SA")),
}


@pytest.mark.parametrize("name", ATTACKS)
def test_each_flood_is_one_finding_of_its_own_kind(scan, traffic, name):
    detector, frame = ATTACKS[name]
    for n in range(3000):
        traffic.add(n / 1000, frame(n))
    (finding,) = scan(traffic).findings
    assert (finding.detector, finding.kind, finding.targets) == (detector, "flood", [VICTIM])
    assert finding.evidence["packets"] == 3000
    assert finding.evidence["peak_packets_a_second"] == pytest.approx(1000, rel=0.02)


def test_one_fast_stream_of_small_packets_is_a_heavy_flood(scan, traffic):
    frame = packets.udp(crowd(0), 40000, VICTIM, 80, b"x")
    for n in range(60_000):
        traffic.add(n / 20_000, frame)
    assert [(f.detector, f.severity) for f in scan(traffic).findings] == [("udp-flood", "high")]


def test_syns_with_a_payload_count_without_the_resets_that_follow(scan, traffic):
    for n in range(2000):
        ends = crowd(0), 2000 + n, VICTIM, 80
        traffic.add(n / 1000, packets.tcp(*ends, "S", bytes(120)))
        traffic.add(n / 1000, packets.tcp(*ends[2:], *ends[:2], "SA"))
        traffic.add(n / 1000, packets.tcp(*ends, "R"))
    assert "sent 2,000 SYN packets" in scan(traffic).findings[0].reason


def test_acks_on_one_port_are_a_flood_when_reset_and_a_download_when_not(scan, traffic):
    for n in range(2000):
        traffic.add(n / 1000, packets.tcp(crowd(0), 40000, VICTIM, 80, "A"))
    assert scan(traffic).findings == []
    traffic.add(0.001, packets.tcp(VICTIM, 80, crowd(0), 40000, "R"))
    assert scan(traffic).incidents[0].title == f"TCP flood against {VICTIM}"


def test_a_few_strong_reflectors(scan, traffic):
    for n in range(6000):
        traffic.add(n / 3000, packets.udp(crowd(n % 6), 11211, VICTIM, 40000, bytes(1400)))
    assert [finding.detector for finding in scan(traffic).findings] == ["reflection"]


def test_replies_to_a_monitor_and_errors_to_a_scanner_are_no_floods(scan, traffic):
    for n in range(3000):
        traffic.add(n / 150, packets.icmp(crowd(n % 150), "10.0.0.2", 0))
        traffic.add(n / 1000, packets.udp("10.0.0.3", 40000, VICTIM, n + 1))
        traffic.add(n / 1000, packets.icmp(VICTIM, "10.0.0.3", 3, 3))
    assert [finding.kind for finding in scan(traffic).findings] == ["scan"]


def test_a_days_background_is_not_blamed_with_the_flood(scan, traffic):
    for n in range(400):
        traffic.probe(n * 200, "192.0.2.1", VICTIM, 80)
    for n in range(2000):
        traffic.probe(40_105 + n / 1000, crowd(n), VICTIM, 80)
    (finding,) = scan(traffic).findings
    assert (finding.end - finding.start).total_seconds() < 2


@pytest.mark.parametrize("probe", [lambda *ends: packets.tcp(*ends, "S"), packets.udp])
def test_a_fast_scan_is_no_flood(scan, traffic, probe):
    for port in range(1, 20_000):
        traffic.add(port / 10_000, probe(crowd(0), 40000, VICTIM, port))
    assert [finding.kind for finding in scan(traffic).findings] == ["scan"]


def test_busy_servers_collectors_streams_and_pings_are_no_floods(scan, traffic):
    video = packets.udp("192.0.2.9", 5004, VICTIM, 5004, bytes(1300))
    for n in range(2000):
        traffic.connection(n / 500, crowd(n), VICTIM, 443).close()
        traffic.look_up(n / 500, crowd(n), VICTIM, "a.example", "192.0.2.1")
        traffic.add(
            n / 500, packets.udp(f"10.1.{n // 250}.{n % 250}", 40000, VICTIM, 514, b"<13>hello")
        )
        traffic.add(
            n / 500, packets.udp(f"10.2.{n // 250}.{n % 250}", 514, VICTIM, 514, b"<13>hello")
        )
        traffic.add(n, packets.icmp("192.0.2.9", VICTIM, 8))
        for part in range(5):
            traffic.add(n / 500 + part / 2500, video)
    assert scan(traffic).findings == []


@pytest.mark.parametrize("times_out", [False, True])
def test_slowloris(scan, traffic, times_out):
    for n in range(80):
        held = traffic.connection(n / 100, crowd(0), VICTIM, 8081)
        held.exchange(b"GET / HTTP/1.1\r\nHost: a\r\n", b"")
        for _ in range(5):
            held.exchange(b"X-a: b\r\n", b"", pause=15)
        if times_out:
            held.exchange(b"", payloads.http_response(b"", "408 Request Timeout"))
    (finding,) = scan(traffic).findings
    assert (finding.detector, finding.targets) == ("slow-http", [VICTIM])
    assert finding.evidence["at_once"] == 80


@pytest.mark.parametrize("status", ["200 OK", "404 Not Found"])
def test_polling_on_kept_connections_is_no_slow_attack(scan, traffic, status):
    for n in range(80):
        polling = traffic.connection(n / 100, crowd(0), VICTIM, 80)
        for _ in range(4):
            request, nothing = (
                payloads.http_request("a", "/poll"),
                payloads.http_response(b"", status),
            )
            polling.exchange(request, nothing, pause=30)
    assert scan(traffic).findings == []
