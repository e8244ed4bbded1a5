"""Synthetic traffic in the shape of each tool's, and of what is mistaken for it."""

import json

import pytest
from asking import (
    AAAA,
    CNAME,
    DNSKEY,
    DS,
    HOST,
    KEY,
    MX,
    NULL,
    NXDOMAIN,
    PTR,
    RESOLVER,
    SRV,
    TXT,
    UPSTREAM,
    WORDS,
    A,
    labels,
)

DOMAIN, SERVER = "tunnel.net", "203.0.113.53"


def as_address(ask):
    return ".".join(map(str, ask.pick.randbytes(4)))


# How many look-ups, and each one's labels, answer and type.
TUNNELS = {
    "iodine, idle": (30, lambda a: (f"pa{a.base32(6)}", "\0\0", NULL)),
    "iodine, private type": (30, lambda a: (f"pa{a.base32(6)}", "\0\0", 65399)),
    "iodine, SRV": (30, lambda a: (f"pa{a.base32(6)}", f"h{labels(a.base32(150))}.xy", SRV)),
    "iodine, idle in MX": (120, lambda a: (f"pa{a.base32(6)}", f"h{a.base32(4)}.xy", MX)),
    "iodine, raw bytes": (12, lambda a: (labels("\xe0".join(a.letters(60))), "x", TXT)),
    "dnscat2": (25, lambda a: (a.hex(18), a.hex(18), TXT)),
    "dnscat2, addresses": (120, lambda a: (a.hex(34), f"0.{a.address()[3:]}", A)),
    "dns2tcp, idle": (120, lambda a: (a.base64(10), "A" + a.base64(10), TXT)),
    "dns2tcp, KEY": (30, lambda a: (a.base64(10), a.base64(200), KEY)),
    "tuns": (25, lambda a: (f"r{a.pick.randrange(9999)}", labels("d" + a.base32(140)), CNAME)),
    "DNS-shell": (12, lambda a: (f"{a.letters(5)}CMD1.{labels(a.hex(150), 50)}", "127.0.0.1", A)),
    "ozymandns": (12, lambda a: (f"{labels(a.base32(176))}.1-0.id-7.up", "64.0.0.0", A)),
    "tcp-over-dns": (25, lambda a: (a.base64(22), a.base64(60), TXT)),
    "Cobalt Strike, task": (10, lambda a: (f"api.{a.hex(9)}.19997cf2", a.base64(252), TXT)),
    "Cobalt Strike, in A": (120, lambda a: (f"cdn.{a.hex(9)}.19997cf2", as_address(a), A)),
    "Cobalt Strike, post": (25, lambda a: (f"post.1{a.hex(56)}.19997cf2", "0.0.0.0", A)),
    "Sliver": (12, lambda a: (labels(a.base32(200), 63), "0.0.0.1", A)),
    "dnspot": (12, lambda a: (labels(a.base32(189)), None, A)),
    "DNSExfiltrator": (12, lambda a: (f"7.{labels(a.base64(220), 63)}", "7", TXT)),
    "short labels": (12, lambda a: (labels(a.hex(160), 8), None, AAAA)),
    "text in small pieces": (25, lambda a: (f"{a.letters(14)}:\n".encode().hex(), None, A)),
    "one name, new answers": (10, lambda a: ("mail", a.base64(250), TXT)),
}


@pytest.mark.parametrize("tool", TUNNELS)
def test_tunnels_among_the_hosts_browsing(ask, found, tool):
    number, exchange = TUNNELS[tool]
    for _ in range(number):
        name, answer, kind = exchange(ask)
        ask(f"{name}.t.{DOMAIN}", answer, kind)
        ask.browse(2)
    (finding,) = found()
    assert (finding.kind, finding.severity) == ("dns-tunnel", "medium")
    assert (finding.sources, finding.targets) == ([HOST], [DOMAIN])


def test_a_stolen_file_is_exfiltration_and_is_told_once(ask, found):
    for _ in range(100):
        name = f"{labels(ask.base32(180))}.{DOMAIN}"
        for asked in (f"{name}.corp.example.com", f"{name}.lan", name):
            ask(asked, code=NXDOMAIN)
            ask(asked, code=NXDOMAIN, src=RESOLVER, dst=UPSTREAM, gap=0.001)
    (finding,) = found()
    assert finding.title == f"{HOST} sent 18.0 kB out through DNS to {DOMAIN}"
    assert (finding.tactic, finding.techniques[-1]) == ("Exfiltration", "T1048.003")


