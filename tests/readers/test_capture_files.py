import struct
from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wrappers import (
    BARE,
    CLIENT,
    CLIENT6,
    LINKS,
    QUERY,
    SERVER,
    SERVER6,
    block,
    fragments,
    interface,
    outer,
    over_udp,
    packet_block,
    pcapng,
    section,
)

from vedette.demo import packets, payloads
from vedette.errors import InputError

ENDS = ["src", "src_port", "dst", "dst_port"]
TEN = [(1e9 + n, packets.udp(CLIENT, 40000 + n, SERVER, 9, b"x" * 50)) for n in range(10)]


def nanoseconds(result):
    return result.events("flow")["time"].dt.epoch("ns").to_list()


@pytest.mark.parametrize("name", LINKS)
def test_the_innermost_packet_is_read(scan, name):
    link, frame = LINKS[name]
    result = scan(packets.pcap([(1e9, frame)], link))
    assert result.events("flow").select(*ENDS, "src_ip_bytes").rows() == [
        (CLIENT, 40000, SERVER, 53, len(BARE))
    ]
    assert result.events("dns")["query"].to_list() == ["inner.example"]


def test_a_tunnel_with_unknown_content_stays_a_flow(scan):
    flows = scan([over_udp(4789, b"\x08" + bytes(40)), outer(47, b"\0\0\x12\x34hello")]).events(
        "flow"
    )
    assert flows.select("protocol", "dst").rows() == [("udp", "192.0.2.2"), ("47", "192.0.2.2")]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("magic", "scale"), [(0xA1B2C3D4, 1000), (0xA1B23C4D, 1)])
def test_either_byte_order_and_nanoseconds(scan, order, magic, scale):
    header = struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, 65535, 1)
    record = struct.pack(f"{order}4I", 5, 123_456, len(QUERY), len(QUERY)) + QUERY
    assert nanoseconds(scan(header + record)) == [5_000_000_000 + 123_456 * scale]


def test_pcapng_interfaces_and_sections_each_have_their_own_settings(scan):
    content = (
        section()
        + interface(resolution=9)
        + interface(link=101, resolution=0x80 | 10, shift=1000)
        + packet_block(QUERY, 1_000_000_001)
        + block(0xBAD, b"passed over")
        + packet_block(BARE, 1536, index=1)
        + section(">")
        + interface(link=101, order=">")
        + packet_block(BARE, 5_000_000_000, order=">")
        + packet_block(BARE, 0, index=1, order=">")
    )
    result = scan(content)
    assert nanoseconds(result) == [1_000_000_001, 1_001_500_000_000, 5_000_000_000_000]
    assert (result.inputs[0].records, result.inputs[0].skipped) == (3, 1)
    assert "interface" in result.inputs[0].problem


def test_a_simple_packet_block_is_cut_by_its_interfaces_snap_length(scan):
    content = section() + interface(snap=42) + block(3, struct.pack("<I", len(QUERY)) + QUERY[:42])
    assert scan(content).events("flow")["src_bytes"].to_list() == [len(QUERY) - 42]


def test_concatenated_files_read_as_one(scan):
    content = packets.pcap(TEN[:3]) + pcapng(TEN[3:6]) + packets.pcap(TEN[6:])
    assert scan(content).inputs[0].model_dump(include={"records", "skipped"}) == {
        "records": 10,
        "skipped": 0,
    }


@pytest.mark.parametrize("write", [packets.pcap, pcapng])
def test_a_last_packet_cut_short_is_counted(scan, write):
    (account,) = scan(write(TEN)[:-30]).inputs
    assert (account.records, account.skipped) == (9, 1)
    assert account.problem == f"byte {len(write(TEN[:9])):,}: a record that is cut short"


