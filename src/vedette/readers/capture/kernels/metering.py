"""The per-packet loop: count each packet in its flow and pass its payload on."""

from vedette.readers.capture.kernels.counting import SAW_FIN, count_packet
from vedette.readers.capture.kernels.flows import side_of
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Bytes, Numbers, Records, kernel, step
from vedette.readers.capture.kernels.packet import ACK, ICMP, ICMP6, NOT_IP, RST, TCP, UDP
from vedette.readers.capture.kernels.reassembly import (
    END,
    Streams,
    add_segment,
    add_tcp_payload,
    has_room,
    position_of,
    release,
)

_EVERYTHING = 1 << 62


@step
def _end_streams(table: FlowTable, streams: Streams, row: int) -> None:
    for sender in range(2 * row, 2 * row + 2):
        release(streams, table.sides[sender], sender, _EVERYTHING)
    for sender in range(2 * row, 2 * row + 2):
        if table.sides[sender].top:
            add_segment(streams, sender, table.sides[sender].next, table.flows[row]).gap = END


@step
def _mark_directions(table: FlowTable, streams: Streams, first: int) -> None:
    for index in range(first, streams.counts[0].segments):
        segment = streams.segments[index]
        segment.from_origin = segment.side & 1 == table.flows[segment.side >> 1].origin


@kernel
def meter_packets(data: Bytes, packets: Records, table: FlowTable, streams: Streams) -> int:
    """Meter packets until the table or the segments are full, and return how many that was."""
    for index in range(len(packets)):
        packet = packets[index]
        if packet.protocol == NOT_IP:
            continue
        sender = side_of(table, packet) if has_room(streams) else -1
        if sender < 0:
            return index
        flow, side, peer = table.flows[sender >> 1], table.sides[sender], table.sides[sender ^ 1]
        count_packet(flow, side, sender & 1, packet)
        first_new = streams.counts[0].segments
        packet.side, packet.segments = sender, first_new
        if packet.is_repeat or not packet.has_ports:
            continue
        if packet.protocol == TCP:
            if peer.held and packet.flags & ACK:  # what the peer has received will not be resent
                release(streams, peer, sender ^ 1, position_of(peer, packet.acknowledged))
            if not packet.flags & RST:
                add_tcp_payload(streams, table.sides, sender, data, packet)
            if not flow.is_closed and (packet.flags & RST or side.seen & peer.seen & SAW_FIN):
                flow.is_closed = True
                _end_streams(table, streams, sender >> 1)
        elif packet.protocol in (ICMP, ICMP6) or (packet.protocol == UDP and packet.captured):
            segment = add_segment(streams, sender, side.bytes - packet.size, packet)
            segment.start, segment.size, segment.sent = packet.start, packet.captured, packet.size
            segment.code = packet.dst_port
        _mark_directions(table, streams, first_new)
        packet.segments = streams.counts[0].segments
    return len(packets)


@kernel
def end_flows(rows: Numbers, table: FlowTable, streams: Streams) -> int:
    """Hand on all that these flows still hold. Return for how many of them there was room."""
    for index in range(len(rows)):
        if not has_room(streams):
            return index
        first_new = streams.counts[0].segments
        row = rows[index]
        is_holding = table.sides[2 * row].held or table.sides[2 * row + 1].held
        if is_holding or not table.flows[row].is_closed:
            _end_streams(table, streams, row)
        _mark_directions(table, streams, first_new)
    return len(rows)
