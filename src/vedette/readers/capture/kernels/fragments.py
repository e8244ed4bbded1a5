"""Puts IP fragments together again, in a ring of datagrams. The first copy of a byte wins."""

from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels.jit import Bytes, Record, Records, layout, step
from vedette.readers.capture.kernels.packet import PACKET
from vedette.readers.capture.kernels.wire import copy

DATAGRAMS = 256
DATAGRAM_BYTES = 1 << 16
TIMEOUT = 30 * 1_000_000_000
_UNIT = 8  # fragment offsets count in these
_REPEAT_WITHIN = 1_000_000_000

_DATAGRAM = layout(id="i8", size="i8", units="i8", is_whole="?")  # size is 0 until the end is seen
_RING = layout(oldest="i8", next="i8")


class Fragments(NamedTuple):
    ring: Records
    datagrams: Records
    packets: Records  # the header fields and running totals of each datagram
    content: Bytes
    filled: Bytes  # for each unit, how many of its bytes were captured, plus one


def new_fragments() -> Fragments:
    return Fragments(
        np.zeros(1, _RING),
        np.zeros(DATAGRAMS, _DATAGRAM),
        np.zeros(DATAGRAMS, PACKET),
        np.empty((DATAGRAMS, DATAGRAM_BYTES), np.uint8),
        np.zeros((DATAGRAMS, DATAGRAM_BYTES // _UNIT), np.uint8),
    )


@step
def _slot_for(fragments: Fragments, packet: Record) -> int:
    ring = fragments.ring[0]
    for position in range(ring.next - 1, ring.oldest - 1, -1):
        slot = position % DATAGRAMS
        datagram, first = fragments.datagrams[slot], fragments.packets[slot]
        if (
            datagram.id == packet.fragment_id
            and (first.src_low, first.dst_low) == (packet.src_low, packet.dst_low)
            and (first.src_high, first.dst_high) == (packet.src_high, packet.dst_high)
            and first.protocol == packet.protocol
        ):
            return slot
    return -1


@step
def _is_repeat(fragments: Fragments, slot: int, packet: Record, piece: Bytes) -> bool:
    known = fragments.content[slot][packet.fragment_offset :]
    if abs(packet.time - fragments.packets[slot].time) > _REPEAT_WITHIN or len(piece) > len(known):
        return False
    for at in range(len(piece)):  # noqa: SIM110 - Numba has no generator expressions
        if piece[at] != known[at]:
            return False
    return True


@step
def add_fragment(fragments: Fragments, packets: Records, index: int, piece: Bytes) -> int:
    """Take in a fragment. Return its slot if the datagram is now whole, otherwise -1.

    The caller makes sure that the ring has a free slot.
    """
    packet = packets[index]
    slot = _slot_for(fragments, packet)
    if slot >= 0 and fragments.datagrams[slot].is_whole:
        if _is_repeat(fragments, slot, packet, piece):
            packet.is_repeat = True
            return slot
        slot = -1
    if slot < 0:
        slot = fragments.ring[0].next % DATAGRAMS
        fragments.ring[0].next += 1
        fragments.packets[slot] = packet
        fresh = fragments.datagrams[slot]
        fresh.id, fresh.size, fresh.units, fresh.is_whole = packet.fragment_id, 0, 0, False
        for unit in range(fragments.filled.shape[1]):
            fragments.filled[slot, unit] = 0
    else:
        fragments.packets[slot].frames += packet.frames
        fragments.packets[slot].ip_bytes += packet.ip_bytes
    datagram, filled = fragments.datagrams[slot], fragments.filled[slot]
    start = packet.fragment_offset
    end = min(start + packet.size, DATAGRAM_BYTES)
    if not packet.more_fragments and not datagram.size:
        datagram.size = end
    for at in range(start, end, _UNIT):
        if not filled[at // _UNIT]:
            part = piece[at - start : at - start + _UNIT]
            filled[at // _UNIT] = 1 + copy(fragments.content[slot][at:], part)
    while datagram.units < len(filled) and filled[datagram.units]:
        datagram.units += 1
    datagram.is_whole = 0 < datagram.size <= datagram.units * _UNIT
    return slot if datagram.is_whole else -1


@step
def copy_datagram(fragments: Fragments, slot: int, target: Bytes) -> int:
    """Copy the datagram's bytes up to its first hole and return their number."""
    size = 0
    for unit in range(fragments.datagrams[slot].units):
        size += fragments.filled[slot, unit] - 1
        if fragments.filled[slot, unit] <= _UNIT:
            break
    return copy(target, fragments.content[slot][:size])
