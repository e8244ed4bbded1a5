"""Rules on packets and streams."""

import gzip
from email.message import EmailMessage
from email.policy import SMTP

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rule_cases import differences

from vedette.demo import packets, payloads
from vedette.rules.suricata.classes import USUAL_CLASSES
from vedette.rules.suricata.parsing import parse
from vedette.rules.suricata.ranges import Variables
from vedette.rules.suricata.steps import Walk

CLIENT, SERVER = "10.0.0.5", "203.0.113.9"


def say(traffic, *exchanges, port=4444, client=CLIENT, time=0):
    connection = traffic.connection(time, client, SERVER, port)
    for request, reply in exchanges:
        connection.exchange(request, reply)
    connection.close()
    return traffic


def check(hits, traffic, expected, **settings):
    assert dict(zip(expected, hits(traffic, *expected, **settings), strict=True)) == expected


def test_contents_and_their_modifiers(hits, traffic):
    expected = {
        'content:"one";': 1,
        'content:"ONE";': 0,
        'content:"ONE"; nocase;': 1,
        'content:"one|20|two";': 1,
        'content:"one"; startswith;': 1,
        'content:"two"; startswith;': 0,
        'content:"two"; offset:4; depth:3;': 1,
        'content:"two"; offset:3; depth:3;': 0,
        'content:"one"; content:"three"; distance:1; within:5;': 1,  # only after the second one
        'content:"one"; content:"three"; distance:0; within:5;': 0,
        'content:"three"; content:"one"; distance:-9; within:3;': 1,
        'content:"one"; content:!"two"; distance:0;': 1,
        'content:"two"; content:!"one"; distance:0;': 0,
        'content:"end\\;"; endswith;': 1,
        'content:"one"; endswith;': 0,
        'content:"one"; content:!"two"; isdataat:!1,relative;': 1,
        'content:"three"; isdataat:5,relative;': 1,
        'content:"three"; isdataat:6,relative;': 0,
        'content:"two", offset 4, depth 3;': 1,
        'content:"one"; pcre:"/^ three/R";': 1,
        'pcre:"/(\\w+) two \\1(?= th)/";': 1,
        'pcre:"/\\x{6f}ne\\x20TWO/i";': 1,
        'content:"two"; pcre:!"/three/";': 0,
    }
    check(hits, say(traffic, (b"one two one three end;", b"")), expected)


def test_numbers_in_the_payload(hits, traffic):
    expected = {
        "byte_test:2,=,3,0;": 1,
        "byte_test:2,=,768,0,little;": 1,
        "byte_test:1,!&,1,1;": 0,
        "byte_test:1,=,6,2,bitmask 0xF0;": 1,
        'content:"n="; byte_test:3,>,119,0,relative,string,dec;': 1,
        'content:"n="; byte_test:3,>,120,0,relative,string,dec;': 0,
        'byte_jump:2,0; content:"n="; within:2;': 1,
        'byte_jump:2,0,align; content:"n="; within:2;': 0,
        'byte_jump:2,0,multiplier 200; content:"n="; distance:0;': 0,
        'byte_extract:2,0,size; content:"n="; distance:size; within:2;': 1,
        'byte_math:bytes 2, offset 0, oper +, rvalue 2, result at; content:"n="; offset:at;': 1,
        'content:"b="; base64_decode:relative; base64_data; content:"hidden"; startswith;': 1,
        'content:"b="; base64_decode:relative; base64_data; content:"n=";': 0,
        "byte_test:1,=,0141,2;": 1,
        "byte_math:bytes 1, offset 0, oper >>, rvalue -1, result r; byte_test:1,=,r,0;": 1,
    }
    say(traffic, (b"\0\3abcn=120 b=aGlkZGVu", b""))
    check(hits, traffic, expected)


def test_headers_variables_and_packets(hits, traffic):
    say(traffic, (b"hello", b"world"))
    traffic.probe(5, "2001:db8::7", "fd00::1", 22)
    traffic.add(6, packets.icmp(SERVER, CLIENT, 8, 0, b"ping"))
    traffic.add(7, packets.udp(CLIENT, 5000, SERVER, 6000, b"hello"))
    expected = {
        'alert tcp $HOME_NET any -> $EXTERNAL_NET 4444 (content:"hello";)': 1,
        'alert tcp $EXTERNAL_NET any -> $HOME_NET any (content:"hello";)': 0,
        'alert tcp $EXTERNAL_NET any <> $HOME_NET any (content:"hello";)': 1,
        'alert tcp [10.0.0.0/8, !10.0.0.5] any -> any any (content:"hello";)': 0,
        'alert ip any any -> any $LAB_PORTS (content:"hello";)': 2,
        'alert udp any any -> any !6000 (content:"hello";)': 0,
        'flow:to_client,established; content:"world";': 1,
        'flow:to_server; content:"world";': 0,
        'alert udp any any -> any any (flow:established; content:"hello";)': 0,
        "flags:S,12;": 2,
        "flags:S+;": 3,
        'dsize:5; content:"hello";': 1,
        "dsize:4<>6;": 2,
        'alert icmp any any -> any any (itype:8; icode:0; content:"ping";)': 1,
        "alert icmp any any -> any any (itype:0;)": 0,
        f"alert tcp {SERVER} any -> any any ()": 1,  # once for the flow's direction
        "alert ip [2001:db8::/64] any -> $HOME_NET any ()": 1,
    }
    check(hits, traffic, expected, rule_variables={"LAB_PORTS": "[4000:4999,6000]"})