@pytest.mark.parametrize(
    ("pattern", "targets"),
    [
        ("dnscat.{}", [SERVER]),
        ("{}", [SERVER]),
        ("{}.tun", [SERVER]),
        ("dnscat.{}.office.local", [SERVER]),
        ("{}.tunnel.net.office.local", [DOMAIN, SERVER]),
        ("{}.tunnel.net", [DOMAIN, SERVER]),
    ],
)
def test_straight_to_a_server(ask, found, pattern, targets):
    for _ in range(25):
        ask(pattern.format(ask.hex(18)), ask.hex(18), TXT, dst=SERVER)
        ask.browse(1)
    (finding,) = found()
    assert (finding.targets, finding.tactic) == (targets, "Command and Control")


def test_zeek_and_eve_give_the_same(ask, scan):
    zeek, eve = [], []
    for at in range(10):
        name, text = f"l.{at}.{DOMAIN}", ask.base64(250)
        ends = {"id.orig_h": HOST, "id.orig_p": 4000 + at, "id.resp_h": RESOLVER, "id.resp_p": 53}
        said = {"query": name, "qtype": 16, "rcode": 0, "answers": [f"TXT 250 {text}"]}
        zeek.append({"ts": 1.7e9 + at, "uid": f"C{at}", "proto": "udp", "trans_id": at})
        zeek[-1] |= ends | said
        ends = {"src_ip": HOST, "src_port": 4000 + at, "dest_ip": RESOLVER, "dest_port": 53}
        said = {"type": "answer", "id": at, "rrname": name, "rrtype": "TXT", "rcode": "NOERROR"}
        eve.append({"timestamp": f"2024-05-01T10:00:0{at}.000000+0000", "event_type": "dns"})
        eve[-1] |= ends | {"proto": "UDP", "dns": said | {"answers": [{"rdata": text}]}}
    (one,), (other,) = (scan("\n".join(map(json.dumps, log))).findings for log in (zeek, eve))
    assert one.reason == other.reason
    assert "the answers 2.5 kB" in one.reason


def reversed_six(ask):
    return ".".join(ask.hex(32))


def word(ask):
    return ask.pick.choice(WORDS) + str(ask.pick.randrange(1000))


def verdict(ask):
    return ask.pick.choice([None, None, "127.0.0.2"])


LOOK_ALIKES = {
    "reverse": lambda a: (f"{a.address()}.in-addr.arpa", f"{a.hex(20)}.isp.net", PTR),
    "reverse, IPv6": lambda a: (f"{reversed_six(a)}.ip6.arpa", None, PTR),
    "blocklist": lambda a: (f"{a.address()}.bl.lists.org", verdict(a), A),
    "blocklist, reasons": lambda a: (f"{a.address()}.bl.lists.org", f"See /q/{a.hex(30)}", TXT),
    "blocklist, IPv6": lambda a: (f"{reversed_six(a)}.bl.lists.org", None, TXT),
    "blocklist of domains": lambda a: (f"{word(a)}.com.dbl.lists.org", None, TXT),
    "anti-virus, MD5": lambda a: (f"0.1.4e.{a.base32(26)}.av.vendor.com", verdict(a), A),
    "anti-virus, SHA-1": lambda a: (f"{a.hex(40)}.hash.vendor.com", "1700000000 45", TXT),
    "anti-virus, SHA-256": lambda a: (f"{labels(a.hex(64), 32)}.h.vendor.com", verdict(a), A),
    "anti-virus, listed": lambda a: (f"{labels(a.base32(150))}.sophosxl.net", a.base64(90), TXT),
    "anti-virus, suffix": lambda a: (f"{labels(a.base32(150))}.sophosxl.net.lan", None, TXT),
    "CDN": lambda a: (f"r{word(a)}---sn-{a.base32(8)}.video.com", f"192.0.2.{a.hex(1) > '7':d}", A),
    "tracking": lambda a: (f"{a.hex(32)}.frame.adverts.com", "192.0.2.7", A),
    "telemetry": lambda a: (f"{a.base32(30)}-{a.hex(8)}.rum.metrics.net", "192.0.2.7", A),
    "wildcard": lambda a: (f"{a.base32(a.pick.randint(1, 63))}.blogs.com", "192.0.2.7", A),
    "devices' names": lambda a: (f"{a.base32(16)}.routers.net", a.address(), A),
    "providers' names": lambda a: (f"c-{(ip := a.address()).replace('.', '-')}.isp.net", ip, A),
    "DKIM": lambda a: (f"{a.base32(32)}._domainkey.mailer.com", f"p={a.base64(390)}", TXT),
    "DMARC": lambda a: (f"_dmarc.{word(a)}.mailer.com", "v=DMARC1; p=none", TXT),
    "SPF": lambda a: (f"{a.hex(20)}.mailer.com", f"v=spf1 include:{a.hex(20)}.net -all", TXT),
    "MX": lambda a: (f"{a.hex(20)}.mailer.com", f"{a.hex(20)}.mail.protection.net", MX),
    "DNSSEC": lambda a: (f"{word(a)}.zones.org", a.base64(260), a.pick.choice([DS, DNSKEY])),
    "Active Directory": lambda a: (f"_ldap._tcp.{a.hex(30)}._msdcs.corp.local", "dc.local", SRV),
    "inventory": lambda a: (f"pc-{a.hex(12)}.corp.local", f"10.1.{a.pick.randrange(99)}.7", A),
    "DNSCrypt": lambda a: (f"2.dnscrypt-cert.{word(a)}.resolvers.org", a.base64(124), TXT),
    "one record, polled": lambda a: ("version.updates.org", "QUJD1a2b" * 30, TXT),
}


