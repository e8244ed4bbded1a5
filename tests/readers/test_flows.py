import base64
import hashlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wrappers import CLIENT, SERVER, stream

from vedette.demo import packets


def conversation(script):
    """Flags, with capitals from the client and small letters from the server; P carries a byte."""
    ends, sent, frames = [(CLIENT, 40000), (SERVER, 80)], [100, 900], []
    for word in script.split():
        who, flags = int(word.islower()), word.upper()
        payload = b"x" * ("P" in flags)
        sequence = sent[who] - ("S" in flags)
        frames.append(packets.tcp(*ends[who], *ends[1 - who], flags, payload, sequence))
        sent[who] += len(payload)
    return frames


@pytest.mark.parametrize(
    ("script", "state", "history"),
    [
        ("S", "S0", "S"),
        ("S S S", "S0", "S"),
        ("S ra", "REJ", "Sr"),
        ("S sa A", "S1", "ShA"),
        ("sa S A", "S1", "hSA"),
        ("S sa A PA pa FA fa A", "SF", "ShADdFf"),
        ("S sa A FA fa R", "SF", "ShAFfR"),
        ("S sa A FA", "S2", "ShAF"),
        ("S sa A fa", "S3", "ShAf"),
        ("S sa R", "RSTO", "ShR"),
        ("S sa A PA ra", "RSTR", "ShADr"),
        ("S R", "RSTOS0", "SR"),
        ("A r", "RSTRH", "Ar"),
        ("S FA", "SH", "SF"),
        ("sa fa", "SHR", "hf"),
        ("pa PA", "OTH", "dD"),
    ],
)
def test_tcp_states(scan, script, state, history):
    flows = scan(conversation(script)).events("flow")
    assert flows.select("src", "state", "history").rows() == [(CLIENT, state, history)]


def test_a_port_used_again_is_a_new_flow(scan):
    again = packets.tcp(CLIENT, 40000, SERVER, 80, "S", b"", 77_000_000)
    flows = scan([*conversation("S sa A FA fa A"), again]).events("flow")
    assert flows["state"].to_list() == ["SF", "S0"]
    assert flows["uid"].n_unique() == 2


def test_a_retry_after_a_refusal_is_a_new_flow(scan):
    assert scan(conversation("S ra S sa A FA fa")).events("flow")["state"].to_list() == [
        "REJ",
        "SF",
    ]


def test_statistics(scan):
    sizes = {0: 72, 1: 172, 4: 272}
    frames = [(1e9 + t, packets.udp(CLIENT, 40000, SERVER, 9, bytes(n))) for t, n in sizes.items()]
    flow = scan(packets.pcap(frames)).events("flow").row(0, named=True)
    expected = {
        **{"duration": 4, "src_packets": 3, "src_bytes": 516, "src_ip_bytes": 600, "src_ttl": 64},
        **{"src_size_min": 100, "src_size_max": 300, "src_size_mean": 200, "src_size_std": 81.65},
        **{"src_gap_mean": 2, "src_gap_std": 1, "src_gap_max": 3, "dst_packets": 0},
        **{"dst_size_mean": None, "dst_gap_max": None, "dst_ttl": None, "state": "S0"},
    }
    assert {name: flow[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_bytes_sent_twice_count_once(scan):
    frames = stream([(0, b"a" * 100), (0, b"b" * 50)])
    flows = scan(frames + frames[2:]).events("flow")
    assert flows.select("src_packets", "src_bytes", "src_psh").rows() == [(5, 150, 4)]


def test_clocks_in_1970_and_gaps_of_years(scan):
    frame = packets.udp(CLIENT, 40000, SERVER, 9)
    flows = scan(packets.pcap((time, frame) for time in (0, 1, 1.7e9, 1.7e9 + 2, 5))).events("flow")
    assert flows.select("duration", "src_packets").rows() == [(1, 2), (0, 1), (2, 2)]


@pytest.mark.parametrize("group", ["255.255.255.255", "224.0.0.251"])
def test_a_group_address_never_opens_a_flow(scan, group):
    frames = [packets.udp(SERVER, 67, group, 40000), packets.udp(group, 50000, CLIENT, 9)]
    assert scan(frames).events("flow")["dst"].to_list() == [group, group]


def test_without_a_handshake_the_payload_shows_who_the_client_is(scan):
    frames = stream([(1, b"HTTP/1.1 204 No Content\r\n\r\n")], port=31337)[2:]
    assert scan(frames).events("flow").select("src", "service").rows() == [(CLIENT, "http")]


def test_icmp_replies_join_their_request_and_errors_stand_alone(scan):
    frames = [packets.icmp(CLIENT, SERVER, 8, 0, bytes(56)), packets.icmp(SERVER, CLIENT, 0)]
    result = scan([*frames, packets.icmp(CLIENT, SERVER, 3, 3), packets.icmp(SERVER, CLIENT, 3, 3)])
    assert result.events("flow")["dst_packets"].to_list() == [1, 0, 0]
    assert result.events("icmp").select("src", "type", "code", "bytes").rows() == [
        (CLIENT, 8, 0, 56),
        (SERVER, 0, 0, 0),
        (CLIENT, 3, 3, 0),
        (SERVER, 3, 3, 0),
    ]


@given(st.sampled_from([4, 6]), st.data())
def test_community_ids_follow_the_specification(scan, version, data):
    addresses = st.ip_addresses(v=version).filter(lambda a: not getattr(a, "ipv4_mapped", None))
    one, other = (data.draw(st.tuples(addresses, st.integers(0, 65535))) for _ in range(2))
    low, high = sorted([one, other])
    text = b"\0\0" + low[0].packed + high[0].packed + struct.pack(">BxHH", 6, low[1], high[1])
    frame = packets.tcp(str(one[0]), one[1], str(other[0]), other[1], "S")
    expected = "1:" + base64.b64encode(hashlib.sha1(text).digest()).decode()
    assert scan([frame]).events("flow")["community_id"][0] == expected


def test_a_flood_neither_loses_packets_nor_splits_a_conversation(scan, traffic):
    talk = traffic.connection(0, CLIENT, SERVER, 5000)
    for _ in range(20):
        talk.exchange(b"ping", b"pong", pause=0.01)
    for number in range(2000):
        traffic.probe(0.05 + number / 2000, f"198.18.{number // 250}.{number % 250}", SERVER, 80)
    result = scan(traffic, max_flows=256)
    flows = result.events("flow")
    assert (flows["src_packets"] + flows["dst_packets"]).sum() == result.inputs[0].records
    assert len(flows.filter(dst_port=5000)) == 1
    assert "ended early" in result.notes[0]
