"""The streams of a Windows domain: tells SMB, DCE/RPC, Kerberos and LDAP apart, and frames them.

Each message states its length, so all but the part that is wanted is stepped over. After a gap,
reading resumes with the next segment that starts a message.
"""

from vedette.readers.capture.kernels import der, kerberos, rpc, smb
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import (
    IGNORED,
    KERBEROS,
    LDAP,
    LONGEST_EXCERPT,
    NEED_MORE,
    NOT_MINE,
    RPC,
    SMB,
    Output,
    cut_out,
    set_role,
)
from vedette.readers.capture.kernels.wire import little32, u8, u32

_TELLING_BYTES = 20  # enough to know any of them by its content
_LDAP_PORTS, _BIND, _BIND_REPLY = (389, 3268), 0x60, 0x61
_KEEP_ALIVE = 0x85000000


@step
def service_of(view: Bytes, table: FlowTable, side: int) -> int:
    """Which of them the stream is, or 0. A port counts only where there is too little content."""
    known, first = table.flows[side >> 1].service + 0, u8(view, 0)
    if known:
        return int(known) if KERBEROS <= known <= LDAP else 0
    port = min(table.sides[side].port, table.sides[side ^ 1].port)
    is_short = len(view) < _TELLING_BYTES
    if first == 0:
        if smb.is_header(view, 4) or (is_short and port in (139, 445)):
            return SMB
        return KERBEROS if kerberos.is_message(view[4:]) or (is_short and port == 88) else 0
    if first == 5:
        is_likely = is_short and (port == 135 or u32(view, 4) == rpc.LITTLE_ENDIAN)
        return RPC if is_likely or rpc.is_packet(view, False) else 0
    return LDAP if first == der.SEQUENCE and port in _LDAP_PORTS else 0


@step
def _smb_span(view: Bytes, reader: Record) -> tuple[int, int]:
    """Where the next command starts and ends. `exchanges` is what is left of a compound."""
    if reader.exchanges and u32(view, 0) == smb.SMB2:
        start, end = 0, reader.exchanges + 0
    elif u8(view, 0) == 0 and smb.is_header(view, 4):
        start, end = 4, 4 + u32(view, 0)
    else:
        return 0, 0
    return start, end


@step
def read_windows(
    view: Bytes,
    is_last: bool,
    service: int,
    out: Output,
    flow: Record,
    reader: Record,
    peer: Record,
) -> int:
    if service == SMB and u32(view, 0) == _KEEP_ALIVE:
        return 4
    if len(view) < (_TELLING_BYTES if service != LDAP else 7) and not is_last:
        return NEED_MORE
    start = end = wanted = left = 0
    is_reply = False
    if service == SMB:
        start, end = _smb_span(view, reader)
        if not end:
            return NOT_MINE
        if len(view) < min(end, start + smb.TELLING_BYTES) and not is_last:
            return NEED_MORE
        kind, following = u32(view, start), start + little32(view, start + 20)
        if kind in (smb.SEALED, smb.COMPRESSED):
            flow.service = SMB
            return end
        if kind == smb.SMB2 and start + 64 <= following < end:
            left, end = end - following, following
        is_reply = smb.is_from_server(view[start:end])
        wanted = smb.bytes_wanted(view[start:end], is_reply, peer if is_reply else reader)
    elif service == RPC:
        if not rpc.is_packet(view, True):
            return NOT_MINE
        end, wanted, is_reply = (
            rpc.packet_size(view),
            rpc.bytes_wanted(view),
            rpc.is_from_server(view),
        )
    elif service == KERBEROS:
        if not kerberos.is_message(view[4:]):
            return NOT_MINE
        end = 4 + u32(view, 0)
        if len(view) < end and not is_last and not out.flows_only:
            return NEED_MORE
        kerberos.read_kerberos(view[4:end], out, flow, reader)
        return end
    else:
        operation = u8(view, der.after(view, der.inside(view, 0)))
        if u8(view, 0) != der.SEQUENCE or operation >> 5 not in (2, 3):
            return NOT_MINE
        end, is_reply = der.after(view, 0), operation == _BIND_REPLY
        if operation != _BIND and not is_reply:
            return end
        wanted = end

    wanted = min(start + min(wanted, LONGEST_EXCERPT), end)
    if len(view) < wanted and not is_last and not out.flows_only:
        return NEED_MORE
    reader.exchanges, flow.service = left, service
    is_in_role = set_role(flow, reader, not is_reply)
    if out.flows_only:
        reader.mode = IGNORED
    elif is_in_role and wanted > start:
        cut_out(out, view[start:wanted], flow, reader, is_reply)
    return end