@pytest.mark.parametrize("chunk_bytes", [100, 1 << 22])
def test_text_is_found_once_wherever_packets_and_parts_cut_it(hits, traffic, chunk_bytes):
    places = (1455, 15_400, 16_380, 2_000_000)
    for number, place in enumerate(places[: 3 + (chunk_bytes > 100)]):
        say(traffic, (b"x" * place + b"needle in hay" + b"y" * 3000, b""), time=number * 100)
    found = hits(traffic, 'content:"needle"; content:"hay"; within:8;', chunk_bytes=chunk_bytes)
    assert found == [3 + (chunk_bytes > 100)]


def test_text_is_found_once_though_the_other_side_cuts_in(hits, traffic):
    say(traffic, *((letter, letter) for letter in (bytes([byte]) for byte in b"xneedle needle.")))
    assert hits(traffic, 'flow:to_server; content:"xneedle";', 'content:"needle"; depth:6;') == [
        1,
        0,
    ]


def test_a_protocol_is_known_only_after_its_first_packet(hits, traffic):
    say(traffic, (payloads.http_request("a.example", "/" + "a" * 3000), b""))
    assert hits(traffic, 'alert http any any -> any any (content:"GET /a"; depth:6;)') == [1]


def test_attachments_of_mail_are_files(hits, traffic):
    mail = EmailMessage(SMTP)
    mail.set_content("in the text")
    mail.add_attachment(b"x" * 30_000 + b"needle", "application", "zip", filename="a.zip")
    commands = (b"", b"220 a\r\n"), (b"EHLO b\r\n", b"250 c\r\n"), (b"DATA\r\n", b"354 d\r\n")
    say(traffic, *commands, (mail.as_bytes() + b".\r\n", b"250 e\r\n"), port=25)
    rule = 'alert {} any any -> any any (file.data; content:"{}";)'.format
    rules = (
        rule("smtp", "needle"),
        rule("tcp", "needle"),
        rule("http", "needle"),
        rule("smtp", "text"),
    )
    assert hits(traffic, *rules) == [1, 1, 0, 0]


def test_a_flow_keeps_counts(hits, traffic):
    say(traffic, *[(b"try", b"no")] * 4)
    rules = ['content:"try"; flowint:tries,+,1; noalert;', 'content:"no"; flowint:tries,>,2;']
    assert hits(traffic, *rules, 'content:"no"; flowint:tries,notset;') == [0, 2, 0]


def test_a_text_that_is_everywhere_is_still_found(hits, traffic):
    say(traffic, (b"abcd" * 4000, b""))
    assert hits(traffic, 'content:"abcdabcd";', 'content:"abcdx";') == [1, 0]


def test_what_is_encrypted_is_not_searched(hits, traffic):
    hellos = payloads.client_hello("a.example"), payloads.server_hello()
    say(traffic, hellos, (payloads.tls_record(23, b"needle"), b""), port=443)
    assert hits(traffic, 'content:"needle";', 'content:"a.example";') == [0, 1]


def test_bits_tie_rules_within_a_flow_or_a_host(hits, traffic):
    say(traffic, (b"knock", b"enter"))
    say(traffic, (b"other", b"enter"), time=10)
    say(traffic, (b"other", b""), time=100)
    expected = {
        'content:"enter"; flowbits:isset,asked;': 1,
        'content:"enter"; flowbits:isnotset,asked;': 1,
        'content:"knock"; flowbits:set,asked; flowbits:noalert;': 0,
        'content:"knock"; xbits:set,known,track ip_src,expire 60;': 1,
        'content:"other"; xbits:isset,known,track ip_src;': 1,
    }
    check(hits, traffic, expected)


