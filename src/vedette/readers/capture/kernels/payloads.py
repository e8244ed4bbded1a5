"""Gathers what payload rules look at: each packet, and each turn of a TCP stream.

A turn is what one side sends before the other speaks. It waits in a slot until it is complete, so
that it is the same however packets and chunks cut it. A long one comes in overlapping parts.
So do the turns of an unknown protocol, whose messages may be cut anywhere by the other side's.
"""

from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels import tls
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import (
    Bytes,
    Numbers,
    Record,
    Records,
    kernel,
    layout,
    step,
)
from vedette.readers.capture.kernels.messages import FTP, HTTP, SERVICES, TLS
from vedette.readers.capture.kernels.packet import ACK, NOT_IP, RST, SYN, TCP
from vedette.readers.capture.kernels.reassembly import END, MAX_SEGMENT, Streams
from vedette.readers.capture.kernels.wire import copy, literal, starts_with, u8, u16

SERVICE_NAMES = (*SERVICES, "smtp")  # no parser reads it, but rules name it
SMTP = len(SERVICES)
TURN_BYTES, _OVERLAP_OF_PARTS, _OVERLAP_OF_TURNS = MAX_SEGMENT, 1024, 128
_SLOTS, _PIECES, _TEXT_BYTES, _MOST_TEXT_AT_ONCE = 4096, 1 << 16, 8 << 20, 1 << 20
_APPLICATION_DATA, _RECORD_HEADER, _HTTPS = 23, 5, 443
_EHLO, _HELO = literal("ehlo"), literal("helo")

PIECE = layout(
    time="i8",
    offset="i8",
    sent="i8",  # the bytes of the sender's stream so far, and of its peer's
    received="i8",
    gap="i8",  # the bytes that are lost after it, or END
    file="i4",
    side="i4",
    start="i4",  # in the text, which lacks what is encrypted
    end="i4",
    size="i4",  # of the payload
    repeated="i4",  # leading bytes that ended the side's previous piece
    opening="i4",  # bytes after those that came in a turn's first packet; 0 in a later part
    names_start="i4",  # in the text that `read_names` writes
    names_end="i4",
    src_port="i4",  # ICMP's type
    dst_port="i4",  # ICMP's code
    window="i4",
    protocol="i2",
    flags="i2",
    ttl="i2",
    service="i1",
    is_turn="?",
    is_first="?",  # of its side
    from_client="?",
    is_established="?",
)
_VOICE = layout(  # what is kept of one side of a flow
    uid="i8",
    time="i8",
    offset="i8",
    sent="i8",
    header="i8",  # of the TLS record that is under way
    file="i4",
    slot="i4",  # one more than where its turn waits
    size="i4",
    repeated="i4",
    opening="i4",
    record_left="i4",
    header_size="i1",
    service="i1",
    client="i1",
    has_packets="?",
    has_turns="?",
    has_records="?",
    is_established="?",
    is_sealed="?",
)
_COUNTS = layout(pieces="i8", text="i8", packet="i8", segment="i8", free="i8", hand="i8")


class Payloads(NamedTuple):
    counts: Records
    pieces: Records
    text: Bytes
    voices: Records
    slots: Bytes
    owners: Numbers  # the side that last took each slot
    free: Numbers


def new_payloads(sides: int) -> Payloads:
    counts = np.zeros(1, _COUNTS)
    counts["free"] = _SLOTS
    return Payloads(
        counts,
        np.zeros(_PIECES, PIECE),
        np.empty(_TEXT_BYTES, np.uint8),
        np.zeros(sides, _VOICE),
        np.empty((_SLOTS, TURN_BYTES), np.uint8),
        np.zeros(_SLOTS, np.int64),
        np.arange(_SLOTS),
    )


@step
def _has_room(found: Payloads) -> bool:
    counts = found.counts[0]
    return bool(counts.pieces + 16 < _PIECES and counts.text + _MOST_TEXT_AT_ONCE < _TEXT_BYTES)


@step
def _voice(found: Payloads, table: FlowTable, side: int) -> Record:
    uid = table.flows[side >> 1].uid
    if found.voices[side].uid != uid:  # the row has a new flow, and the last one's turns are over
        for each in range(side & ~1, (side & ~1) + 2):
            voice = found.voices[each]
            voice.uid = uid
            voice.sent = voice.record_left = voice.header_size = voice.service = voice.client = 0
            voice.has_packets = voice.has_turns = voice.has_records = False
            voice.is_established = voice.is_sealed = False
    return found.voices[side]


