"""What is particular to EVE, Argus and VPC flow logs."""

import json

import pytest
from summaries import ARGUS, Half, eve, eve_netflow, event, vpc_line

from vedette.errors import InputError

ASKED = Half(protocol="udp", dst_port=53)
QUESTION = {"id": 9, "rrname": "A.example", "rrtype": "A"}
ANSWERS = {"rcode": "NOERROR", "answers": [{"rdata": "192.0.2.7"}]}
VERSION_3 = {"version": 3, "id": 9, "queries": [{"rrname": "A.example", "rrtype": "A"}]}
GROUPED = {"rcode": "NOERROR", "grouped": {"A": ["192.0.2.7"]}}
LOOKUPS = {
    "7": [(ASKED, QUESTION | {"type": "query"}), (ASKED, QUESTION | ANSWERS | {"type": "answer"})],
    "7, grouped answer alone": [(ASKED, QUESTION | GROUPED | {"type": "answer"})],
    "8": [
        (ASKED, VERSION_3 | {"type": "request"}),
        (ASKED.back(), VERSION_3 | ANSWERS | {"type": "response"}),
    ],
    "8, answer alone": [(ASKED.back(), VERSION_3 | ANSWERS | {"type": "response"})],
}
REFUSED = [(Half(), Half().back(flags=20))]


@pytest.mark.parametrize("chunk_bytes", [20, 4096])
@pytest.mark.parametrize("form", LOOKUPS)
def test_a_lookup_is_one_row_in_every_form(scan, form, chunk_bytes):
    log = "".join(event("dns", half, dns=dns) for half, dns in LOOKUPS[form])
    rows = scan(log, chunk_bytes=chunk_bytes).events("dns")
    assert rows.select("src", "query", "query_type", "response_code", "answers").rows() == [
        ("10.0.0.5", "a.example", 1, 0, ["192.0.2.7"])
    ]


def test_eves_other_events_reach_their_tables(scan):
    result = scan(
        event("dns", ASKED, dns=QUESTION | {"type": "query"})
        + event("http", http={"hostname": "h", "url": "/a", "http_method": "GET", "status": 404})
        + event("tls", tls={"sni": "A.example", "version": "TLS 1.2", "ja3": {"hash": "ab"}})
        + event("ssh", ssh={"client": {"proto_version": "2.0", "software_version": "Go"}})
        + event("dhcp", dhcp={"assigned_ip": "10.0.0.5", "hostname": "pc"})
        + event("alert", alert={"signature": "x"}, http={"hostname": "h"})
        + event("anomaly")
    )
    assert result.events("dns").select("query", "response_code").rows() == [("a.example", None)]
    assert result.events("http").select("host", "uri", "status").rows() == [("h", "/a", 404)]
    assert result.events("tls").select("version", "ja3").rows() == [("TLSv12", "ab")]
    assert result.events("auth").select("client", "success").rows() == [("SSH-2.0-Go", None)]
    assert result.events("dhcp").select("address", "host_name").rows() == [("10.0.0.5", "pc")]
    assert result.events("alert")["signature"].to_list() == ["x"]
    assert [each.reason for each in result.passed_over] == ["1 record of kinds that are not used"]


def test_aws_nests_eve(scan):
    line = json.dumps({"firewall_name": "f", "event": json.loads(eve(REFUSED))})
    assert scan(line).events("flow")["state"].to_list() == ["REJ"]


def test_a_flow_logged_both_ways_counts_once(scan):
    assert len(scan(eve_netflow(REFUSED) + eve(REFUSED)).events("flow")) == 1


def test_bad_eve_lines_are_counted(scan):
    good = eve(REFUSED)
    (account,) = scan(good + good.replace("10.0.0.9", "nine") + "text\n" + good[:50]).inputs
    assert (account.format, account.records, account.skipped) == ("eve", 1, 3)
    assert account.problem == "line 2: dest_ip is 'nine', not an address"


def test_unused_events_alone_are_an_error_that_says_so(scan):
    with pytest.raises(InputError, match="1 record of kinds that are not used"):
        scan(event("anomaly"))


def argus_row(rest, start="2024/05/01 10:00:00.250000,0.5"):
    return f"{ARGUS}\n{start},{rest}\n"


