"""Connection-oriented DCE/RPC: where its packets end, and how much of each says anything."""

from vedette.readers.capture.kernels.jit import Bytes, step
from vedette.readers.capture.kernels.wire import ordered16, u8, u16, u32

REQUEST, RESPONSE, FAULT, BIND, ALTER_CONTEXT, AUTH3 = 0, 2, 3, 11, 14, 16
LITTLE_ENDIAN = 0x10000000
_HEADER_BYTES, _LAST_TYPE, _FIRST_FRAGMENT = 16, 19, 1
_FROM_SERVER = (RESPONSE, FAULT, 12, 13, 15, 17)  # and the answers to binds, and shutdown
_REPLY_BYTES = 512  # enough for a status, or for the endpoint mapper's answer


@step
def packet_size(view: Bytes) -> int:
    return ordered16(view, 8, u8(view, 4) == 0)


@step
def is_packet(view: Bytes, is_expected: bool) -> bool:
    """A big-endian header is mostly zeros, so by itself it convinces only in a bind."""
    if u16(view, 0) >> 1 != 0x0280 or u8(view, 2) > _LAST_TYPE or packet_size(view) < _HEADER_BYTES:
        return False
    order = u32(view, 4)
    return order == LITTLE_ENDIAN or (order == 0 and (is_expected or u8(view, 2) == BIND))


@step
def is_from_server(view: Bytes) -> bool:
    return u8(view, 2) in _FROM_SERVER


@step
def bytes_wanted(view: Bytes) -> int:
    """Later fragments only carry on a call's arguments."""
    kind = u8(view, 2)
    if not u8(view, 3) & _FIRST_FRAGMENT:
        return 0
    if kind in (RESPONSE, FAULT):
        return min(packet_size(view), _REPLY_BYTES)
    return packet_size(view) if kind in (REQUEST, BIND, ALTER_CONTEXT, AUTH3) else 0