def test_thresholds_count_by_source_and_time(hits, traffic):
    for time in (*range(5), 100):
        say(traffic, (b"try", b""), time=time)
    say(traffic, (b"try", b""), client="10.0.0.6")
    rule = 'content:"try"; {} track by_src, count 2, seconds 60;'.format
    kinds = [f"threshold:type {kind}," for kind in ("limit", "threshold", "both")]
    assert hits(traffic, *map(rule, [*kinds, "detection_filter:"])) == [4, 2, 1, 3]


def test_a_pass_rule_silences_its_flow(hits, traffic):
    say(traffic, (b"monitor", b"secret"))
    say(traffic, (b"visitor", b"secret"))
    passing = 'pass tcp any any -> any any (content:"monitor";)'
    assert hits(traffic, 'content:"secret";', passing) == [1, 0]


def test_no_rule_or_payload_runs_away(with_rules, traffic):
    say(traffic, (b"a" * 8000 + b"!b", b""))
    nested = 'content:"aaaa"; pcre:"/^(a+)+b/";'
    retried = (
        'content:"a"; ' + 'content:"a"; within:50; ' * 12 + 'content:"ab"; within:2; content:"b";'
    )
    result = with_rules(
        traffic, nested, retried.replace('"ab"', '"b"').replace("within:2", "within:1")
    )
    assert not result.findings
    assert "cut short" in result.notes[0]
    assert "1 and 2" in result.notes[0]


def test_http_buffers_in_both_spellings(hits, traffic):
    request = (
        b"POST /a/../b//%63.php?x=%27 HTTP/1.1\r\nHost: Shop.Example:8080\r\nUser-Agent: Tool\r\n"
        b"Cookie: id=7\r\nTransfer-Encoding: chunked\r\n\r\n3\r\npay\r\n4\r\nload\r\n0\r\n\r\n"
    )
    page = gzip.compress(b"<script>evil()</script>")
    head = b"HTTP/1.1 404 Gone\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(page)
    expected = {
        'http.uri; content:"/b/c.php?x=\'"; bsize:12;': 2,
        'content:"/b/c.php"; http_uri; content:"POST"; http_method;': 2,
        'http_uri; content:"/b/c.php", nocase;': 2,
        'pcre:"/^\\/b\\/c/U"; urilen:12;': 2,
        'http.uri.raw; content:"/../";': 2,
        'http.uri; content:"/../";': 0,
        'http.host; dotprefix; content:".shop.example"; endswith;': 2,
        'http.header_names; content:"|0d 0a|Host|0d 0a|User-Agent|0d 0a|"; startswith;': 2,
        'http.header; content:"id=7";': 0,
        'http.cookie; content:"id=7";': 2,
        'http.referer; content:!"x";': 0,
        'http.cookie; byte_extract:1,3,n,string; http.uri; content:"p?x="; offset:n; depth:4;': 2,
        'content:"payload"; http_client_body;': 2,
        'flow:to_client; file_data; content:"evil()";': 2,
        'http.stat_code; content:"404"; file.data; content:"evil()";': 2,
        'http.user_agent; content:"Tool"; http.method; content:"GET";': 0,
    }
    check(hits, say(traffic, (request * 2, (head + page) * 2), port=8080), expected)


def test_bodies_are_read_to_their_limit_and_the_next_message_after_them(hits, traffic):
    long = payloads.http_response(b"x" * 100_000 + b"early" + b"x" * 10_000 + b"late")
    ask = payloads.http_request("a.example", "/")
    until_closed = b"HTTP/1.0 200 OK\r\n\r\nlast"
    head = ask.replace(b"GET", b"HEAD"), b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"
    say(traffic, (ask, long), head, (ask, until_closed), port=80)
    rules = (f'file.data; content:"{word}";' for word in ("early", "late", "last"))
    assert hits(traffic, *rules) == [1, 0, 1]


POST = b"POST / HTTP/1.1\r\n%b\r\n"
OK = b"HTTP/1.1 200 OK\r\n%b\r\n"
PACKED = gzip.compress(b"the needle")


@pytest.mark.parametrize(
    "exchanges",
    [
        [(b" " + POST % b"Content-Length: +6\r\n" + b"needle", b"")],
        [(POST % b"" + b"needle", b"")],
        [(POST % b"Content-Encoding: gzip\r\n" + PACKED, b"")],
        [(POST % b"", OK % b"Content-Encoding: gzip\r\n" + PACKED[:-8] + bytes(8))],
        [(POST % b"", OK % b"Content-Encoding: gzip, gzip\r\n" + gzip.compress(PACKED))],
        [(POST % b"", b"HT"), (b"\r\n", (OK % b"")[2:] + b"needle")],
        [(POST % b"", b"<p>needle")],
        [
            (POST % b"Expect: 100-continue\r\nContent-Length: 9\r\n", b"HTTP/1.1 401 No\r\n\r\n"),
            (POST % b"Content-Length: 6\r\n" + b"needle", b""),
        ],
    ],
)
def test_odd_http_hides_no_body(hits, traffic, exchanges):
    assert hits(say(traffic, *exchanges), 'file.data; content:"needle";') == [1]


