"""Segments to protocol messages: tells protocols by their content and carries unfinished ones."""

from vedette.readers.capture.kernels import ftp, kerberos, ssh, tls, windows
from vedette.readers.capture.kernels.dhcp import read_dhcp
from vedette.readers.capture.kernels.dns import read_dns, read_dns_stream
from vedette.readers.capture.kernels.http import read_body, read_chunk_size, read_http
from vedette.readers.capture.kernels.index import FlowTable, mix
from vedette.readers.capture.kernels.jit import Bytes, Record, Records, kernel, step
from vedette.readers.capture.kernels.messages import (
    ANYTHING,
    CHUNK_SIZE,
    DNS,
    FTP_LINES,
    ICMP_MESSAGE,
    IGNORED,
    KERBEROS,
    NEED_MORE,
    NOT_MINE,
    QUIC,
    SSH_ENCRYPTED,
    SSH_PLAIN,
    Carry,
    Output,
    finish,
    has_room,
)
from vedette.readers.capture.kernels.packet import TCP, UDP
from vedette.readers.capture.kernels.quic import is_opening, read_quic
from vedette.readers.capture.kernels.reassembly import END, MAX_SEGMENT
from vedette.readers.capture.kernels.wire import (
    CR,
    LF,
    SPACE,
    copy,
    may_start_with,
    starts_with,
    u8,
)

_DNS_PORTS, _NETBIOS_NAMES, _FTP_PORT = (53, 5353, 5355), 137, 21
_PING_HEADER = 24  # bytes in which ping programs put a time and a counter


@step
def _keep(carry: Carry, readers: Records, reader: Record, rest: Bytes) -> None:
    """Put an unfinished message in the side's slot, taking another side's if none is free."""
    if not reader.carried:
        reader.slot = 0
        while reader.slot < len(carry.owners) and carry.owners[reader.slot]:
            reader.slot += 1
        if reader.slot == len(carry.owners):
            reader.slot = reader.side // 2 % len(carry.owners)
            readers[carry.owners[reader.slot] - 1].carried = 0
            carry.dropped[0] += 1
        carry.owners[reader.slot] = reader.side + 1
    reader.carried = copy(carry.content[reader.slot], rest)


@step
def _expects_dns(table: FlowTable, side: int) -> bool:
    ports = table.sides[side].port, table.sides[side ^ 1].port
    return ports[0] in _DNS_PORTS or ports[1] in _DNS_PORTS or table.flows[side >> 1].service == DNS


@step
def _read_datagram(
    view: Bytes, segment: Record, table: FlowTable, reader: Record, out: Output
) -> None:
    side, flow = segment.side, table.flows[segment.side >> 1]
    if flow.protocol != UDP:
        message = finish(out, flow, reader, ICMP_MESSAGE, False)
        message.code, message.detail = segment.code, segment.sent
        for byte in view[_PING_HEADER:]:
            message.key = mix(message.key + 1, byte) & 0xFFFFFFFF
    elif flow.service == QUIC or (not flow.service and is_opening(view)):
        read_quic(view, out, flow, reader)
    elif flow.service in (0, KERBEROS) and kerberos.is_message(view):
        kerberos.read_kerberos(view, out, flow, reader)
    elif not read_dhcp(view, out, flow, reader) and _NETBIOS_NAMES not in (
        table.sides[side].port,
        table.sides[side ^ 1].port,
    ):
        read_dns(view, _expects_dns(table, side), out, flow, reader)


