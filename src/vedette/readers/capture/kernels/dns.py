"""DNS messages, on any port. Text: name, answers. Key: id. Code: type. Detail: rcode."""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    DNS,
    FIELD,
    ITEM,
    NEED_MORE,
    NOT_MINE,
    Output,
    finish,
    put,
    put_text,
    set_role,
)
from vedette.readers.capture.kernels.text import put_address
from vedette.readers.capture.kernels.wire import IPV4_MAPPED, u8, u16, u32, u64

_HEADER, _MAX_NAME, _MAX_ANSWERS, _MAX_JUMPS = 12, 255, 32, 32
_A, _AAAA, _MX, _TXT, _SRV = 1, 28, 15, 16, 33
_NAME_TYPES = (2, 5, 12, _MX, _SRV)


@step
def _name_end(view: Bytes, at: int) -> int:
    """Where the name at `at` ends, or -1 if it is no name."""
    limit = min(len(view), at + _MAX_NAME)
    while at < limit:
        size = u8(view, at)
        if size == 0 or size >= 0xC0:
            return at + (2 if size else 1)
        if size > 63:
            break
        at += 1 + size
    return -1


@step
def _put_name(out: Output, view: Bytes, at: int) -> None:
    written = jumps = 0
    while u8(view, at) and jumps < _MAX_JUMPS:
        size = u8(view, at)
        if size >= 0xC0:
            at, jumps = u16(view, at) & 0x3FFF, jumps + 1
            continue
        if size > 63 or written + size > _MAX_NAME:
            return
        if written:
            put(out, 46)
        put_text(out, view[at + 1 : at + 1 + size])
        at, written = at + 1 + size, written + 1 + size


@step
def _put_answers(out: Output, view: Bytes, at: int) -> None:
    written = 0
    for _ in range(min(u16(view, 6), _MAX_ANSWERS)):
        at = _name_end(view, at)
        if at < 0 or at + 10 + u16(view, at + 8) > len(view):
            return
        kind, size, start = u16(view, at), u16(view, at + 8), at + 10
        at = start + size
        is_address = (kind, size) in ((_A, 4), (_AAAA, 16))
        if not (is_address or kind in _NAME_TYPES or kind == _TXT):
            continue
        if written:
            put(out, ITEM)
        written += 1
        if is_address and kind == _A:
            put_address(out, 0, IPV4_MAPPED | u32(view, start))
        elif is_address:
            put_address(out, u64(view, start), u64(view, start + 8))
        elif kind == _TXT:
            while start < at:
                put_text(out, view[start + 1 : min(start + 1 + u8(view, start), at)])
                start += 1 + u8(view, start)
        else:
            _put_name(out, view, start + (2 if kind == _MX else 6 if kind == _SRV else 0))


@step
def _has_plain_header(view: Bytes) -> bool:
    """A plain query or its answer, with one question: the test for ports other than DNS's own."""
    is_plain = u16(view, 4) == 1 and u16(view, 2) & 0x7840 == 0
    if u8(view, 2) & 0x80:
        return is_plain and u8(view, 6) | u8(view, 8) | u8(view, 10) == 0
    return is_plain and u32(view, 6) == 0 and u16(view, 10) <= 2


@step
def read_dns(view: Bytes, is_expected: bool, out: Output, flow: Record, reader: Record) -> bool:
    is_reply, questions = u8(view, 2) >= 0x80, u16(view, 4)
    if len(view) < _HEADER or not (is_expected or _has_plain_header(view)):
        return False
    name_end = _name_end(view, _HEADER)  # a multicast answer has no question: take its own name
    if name_end < 0 or name_end + 4 > len(view) or questions > 64 or not (questions or is_reply):
        return False
    if u16(view, name_end + 2) & 0x7FFF not in (1, 3, 254, 255):  # the class
        return False
    if not is_expected and (name_end < _HEADER + 3 or u16(view, name_end) == 0):
        return False
    at = _HEADER
    for _ in range(questions):
        at = _name_end(view, at) + 4
        if at < _HEADER:
            return False
    _put_name(out, view, _HEADER)
    put(out, FIELD)
    if is_reply:
        _put_answers(out, view, at)
    # An announcement answers nobody, so its sender stays the source.
    message = finish(out, flow, reader, DNS, is_reply and questions > 0)
    message.key, message.code = u16(view, 0), u16(view, name_end)
    message.detail = u8(view, 3) & 15 if is_reply else -1
    if questions and not is_reply:
        set_role(flow, reader, True)
    return True


@step
def read_dns_stream(
    view: Bytes, is_last: bool, is_expected: bool, out: Output, flow: Record, reader: Record
) -> int:
    """Over TCP, each message follows its length."""
    end = 2 + u16(view, 0)
    if len(view) < end and not is_last:
        is_plausible = is_expected or (len(view) >= 2 + _HEADER and _has_plain_header(view[2:]))
        return NEED_MORE if is_plausible else NOT_MINE
    return end if read_dns(view[2:end], is_expected, out, flow, reader) else NOT_MINE
