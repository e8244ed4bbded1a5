"""The kernel that pairs each packet and turn with the few rules that could match it.

It calls nothing outside this file and the capture's kernels, whose changes renew Numba's cache.
"""

import numpy as np

from vedette.readers.capture.kernels.jit import Bytes, Numbers, Record, Records, kernel, step
from vedette.readers.capture.kernels.packet import TCP, UDP
from vedette.readers.capture.kernels.payloads import SERVICE_NAMES, is_message
from vedette.rules.suricata.index import (
    FIRST_PACKETS,
    OTHER_PACKET,
    SERVICES,
    TCP_PACKET,
    TURN,
    UDP_PACKET,
    Index,
)

MESSAGE = (1 << 32) - 1  # in place of a rule: the piece is to be parsed
_SIGN = -(1 << 63)  # flipped, so that the halves of addresses compare as unsigned
_SERVICE_NUMBERS = np.array([0, *(SERVICE_NAMES.index(name) for name in SERVICES)])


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
def _has(view: Bytes, text: Bytes, ignores_case: bool) -> bool:
    fold = 32 if ignores_case else 0  # folds more than letters, which only lets more through
    for start in range(len(view) - len(text) + 1):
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
    if gate.service and _SERVICE_NUMBERS[gate.service] != piece.service:
        return False
    if gate.needs_established and not piece.is_established:
        return False
    if gate.needs_opening and kind == TURN and not 0 < piece.opening < piece.size - piece.repeated:
        return False  # its packets have been tried, or it does not begin a turn
    if gate.waits_for_turn and kind == TCP_PACKET and piece.end > piece.start:
        return False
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


@kernel
def pair(
    index: Index,
    pieces: Records,
    first: int,
    text: Bytes,
    sides: Records,
    finds: Numbers,
    pairs: Numbers,
) -> tuple[int, int]:
    """Return the piece at which `pairs` was full, or their end, and how many pairs there are.

    A find has a piece's number in its upper half and a list's in the lower; a pair, a rule's.
    """
    count = find = 0
    for number in range(first, len(pieces)):
        if count + 2 * len(index.gates) + 1 > len(pairs):
            return number, count
        piece = pieces[number]
        kind = TCP_PACKET if piece.protocol == TCP else UDP_PACKET
        kind = TURN if piece.is_turn else kind if piece.protocol in (TCP, UDP) else OTHER_PACKET
        usual, source = 6 if piece.is_first and not piece.is_turn else 3, 0
        while find < len(finds) and finds[find] >> 32 < number:
            find += 1
        while source < usual or (find < len(finds) and finds[find] >> 32 == number):
            if source >= usual:
                listed = finds[find] & MESSAGE
                find += 1
            elif source < 2:
                listed = index.by_port[kind, source, piece.dst_port if source else piece.src_port]
            elif source < 4:
                listed = kind if source == 2 else FIRST_PACKETS
            else:
                listed = index.by_block[_block_of(index, sides[piece.side ^ source & 1])]
            source += 1
            if listed >= 0:
                for rule in index.rules[index.starts[listed] : index.starts[listed + 1]]:
                    if _passes(index, index.gates[rule], piece, kind, text, sides):
                        pairs[count] = number << 32 | rule
                        count += 1
        if is_message(piece):
            pairs[count] = number << 32 | MESSAGE
            count += 1
    return len(pieces), count
