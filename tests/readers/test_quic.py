import struct
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from quic_packets import FIRST_ID, VERSIONS, crypto, initial, keys

import vedette
from vedette.demo import packets, payloads

NAME = "video.example"
HELLO = payloads.client_hello("Video.Example", bytes(1500))[5:]  # the name is in its second packet


def sent(*datagrams):
    return [packets.udp("10.0.0.5", 50000, "192.0.2.1", 443, each) for each in datagrams]


def names(result):
    return result.events("tls")["server_name"].to_list()


def test_the_builders_key_is_that_of_the_standards_example():
    assert keys(1, FIRST_ID)[0].hex() == "1f369613dd76d5467730efcbe3b1a22d"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hello_that_is_sent_twice_is_one_row(scan, version):
    halves = [initial(crypto(at, HELLO[at : at + 900]), at, version) for at in (0, 900)]
    result = scan(sent(*halves, *halves, b"\x40" + bytes(1200)))
    assert result.events("tls").select("protocol", "server_name").rows() == [("udp", NAME)]
    assert result.events("flow")["service"].to_list() == ["quic"]


@given(st.randoms(use_true_random=False))
def test_frames_in_any_order_and_size(scan, pick):
    cuts = [0, *sorted({*pick.sample(range(1, len(HELLO)), 6), 400, 800, 1200}), len(HELLO)]
    frames = [crypto(a, HELLO[a:b]) + b"\1\0\0" for a, b in pairwise(cuts)]
    pick.shuffle(frames)
    datagrams = [initial(b"".join(frames[at : at + 2]), at) for at in range(0, len(frames), 2)]
    assert names(scan(sent(*datagrams))) == [NAME]


@pytest.mark.parametrize("ids", [{"sent_to": b"server's"}, {"keyed_by": b"by retry"}])
def test_the_rest_goes_to_another_connection_id(scan, ids):
    rest = initial(b"\2\0\0\0\0" + crypto(900, HELLO[900:]), 1, **ids)
    assert names(scan(sent(initial(crypto(0, HELLO[:900])), rest))) == [NAME]


def test_googles_plain_hello(scan):
    table = b"CHLO" + struct.pack("<I4sI4sI", 2, b"PAD", 9, b"SNI", 9 + len(NAME))
    datagram = b"\xc3Q046\x50" + bytes(28) + table + b"-" * 9 + NAME.encode()
    assert names(scan(sent(datagram.ljust(1350, b"\0")))) == [NAME]


@given(st.binary(max_size=60), st.binary(max_size=60))
def test_nonsense_inside_and_outside_the_encryption(scan, inner, outer):
    damaged = (b"\xc0\0\0\0\1" + outer).ljust(1200, b"\xff")
    result = scan(sent(damaged, initial(inner), initial(crypto(0, b"\1" + inner))))
    assert result.inputs[0].records == 3


@pytest.mark.parametrize(
    "name", ["quic-mvfst-22.pcap.xz", "quic-mvfst-exp.pcap", "quic_q50.pcap", "quic_t51.pcap.xz"]
)
def test_vendors_versions_in_public_captures(public_data, name):
    (server,) = names(vedette.scan(public_data / "benign/apps" / name))
    assert "." in server
