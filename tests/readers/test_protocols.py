import base64
import hashlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wrappers import CLIENT, SERVER, snapped, stream

from vedette.demo import packets, payloads
from vedette.demo.payloads import sized

DECOY = b"GET /in-a-body HTTP/1.1\r\n\r\n"
REQUESTS = (
    b"POST /form HTTP/1.1\r\nhOsT: a.example\r\nContent-Length: %d\r\n\r\n%s" % (len(DECOY), DECOY)
    + b"HEAD /head HTTP/1.1\r\nHost: a.example\r\n\r\n"
    + b"GET /last?q=a b HTTP/1.0\nUser-Agent:  old \nReferer: http://a.example/\n\n"
)
RESPONSES = (
    b"HTTP/1.1 100 Continue\r\n\r\n"
    b"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"13\r\nHTTP/1.1 500 No\r\n\r\n\r\n0\r\n\r\n"
    b"HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\n"
    b"HTTP/1.0 404 Not Found\r\nContent-Type: text/plain\r\n\r\nno"
)


def in_pieces(data, draw):
    cuts = sorted(draw(st.sets(st.integers(1, len(data) - 1), max_size=12)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def jumbled(frames, draw):
    return draw(st.permutations(frames + draw(st.lists(st.sampled_from(frames), max_size=3))))


@given(st.data())
def test_http_however_it_is_cut_ordered_and_repeated(scan, data):
    requests, responses = in_pieces(REQUESTS, data.draw), in_pieces(RESPONSES, data.draw)
    frames = stream([(0, piece) for piece in requests] + [(1, piece) for piece in responses])
    turn = 2 + len(requests)
    frames = frames[:2] + jumbled(frames[2:turn], data.draw) + jumbled(frames[turn:], data.draw)
    rows = scan(frames).events("http").sort("status")
    assert rows.select("src", "method", "host", "uri", "user_agent", "status").rows() == [
        (CLIENT, "HEAD", "a.example", "/head", None, 200),
        (CLIENT, "POST", "a.example", "/form", None, 201),
        (CLIENT, "GET", None, "/last?q=a b", "old", 404),
    ]


def test_http_goes_on_after_a_lost_packet(scan):
    talk = [(0, payloads.http_request("a.example", f"/{n}")) for n in range(3)]
    frames = stream(talk)
    del frames[3]
    assert scan(frames).events("http")["uri"].to_list() == ["/0", "/2"]


def test_a_lost_response_does_not_shift_the_others(scan):
    talk = []
    for status in (401, 404, 200, 500):
        talk += [
            (0, payloads.http_request("a", f"/{status}")),
            (1, payloads.http_response(b"", f"{status} X")),
        ]
    frames = stream(talk)
    del frames[3]
    assert scan(frames).events("http")["status"].to_list() == [None, 404, 200, 500]


def test_a_second_syn_ack_may_start_the_stream_elsewhere(scan):
    frames = stream([(0, payloads.http_request("a", "/")), (1, payloads.http_response(b""))])
    frames.insert(1, packets.tcp(SERVER, 8000, CLIENT, 40000, "SA", b"", 900_000))
    assert scan(frames).events("http")["status"].to_list() == [200]


def test_too_many_unfinished_messages_are_counted(scan, traffic):
    for _ in range(2100):
        traffic.connection(0, CLIENT, SERVER, 80).exchange(b"GET / HTTP/1.1\r\n", b"")
    assert "52 unfinished messages" in scan(traffic).notes[0]


def test_a_short_snap_length_leaves_the_request_line(scan):
    frames = stream([(0, payloads.http_request("a.example", "/path"))])
    result = scan(snapped(frames, 68))
    assert result.events("http")["uri"].to_list() == ["/path"]
    assert "captured only in part" in result.notes[0]


def test_a_head_that_is_too_long_to_hold_is_still_reported(scan):
    request = payloads.http_request("a.example", "/big", "Cookie: " + "x" * 50_000 + "\r\n")
    frames = stream([(0, request[at : at + 1400]) for at in range(0, len(request), 1400)])
    assert scan(frames).events("http").select("host", "uri").rows() == [("a.example", "/big")]


def test_bytes_that_are_not_text_are_escaped(scan):
    frames = stream([(0, b"GET /\x1b[2J\t\xff\\ HTTP/1.1\r\n\r\n")])
    assert scan(frames).events("http")["uri"].to_list() == [r"/\x1b[2J\x09\xff\x5c"]


@pytest.mark.parametrize(("secret", "user"), [("ada:hunter2", "ada"), ("hunter2:", "(withheld)")])
def test_basic_credentials_keep_only_the_name(scan, secret, user):
    header = f"Authorization: Basic {base64.b64encode(secret.encode()).decode()}\r\n"
    rows = scan(stream([(0, payloads.http_request("a.example", "/", header))])).events("http")
    assert rows["user"].to_list() == [user]
    assert "hunter2" not in repr(rows.rows())


def words(*values):
    return struct.pack(f">{len(values)}H", *values)


# The worked example of the JA4 specification, with GREASE values added.
CIPHERS = words(
    *(0x0A0A, 0x1301, 0x1302, 0x1303, 0xC02B, 0xC02F, 0xC02C, 0xC030, 0xCCA9, 0xCCA8, 0xC013),
    *(0xC014, 0x009C, 0x009D, 0x002F, 0x0035),
)
EXTENSIONS = dict.fromkeys([0x1A1A, 27, 51, 17513, 23, 45, 5, 35, 18, 65281, 21], b"") | {
    16: sized(b"\2h2\x08http/1.1", 2),
    13: sized(words(0x403, 0x804, 0x401, 0x503, 0x805, 0x501, 0x806, 0x601), 2),
    43: sized(words(0x7A7A, 0x304, 0x303), 1),
    11: b"\1\0",
    10: sized(words(0x2A2A, 29, 23), 2),
}
JA3 = (
    "771,4865-4866-4867-49195-49199-49196-49200-52393-52392-49171-49172-156-157-47-53,"
    "0-27-51-17513-23-45-5-35-18-65281-21-16-13-43-11-10,29-23,0"
)


@given(st.data())
def test_tls_hellos_split_over_records_and_segments(scan, data):
    hello = payloads.client_hello("Shop.Example", CIPHERS, EXTENSIONS)[5:]
    records = b"".join(payloads.tls_record(22, piece) for piece in in_pieces(hello, data.draw))
    talk = [(0, piece) for piece in in_pieces(records, data.draw)] + [(1, payloads.server_hello())]
    assert scan(stream(talk)).events("tls").select(
        "server_name", "version", "ja3", "ja4"
    ).rows() == [
        (
            "shop.example",
            "TLSv13",
            hashlib.md5(JA3.encode()).hexdigest(),
            "t13d1516h2_8daaf6152771_e5627efa2ab1",
        )
    ]


def test_tls_through_a_proxy(scan):
    talk = [
        (0, b"CONNECT a.example:443 HTTP/1.1\r\n\r\n"),
        (1, b"HTTP/1.1 200 Connection established\r\n\r\n"),
        (0, payloads.client_hello("a.example")),
    ]
    assert scan(stream(talk)).events("tls")["server_name"].to_list() == ["a.example"]


@pytest.mark.parametrize("port", [53, 4242])
def test_dns_over_udp_and_tcp_on_any_port(scan, port):
    query, answer = payloads.dns("A.Example", 9), payloads.dns("A.Example", 9, "192.0.2.8")
    frames = [
        packets.udp(CLIENT, 50000, SERVER, port, query),
        packets.udp(SERVER, port, CLIENT, 50000, answer),
    ]
    frames += stream([(0, sized(query, 2)), (1, sized(answer, 2)[:20]), (1, answer[18:])], port)
    rows = scan(frames).events("dns")
    assert rows.select(
        "src", "protocol", "query", "query_type", "response_code", "answers"
    ).rows() == [
        (CLIENT, protocol, "a.example", 1, 0, ["192.0.2.8"]) for protocol in ("udp", "tcp")
    ]


def test_dns_answers_find_their_query_and_strays_are_kept(scan):
    frames = [
        packets.udp(CLIENT, 50000, SERVER, 53, payloads.dns(f"{n}.example", n)) for n in (1, 2)
    ]
    for n in (3, 1):
        answer = payloads.dns(f"{n}.example", n, f"192.0.2.{n}")
        frames.append(packets.udp(SERVER, 53, CLIENT, 50000, answer))
    assert scan(frames).events("dns").select("src", "query", "answers").rows() == [
        (CLIENT, "1.example", ["192.0.2.1"]),
        (CLIENT, "2.example", None),
        (CLIENT, "3.example", ["192.0.2.3"]),
    ]


def test_a_name_that_points_at_itself_ends(scan):
    looping = words(1, 0x0100, 1, 0, 0, 0) + b"\1a\xc0\x0c" + words(1, 1)
    (name,) = scan([packets.udp(CLIENT, 50000, SERVER, 53, looping)]).events("dns")["query"]
    assert set(name) == set("a.")


def test_random_bytes_are_no_protocol(scan, traffic):
    noise = traffic.random.randbytes
    frames = [packets.udp(CLIENT, 50000, SERVER, 4242, noise(100)) for _ in range(5000)]
    frames += stream([(n % 2, noise(100)) for n in range(5000)])
    assert scan(frames).events("flow")["service"].to_list() == [None, None]


@pytest.mark.parametrize(
    ("refusals", "gets_in", "failures"), [(0, True, 0), (2, True, 2), (3, False, 3), (0, False, 1)]
)
def test_ssh_outcomes_from_sizes(scan, traffic, refusals, gets_in, failures):
    traffic.ssh(0, CLIENT, SERVER, refusals, gets_in, port=902)
    assert scan(traffic).events("auth").select(
        "service", "client", "success", "failures"
    ).rows() == [("ssh", "SSH-2.0-OpenSSH_9.6", gets_in, failures)]


def test_ssh_with_a_lost_answer_is_not_called_a_failure(scan, traffic):
    traffic.ssh(0, CLIENT, SERVER, 1, gets_in=True)
    frames = [frame for _, frame in traffic.frames() if len(frame) != 54 + 28]
    assert scan(frames).events("auth")["success"].to_list() == [None]


def test_ftp_logins(scan, traffic):
    traffic.ftp(0, CLIENT, SERVER, [("root", False), ("ada", True)])
    rows = scan(traffic).events("auth")
    assert rows.select("service", "user", "success").rows() == [
        ("ftp", "root", False),
        ("ftp", "ada", True),
    ]
    assert "not-a-real-one" not in repr(rows.rows())


def test_ftp_is_told_from_pop3_on_any_port(scan):
    def logins(greeting, refusal):
        talk = [(1, greeting), (0, b"USER ada\r\nPASS x\r\n"), (1, refusal)]
        return scan(stream(talk, port=2121)).events("auth")["success"].to_list()

    assert logins(b"220-Hello\r\n220 Ready\r\n", b"331 Go on\r\n530-No\r\n530 No\r\n") == [False]
    assert logins(b"+OK\r\n", b"-ERR\r\n") == []


def test_dhcp_and_arp(scan, traffic):
    traffic.lease(0, CLIENT, "ada-laptop")
    traffic.add(1, packets.arp(packets.mac_of(CLIENT), CLIENT, SERVER, is_reply=False))
    result, mac = scan(traffic), "02:00:0a:00:00:05"
    assert result.events("dhcp").select("mac", "address", "host_name").rows() == [
        (mac, CLIENT, "ada-laptop")
    ]
    assert result.events("arp").select(
        "src_mac", "src", "dst", "is_reply", "is_broadcast"
    ).rows() == [(mac, CLIENT, SERVER, False, True)]
