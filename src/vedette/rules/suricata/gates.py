"""The kernel that pairs each packet and turn with the few rules that could match it.

It calls nothing outside this file and the capture's kernels, whose changes renew Numba's cache.
"""

import numpy as np

from vedette.readers.capture.kernels.jit import Bytes, Numbers, Record, Records, kernel, step
from vedette.readers.capture.kernels.packet import TCP, UDP
from vedette.readers.capture.kernels.payloads import SERVICE_NAMES
from vedette.readers.capture.kernels.piece_messages import is_message
from vedette.rules.suricata.index import (
    BARE_TCP_PACKET,
    FIRST_PACKETS,
    OTHER_PACKET,
    SERVICES,
    TCP_PACKET,
    TURN,
    UDP_PACKET,
    Index,
)

LOWER = (1 << 32) - 1
MESSAGE = LOWER  # in place of a rule: the piece is to be parsed
ALL_WAYS = LOWER  # in place of a list: all that its header brings up
_WAYS, _WAYS_OF_A_FIRST_PACKET = 4, 7
_BLOCK_BYTES = 128
_SIGN = -(1 << 63)  # flipped, so that the halves of addresses compare as unsigned
# The index's number for each of the meter's services.
_SERVICES = np.array(
    [SERVICES.index(name) + 1 if name in SERVICES else 0 for name in SERVICE_NAMES]
)


@step
def _is_in(index: Index, number: int, value: int) -> bool:
    is_in = False
    for edge in index.edges[index.set_starts[number] : index.set_starts[number + 1]]:
        if edge > value:
            break
        is_in = not is_in
    return is_in


@step
def _block_of(index: Index, side: Record) -> int:
    low, high = 0, len(index.blocks)
    while high - low > 1:
        middle = (low + high) // 2
        block = index.blocks[middle]
        is_before = (block[0] ^ _SIGN, block[1] ^ _SIGN) <= (side.high ^ _SIGN, side.low ^ _SIGN)
        low, high = (middle, high) if is_before else (low, middle)
    return low


@step
def _may_have(firsts: Bytes, lasts: Bytes, text: Bytes, fold: int) -> bool:
    """By the text's two ends, in a loop without branches, which the compiler can vectorise."""
    first, last, case = np.uint8(text[0] | fold), np.uint8(text[-1] | fold), np.uint8(fold)
    has = False
    for at in range(len(lasts)):
        has |= (np.uint8(firsts[at] | case) == first) & (np.uint8(lasts[at] | case) == last)
    return has


@step
def _has(view: Bytes, text: Bytes, ignores_case: bool) -> bool:
    fold = 32 if ignores_case else 0  # folds more than letters, which only lets more through
    for block in range(0, len(view) - len(text) + 1, _BLOCK_BYTES):
        lasts = view[block + len(text) - 1 :][:_BLOCK_BYTES]
        for start in range(block, block + len(lasts) * _may_have(view[block:], lasts, text, fold)):
            same = 0
            while same < len(text) and view[start + same] | fold == text[same] | fold:
                same += 1
            if same == len(text):
                return True
    return False


@step
def _passes(
    index: Index, gate: Record, piece: Record, kind: int, text: Bytes, sides: Records
) -> bool:
    if not (gate.kinds >> kind & 1 and gate.senders >> piece.from_client & 1):
        return False
    at = piece.start + piece.repeated + gate.lead_at
    if gate.lead_at >= 0 and (at >= piece.end or text[at] | 32 != gate.lead | 32):
        return False
    if gate.service and gate.service != _SERVICES[piece.service]:
        return False
    if gate.needs_established and not piece.is_established:
        return False
    if gate.needs_opening and kind == TURN and not 0 < piece.opening < piece.size - piece.repeated:
        return False  # its packets have been tried, or it does not begin a turn
    if not (
        _is_in(index, gate.dst_port, piece.dst_port)
        and _is_in(index, gate.src_port, piece.src_port)
        and _is_in(index, gate.size, piece.size)
        and _is_in(index, gate.protocol, piece.protocol)
        and _is_in(index, gate.flags, piece.flags)
    ):
        return False
    for content in index.contents[gate.contents : gate.contents + gate.content_count]:
        start = piece.start + (piece.repeated if content.is_anchored else 0)
        view = text[start : piece.end][content.offset : content.end]
        if not _has(view, index.texts[content.start :][: content.size], content.ignores_case):
            return False
    return _is_in(index, gate.src, _block_of(index, sides[piece.side])) and _is_in(
        index, gate.dst, _block_of(index, sides[piece.side ^ 1])
    )


@step
def _kind_of(piece: Record) -> int:
    if piece.protocol != TCP:
        return UDP_PACKET if piece.protocol == UDP else OTHER_PACKET
    return TURN if piece.is_turn else TCP_PACKET if piece.end > piece.start else BARE_TCP_PACKET


@step
def _list_for(index: Index, way: int, piece: Record, kind: int, sides: Records) -> int:
    """The list that a piece brings up in one of the ways, or -1."""
    if way < 2:
        return int(index.by_port[kind, way, piece.dst_port if way else piece.src_port])
    if way < _WAYS:
        return kind if way == 2 else int(index.by_service[kind, _SERVICES[piece.service]])
    if way == _WAYS:
        return FIRST_PACKETS
    return int(index.by_block[_block_of(index, sides[piece.side ^ way & 1])])


@kernel
def pair(
    index: Index, pieces: Records, text: Bytes, sides: Records, finds: Numbers, pairs: Numbers
) -> tuple[int, int]:
    """Return how many of the finds there was room for, and how many pairs they gave.

    A find has a piece's number in its upper half, and a list's or ALL_WAYS in the lower. A pair has
    a piece's number and a rule's.
    """
    count = 0
    for done in range(len(finds)):
        if count + 2 * len(index.gates) + 1 > len(pairs):
            return done, count
        number, given = finds[done] >> 32, finds[done] & LOWER
        piece = pieces[number]
        kind = _kind_of(piece)
        ways = _WAYS_OF_A_FIRST_PACKET if piece.is_first and not piece.is_turn else _WAYS
        for way in range(ways if given == ALL_WAYS else 1):
            listed = _list_for(index, way, piece, kind, sides) if given == ALL_WAYS else given
            for at in range(index.starts[listed], index.starts[listed + 1] if listed >= 0 else 0):
                if _passes(index, index.gates[index.rules[at]], piece, kind, text, sides):
                    pairs[count] = number << 32 | index.rules[at]
                    count += 1
        if given == ALL_WAYS and is_message(piece):
            pairs[count] = number << 32 | MESSAGE
            count += 1
    return len(finds), count
