"""Frames to packets: walks each frame's layers down to the innermost IP or ARP header."""

from vedette.readers.capture.kernels import links
from vedette.readers.capture.kernels.fragments import (
    DATAGRAMS,
    TIMEOUT,
    Fragments,
    add_fragment,
    copy_datagram,
)
from vedette.readers.capture.kernels.framing import DAMAGED_PACKET, UNKNOWN_LINK
from vedette.readers.capture.kernels.jit import Bytes, Record, Records, kernel, step
from vedette.readers.capture.kernels.packet import (
    NOT_IP,
    is_fragment,
    read_ipv4,
    read_ipv6,
    read_transport,
    skip_extensions,
)
from vedette.readers.capture.kernels.wire import u16, u32

_MAX_LAYERS = 32
_IP_PAYLOAD = -3  # the layer after an IP header
_NO_PACKET, _DECODED, _FRAGMENT, _DAMAGED = 0, 1, 2, 3


@step
def _walk(view: Bytes, layer: int, at: int, wire_end: int, packet: Record) -> int:
    """Decode inwards from one layer. A tunnel whose content is not understood stays the packet."""
    outcome = _NO_PACKET
    for _ in range(_MAX_LAYERS):
        if layer in (links.IPV4, links.IPV6):
            if layer == links.IPV4:
                is_sound = read_ipv4(view, at, wire_end, packet)
            else:
                is_sound = read_ipv6(view, at, wire_end, packet)
            if not is_sound:
                return outcome or _DAMAGED
            layer = _IP_PAYLOAD
        if layer == _IP_PAYLOAD:
            view, wire_end = view[: packet.start + packet.captured], packet.start + packet.size
            skip_extensions(view, packet)
            if is_fragment(packet):
                return _FRAGMENT
            read_transport(view, packet)
            outcome = _DECODED
            layer, at = links.tunnelled(view, packet.start, packet)
        elif layer == links.ARP:
            # Only IPv4 over six-byte hardware addresses.
            if at + 28 > len(view) or u32(view, at + 2) != 0x08000604 or u16(view, at + 6) > 2:
                break
            packet.protocol, packet.start = NOT_IP, at
            packet.captured = packet.size = 28
            return _DECODED
        else:
            layer, at = links.next_layer(view, layer, at, packet)
        if layer == links.NOTHING or at >= len(view):
            break
    return outcome


@step
def _restore(
    fragments: Fragments, slot: int, data: Bytes, spare: int, packets: Records, index: int
) -> int:
    """Turn a datagram into a packet whose payload lies at `spare`. Return the payload's size."""
    packet = packets[index]
    if not packet.is_repeat:
        packets[index] = fragments.packets[slot]
    packet.start, packet.captured = spare, copy_datagram(fragments, slot, data[spare:])
    packet.size = max(fragments.datagrams[slot].size, packet.captured)
    packet.fragment_offset, packet.more_fragments = 0, False
    return int(packet.captured)


@kernel
def decode_frames(
    data: Bytes,
    spare: int,
    frames: Records,
    is_last: bool,
    fragments: Fragments,
    packets: Records,
) -> int:
    """Fill `packets`, which has room for all frames and datagrams, and return their number.

    A frame that cannot be decoded gets its `problem` set. Datagrams that came in fragments are
    written to `data` from `spare` on. One that stays incomplete still becomes a packet: when it is
    old, when its slot is needed, or at the end.
    """
    ring = fragments.ring[0]
    count = index = 0
    while index < len(frames) or (is_last and ring.oldest < ring.next):
        packet = packets[count]
        packet.is_repeat = False
        slot = ring.oldest % DATAGRAMS
        if ring.oldest < ring.next and (
            index == len(frames)
            or ring.next - ring.oldest > DATAGRAMS - _MAX_LAYERS
            or abs(frames[index].time - fragments.packets[slot].time) > TIMEOUT
        ):
            ring.oldest += 1
            if fragments.datagrams[slot].is_whole:
                continue
            spare += _restore(fragments, slot, data, spare, packets, count)
            layer, at, end, wire_end = _IP_PAYLOAD, 0, spare, 0
        else:
            frame = frames[index]
            index += 1
            packet.time, packet.offset, packet.file = frame.time, frame.offset, frame.file
            packet.vlan, packet.is_broadcast, packet.frames = 0, False, 1
            end, wire_end = frame.start + frame.size, frame.start + max(frame.wire_size, frame.size)
            layer, at = links.first_layer(data[frame.start : end], frame.link, packet)
            at += frame.start
            if layer == links.UNSUPPORTED:
                frame.problem = UNKNOWN_LINK
                continue
        # A tunnel's fragments may carry fragments themselves.
        for _ in range(_MAX_LAYERS):
            frames_inside, bytes_inside = packet.frames, packet.ip_bytes
            outcome = _walk(data[:end], layer, at, wire_end, packet)
            if packet.is_repeat:
                packet.frames, packet.ip_bytes = frames_inside, bytes_inside
                packet.size = packet.captured = 0
            if outcome == _DAMAGED:
                frames[index - 1].problem = DAMAGED_PACKET
            if outcome != _FRAGMENT or packet.is_repeat:
                count += outcome == _DECODED
                break
            piece = data[packet.start : packet.start + packet.captured]
            slot = add_fragment(fragments, packets, count, piece)
            if slot < 0:
                break
            size = _restore(fragments, slot, data, spare, packets, count)
            layer, end = _IP_PAYLOAD, spare + size
            spare += 0 if packet.is_repeat else size
    return count
