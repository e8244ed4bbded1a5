"""What each packet adds to its flow: counts, sizes, gaps, flags and history."""

import math

from vedette.readers.capture.kernels.jit import Record, step
from vedette.readers.capture.kernels.packet import ACK, FIN, PSH, RST, SYN, TCP, UDP, URG, is_group

# Zeek's history letters. A flow keeps one four-bit code for each, in the order first seen.
HISTORY_LETTERS = "SHADFR"
_LETTERS = len(HISTORY_LETTERS)
SAW_SYN, SAW_SYN_ACK, _SAW_ACK, _SAW_DATA, SAW_FIN, _SAW_RST = 1, 2, 4, 8, 16, 32
_BURST_PAUSE = 500_000_000  # nanoseconds: longer than a round trip, shorter than any polling


@step
def _count_burst(flow: Record, time: int) -> None:
    if not flow.bursts or time - flow.last_payload >= _BURST_PAUSE:
        if flow.bursts:
            gap = math.log((time - flow.last_burst) * 1e-9)
            flow.burst_sum += gap
            flow.burst_squares += gap * gap
        flow.bursts += 1
        flow.last_burst = time
    flow.last_payload = max(flow.last_payload, time)


@step
def count_packet(flow: Record, side: Record, direction: int, packet: Record) -> None:
    size = packet.ip_bytes if packet.frames == 1 else packet.ip_bytes // packet.frames
    if side.packets == 0:
        side.size_min, side.ttl, side.window = size, packet.ttl, packet.window
    else:
        gap = max(packet.time - side.last, 0) * 1e-9
        side.gap_sum += gap
        side.gap_squares += gap * gap
        side.gap_max = max(side.gap_max, gap)
    side.last = max(side.last, packet.time)
    flow.time, flow.last = min(flow.time, packet.time), max(flow.last, packet.time)
    side.packets += packet.frames
    side.ip_bytes += packet.ip_bytes
    side.bytes += packet.size
    side.data_packets += packet.size > 0
    side.size_min, side.size_max = min(side.size_min, size), max(side.size_max, size)
    side.size_squares += float(size) * packet.ip_bytes
    if packet.size > 1:  # a TCP keep-alive may carry one byte
        _count_burst(flow, packet.time)

    flags, saw = packet.flags, 0
    if packet.protocol == TCP:
        side.syn += flags & SYN != 0
        side.fin += flags & FIN != 0
        side.rst += flags & RST != 0
        side.psh += flags & PSH != 0
        side.ack += flags & ACK != 0
        side.urg += flags & URG != 0
        if flags & RST:
            saw = _SAW_RST
        elif flags & SYN:
            saw = SAW_SYN_ACK if flags & ACK else SAW_SYN
        elif flags & FIN:
            saw = SAW_FIN
        elif flags & ACK and not packet.size:
            saw = _SAW_ACK
    if packet.protocol == UDP or (packet.protocol == TCP and packet.size and not flags & RST):
        saw |= _SAW_DATA
    if saw & ~side.seen:
        for letter in range(_LETTERS):
            if (saw & ~side.seen) >> letter & 1:
                flow.history = flow.history << 4 | direction << 3 | letter + 1
        side.seen |= saw
        if saw & (SAW_SYN | SAW_SYN_ACK) and not flow.has_handshake:
            if not is_group(packet.src_high, packet.src_low):
                flow.origin = direction if saw & SAW_SYN else 1 - direction
            flow.has_handshake = True
