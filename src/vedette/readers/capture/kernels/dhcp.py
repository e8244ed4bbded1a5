"""DHCP messages. Text: the client's address, its host name. Code: its hardware address."""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import DHCP, FIELD, Output, finish, put, put_text
from vedette.readers.capture.kernels.text import put_address
from vedette.readers.capture.kernels.wire import IPV4_MAPPED, find, u8, u16, u32

_COOKIE, _OPTIONS = 0x63825363, 240
_PAD, _HOST_NAME, _REQUESTED, _TYPE, _END = 0, 12, 50, 53, 255
_REQUEST, _ACKNOWLEDGE, _INFORM = 3, 5, 8


@step
def read_dhcp(view: Bytes, out: Output, flow: Record, reader: Record) -> bool:
    if u8(view, 0) not in (1, 2) or u8(view, 2) != 6 or u32(view, _OPTIONS - 4) != _COOKIE:
        return False
    at, kind, address, name = _OPTIONS, 0, u32(view, 16) or u32(view, 12), view[:0]
    while at < len(view) and u8(view, at) != _END:
        option, value = u8(view, at), view[at + 2 : at + 2 + u8(view, at + 1)]
        if option == _HOST_NAME:
            name = value[: find(value, 0, 0)]
        elif option == _REQUESTED:
            address = address or u32(value, 0)
        elif option == _TYPE:
            kind = u8(value, 0)
        at += 1 if option == _PAD else 2 + len(value)
    if address and kind in (_REQUEST, _ACKNOWLEDGE, _INFORM):  # an offer is not yet a lease
        put_address(out, 0, IPV4_MAPPED | address)
    put(out, FIELD)
    put_text(out, name)
    finish(out, flow, reader, DHCP, False).code = u16(view, 28) << 32 | u32(view, 30)
    return True