@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_look_alikes_stay_below_medium(ask, found, kind):
    for _ in range(400):
        name, answer, record = LOOK_ALIKES[kind](ask)
        ask(name, answer, record, code=0 if answer else NXDOMAIN)
    assert [finding.reason for finding in found() if finding.severity >= "medium"] == []


def test_a_large_domain_with_some_long_names(ask, found):
    for at in range(600):
        name = labels(ask.hex(120)) if at % 8 == 0 else word(ask)
        ask(f"{name}.cloud.com", "192.0.2.7" if at % 16 else None)
    assert found() == []


def test_long_names_that_are_then_visited(ask, traffic, found):
    for _ in range(30):
        ask(f"{ask.hex(50)}.{ask.hex(50)}.probe.metrics.net", "192.0.2.7")
        traffic.probe(ask.time + 0.1, HOST, "192.0.2.7", 443, "SA")
    assert found() == []


def flow_log(*runs):
    """Each run is a source, a server, a number of queries and their size."""
    return "\n".join(
        json.dumps(
            {"ts": 1.7e9 + at * 300 / number, "uid": f"C{src}-{size}-{at}", "proto": "udp"}
            | {"id.orig_h": src, "id.orig_p": 2000 + at, "id.resp_h": dst, "id.resp_p": 53}
            | {"conn_state": "SF", "duration": 0.1, "orig_pkts": 1, "resp_pkts": 1}
            | {"orig_bytes": size, "orig_ip_bytes": size + 28, "resp_bytes": 300}
        )
        for src, dst, number, size in runs
        for at in range(number)
    )


def test_flow_records_alone(scan):
    log = flow_log((HOST, RESOLVER, 300, 250), (RESOLVER, UPSTREAM, 300, 261))
    (finding,) = scan(log).findings
    assert (finding.kind, finding.severity, finding.sources) == ("dns-tunnel", "medium", [HOST])
    (finding,) = scan(flow_log((HOST, RESOLVER, 300, 250), (HOST, RESOLVER, 900, 40))).findings
    assert finding.severity == "low"


@pytest.mark.parametrize("size", [45, 113, 324], ids=["ordinary", "IPv6 reverse", "DNSCrypt"])
def test_harmless_flow_records(scan, size):
    assert scan(flow_log((HOST, RESOLVER, 1000, size))).findings == []


def test_flows_add_nothing_where_the_names_are_known(ask, found):
    for _ in range(250):
        ask(f"{labels(ask.base32(180))}.{DOMAIN}")
    assert [finding.detector for finding in found()] == ["dns-tunnel"]