@step
def _add_piece(found: Payloads, table: FlowTable, side: int, place: Record, view: Bytes) -> Record:
    counts, flow, voice = found.counts[0], table.flows[side >> 1], found.voices[side]
    piece = found.pieces[counts.pieces]
    counts.pieces += 1
    piece.time, piece.file, piece.offset, piece.side = place.time, place.file, place.offset, side
    piece.start = counts.text
    counts.text += copy(found.text[counts.text :], view)
    piece.end, piece.size = counts.text, len(view)
    piece.sent, piece.received = voice.sent, found.voices[side ^ 1].sent
    piece.protocol, piece.service = flow.protocol, voice.service
    client = voice.client - 1 if voice.client and not flow.has_handshake else flow.origin
    piece.from_client, piece.is_established = side & 1 == client, voice.is_established
    piece.repeated = piece.opening = piece.names_start = piece.names_end = 0
    piece.is_turn, piece.gap = False, 0
    return piece


@step
def _end_turn(found: Payloads, table: FlowTable, side: int, gap: int, goes_on: bool) -> None:
    voice, counts = found.voices[side], found.counts[0]
    slot = found.slots[max(voice.slot - 1, 0)]
    if voice.size == voice.repeated and goes_on:
        return
    if voice.size > voice.repeated or (
        gap and voice.service == HTTP
    ):  # a body may end with its stream
        piece = _add_piece(found, table, side, voice, slot[: voice.size])
        piece.src_port, piece.dst_port = table.sides[side].port, table.sides[side ^ 1].port
        piece.repeated, piece.opening = voice.repeated, voice.opening
        piece.is_turn = piece.is_established = True
        piece.is_first, piece.gap = not voice.has_turns, gap
        voice.has_turns = True
    overlap = _OVERLAP_OF_PARTS if voice.size == TURN_BYTES else _OVERLAP_OF_TURNS
    kept = slot[max(voice.size - overlap, 0) : voice.size]
    voice.size = voice.repeated = voice.opening = 0
    if goes_on:
        voice.size = voice.repeated = copy(slot, kept)
    elif voice.slot:
        found.free[counts.free] = voice.slot - 1
        counts.free += 1
        voice.slot = 0


@step
def _extend_turn(found: Payloads, table: FlowTable, segment: Record, view: Bytes) -> None:
    voice, counts = found.voices[segment.side], found.counts[0]
    if not voice.slot:
        if not counts.free:  # most that wait belong to connections that have gone quiet
            counts.hand = (counts.hand + 1) % _SLOTS
            _end_turn(found, table, found.owners[counts.hand], 0, False)
        counts.free -= 1
        voice.slot = found.free[counts.free] + 1
        found.owners[voice.slot - 1] = segment.side
    if voice.size == voice.repeated:
        voice.opening = len(view)
    while len(view):
        if voice.size == TURN_BYTES:
            _end_turn(found, table, segment.side, 0, True)
        if voice.size == voice.repeated:
            voice.time, voice.file, voice.offset = segment.time, segment.file, segment.offset
        taken = copy(found.slots[voice.slot - 1][voice.size :], view)
        voice.size += taken
        view = view[taken:]


@step
def _plain_size(voice: Record, view: Bytes) -> int:
    """Follow TLS records, and return how much of the view comes before encrypted data."""
    at = 0
    while at + voice.record_left < len(view):
        at += voice.record_left
        voice.record_left = 0
        if not voice.header_size and not 20 <= view[at] <= 24:
            voice.has_records = False
            return len(view)
        if not voice.header_size and view[at] == _APPLICATION_DATA:
            voice.is_sealed = True
            return int(at)
        voice.header = voice.header << 8 | u8(view, at)
        voice.header_size = (voice.header_size + 1) % _RECORD_HEADER
        voice.record_left = 0 if voice.header_size else voice.header & 0xFFFF
        at += 1
    voice.record_left -= len(view) - at
    return len(view)