@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("tcp,10.0.0.5,40000,   ->,10.0.0.9,0x0050,REQ,2,148,148", (40000, 80, "S", 2, 0)),
        ("tcp,10.0.0.5,40000,   ->,10.0.0.9,80,RST,2,134,74", (40000, 80, "Sr", 1, 0)),
        ("tcp,10.0.0.5,40000,   ->,10.0.0.9,80,sR,2,134,74", (40000, 80, "Sr", 1, 0)),
        ("tcp,10.0.0.5,40000,   ->,10.0.0.9,80,S_RA,2,134,74", (40000, 80, "Sr", 1, 0)),
        ("tcp,10.0.0.5,40000,   ->,10.0.0.9,80,FIN,8,1432,716", (40000, 80, "ShADadFf", 4, 500)),
        ("tcp,10.0.0.9,22,  <?>,10.0.0.5,40000,CON,2,208,154", (40000, 22, "Aad", 1, 0)),
        ("udp,10.0.0.5,40000,  <->,10.0.0.9,53,CON,2,142,63", (40000, 53, "Dd", 1, 21)),
        ("icmp,10.0.0.5,0x0008,  <->,10.0.0.9,0x7208,ECO,2,196,98", (8, 0, "", 1, 56)),
        ("icmp,10.0.0.5,0x0103,   ->,10.0.0.9,0x0000,URH,1,70,70", (3, 1, "", 1, 28)),
        ("icmp,10.0.0.5,0x03,   ->,10.0.0.9,0x03,URP,1,70,70", (3, 3, "", 1, 28)),
        ("esp,10.0.0.5,,   ->,10.0.0.9,0xdeadbeef,INT,1,134,134", (0, 0, "", 1, 100)),
    ],
)
def test_argus_rows(scan, row, expected, separator):
    flows = scan(argus_row(row).replace(",", separator)).events("flow")
    columns = "src_port", "dst_port", "history", "src_packets", "src_bytes"
    assert flows.select(columns).rows() == [expected]


@pytest.mark.parametrize("name", ["arp", "2054"])
def test_arp_rows_raise_no_alarm_and_other_links_are_counted(scan, name):
    arp = (argus_row(f"{name},10.0.0.{n},,  who,10.0.0.1,,CON,2,102,42") for n in range(2, 60))
    result = scan(
        "".join(arp) + argus_row("llc,00:00:00:00:00:01,0,->,00:00:00:00:00:02,0,,1,60,60")
    )
    assert result.events("arp").filter(is_reply=True)["src"].to_list() == ["10.0.0.1"] * 58
    assert (result.incidents, len(result.events("flow"))) == ([], 0)
    assert [each.reason for each in result.passed_over] == ["1 record of kinds that are not used"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (argus_row("udp,::1,1,->,::2,2,INT,1,70,70", "10:00:00.25,0"), "not a date and time"),
        (argus_row("udp,::1,1,->,::2,domain,INT,1,70,70"), "line 2: dport is 'domain'"),
        (argus_row("udp,::1,52.893,->,::2,2,INT,1,70,70"), "sport is '52.893'"),
        (argus_row("<b>udp,::1,1,->,::2,2,INT,1,70,70"), "not a protocol"),
        (argus_row("udp,::1,1,->,::2,2,INT,1,70,70", "1714557600,n/a"), "dur is 'n/a'"),
        (ARGUS.replace(",", "  "), "needs StartTime and a separator"),
        ("srcaddr dstaddr start protocol\n::1 ::2 5 6", "line 2: packets is missing"),
        (json.dumps(json.loads(event("flow")), indent=1), "one object a line"),
    ],
)
def test_errors_name_their_cause(scan, log, message):
    with pytest.raises(InputError, match=message):
        scan(log)


def test_vpc_periods_without_data_are_told_apart(scan):
    empty = "2 123456789010 eni-1 - - - - - - - 1431280876 1431280934 - "
    result = scan(f"{empty}NODATA\n{vpc_line(Half())}{empty}SKIPDATA\n")
    (account,) = result.inputs
    assert (account.format, account.records, account.skipped) == ("aws-vpc", 1, 1)
    assert account.problem == "line 3: AWS left records out here (SKIPDATA)"
    assert [each.reason for each in result.passed_over] == ["1 record of kinds that are not used"]


def test_vpc_prefers_the_packets_own_addresses_and_guesses_no_icmp_type(scan):
    header = "srcaddr dstaddr pkt-srcaddr pkt-dstaddr srcport dstport protocol packets bytes start"
    flows = scan(f"{header}\n10.0.0.2 10.0.0.9 192.0.2.7 - 0 0 1 4 336 1432917027").events("flow")
    assert flows.select("src", "src_port", "dst").rows() == [("192.0.2.7", None, "10.0.0.9")]


@pytest.mark.parametrize(("reply", "state"), [(40, "REJ"), (60, "S1")])
def test_sizes_stand_in_for_flags(scan, reply, state):
    log = vpc_line(Half(size=60)) + vpc_line(Half().back(size=reply))
    assert scan(log).events("flow")["state"].to_list() == [state]


@pytest.mark.parametrize(
    ("size", "has_data"), [(20 * 52 + 8, False), (20 * 60, False), (1250, True)]
)
def test_without_flags_drips_are_data_but_options_are_not(scan, size, has_data):
    log = vpc_line(Half(packets=20, size=size)) + vpc_line(Half().back(packets=20, size=1048))
    ((sent, answered),) = scan(log).events("flow").select("src_bytes", "dst_bytes").rows()
    assert (sent > 0, answered) == (has_data, 0)


def test_vpc_lines_as_cloudwatch_exports_them(scan):
    plain, exported = (
        scan(f"{start}{vpc_line(Half())}") for start in ("", "2024-05-01T10:00:00.000Z ")
    )
    assert exported.events("flow").equals(plain.events("flow"))
