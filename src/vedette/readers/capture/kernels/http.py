"""HTTP/1 heads and the start of requests' bodies. The rest is stepped over, by length or chunks.

A request's text: method, target, host, user agent, referrer, Basic or NTLM credentials.
A response's text: content type; its code is the status. Detail: the declared length.
A request may be followed by pieces with its key, whose code says what their text is.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    ANYTHING,
    CHUNK_SIZE,
    HTTP,
    ITEM,
    NEED_MORE,
    NOT_MINE,
    Output,
    finish,
    put,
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
HEADERS_PIECE, BODY_PIECE = 1, 2
_BODY_BYTES, _SNIFFED_BYTES = 4096, 32
_PROXY_AUTHORIZATION, _GMT = literal("proxy-auth"), literal("gmt")
_ODD_ESCAPES = tuple(int.from_bytes(code.encode()) for code in "00 0a 20 25 27 28 2e 3c 60".split())


@step
def _has_syntax(value: Bytes) -> bool:
    """Whether a header could inject anything. Nearly all cannot, and are not worth keeping."""
    spaces = 0
    for at in range(len(value)):
        byte = value[at]
        if byte > 62 and byte != 96 and byte != 123 and byte != 124:  # ` { |
            continue
        if byte == 39 or byte == 60 or byte > 62 or byte == 36 or byte == 40:  # ' < $ (
            return True
        after = u8(value, at + 1)
        if byte == after and (byte == 46 or byte == 38):  # .. &&
            return True
        if byte == SPACE and (after == 45 or after == 47):  # a command's flag or path
            return True
        if byte == 37 and (after << 8 | u8(value, at + 2) | 32) in _ODD_ESCAPES:
            return True
        # Words with spaces between them, other than the items of a list or a date's six.
        if byte == 59 or byte == 44:
            spaces = -1
        elif byte == SPACE or byte == 43:
            spaces += 1
        elif byte == 61 and spaces >= 2:  # =
            return True
    return spaces >= 2 and not starts_with(value[max(len(value) - len(_GMT), 0) :], _GMT)


@step
def _finish_piece(out: Output, flow: Record, reader: Record, kind: int) -> None:
    piece = finish(out, flow, reader, HTTP, False)
    piece.key, piece.code = reader.exchanges, kind


@step
def _put_odd_headers(head: Bytes, out: Output, flow: Record, reader: Record) -> None:
    line_end, found = find(head, LF, 0), 0
    while line_end < len(head):
        start, line_end = line_end + 1, find(head, LF, line_end + 1)
        header = trimmed(head[start:line_end])
        if _is_other(header) and _has_syntax(trimmed(header[find(header, 58, 0) + 1 :])):
            if found:
                put(out, ITEM)
            put_text(out, header)
            found += 1
    if found:
        _finish_piece(out, flow, reader, HEADERS_PIECE)


@step
def _is_other(header: Bytes) -> bool:
    return not (
        starts_with(header, _USER_AGENT)
        or starts_with(header, _REFERRER)
        or starts_with(header, _HOST)
        or starts_with(header, _AUTHORIZATION)
        or starts_with(header, _PROXY_AUTHORIZATION)
    )


@step
def read_body(view: Bytes, out: Output, flow: Record, reader: Record, peer: Record) -> None:
    """Hand on the next bytes of a request's body, if it is text and has no answer yet."""
    if reader.body_room == _BODY_BYTES:
        for byte in view[:_SNIFFED_BYTES]:
            if byte < 9 or 13 < byte < SPACE:
                reader.body_room = 0
    size = min(len(view), reader.body_room)
    if size and peer.exchanges < reader.exchanges:
        put_text(out, view[:size])
        _finish_piece(out, flow, reader, BODY_PIECE)
        reader.body_room -= size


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
    reader.body_room = 0
    if not is_reply and not out.flows_only:
        _put_odd_headers(head, out, flow, reader)
        reader.body_room = _BODY_BYTES if is_chunked or length > 0 else 0
    if has_body and is_chunked and end:
        reader.mode = CHUNK_SIZE
        return end
    if reader.body_room and end:
        read_body(view[end : end + max(length, 0)], out, flow, reader, peer)
    return len(head) + (max(length, 0) if has_body and end else 0)


@step
def read_chunk_size(view: Bytes, out: Output, flow: Record, reader: Record, peer: Record) -> int:
    line_end = find(view[:_MAX_CHUNK_LINE], LF, 0)
    size = number(view, 16)
    if size < 0 or line_end == _MAX_CHUNK_LINE:
        return NOT_MINE
    if line_end == len(view):
        return NEED_MORE
    if size == 0:
        reader.mode, reader.body_room = ANYTHING, 0
        return line_end + 1
    if reader.body_room:
        read_body(view[line_end + 1 : line_end + 1 + size], out, flow, reader, peer)
    return line_end + 1 + size + 2