@pytest.mark.parametrize("write", [packets.pcap, pcapng])
@pytest.mark.parametrize("chunk_bytes", [50, 1 << 20])
def test_reading_goes_on_after_a_damaged_record(scan, write, chunk_bytes):
    content, at = bytearray(write(TEN)), len(write(TEN[:4]))
    content[at : at + 16] = b"\xee" * 16
    (account,) = scan(bytes(content), chunk_bytes=chunk_bytes).inputs
    assert (account.records, account.skipped) == (9, 1)


@given(st.data())
def test_a_few_missing_bytes_cost_only_the_packets_around_them(scan, demo_files, data):
    whole = demo_files[0].read_bytes()[:200_000]
    at, missing = data.draw(st.integers(24, 150_000)), data.draw(st.integers(1, 30))
    records = [
        scan(content).inputs[0].records for content in (whole, whole[:at] + whole[at + missing :])
    ]
    assert records[0] - records[1] <= 3


def test_an_unsupported_link_type_is_named_as_the_cause(scan):
    with pytest.raises(InputError, match="link type that is not supported"):
        scan(packets.pcap(TEN, link=220))


def test_events_point_at_their_packet(scan):
    result = scan(packets.pcap([*TEN[:2], (2e9, QUERY)]))
    assert result.events("dns").select("file", "offset").rows() == [
        (result.inputs[0].path, len(packets.pcap(TEN[:2])))
    ]


def test_ipv6_extension_headers(scan):
    datagram = packets.udp(CLIENT6, 40000, SERVER6, 53, payloads.dns("six.example"))[54:]
    chain = b"\x2b\0" + bytes(6) + b"\x3c\1" + bytes(14) + b"\x11\0" + bytes(6)
    frame = packets.ethernet(CLIENT6, SERVER6, packets.ip(CLIENT6, SERVER6, 0, chain + datagram))
    assert scan([frame]).events("dns").select(*ENDS, "query").rows() == [
        (CLIENT6, 40000, SERVER6, 53, "six.example")
    ]


@given(st.lists(st.sampled_from([0, 0, 1, 0xABCD]), min_size=8, max_size=8))
def test_ipv6_addresses_are_written_in_their_shortest_form(scan, groups):
    address = str(IPv6Address(b"".join(group.to_bytes(2) for group in groups)))
    assert scan([packets.udp(CLIENT6, 40000, address, 9)]).events("flow")["dst"][0] == address


def test_offloaded_packets_have_no_length_and_a_wrong_checksum(scan):
    frame = bytearray(packets.tcp(CLIENT, 40000, SERVER, 80, "PA", bytes(30_000)))
    frame[16:18] = frame[24:26] = frame[50:52] = b"\0\0"
    assert scan([bytes(frame)]).events("flow")["src_bytes"].to_list() == [30_000]


@given(st.data(), st.sampled_from([(CLIENT, SERVER), (CLIENT6, SERVER6)]))
def test_fragments_in_any_order_and_repeated_make_one_datagram(scan, data, ends):
    name = "fragmented." * 9 + "example"
    pieces = fragments(packets.udp(ends[0], 40000, ends[1], 53, payloads.dns(name)), 24)
    repeats = data.draw(st.lists(st.sampled_from(pieces), max_size=3))
    result = scan(data.draw(st.permutations(pieces + repeats)))
    assert result.events("flow").select("dst_port", "src_packets").rows() == [
        (53, len(pieces + repeats))
    ]
    assert result.events("dns")["query"].to_list() == [name]


def test_fragments_that_never_complete_are_still_counted(scan):
    big = packets.udp(CLIENT, 40000, SERVER, 9, bytes(3000))
    frames = [fragments(big, 1480, number)[number % 2] for number in range(1000)]
    flows = scan(frames).events("flow")
    assert sorted(flows.select("dst_port", "src_packets").rows()) == [(0, 500), (9, 500)]


def test_a_fragmented_tunnel_is_opened(scan):
    result = scan(fragments(LINKS["gtp"][1], 32))
    assert result.events("dns")["query"].to_list() == ["inner.example"]
