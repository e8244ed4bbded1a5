import pytest

from vedette.demo import packets

SCANNER, HOST = "10.0.0.5", "10.0.0.7"
MAC = packets.mac_of(SCANNER)


def detectors(result):
    return [finding.detector for finding in result.findings]


def test_a_syn_scan_names_its_parties_and_what_was_open(scan, traffic):
    for port in range(1, 1001):
        traffic.probe(port / 500, SCANNER, HOST, port, "SA" if port in (22, 443) else "RA")
    (finding,) = scan(traffic).findings
    assert (finding.kind, finding.sources, finding.targets) == ("scan", [SCANNER], [HOST])
    assert finding.reason == "Tried 1,000 TCP ports in 2 s; 998 refused. Open: 22/tcp and 443/tcp."
    assert finding.techniques == ["T1046"]
    assert finding.records[0].offset == 24


@pytest.mark.parametrize("flags", ["A", "F", "", "FPU", "FA"])
def test_stealth_scans(scan, flags):
    frames = [packets.tcp(SCANNER, 40000, HOST, port, flags) for port in range(20, 60)]
    assert detectors(scan(frames)) == ["port-scan"]


def test_a_udp_scan(scan):
    frames = [packets.udp(SCANNER, 40000, HOST, port) for port in range(50, 170)]
    assert "120 UDP ports" in scan(frames).findings[0].reason


def test_a_scan_of_one_port_every_half_hour_from_outside(scan, traffic):
    for port in range(20, 40):
        traffic.probe(port * 1800, "2001:db8::66", "fd00::7", port)
    (finding,) = scan(traffic).findings
    assert (finding.tactic, finding.techniques) == ("Reconnaissance", ["T1595.001"])


def test_a_few_ports_on_each_of_a_few_hosts(scan, traffic):
    for host in range(10, 20):
        for port in (21, 22, 23, 80, 443, 445):
            traffic.probe(host, SCANNER, f"10.0.1.{host}", port, "RA")
    assert detectors(scan(traffic)) == ["port-scan"]


def test_scans_days_apart_are_separate_findings(scan, traffic):
    for day in (0, 3):
        for port in range(1, 30):
            traffic.probe(day * 86_400, SCANNER, HOST, port)
    assert len({finding.id for finding in scan(traffic).findings}) == 2


def test_traceroute_nat_traversal_and_blocked_ftp_are_no_port_scans(scan, traffic):
    for n in range(90):
        traffic.add(n, packets.udp(SCANNER, 40000, "192.0.2.1", 33434 + n))
        traffic.probe(n, SCANNER, "192.0.2.3", 50000 + n)
    for n in range(500):
        traffic.add(n, packets.udp(SCANNER, 41641, "192.0.2.2", 20000 + n, b"hole punch"))
    assert scan(traffic).findings == []


def test_a_protocol_scan_but_not_a_router(scan):
    def speaking(numbers):
        return [packets.ethernet(SCANNER, HOST, packets.ip(SCANNER, HOST, n, b"")) for n in numbers]

    assert detectors(scan(speaking(range(100, 200)))) == ["protocol-scan"]
    assert detectors(scan(speaking([2, 47, 50, 88, 89, 103, 112] * 10))) == []


@pytest.mark.parametrize("pace", [0.01, 900])
@pytest.mark.parametrize(
    "probe",
    [
        lambda to: packets.icmp(SCANNER, to, 8),
        lambda to: packets.icmp(SCANNER, to, 13),
        lambda to: packets.tcp(SCANNER, 40000, to, 445, "S"),
        lambda to: packets.tcp(SCANNER, 40000, to, 80, "A"),
        lambda to: packets.udp(SCANNER, 40000, to, 40125),
        lambda to: packets.udp(SCANNER, 40000, to, 161, b"public"),
    ],
)
def test_sweeps_of_a_subnet(scan, traffic, probe, pace):
    for host in range(1, 41):
        traffic.add(host * pace, probe(f"10.0.1.{host}"))
    (finding,) = scan(traffic).findings
    assert (finding.detector, finding.sources, len(finding.targets)) == (
        "host-sweep",
        [SCANNER],
        40,
    )


def test_a_worm_that_tries_a_few_ports_across_the_internet(scan, traffic):
    for n in range(150):
        traffic.probe(n, SCANNER, f"198.18.{n}.9", (23, 2323, 8080)[n % 3])
    assert "on 150 addresses" in scan(traffic).findings[0].reason


def test_a_sweep_of_known_and_mostly_live_hosts(scan, traffic):
    for host in range(1, 201):
        traffic.look_up(0, "10.0.0.9", "10.0.0.1", f"pc{host}.example", f"10.0.1.{host}")
        traffic.probe(60, SCANNER, f"10.0.1.{host}", 445, "SA" if host % 4 else "")
    assert scan(traffic).findings[0].reason.endswith("150 answered.")


def test_retrying_servers_that_are_down_is_no_sweep(scan, traffic):
    for time in range(0, 600, 15):
        for host in range(1, 21):
            traffic.probe(time, SCANNER, f"10.0.1.{host}", 9100, "RA")
    assert scan(traffic).findings == []


def test_a_monitor_is_no_sweep(scan, traffic):
    for minute in range(5):
        for host in range(1, 41):
            traffic.add(minute * 60, packets.icmp(SCANNER, f"10.0.1.{host}", 8))
            if host > 4:
                traffic.add(minute * 60 + 0.01, packets.icmp(f"10.0.1.{host}", SCANNER, 0))
    assert scan(traffic).findings == []


def test_peer_to_peer_relay_pings_and_a_browser_without_a_link_are_no_sweeps(scan, traffic):
    for n in range(200):
        traffic.add(n, packets.udp(SCANNER, 6881, f"198.18.{n}.1", 6881, b"d1:ad2:id20:"))
        traffic.probe(n, SCANNER, f"198.19.{n}.1", 6881, "" if n % 3 else "SA")
        traffic.add(n, packets.udp(SCANNER, 50000, f"192.0.2.{n % 40}", 27015, b"ping"))
        traffic.look_up(n, SCANNER, "10.0.0.1", f"ad{n}.example", f"203.0.113.{n}")
        traffic.probe(n + 0.1, SCANNER, f"203.0.113.{n}", 443)
    assert scan(traffic).findings == []


@pytest.mark.parametrize(("pace", "hosts"), [(0.01, 64), (60, 254)])
def test_arp_sweeps(scan, traffic, pace, hosts):
    for host in range(1, hosts + 1):
        traffic.add(host * pace, packets.arp(MAC, SCANNER, f"10.0.0.{host}", is_reply=False))
    (finding,) = scan(traffic).findings
    assert (finding.detector, finding.sources) == ("arp-sweep", [SCANNER])


def test_a_gateway_that_keeps_its_cache_fresh_is_no_sweep(scan, traffic):
    for time in range(0, 3600, 45):
        for host in range(10, 250, 3):
            traffic.add(time, packets.arp(MAC, SCANNER, f"10.0.0.{host}", is_reply=False))
    assert scan(traffic).findings == []
