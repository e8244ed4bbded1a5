"""Turns payloads into segments: each side's bytes once and in order, with gaps made plain.

Bytes that come in order are not copied. Those that come early wait in a ring of blocks until the
hole is filled, the peer acknowledges them, their side holds too many, or the ring comes round.
"""

from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels.framing import MAX_RECORD
from vedette.readers.capture.kernels.jit import Bytes, Record, Records, layout, step
from vedette.readers.capture.kernels.packet import SYN
from vedette.readers.capture.kernels.wire import copy

MAX_SEGMENT = 1 << 14
_BLOCKS, _BLOCK_BYTES, _BLOCKS_A_SIDE = 8192, 2048, 128
_MOST_SEGMENTS_AT_ONCE = 2 * (_BLOCKS + MAX_RECORD // _BLOCK_BYTES) + 1024
_MOST_BYTES_AT_ONCE = _BLOCKS * _BLOCK_BYTES + MAX_RECORD
END = -1  # the gap of a side's last, empty segment

SEGMENT = layout(
    time="i8",
    offset="i8",
    gap="i8",  # bytes that were never captured; a segment with a gap has no bytes of its own
    position="i8",  # within the stream
    file="i4",
    side="i4",
    start="i4",
    size="i4",
    sent="i4",  # the size of a datagram's payload before the capture cut it
    code="i2",  # ICMP's
    service="i1",  # the parsers': the flow's service and client once this is read, or 0
    client="i1",
    is_sealed="?",  # SSH has begun to encrypt
    was_held="?",  # then it lies in `released`, not in the chunk
    from_origin="?",
)
_BLOCK = layout(time="i8", offset="i8", position="i8", file="i4", size="i4", owner="i4", next="i4")
_COUNTS = layout(segments="i8", released="i8", next_block="i8")


class Streams(NamedTuple):
    counts: Records
    segments: Records
    released: Bytes
    blocks: Records  # `owner` and `next` are one more than a row, or 0
    content: Bytes


def new_streams() -> Streams:
    return Streams(
        np.zeros(1, _COUNTS),
        np.empty(4 * _MOST_SEGMENTS_AT_ONCE, SEGMENT),
        np.empty(_MOST_BYTES_AT_ONCE + (4 << 20), np.uint8),
        np.zeros(_BLOCKS, _BLOCK),
        np.empty((_BLOCKS, _BLOCK_BYTES), np.uint8),
    )


@step
def has_room(streams: Streams) -> bool:
    """Whether whatever one more packet sets free is sure to fit."""
    counts = streams.counts[0]
    return bool(
        counts.segments + _MOST_SEGMENTS_AT_ONCE < len(streams.segments)
        and counts.released + _MOST_BYTES_AT_ONCE < len(streams.released)
    )


@step
def add_segment(streams: Streams, sender: int, position: int, place: Record) -> Record:
    """A new, empty segment, at the time and place of a packet, block or flow."""
    segment = streams.segments[streams.counts[0].segments]
    streams.counts[0].segments += 1
    segment.time, segment.file, segment.offset = place.time, place.file, place.offset
    segment.side, segment.position = sender, position
    segment.gap = segment.start = segment.size = segment.service = segment.client = 0
    segment.was_held = segment.is_sealed = False
    return segment


@step
def release(streams: Streams, side: Record, sender: int, holes_up_to: int) -> None:
    """Hand on the held bytes that are next in turn, giving up on holes that end by a position."""
    counts = streams.counts[0]
    while side.held:
        block = streams.blocks[side.held - 1]
        if block.position > max(side.next, holes_up_to):
            return
        if block.position > side.next:
            add_segment(streams, sender, side.next, block).gap = block.position - side.next
            side.next = block.position
        fresh = streams.content[side.held - 1][side.next - block.position : block.size]
        if len(fresh):
            segment = add_segment(streams, sender, side.next, block)
            segment.was_held, segment.start = True, counts.released
            segment.size = copy(streams.released[counts.released :], fresh)
            counts.released += len(fresh)
            side.next += len(fresh)
        side.held, block.owner = block.next, 0
        side.held_blocks -= 1


@step
def _hold(
    streams: Streams, sides: Records, sender: int, position: int, piece: Bytes, packet: Record
) -> None:
    side, counts = sides[sender], streams.counts[0]
    number = counts.next_block % _BLOCKS
    counts.next_block += 1
    block = streams.blocks[number]
    if block.owner:
        release(streams, sides[block.owner - 1], block.owner - 1, block.position)
    block.time, block.file, block.offset = packet.time, packet.file, packet.offset
    block.position, block.owner = position, sender + 1
    block.size = copy(streams.content[number], piece)
    before, after = 0, side.held + 0
    while after and streams.blocks[after - 1].position <= position:
        before, after = after, streams.blocks[after - 1].next
    block.next = after
    if before:
        streams.blocks[before - 1].next = number + 1
    else:
        side.held = number + 1
    side.held_blocks += 1
    is_too_many = side.held_blocks > _BLOCKS_A_SIDE
    release(streams, side, sender, streams.blocks[side.held - 1].position if is_too_many else 0)


@step
def position_of(side: Record, sequence: int) -> int:
    """A sequence number as a position in the side's stream, which may be longer than 4 GB."""
    return int(
        side.next + ((sequence - side.base - side.next + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)
    )


@step
def add_tcp_payload(
    streams: Streams, sides: Records, sender: int, data: Bytes, packet: Record
) -> None:
    side = sides[sender]
    sequence = packet.sequence + (1 if packet.flags & SYN else 0)
    if not side.has_base or (packet.flags & SYN and not side.top):  # a second try may differ
        side.base, side.has_base = sequence, True
    if not packet.size:
        return
    position = position_of(side, sequence)
    side.bottom = min(side.bottom, position) if side.top else position
    side.top = max(side.top, position + packet.size)
    end = packet.start + packet.captured
    if position > side.next:
        for at in range(packet.start, end, _BLOCK_BYTES):
            _hold(streams, sides, sender, position + at - packet.start, data[at:end], packet)
        return
    for at in range(packet.start + side.next - position, end, MAX_SEGMENT):
        segment = add_segment(streams, sender, side.next, packet)
        segment.start, segment.size = at, min(end - at, MAX_SEGMENT)
        side.next += segment.size
    if position + packet.size > side.next:  # cut by the snap length
        add_segment(streams, sender, side.next, packet).gap = position + packet.size - side.next
        side.next = position + packet.size
    if side.held:
        release(streams, side, sender, 0)