def test_a_lost_packet_hides_only_its_own_part_of_a_body(hits, traffic):
    say(traffic, (POST % b"Content-Length: 5006\r\n" + b"x" * 5000 + b"needle", b""))
    frames = traffic.frames()
    traffic.frames = lambda: frames[:4] + frames[5:]
    assert hits(traffic, 'http.method; content:"POST"; http.request_body; content:"needle";') == [1]


def test_pipelined_requests_are_judged_in_order(hits, traffic):
    say(traffic, (b"".join(payloads.http_request("a.example", path) for path in ("/a", "/b")), b""))
    first = 'http.uri; content:"/a"; flowbits:{},b;'.format
    rules = first("isset"), first("isnotset"), 'http.uri; content:"/b"; flowbits:set,b;'
    assert hits(traffic, *rules) == [0, 1, 1]


def test_tls_is_seen_through_a_proxy_and_not_where_it_is_faked(hits, traffic):
    tunnel = b"CONNECT a.example:443 HTTP/1.1\r\n\r\n", OK % b""
    say(traffic, tunnel, (payloads.client_hello("bad.example"), payloads.server_hello()))
    say(traffic, (payloads.tls_record(23, b"needle"), b"a long reply"))
    rules = 'tls.sni; content:"bad.";', 'ja3s.string; content:"771";'
    assert hits(traffic, *rules, 'content:"needle"; stream_size:server,<,5;') == [1, 1, 1]


def test_names_fingerprints_and_certificates(hits, with_rules, traffic):
    def der(tag, *parts):
        return bytes([tag]) + payloads.sized(b"".join(parts), 1)

    def name(common):
        return der(0x30, der(0x31, der(0x30, der(6, b"\x55\4\3"), der(12, common))))

    signed = der(0x30, der(2, b"\1\xab"), der(0x30), name(b"Root"), der(0x30), name(b"Leaf"))
    chain = payloads.sized(payloads.sized(der(0x30, signed), 3), 3)
    flight = payloads.server_hello() + payloads.tls_record(22, b"\x0b" + payloads.sized(chain, 3))
    say(traffic, (payloads.client_hello("bad.example"), flight), port=443)
    traffic.look_up(1, CLIENT, "10.0.0.1", "www.Bad.example", SERVER)
    traffic.ssh(2, CLIENT, SERVER, 0, True)
    ja3 = with_rules(traffic, "dsize:0;").events("tls")["ja3"][0]
    expected = {
        'tls.sni; content:"bad.example"; bsize:11;': 1,
        f'ja3_hash; content:"{ja3}";': 1,
        'ja3s.string; content:"771,"; startswith;': 1,
        'tls.cert_subject; content:"CN=Leaf"; tls_cert_issuer; content:"CN=Root";': 1,
        'tls.cert_serial; content:"01:AB";': 1,
        'tls.certs; content:"|55 04 03|";': 1,
        'ssh.software; content:"OpenSSH_9.6";': 1,
        'alert dns any any -> any any (dns.query; content:".bad.example"; nocase; endswith;)': 1,
        'alert dns any any -> any any (dns_query; content:"bad.example"; startswith;)': 0,
    }
    check(hits, traffic, expected)


WORDS = st.text("ab", min_size=1, max_size=2)


@given(
    st.text("ab", max_size=12),
    st.lists(st.tuples(WORDS, st.integers(-2, 3), st.integers(0, 4)), min_size=1, max_size=4),
)
def test_relative_contents_match_whenever_some_placing_fits(text, contents):
    def fits(at, rest):
        if not rest:
            return True
        word, distance, slack = rest[0]
        last = at + distance + slack if slack else len(text)
        starts = range(max(at + distance, 0), last + 1)
        return any(text.startswith(word, n) and fits(n + len(word), rest[1:]) for n in starts)

    options = "".join(
        f'content:"{word}"; distance:{distance}; {f"within:{len(word) + slack};" * bool(slack)}'
        for word, distance, slack in contents
    )
    rule = parse(f"alert tcp any any -> any any ({options} sid:1;)", Variables({}), USUAL_CLASSES)
    assert rule.finds({"pkt_data": [text.encode()]}, Walk(), False) == fits(0, contents)


def test_every_public_verification_case_gives_its_alerts(public_data):
    cases = sorted((public_data / "rules/suricata-verify").iterdir())
    assert {case.name: found for case in cases if (found := differences(case))} == {}
    assert len(cases) > 40