@step
def _read_message(
    view: Bytes,
    is_last: bool,
    is_first: bool,
    table: FlowTable,
    reader: Record,
    peer: Record,
    scratch: Bytes,
    out: Output,
) -> int:
    """Give a stream's next bytes to the parser that is under way, or that they look to be for."""
    flow, mode, first = table.flows[reader.side >> 1], reader.mode, u8(view, 0)
    if mode == SSH_ENCRYPTED:
        return ssh.read_encrypted(len(view), out, flow, reader, peer)
    if mode == SSH_PLAIN:
        return ssh.read_plain_packet(view, reader)
    if mode == CHUNK_SIZE:
        return read_chunk_size(view, out, flow, reader, peer)
    service = windows.service_of(view, table, reader.side)
    if service:
        return windows.read_windows(view, is_last, service, out, flow, reader, peer)
    was_greeted = peer.has_spoken or table.sides[reader.side ^ 1].port == _FTP_PORT
    if mode == FTP_LINES or (was_greeted and may_start_with(view, ftp.USER)):
        return ftp.read_ftp(view, out, flow, reader, peer)
    is_expected = _expects_dns(table, reader.side)
    if is_expected or is_first:
        # TLS and text on DNS's port would pass for the length of a very long message.
        used = read_dns_stream(
            view, is_last, is_expected and first < tls.HANDSHAKE, out, flow, reader
        )
        if used != NOT_MINE:
            return used
    if first == tls.HANDSHAKE:
        return tls.read_tls(view, is_last, scratch, out, flow, reader)
    if first in (CR, LF, SPACE):
        return 1
    if may_start_with(view, ssh.BANNER):
        return ssh.read_banner(view, out, flow, reader)
    if is_first and starts_with(view, ftp.GREETING):
        reader.has_spoken, reader.mode = True, FTP_LINES
        return ftp.read_ftp(view, out, flow, reader, peer)
    return read_http(view, is_last, out, flow, reader, peer)


@step
def _after_gap(is_end: bool, flow: Record, reader: Record, peer: Record, out: Output) -> None:
    reader.to_skip, reader.body_room, reader.is_adrift = 0, 0, True
    if reader.mode in (SSH_PLAIN, SSH_ENCRYPTED):
        server, client = (peer, reader) if reader.is_client else (reader, peer)
        ssh.conclude(out, flow, server, client, ssh.FAILURE if is_end else ssh.UNKNOWN)
    elif reader.mode == CHUNK_SIZE:
        reader.mode = ANYTHING


@step
def _stamp(segment: Record, flow: Record, reader: Record) -> None:
    segment.service, segment.client = flow.service, flow.client
    segment.is_sealed = reader.mode == SSH_ENCRYPTED


@kernel
def parse_segments(
    data: Bytes,
    released: Bytes,
    segments: Records,
    table: FlowTable,
    readers: Records,
    carry: Carry,
    scratch: Bytes,
    out: Output,
) -> int:
    """Parse segments until the output is full, and return how many that was."""
    for index in range(len(segments)):
        if not has_room(out):
            return index
        segment = segments[index]
        reader, peer = readers[segment.side], readers[segment.side ^ 1]
        if reader.mode == IGNORED and not reader.carried:
            continue
        flow = table.flows[segment.side >> 1]
        view = (released if segment.was_held else data)[segment.start :][: segment.size]
        reader.side, reader.from_origin = segment.side, segment.from_origin
        if not reader.carried:
            reader.time, reader.file, reader.offset = segment.time, segment.file, segment.offset
        if flow.protocol != TCP:
            _read_datagram(view, segment, table, reader, out)
            _stamp(segment, flow, reader)
            continue
        if 0 < segment.gap <= reader.to_skip:
            reader.to_skip -= segment.gap
            reader.body_room = 0
            continue
        is_first = segment.position <= reader.carried
        skipped = min(reader.to_skip, len(view))
        if skipped and reader.body_room:
            left = reader.to_skip - (2 if reader.mode == CHUNK_SIZE else 0)  # less a chunk's end
            read_body(view[: max(left, 0)], out, flow, reader, peer)
        reader.to_skip -= skipped
        view = view[skipped:]
        if reader.carried:
            slot = carry.content[reader.slot]
            view = slot[: reader.carried + copy(slot[reader.carried :], view)]

        while len(view) and reader.mode != IGNORED:
            is_last, mode = segment.gap != 0 or len(view) > MAX_SEGMENT, reader.mode
            used = _read_message(view, is_last, is_first, table, reader, peer, scratch, out)
            if used == NOT_MINE and mode != ANYTHING:
                reader.mode = ANYTHING
                continue
            if used == NEED_MORE and not is_last:
                break
            used = used if used > 0 else len(view)
            reader.to_skip = max(used - len(view), 0)
            view = view[used:]
            reader.time, reader.file, reader.offset = segment.time, segment.file, segment.offset

        if len(view) and reader.mode != IGNORED:
            _keep(carry, readers, reader, view)
        elif reader.carried:
            carry.owners[reader.slot] = reader.carried = 0
        _stamp(segment, flow, reader)
        if segment.gap:
            _after_gap(segment.gap == END, flow, reader, peer, out)
    return len(segments)
