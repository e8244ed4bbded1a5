from vedette.demo.packets import arp, mac_of

GATEWAY, VICTIM, LIAR = "10.0.0.1", "10.0.0.7", "10.0.0.66"


def announce(owner, address):
    return arp(mac_of(owner), address, address, is_reply=False)


def tell(owner, address, listener):
    return arp(mac_of(owner), address, listener, is_reply=True, to=mac_of(listener))


def ask(owner, address):
    return arp(mac_of(owner), owner, address, is_reply=False)


def test_getting_between_two_hosts(scan):
    (finding,) = scan(
        [ask(LIAR, VICTIM), tell(LIAR, GATEWAY, VICTIM), tell(LIAR, VICTIM, GATEWAY)]
    ).findings
    assert (finding.kind, finding.severity) == ("arp-spoof", "high")
    assert finding.sources == ["02:00:0a:00:00:42", LIAR]
    assert finding.targets == [GATEWAY, VICTIM]


def test_claiming_an_address_and_asking_for_it(scan):
    (finding,) = scan([ask(LIAR, GATEWAY), tell(LIAR, GATEWAY, VICTIM)]).findings
    assert "so it is not the owner" in finding.reason


def test_insisting_to_one_host(scan, traffic):
    for time in range(0, 60, 2):
        traffic.add(time, tell(LIAR, GATEWAY, VICTIM))
    assert scan(traffic).findings[0].title == f"02:00:0a:00:00:42 posed as {GATEWAY}"


def test_quietly_taking_an_address_that_is_in_use(scan, traffic):
    traffic.add(0, ask(GATEWAY, VICTIM))
    for time in (60, 90, 120):
        traffic.add(time, tell(LIAR, GATEWAY, VICTIM))
    assert scan(traffic).findings[0].reason.endswith("02:00:0a:00:00:01 was using that address.")


def test_poisoning_by_requests(scan):
    pairs = (GATEWAY, VICTIM), (VICTIM, GATEWAY)
    frames = [arp(mac_of(LIAR), lie, to, is_reply=False, to=mac_of(to)) for lie, to in pairs]
    assert [finding.severity for finding in scan(frames).findings] == ["high"]


def test_racing_the_owner_to_answer(scan, traffic):
    traffic.add(100, ask(GATEWAY, VICTIM))
    for time in range(0, 90, 30):
        traffic.add(time, ask(VICTIM, GATEWAY))
        traffic.add(time + 0.001, tell(LIAR, GATEWAY, VICTIM))
        traffic.add(time + 0.002, tell(GATEWAY, GATEWAY, VICTIM))
    assert [finding.sources for finding in scan(traffic).findings] == [["02:00:0a:00:00:42"]]


def test_gateways_that_share_the_load_are_no_spoofing(scan, traffic):
    for n in range(20):
        traffic.add(n * 10, ask(VICTIM, GATEWAY))
        traffic.add(n * 10 + 0.001, tell(f"10.0.0.{2 + n % 2}", GATEWAY, VICTIM))
    assert scan(traffic).findings == []


def test_broadcast_claims_against_the_owner_blame_the_newcomer(scan, traffic):
    for time in range(0, 200, 20):
        traffic.add(time, ask(GATEWAY, VICTIM))
        traffic.add(time + 10, announce(LIAR, GATEWAY))
    (finding,) = scan(traffic).findings
    assert finding.sources == ["02:00:0a:00:00:42"]
    assert finding.evidence["rivals"] == ["02:00:0a:00:00:01"]


def test_failover_and_failing_back_are_no_spoofing(scan, traffic):
    for turn, owner in enumerate(["10.0.0.2", "10.0.0.3", "10.0.0.2"]):
        for repeat in range(10):
            traffic.add(turn * 60 + repeat, announce(owner, GATEWAY))
    assert scan(traffic).findings == []


def test_a_new_lease_and_proxy_arp_are_no_spoofing(scan, traffic):
    traffic.add(0, announce("10.0.0.2", VICTIM))
    traffic.add(30, arp(mac_of("10.0.0.3"), "0.0.0.0", VICTIM, is_reply=False))
    traffic.add(31, announce("10.0.0.3", VICTIM))
    for time in range(100, 160):
        for asker, wanted in (("10.0.0.8", "10.0.0.9"), ("10.0.0.9", "10.0.0.8")):
            traffic.add(time, ask(asker, wanted))
            traffic.add(time + 0.01, tell(GATEWAY, wanted, asker))
    assert scan(traffic).findings == []
