"""Finds each packet's two-way flow.

A flow ends only by what its own packets say, so results depend neither on chunks nor on other
flows' clocks.
"""

import numpy as np

from vedette.readers.capture.kernels.counting import SAW_SYN
from vedette.readers.capture.kernels.index import FlowTable, add_flow, end_hash, find_sender, mix
from vedette.readers.capture.kernels.jit import Numbers, Record, layout, step
from vedette.readers.capture.kernels.packet import (
    ACK,
    ICMP,
    ICMP6,
    RST,
    SYN,
    TCP,
    UDP,
    is_group,
)

_SECOND = 1_000_000_000
TCP_IDLE, OTHER_IDLE = 300 * _SECOND, 60 * _SECOND  # Zeek's defaults
_EPHEMERAL = 32768

FLOW = layout(
    time="i8",
    last="i8",
    idle="i8",  # how long it may be silent
    uid="i8",
    offset="i8",
    history="i8",
    last_payload="i8",  # times
    last_burst="i8",
    burst_sum="f8",  # of the logarithms of the seconds from one burst's start to the next
    burst_squares="f8",
    bursts="i4",
    file="i4",
    protocol="i2",
    vlan="i2",
    status="i1",
    origin="i1",  # the side that opened it, by handshake or by ports
    client="i1",  # one more than the side that the payload shows to be the client
    service="i1",
    has_handshake="?",
    has_ports="?",
    is_one_way="?",  # an ICMP type that has no counterpart
    is_closed="?",
)
SIDE = layout(
    high="i8",
    low="i8",
    last="i8",
    packets="i8",
    ip_bytes="i8",
    bytes="i8",
    data_packets="i8",
    base="i8",  # the sequence number of the stream's first byte
    next="i8",  # stream offsets: the first byte not handed on yet, and the lowest and highest seen
    bottom="i8",
    top="i8",
    size_squares="f8",
    gap_sum="f8",
    gap_squares="f8",
    gap_max="f4",
    size_min="i4",
    size_max="i4",
    syn="i4",
    fin="i4",
    rst="i4",
    psh="i4",
    ack="i4",
    urg="i4",
    held="i4",  # one more than its first block of bytes that came early
    held_blocks="i2",
    port="i4",
    window="i4",
    ttl="i2",
    seen="i2",
    has_base="?",
)


def _icmp_counterparts() -> Numbers:
    """Each request's reply and the other way round, as Community ID pairs them; IPv6 from 256."""
    counterparts = np.full(512, -1, np.int64)
    for base, pairs in (
        (0, [(8, 0), (13, 14), (15, 16), (10, 9), (17, 18)]),
        (256, [(128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)]),
    ):
        for request, reply in pairs:
            counterparts[base + request], counterparts[base + reply] = reply, request
    return counterparts


_COUNTERPARTS = _icmp_counterparts()


@step
def _looks_like_answer(packet: Record, dst_port: int) -> bool:
    """Whether the first packet seen of a flow came from the side that did not open it."""
    if is_group(packet.src_high, packet.src_low):
        return True
    if packet.is_broadcast or is_group(packet.dst_high, packet.dst_low):
        return False
    if packet.protocol == ICMP:
        return bool(packet.has_ports and packet.src_port in (0, 14, 16, 18))
    if packet.protocol == ICMP6:
        return bool(packet.src_port == 129)
    if packet.protocol == TCP and 0 < packet.src_port < _EPHEMERAL <= dst_port:
        return True
    return packet.protocol in (TCP, UDP) and 0 < packet.src_port < 1024 <= dst_port


@step
def _starts_anew(flow: Record, side: Record, packet: Record) -> bool:
    if packet.time > flow.last + flow.idle or packet.time < flow.time - flow.idle:
        return True
    if packet.flags & (SYN | ACK | RST) != SYN:
        return False
    if flow.is_closed or not side.has_base:
        return bool(flow.is_closed)
    ahead = (side.base - packet.sequence - 1) & 0xFFFFFFFF
    return bool(ahead > (0 if side.seen & SAW_SYN else 0xFFFF))  # data may overtake its SYN


@step
def side_of(table: FlowTable, packet: Record) -> int:
    """The sender's row in `sides`, in a new flow if need be; -1 if there is no room."""
    src_port, dst_port, is_one_way = packet.src_port + 0, packet.dst_port + 0, False
    if packet.protocol in (ICMP, ICMP6) and packet.has_ports:
        counterpart = _COUNTERPARTS[src_port + (256 if packet.protocol == ICMP6 else 0)]
        is_one_way = counterpart < 0
        dst_port = dst_port if is_one_way else counterpart
    sender, key, slot = find_sender(table, packet, src_port, dst_port, packet.protocol, is_one_way)
    if sender >= 0 and not _starts_anew(table.flows[sender >> 1], table.sides[sender], packet):
        return sender
    row = add_flow(table, key, slot, packet, src_port, dst_port)
    if row < 0:
        return -1
    flow, src, dst = table.flows[row], table.sides[2 * row], table.sides[2 * row + 1]
    flow.protocol, flow.vlan = packet.protocol, packet.vlan
    flow.time, flow.last, flow.file, flow.offset = (
        packet.time,
        packet.time,
        packet.file,
        packet.offset,
    )
    flow.idle = TCP_IDLE if packet.protocol == TCP else OTHER_IDLE
    flow.has_ports, flow.is_one_way = packet.has_ports, is_one_way
    flow.origin = _looks_like_answer(packet, dst_port)
    moment = mix(packet.time, packet.protocol + (packet.sequence << 8 if packet.flags else 0))
    flow.uid = end_hash(end_hash(moment, src.high, src.low, src_port), dst.high, dst.low, dst_port)
    return 2 * row
