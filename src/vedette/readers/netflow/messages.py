"""The framing of export messages: a header, then sets of templates or records."""

import struct
from typing import NamedTuple

V5, V9, IPFIX = 5, 9, 10
MOST_BYTES = 0xFFFF
FIRST_DATA_SET = 256
TEMPLATE_SETS = {V9: (0, 1), IPFIX: (2, 3)}  # of flows, and of options
HEADER_BYTES = {V5: 24, V9: 20, IPFIX: 16}
_V5_RECORD_BYTES, _MOST_V5_RECORDS = 48, 30


class Set(NamedTuple):
    id: int
    start: int  # of its body
    end: int


class Message(NamedTuple):
    version: int
    end: int
    source_id: int
    exported: int  # milliseconds since 1970
    uptime: int  # milliseconds; -1 in IPFIX, which has none
    sampling: int  # version 5 alone has it in the header
    sets: list[Set]


def message_at(data: bytes, at: int) -> Message | None:
    """The message that starts here, if it is well formed and whole."""
    version = int.from_bytes(data[at : at + 2])
    if version not in HEADER_BYTES or (body := at + HEADER_BYTES[version]) > len(data):
        return None
    if version == V5:
        count, uptime, seconds, nanos, engine, sampling = struct.unpack_from(
            ">2xHIII4xHH", data, at
        )
        end = body + count * _V5_RECORD_BYTES
        if not 0 < count <= _MOST_V5_RECORDS or end > len(data):
            return None
        exported, sets = seconds * 1000 + nanos // 10**6, [Set(FIRST_DATA_SET, body, end)]
        return Message(V5, end, engine, exported, uptime, sampling & 0x3FFF, sets)
    if version == V9:
        # It states no length. But no set has the id of a version, so the next header ends it.
        uptime, seconds, source_id = struct.unpack_from(">4xII4xI", data, at)
        sets = _sets(data, body, min(len(data), at + MOST_BYTES), V9)
    else:
        length, seconds, source_id = struct.unpack_from(">2xHI4xI", data, at)
        uptime, sets = -1, _sets(data, body, min(len(data), at + length), IPFIX)
        if length == HEADER_BYTES[IPFIX]:  # an idle exporter's sign of life
            return Message(IPFIX, body, source_id, seconds * 1000, uptime, 0, [])
    if not sets:
        return None
    return Message(version, sets[-1].end, source_id, seconds * 1000, uptime, 0, sets)


def _sets(data: bytes, at: int, end: int, version: int) -> list[Set]:
    sets = []
    while at + 4 <= end:
        id, length = struct.unpack_from(">HH", data, at)
        is_known = id >= FIRST_DATA_SET or id in TEMPLATE_SETS[version]
        if not is_known or length < 4 or at + length > end:
            break
        sets.append(Set(id, at + 4, at + length))
        at += length
    return sets


def is_whole_datagram(message: Message, data: bytes) -> bool:
    """Other traffic may start like an export, but its lengths will not add up as well."""
    if message.version == IPFIX and int.from_bytes(data[2:4]) != len(data):
        return False
    return not data[message.end :].strip(b"\0")
