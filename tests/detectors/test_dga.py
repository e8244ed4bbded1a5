"""All names here are synthetic, but for those read from the public data."""

import pytest
from asking import AAAA, HOST, MX, NXDOMAIN, RESOLVER, SERVFAIL, UPSTREAM, WORDS

import vedette


def random_domains(ask, number):
    return [ask.letters(10, 16) + ask.pick.choice([".com", ".net", ".ru"]) for _ in range(number)]


def test_a_burst_names_its_host_and_counts_each_domain_once(ask, found):
    names = random_domains(ask, 40)
    for name in names:
        for asked in (name, f"{name}.corp.example.com", f"{name}.lan"):
            ask(asked, code=NXDOMAIN)
            ask(asked, kind=AAAA, code=NXDOMAIN, gap=0)
    (finding,) = found()
    assert (finding.kind, finding.severity, finding.sources) == ("dga", "medium", [HOST])
    assert sorted(finding.targets) == sorted(names)
    assert finding.reason.startswith(f"Asked for 40 domains in 58 s, such as {names[0]}, ")
    assert "; 40 failed and " in finding.reason


@pytest.mark.parametrize(
    "outcome", [{"code": SERVFAIL}, {"code": None}, {"answer": "192.0.2.9"}], ids=str
)
def test_other_failures_no_answers_and_sinkholes(ask, found, outcome):
    ask.browse(50)
    for name in random_domains(ask, 30):
        ask(name, **outcome)
    assert [finding.severity for finding in found()] == ["medium"]


@pytest.mark.parametrize("suffix", ["ddns.net", "mooo.com", "co.uk", "bazar"])
def test_dynamic_dns_and_other_roots(ask, found, suffix):
    for _ in range(15):
        ask(f"{ask.letters(14)}.{suffix}", code=NXDOMAIN)
    assert [finding.severity for finding in found()] == ["medium"]


def test_the_model_alone_gives_low(ask, found):
    for name in random_domains(ask, 60):
        ask(name, ask.address())
    assert [finding.severity for finding in found()] == ["low"]


def test_names_made_of_words(ask, found):
    for first in WORDS[:8]:
        for second in WORDS[8:16]:
            ask(f"{first}{second}.net", code=NXDOMAIN)
    (finding,) = found()
    assert finding.severity == "medium"
    assert finding.evidence["flagged"] < 10
    assert finding.reason.endswith("They reuse the same parts.")


def test_a_slow_generator_on_a_busy_host(ask, found):
    for name in random_domains(ask, 40):
        ask.browse(15, gap=20)
        ask(name, code=NXDOMAIN)
    assert [finding.severity for finding in found()] == ["medium"]


def test_a_resolver_is_not_blamed_for_its_client(ask, found):
    for name in random_domains(ask, 40):
        ask(name, code=NXDOMAIN)
        ask(name, code=NXDOMAIN, src=RESOLVER, dst=UPSTREAM, gap=0.001)
    assert [finding.sources for finding in found()] == [[HOST]]


def test_a_host_with_two_addresses_gives_one_finding(ask, found):
    for name in random_domains(ask, 40):
        ask(name, code=NXDOMAIN)
        ask(name, code=NXDOMAIN, src="fd00::5", dst="fd00::1")
    assert [finding.sources for finding in found()] == [[HOST, "fd00::5"]]


@pytest.mark.parametrize("suffix", ["lan", "corp.example.com", "home.arpa", "network"])
def test_browsers_start_up_probes(ask, found, suffix):
    for host in range(600):
        client = f"10.0.1.{host % 20 + 1}"
        probe = ask.letters(7, 15)
        for name in (probe, f"{probe}.{suffix}"):
            ask(name, code=NXDOMAIN, src=client)
            ask(name, code=NXDOMAIN, src=RESOLVER, dst=UPSTREAM, gap=0.001)
    assert found() == []


@pytest.mark.parametrize(
    ("group", "port"), [("224.0.0.251", 5353), ("224.0.0.252", 5355), ("10.0.0.255", 137)]
)
def test_asking_the_neighbourhood(ask, found, group, port):
    for _ in range(200):
        name = ask.pick.choice([ask.letters(12), f"{ask.base32(50)}.local"])
        ask(name, code=None, dst=group, port=port)
    assert found() == []


@pytest.mark.parametrize("code", [0, None])
def test_cdn_names(ask, found, code):
    for _ in range(200):
        ask(f"d{ask.base32(13)}.cloudfront.net", "192.0.2.7", code=code)
    assert found() == []


def test_a_crawler_that_meets_dead_domains(ask, found):
    for _ in range(1500):
        name = "".join(ask.pick.sample(WORDS, 2)) + ".com"
        is_dead = sum(name.encode()) % 3 == 0
        ask(name, None if is_dead else ask.address(), code=NXDOMAIN * is_dead)
    assert found() == []


def test_a_sorted_list_with_one_owners_dead_domains(ask, found):
    ask("carpenter.com", ask.address())
    for number in range(50):
        ask(f"casino{number}.ru", code=NXDOMAIN)
    ask("castle.com", ask.address())
    assert found() == []


@pytest.mark.parametrize("outcome", [{"code": SERVFAIL}, {"code": None}], ids=str)
def test_an_outage(ask, found, outcome):
    ask.browse(500, **outcome)
    assert found() == []


@pytest.mark.parametrize("outcome", [{"code": NXDOMAIN}, {"answer": "0.0.0.0"}], ids=str)
def test_a_filter_of_advertisers(ask, found, outcome):
    for _ in range(200):
        ask(f"ads.{ask.site()}", **outcome)
    assert found() == []


def test_a_mail_server_that_checks_made_up_senders(ask, found):
    for name in random_domains(ask, 100):
        ask(name, kind=MX, code=NXDOMAIN)
        ask(f"{name}.dbl.blocklist.org", code=NXDOMAIN)
    assert [finding for finding in found() if finding.severity >= "medium"] == []


def test_broken_names(ask, found):
    for _ in range(60):
        for name in ("\xff\0.com", "com", "-.-.com", "\\.\\x.net", ask.letters(63) + ".com"):
            ask(name, code=NXDOMAIN)
    assert len(found()) == 1


def test_the_public_recordings(public_data):
    def alarms(path):
        findings = vedette.scan(public_data / path).findings
        return [each.kind for each in findings if each.detector in ("dga", "dns-tunnel")]

    assert alarms("attacks/dga/ctu-simda") == ["dga"]
    assert alarms("benign/graphtunnel-dns") == []
    for case in (public_data / "attacks/dns-tunnel").iterdir():
        assert alarms(case) == ["dns-tunnel"]
