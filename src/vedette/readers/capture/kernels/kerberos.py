"""Requests to a Kerberos key server, and its answers (RFC 4120).

Text: the client's name, the service's name. Code: the message type. Detail: an error's code, or the
cipher of the ticket that was granted. Nothing that is encrypted is written.
"""

from vedette.readers.capture.kernels.der import SEQUENCE, after, inside, member, small_number
from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    FIELD,
    KERBEROS,
    Output,
    finish,
    put,
    put_text,
    set_role,
)
from vedette.readers.capture.kernels.wire import u8, u32

AS_REQUEST, AS_REPLY, TGS_REQUEST, TGS_REPLY, ERROR = 10, 11, 12, 13, 30
_APPLICATION, _VERSION_5, _SLASH, _LONGEST_NAME = 0x60, 0x03020105, 47, 512


@step
def is_message(view: Bytes) -> bool:
    kind = u8(view, 0) - _APPLICATION
    if kind != ERROR and not AS_REQUEST <= kind <= TGS_REPLY:
        return False
    top = inside(view, 0)
    return u8(view, top) == SEQUENCE and u32(view, inside(view, top) + 1) == _VERSION_5


@step
def _put_name(out: Output, view: Bytes, principal: int) -> None:
    parts = member(view, principal, 1)
    at = first = inside(view, parts)
    name = view[: min(after(view, parts), first + _LONGEST_NAME)]
    while at < len(name):
        if at > first:
            put(out, _SLASH)
        start, at = inside(name, at), after(name, at)
        put_text(out, name[start:at])


@step
def read_kerberos(view: Bytes, out: Output, flow: Record, reader: Record) -> None:
    kind, top = u8(view, 0) - _APPLICATION, inside(view, 0)
    is_reply = kind not in (AS_REQUEST, TGS_REQUEST)
    if not set_role(flow, reader, not is_reply):
        return
    flow.service = KERBEROS
    if out.flows_only:
        return
    if kind == ERROR:
        client, service, number = (top, 8), (top, 10), member(view, top, 6)
    elif is_reply:
        ticket = inside(view, member(view, top, 5))
        client, service, number = (top, 4), (ticket, 2), member(view, member(view, ticket, 3), 0)
    else:
        body = member(view, top, 4)
        client, service, number = (body, 1), (body, 3), len(view)
    for holder, tag in (client, service):
        _put_name(out, view, member(view, holder, tag))
        put(out, FIELD)
    message = finish(out, flow, reader, KERBEROS, is_reply)
    message.code, message.detail = kind, small_number(view, number)
