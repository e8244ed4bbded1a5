"""Finds the packets in pcap and pcapng bytes, resuming from chunk to chunk.

Either format may start afresh at any record, so concatenated files read as one. After a damaged
record the search goes on byte by byte until a believable one follows.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, Records, kernel, layout, step
from vedette.readers.capture.kernels.wire import ordered16, ordered32, u8, u32

MAX_RECORD = 1 << 20
MAX_INTERFACES = 4096
_MAX_UNREAD_BLOCK = 1 << 27
_LATEST_SECOND = 7_000_000_000
_USUAL_PACKET = 1 << 18
_BILLION, _DAY = 1_000_000_000, 86_400

FRAME = layout(
    time="i8",
    offset="i8",
    start="i4",
    size="i4",
    wire_size="i4",
    link="i4",
    file="i4",
    problem="i4",
)
INTERFACE = layout(link="i8", snap="i8", ticks="i8", shift="i8")  # ticks a second; shift in seconds
CURSOR = layout(
    offset="i8",  # of the chunk's first byte, within the file
    time="i8",
    to_skip="i8",
    interfaces="i8",
    record_header="i8",  # its size in a pcap file; 0 in pcapng
    frames="i8",  # found in this chunk
    skipped="i8",
    lost_bytes="i8",
    problem="i8",
    problem_offset="i8",
    big_endian="?",
    lost="?",
)
DAMAGED_RECORD, CUT_SHORT, UNKNOWN_INTERFACE, UNKNOWN_LINK, DAMAGED_PACKET = 1, 2, 3, 4, 5
_INCOMPLETE, _DAMAGED = 0, -1

_SECTION = 0x0A0D0D0A
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 1, 2, 3, 6
_MICRO, _NANO, _KUZNETZOV = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34


@step
def _skip_record(cursor: Record, problem: int, offset: int) -> None:
    if cursor.skipped == 0:
        cursor.problem, cursor.problem_offset = problem, offset
    cursor.skipped += 1


@step
def _pcap_header(view: Bytes, cursor: Record, interfaces: Records) -> bool:
    big = u8(view, 0) == 0xA1
    magic = ordered32(view, 0, big)
    if magic not in (_MICRO, _NANO, _KUZNETZOV) or ordered16(view, 4, big) != 2 or len(view) < 24:
        return False
    cursor.big_endian, cursor.interfaces = big, 1
    cursor.record_header = 24 if magic == _KUZNETZOV else 16
    interfaces[0].link = ordered32(view, 20, big) & 0xFFFF
    interfaces[0].ticks = _BILLION if magic == _NANO else 1_000_000
    return True


@step
def _is_believable(header: Bytes, big: bool, ticks: int) -> bool:
    size, wire_size = ordered32(header, 8, big), ordered32(header, 12, big)
    return 14 <= size <= wire_size <= _USUAL_PACKET and ordered32(header, 4, big) < ticks


@step
def _pcap_record(
    view: Bytes, is_last: bool, cursor: Record, interface: Record, frame: Record
) -> int:
    """pcap has no marks to go by, so an odd record stands only if a sound one follows it."""
    big, header = cursor.big_endian, cursor.record_header
    if len(view) < header:
        return _INCOMPLETE
    seconds, fraction = ordered32(view, 0, big), ordered32(view, 4, big)
    size, wire_size = ordered32(view, 8, big), ordered32(view, 12, big)
    is_believable = _is_believable(view, big, interface.ticks)
    if header + size > MAX_RECORD or size == wire_size == 0 or (cursor.lost and not is_believable):
        return _DAMAGED
    if header + size > len(view):
        return _INCOMPLETE
    has_jumped = cursor.time != 0 and abs(seconds - cursor.time // _BILLION) > _DAY
    if cursor.lost or has_jumped or not is_believable:
        following = view[header + size :]
        if len(following) < header and not is_last:
            return _INCOMPLETE
        is_near = abs(ordered32(following, 0, big) - seconds) <= _DAY
        is_sound = _is_believable(following, big, interface.ticks)
        if cursor.lost or (has_jumped and not is_believable):
            is_followed = is_sound and is_near
        else:
            is_followed = is_sound or (is_near and not has_jumped)
        if len(following) >= header and not is_followed:
            return _DAMAGED
    cursor.time = seconds * _BILLION + fraction * (1 if interface.ticks == _BILLION else 1000)
    frame.start, frame.size, frame.link = header, size, interface.link
    frame.wire_size = min(wire_size, 1 << 24)
    return int(header + size)


@step
def _describe_interface(block: Bytes, big: bool, interface: Record) -> None:
    interface.link, interface.snap = ordered16(block, 8, big), ordered32(block, 12, big)
    interface.ticks, interface.shift = 1_000_000, 0
    at = 16
    while at + 4 <= len(block) and ordered16(block, at, big):
        option = ordered16(block, at, big)
        if option == 9:  # if_tsresol: a power of two when the top bit is set, otherwise of ten
            power = u8(block, at + 4)
            interface.ticks = 1 << min(power - 128, 62) if power >= 128 else 10 ** min(power, 18)
        elif option == 14:  # if_tsoffset
            high, low = (at + 4, at + 8) if big else (at + 8, at + 4)
            interface.shift = ordered32(block, high, big) << 32 | ordered32(block, low, big)
        at += 4 + (ordered16(block, at + 2, big) + 3) // 4 * 4


@step
def _pcapng_time(ticks: int, interface: Record) -> int:
    seconds, fraction = ticks // interface.ticks, ticks % interface.ticks
    seconds = min(max(seconds + interface.shift, 0), _LATEST_SECOND)
    return int(seconds * _BILLION + round(fraction * (_BILLION / interface.ticks)))


@step
def _pcapng_block(
    view: Bytes, offset: int, cursor: Record, interfaces: Records, frame: Record
) -> int:
    if len(view) < 12:
        return _INCOMPLETE
    big = u8(view, 8) == 0x1A if u32(view, 0) == _SECTION else cursor.big_endian
    kind, length = ordered32(view, 0, big), ordered32(view, 4, big)
    is_packet = kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET)
    is_needed = is_packet or kind in (_INTERFACE, _SECTION)
    if length < 12 or length % 4 or length > (MAX_RECORD if is_needed else _MAX_UNREAD_BLOCK):
        return _DAMAGED
    if cursor.lost and not is_needed:
        return _DAMAGED
    if length > MAX_RECORD:
        return length
    if length > len(view):
        return _INCOMPLETE
    if ordered32(view, length - 4, big) != length:
        return _DAMAGED
    block = view[: length - 4]
    if kind == _SECTION:
        cursor.big_endian, cursor.interfaces, cursor.record_header = big, 0, 0
    elif kind == _INTERFACE and cursor.interfaces < len(interfaces):
        _describe_interface(block, big, interfaces[cursor.interfaces])
        cursor.interfaces += 1
    elif is_packet:
        index = ordered32(block, 8, big) if kind == _PACKET else ordered16(block, 8, big)
        index = 0 if kind == _SIMPLE_PACKET else index
        if index >= cursor.interfaces:
            _skip_record(cursor, UNKNOWN_INTERFACE, offset)
            return length
        interface = interfaces[index]
        if kind == _SIMPLE_PACKET:  # it has no time, so it takes that of the packet before
            start, wire_size = 12, ordered32(block, 8, big)
            size = min(wire_size, interface.snap or wire_size, len(block) - start)
        else:
            start, size, wire_size = 28, ordered32(block, 20, big), ordered32(block, 24, big)
            ticks = ordered32(block, 12, big) << 32 | ordered32(block, 16, big)
            cursor.time = _pcapng_time(ticks, interface)
        if size < 0 or start + size > len(block):
            _skip_record(cursor, DAMAGED_RECORD, offset)
            return length
        frame.start, frame.size, frame.link = start, size, interface.link
        frame.wire_size = min(wire_size, 1 << 24)
    return length


@kernel
def find_frames(
    chunk: Bytes, is_last: bool, cursors: Records, interfaces: Records, frames: Records
) -> int:
    """Fill `frames` from the chunk's whole records and return how many bytes that used."""
    cursor = cursors[0]
    cursor.frames = at = 0
    while at < len(chunk) and cursor.frames < len(frames):
        if cursor.to_skip:
            passed = min(cursor.to_skip, len(chunk) - at)
            cursor.to_skip -= passed
            at += passed
            continue
        view, frame = chunk[at:], frames[cursor.frames]
        if len(view) < 24 and not is_last:
            break
        frame.start = frame.problem = 0
        if _pcap_header(view, cursor, interfaces):
            length = 24
        elif cursor.record_header and not (
            u32(view, 0) == _SECTION and u32(view, 8) in (0x1A2B3C4D, 0x4D3C2B1A)
        ):
            length = _pcap_record(view, is_last, cursor, interfaces[0], frame)
        else:
            length = _pcapng_block(view, cursor.offset + at, cursor, interfaces, frame)
        if length == _INCOMPLETE and not is_last:
            break
        if length <= 0:
            if not cursor.lost:
                problem = CUT_SHORT if length == _INCOMPLETE else DAMAGED_RECORD
                _skip_record(cursor, problem, cursor.offset + at)
            cursor.lost = True
            cursor.lost_bytes += 1
            at += 1
            continue
        cursor.lost = False
        if frame.start:
            frame.start += at
            frame.time, frame.offset = cursor.time, cursor.offset + at
            cursor.frames += 1
        cursor.to_skip = max(length - len(view), 0)
        at += length - cursor.to_skip
    cursor.offset += at
    return at
