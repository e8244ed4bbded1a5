"""HTTP/1 heads. Bodies are stepped over by their length or their chunks.

A request's text: method, target, host, user agent, referrer, Basic or NTLM credentials.
A response's text: content type; its code is the status. Detail: the declared length.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    ANYTHING,
    CHUNK_SIZE,
    HTTP,
    NEED_MORE,
    NOT_MINE,
    Output,
    finish,
    put_field,
    put_text,
    set_role,
)
from vedette.readers.capture.kernels.wire import (
    CR,
    LF,
    SPACE,
    find,
    literal,
    may_start_with,
    number,
    starts_with,
    trimmed,
    u8,
)

_VERSION, _HEAD, _BASIC, _CHUNKED = map(literal, ("http/1.", "head ", "basic ", "chunked"))
_HOST, _USER_AGENT, _REFERRER = map(literal, ("host:", "user-agent:", "referer:"))
_LENGTH, _TYPE = literal("content-length:"), literal("content-type:")
_ENCODING, _AUTHORIZATION = literal("transfer-encoding:"), literal("authorization:")
# Under Negotiate, "Tl" opens a bare NTLM message and "o" a wrapped one; "Y" would be a ticket.
_NTLM, _BARE_NTLM, _WRAPPED_NTLM = map(literal, ("ntlm ", "negotiate tl", "negotiate o"))
_MAX_METHOD, _MAX_CHUNK_LINE = 20, 256


@step
def _method_size(view: Bytes) -> int:
    """How long the method is that the view starts with; all of it if that may yet be one."""
    size = 0
    while size < _MAX_METHOD and (65 <= u8(view, size) <= 90 or u8(view, size) == 45):
        size += 1
    if size == len(view) or (size >= 3 and u8(view, size) == SPACE):
        return size
    return 0


@step
def _head_end(view: Bytes, at: int) -> int:
    """The position after the empty line that follows the line ending at `at`, or 0."""
    while at < len(view):
        at += 2 if u8(view, at + 1) == CR else 1
        if u8(view, at) == LF:
            return at + 1
        at = find(view, LF, at)
    return 0


@step
def read_http(
    view: Bytes, is_last: bool, out: Output, flow: Record, reader: Record, peer: Record
) -> int:
    is_reply = may_start_with(view, _VERSION)
    method = 0 if is_reply else _method_size(view)
    if not is_reply and not method:
        return NOT_MINE
    line_end = find(view, LF, 0)
    line = trimmed(view[:line_end])
    target = trimmed(line[method:])
    if is_reply:
        is_sound = starts_with(line, _VERSION) and 100 <= number(line[9:], 10) <= 999
    elif len(target) > 9 and starts_with(target[len(target) - 8 :], _VERSION):
        is_sound, target = True, trimmed(target[: len(target) - 8])
    else:  # a request line that the capture cut, or longer than can be held
        is_sound = is_last and line_end == len(view) and u8(target, 0) == 47
        target = target[: find(target, SPACE, 0)]
    if not is_sound:
        return NEED_MORE if line_end == len(view) and not is_last else NOT_MINE
    end = _head_end(view, line_end)
    if not end and not is_last:
        return NEED_MORE
    if not set_role(flow, reader, not is_reply):
        return NOT_MINE

    head = view[: end or len(view)]
    host = agent = referrer = content_type = credentials = view[:0]
    length, is_chunked = -1, False
    while line_end < len(head):
        start, line_end = line_end + 1, find(head, LF, line_end + 1)
        header = head[start:line_end]
        value = trimmed(header[find(header, 58, 0) + 1 :])
        if starts_with(header, _HOST):
            host = value
        elif starts_with(header, _USER_AGENT):
            agent = value
        elif starts_with(header, _REFERRER):
            referrer = value
        elif starts_with(header, _TYPE):
            content_type = value
        elif starts_with(header, _LENGTH):
            length = number(value, 10)
        elif starts_with(header, _ENCODING):
            is_chunked = starts_with(value[max(len(value) - len(_CHUNKED), 0) :], _CHUNKED)
        elif starts_with(header, _AUTHORIZATION):
            for scheme in (_BASIC, _NTLM, _BARE_NTLM, _WRAPPED_NTLM):
                if starts_with(value, scheme):
                    credentials = value

    has_body = True
    if is_reply:
        status = number(line[9:], 10)
        if status < 200 and status != 101:  # the real answer is still to come
            return len(head)
        put_text(out, content_type)
        message = finish(out, flow, reader, HTTP, True)
        message.code = status
        has_body = status not in (101, 204, 304)
        if reader.is_adrift and reader.time >= peer.time:  # then it answers the latest request
            reader.exchanges, reader.is_adrift = max(reader.exchanges, peer.exchanges - 1), False
        if reader.exchanges < peer.exchanges and not reader.is_adrift:
            reader.exchanges += 1
            message.key = reader.exchanges
            has_body = has_body and not peer.marks >> (reader.exchanges & 63) & 1
    else:
        for field in (line[:method], target, host, agent, referrer):
            put_field(out, field)
        put_text(out, credentials)
        message = finish(out, flow, reader, HTTP, False)
        reader.exchanges += 1
        message.key = reader.exchanges
        head_bit = 1 << (reader.exchanges & 63)  # marks which of the last 64 requests were HEAD
        reader.marks = (
            reader.marks | head_bit if starts_with(line, _HEAD) else reader.marks & ~head_bit
        )
    message.detail = length
    if has_body and is_chunked and end:
        reader.mode = CHUNK_SIZE
        return end
    return len(head) + (max(length, 0) if has_body and end else 0)


@step
def read_chunk_size(view: Bytes, reader: Record) -> int:
    line_end = find(view[:_MAX_CHUNK_LINE], LF, 0)
    size = number(view, 16)
    if size < 0 or line_end == _MAX_CHUNK_LINE:
        return NOT_MINE
    if line_end == len(view):
        return NEED_MORE
    if size == 0:
        reader.mode = ANYTHING
        return line_end + 1
    return line_end + 1 + size + 2
