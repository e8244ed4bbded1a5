"""SSH logins, as far as sizes show them.

Once keys are exchanged, the server first accepts the login service. That answer's size is the
yardstick, whatever the cipher: a refusal is as large or a little larger, and only a success, or
the session after one, is smaller.

The request is the client's banner. The reply's code is 1 for success, 0 for failure and -1 when
the outcome cannot be told; its detail is the number of refusals.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    IGNORED,
    NEED_MORE,
    NOT_MINE,
    SSH,
    SSH_ENCRYPTED,
    SSH_PLAIN,
    Output,
    finish,
    put_text,
)
from vedette.readers.capture.kernels.wire import LF, find, literal, trimmed, u8, u32

BANNER = literal("ssh-")
_NEW_KEYS = 21
_MAX_BANNER, _MAX_PACKET = 255, 35_000
_LARGEST_ACCEPT = 100  # 17 bytes, padded, with the longest MAC
_LARGEST_REFUSAL = 64  # beyond the yardstick: room for the list of methods that remain
_LARGEST_NOTICE = 16_384  # a server that says more than this has let the client in
SUCCESS, FAILURE, UNKNOWN = 1, 0, -1


@step
def read_banner(view: Bytes, out: Output, flow: Record, reader: Record) -> int:
    end = find(view[:_MAX_BANNER], LF, 0)
    if end == _MAX_BANNER:
        return NOT_MINE
    if end == len(view):
        return NEED_MORE
    reader.mode, reader.is_client = SSH_PLAIN, reader.from_origin
    reader.exchanges = reader.marks = 0
    flow.service = flow.service or SSH
    if reader.is_client:
        put_text(out, trimmed(view[:end]))
        finish(out, flow, reader, SSH, False)
    return end + 1


@step
def read_plain_packet(view: Bytes, reader: Record) -> int:
    if len(view) < 6:
        return NEED_MORE
    if u32(view, 0) > _MAX_PACKET:
        reader.mode = IGNORED
    elif u8(view, 5) == _NEW_KEYS:
        reader.mode = SSH_ENCRYPTED
    return 4 + u32(view, 0)


@step
def conclude(out: Output, flow: Record, server: Record, client: Record, outcome: int) -> None:
    # Clients open with a request for the list of methods, which is refused but is no guess.
    refusals = max(server.exchanges - 1, 0)
    if outcome == FAILURE and server.exchanges:
        refusals = max(refusals, 1)
    if outcome == SUCCESS or server.exchanges:
        message = finish(out, flow, server, SSH, True)
        message.code, message.detail = outcome, refusals
    server.mode = client.mode = IGNORED


@step
def read_encrypted(size: int, out: Output, flow: Record, reader: Record, peer: Record) -> int:
    """The server's `marks` is the yardstick; the client's counts the server's other bytes."""
    if reader.is_client:
        reader.has_spoken = True
        return size
    is_answer, peer.has_spoken = peer.has_spoken, False
    if not reader.marks:
        if is_answer and size <= _LARGEST_ACCEPT:
            reader.marks = size
        elif is_answer:  # the server's list of extensions, which came late
            peer.has_spoken = True
        return size
    if is_answer and reader.marks <= size <= reader.marks + _LARGEST_REFUSAL:
        reader.exchanges += 1
        return size
    peer.marks += size
    peer.has_spoken = is_answer  # a notice may come before the answer itself
    if size < reader.marks or peer.marks > _LARGEST_NOTICE:
        conclude(out, flow, reader, peer, SUCCESS)
    return size
