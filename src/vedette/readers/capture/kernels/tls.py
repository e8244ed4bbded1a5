"""TLS hellos.

A client's text: server name, the JA3 string, signature algorithms. Its code is the highest version
offered, and its detail the first and last byte of the first ALPN value. A server's code is the
version chosen.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, slicer, step
from vedette.readers.capture.kernels.messages import (
    FIELD,
    IGNORED,
    NEED_MORE,
    NOT_MINE,
    TLS,
    Output,
    finish,
    put,
    put_field,
    set_role,
)
from vedette.readers.capture.kernels.text import put_number
from vedette.readers.capture.kernels.wire import copy, u8, u16, u32

HANDSHAKE = 22
_CLIENT_HELLO, _SERVER_HELLO = 1, 2
_SERVER_NAME, _GROUPS, _POINT_FORMATS, _SIGNATURES, _ALPN, _VERSIONS = 0, 10, 11, 13, 16, 43
_COMMA, _DASH = 44, 45


@step
def _is_grease(value: int) -> bool:
    return value & 0x0F0F == 0x0A0A and value >> 8 == value & 0xFF


@step
def _put_values(out: Output, view: Bytes, width: int, has_bodies: bool) -> None:
    """Write a list's values, or the types of a list of extensions, with dashes between them."""
    at, is_first = 0, True
    while at + width <= len(view):
        value = u16(view, at) if width == 2 else u8(view, at)
        if not _is_grease(value):
            if not is_first:
                put(out, _DASH)
            put_number(out, value)
            is_first = False
        at += 4 + u16(view, at + 2) if has_bodies else width


@step
def _extension_span(extensions: Bytes, wanted: int) -> tuple[int, int]:
    at = 0
    while at + 4 <= len(extensions):
        end = at + 4 + u16(extensions, at + 2)
        if u16(extensions, at) == wanted:
            return at + 4, end
        at = end
    return 0, 0


@slicer
def _extension(extensions: Bytes, wanted: int) -> Bytes:
    start, end = _extension_span(extensions, wanted)
    return extensions[start:end]


@step
def _read_hello(hello: Bytes, is_whole: bool, out: Output, flow: Record, reader: Record) -> None:
    version, at = u16(hello, 4), 39 + u8(hello, 38)
    if u8(hello, 0) == _SERVER_HELLO:
        chosen = u16(_extension(hello[at + 5 :], _VERSIONS), 0)
        finish(out, flow, reader, TLS, True).code = chosen or version
        return
    ciphers = hello[at + 2 : at + 2 + u16(hello, at)]
    at += 2 + len(ciphers)
    extensions = hello[at + 3 + u8(hello, at) :]
    names = _extension(extensions, _SERVER_NAME)
    put_field(out, names[5 : 5 + u16(names, 3)])
    if is_whole:  # part of a hello would give a wrong fingerprint
        put_number(out, version)
        for values, width, has_bodies in (
            (ciphers, 2, False),
            (extensions, 2, True),
            (_extension(extensions, _GROUPS)[2:], 2, False),
            (_extension(extensions, _POINT_FORMATS)[1:], 1, False),
        ):
            put(out, _COMMA)
            _put_values(out, values, width, has_bodies)
        put(out, FIELD)
        _put_values(out, _extension(extensions, _SIGNATURES)[2:], 2, False)
    message = finish(out, flow, reader, TLS, False)
    offered, highest = _extension(extensions, _VERSIONS), 0
    for at in range(1, len(offered), 2):
        highest = highest if _is_grease(u16(offered, at)) else max(highest, u16(offered, at))
    message.code = highest or version
    protocols = _extension(extensions, _ALPN)
    if u8(protocols, 2):
        message.detail = u8(protocols, 3) << 8 | u8(protocols, 2 + u8(protocols, 2))


@step
def read_tls(
    view: Bytes, is_last: bool, scratch: Bytes, out: Output, flow: Record, reader: Record
) -> int:
    """A hello may be split over records as well as over segments, so gather it first."""
    if (len(view) > 1 and u8(view, 1) != 3) or u8(view, 2) > 4:
        return NOT_MINE
    if len(view) > 5 and u8(view, 5) not in (_CLIENT_HELLO, _SERVER_HELLO):
        return NOT_MINE
    at = size = 0
    needed = len(scratch)
    while size < needed and u8(view, at) == HANDSHAKE:
        size += copy(scratch[size:], view[at + 5 : at + 5 + u16(view, at + 3)])
        at += 5 + u16(view, at + 3)
        if size >= 4:
            needed = 4 + (u32(scratch, 0) & 0xFFFFFF)
    hello = scratch[: min(size, needed)]
    if size >= 6 and (u8(hello, 1) or u8(hello, 4) != 3):
        return NOT_MINE
    if size < needed and at >= len(view) and not is_last:
        return NEED_MORE
    if len(hello) < 40 or not set_role(flow, reader, u8(hello, 0) == _CLIENT_HELLO):
        return NOT_MINE
    _read_hello(hello, size >= needed, out, flow, reader)
    reader.mode = IGNORED
    return len(view)