@step
def _begin_turn(table: FlowTable, side: int, voice: Record, peer: Record, view: Bytes) -> None:
    is_record = 20 <= u8(view, 0) <= 24 and u16(view, 1) >> 2 == 0xC0
    if is_record and u8(view, 0) == tls.HANDSHAKE and u8(view, _RECORD_HEADER) == 1:
        voice.service = peer.service = TLS  # also after CONNECT or STARTTLS
        peer.has_turns = False
    elif not voice.has_turns and (starts_with(view, _EHLO) or starts_with(view, _HELO)):
        voice.service = peer.service = SMTP
    # With no hello in view, only the port tells TLS from what poses as it.
    is_joined_late = not table.flows[side >> 1].has_handshake and not voice.has_turns
    is_https = _HTTPS in (table.sides[side].port, table.sides[side ^ 1].port)
    voice.has_records = is_record and (voice.service == TLS or (is_joined_late and is_https))


@step
def _add_segment(found: Payloads, table: FlowTable, segment: Record, view: Bytes) -> None:
    side = segment.side
    voice, peer = _voice(found, table, side), found.voices[side ^ 1]
    # What this kernel has recognised, it knows better than the parsers.
    if (
        segment.service
        and voice.service != TLS
        and not (voice.service == SMTP and segment.service == FTP)
    ):
        if not voice.service:  # this protocol's rules have not seen the turn's first packet
            voice.opening = min(voice.opening, 1)
        voice.service = peer.service = segment.service
    if segment.client:
        voice.client = peer.client = segment.client
    if table.flows[side >> 1].protocol != TCP:
        return
    if segment.gap:
        _end_turn(found, table, side, segment.gap, False)
        voice.is_sealed |= voice.has_records and segment.gap != END  # the records are lost
        return
    _end_turn(found, table, side ^ 1, 0, not peer.service)
    voice.sent = segment.position + segment.size
    if voice.is_sealed:
        return
    if voice.size == voice.repeated and not voice.has_records:
        _begin_turn(table, side, voice, peer, view)
    size = _plain_size(voice, view) if voice.has_records else len(view)
    if size:
        _extend_turn(found, table, segment, view[:size])
    voice.is_sealed |= segment.is_sealed
    if voice.is_sealed:
        _end_turn(found, table, side, END, False)


@step
def _add_packet(found: Payloads, table: FlowTable, packet: Record, data: Bytes) -> None:
    voice, peer = _voice(found, table, packet.side), found.voices[packet.side ^ 1]
    if packet.flags & (SYN | RST | ACK) == ACK if packet.protocol == TCP else peer.has_packets:
        voice.is_established = peer.is_established = True
    view = data[packet.start :][: 0 if voice.is_sealed else packet.captured]
    piece = _add_piece(found, table, packet.side, packet, view)
    piece.src_port, piece.dst_port, piece.size = packet.src_port, packet.dst_port, packet.size
    piece.flags, piece.ttl, piece.window = packet.flags, packet.ttl, packet.window
    piece.is_first, voice.has_packets = not voice.has_packets, True


@kernel
def gather(
    data: Bytes, packets: Records, streams: Streams, table: FlowTable, found: Payloads
) -> bool:
    """Go on with packets that were metered and parsed. Return whether there was room for all."""
    counts = found.counts[0]
    while _has_room(found):
        has_packet = counts.packet < len(packets)
        if has_packet and (
            packets[counts.packet].protocol == NOT_IP or packets[counts.packet].is_repeat
        ):
            counts.packet += 1
        elif counts.segment < (
            packets[counts.packet].segments if has_packet else streams.counts[0].segments
        ):
            segment = streams.segments[counts.segment]
            view = (streams.released if segment.was_held else data)[segment.start :]
            _add_segment(found, table, segment, view[: segment.size])
            counts.segment += 1
        elif has_packet:
            _add_packet(found, table, packets[counts.packet], data)
            counts.packet += 1
        else:
            counts.packet = counts.segment = 0
            return True
    return False


@kernel
def end_turns(rows: Numbers, table: FlowTable, found: Payloads) -> int:
    """Hand on the turns that wait in these flows. Return for how many of them there was room."""
    for index in range(len(rows)):
        if not _has_room(found):
            return index
        for side in range(2 * rows[index], 2 * rows[index] + 2):
            if found.voices[side].slot:
                _end_turn(found, table, side, END, False)
    return len(rows)
