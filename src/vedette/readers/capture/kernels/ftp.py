"""FTP logins. A request's text is the user name; a reply's code is 1 for success and 0 for failure.

Passwords are never written.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    FTP,
    FTP_LINES,
    NEED_MORE,
    NOT_MINE,
    Output,
    finish,
    put_text,
    set_role,
)
from vedette.readers.capture.kernels.tls import HANDSHAKE
from vedette.readers.capture.kernels.wire import (
    LF,
    SPACE,
    find,
    literal,
    number,
    starts_with,
    trimmed,
    u8,
)

GREETING, USER = literal("220"), literal("user ")
_PASSWORD = literal("pass")
_LOGGED_IN, _NEEDS_PASSWORD, _REFUSALS = 230, 331, (430, 530)


@step
def read_ftp(view: Bytes, out: Output, flow: Record, reader: Record, peer: Record) -> int:
    """The client's `exchanges` counts logins begun, and the server's those decided.

    The server's `marks` is its last code, which is enough when only its side was captured.
    """
    if u8(view, 0) == HANDSHAKE:  # after AUTH TLS
        return NOT_MINE
    end = find(view, LF, 0)
    if end == len(view):
        return NEED_MORE
    line = trimmed(view[:end])
    if starts_with(line, USER) and set_role(flow, reader, True):
        reader.mode = peer.mode = FTP_LINES
        reader.is_client = True
        if not reader.has_spoken:  # otherwise this name replaces one that got no password
            reader.exchanges += 1
        reader.has_spoken = True
        put_text(out, trimmed(line[len(USER) :]))
        finish(out, flow, reader, FTP, False).key = reader.exchanges
    elif reader.is_client:
        if starts_with(line, _PASSWORD) and u8(line, 4) <= SPACE:
            reader.exchanges += not reader.has_spoken
            reader.has_spoken = False
    elif u8(line, 3) <= SPACE:
        code = number(line, 10)
        is_pending = reader.exchanges < peer.exchanges or reader.marks == _NEEDS_PASSWORD
        reader.marks = code
        if is_pending and (code == _LOGGED_IN or code in _REFUSALS):
            reader.exchanges += 1
            peer.has_spoken = peer.has_spoken and reader.exchanges < peer.exchanges
            message = finish(out, flow, reader, FTP, True)
            message.key, message.code = reader.exchanges, code == _LOGGED_IN
            message.detail = code != _LOGGED_IN
    return end + 1
