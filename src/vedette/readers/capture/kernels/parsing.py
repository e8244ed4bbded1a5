"""Segments to protocol messages: tells protocols by their content and carries unfinished ones."""

from vedette.readers.capture.kernels import ftp, ssh, tls
from vedette.readers.capture.kernels.dhcp import read_dhcp
from vedette.readers.capture.kernels.dns import read_dns, read_dns_stream
from vedette.readers.capture.kernels.flows import FlowTable
from vedette.readers.capture.kernels.http import read_chunk_size, read_http
from vedette.readers.capture.kernels.jit import Bytes, Record, Records, kernel, step
from vedette.readers.capture.kernels.messages import (
    ANYTHING,
    CHUNK_SIZE,
    DNS,
    DNS_STREAM,
    FTP_LINES,
    ICMP_MESSAGE,
    IGNORED,
    NEED_MORE,
    NOT_MINE,
    SSH_ENCRYPTED,
    SSH_PLAIN,
    Carry,
    Output,
    finish,
    has_room,
)
from vedette.readers.capture.kernels.packet import TCP, UDP
from vedette.readers.capture.kernels.reassembly import END, MAX_SEGMENT
from vedette.readers.capture.kernels.wire import CR, LF, copy, may_start_with, starts_with, u8

_DNS_PORTS, _NETBIOS_NAMES, _FTP_PORT = (53, 5353, 5355), 137, 21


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
        carry.owners[reader.slot] = reader.side + 1
    reader.carried = copy(carry.content[reader.slot], rest)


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
        own_port, peer_port = table.sides[segment.side].port, table.sides[segment.side ^ 1].port
        expects_dns = own_port in _DNS_PORTS or peer_port in _DNS_PORTS or flow.service == DNS
        view = (released if segment.was_held else data)[
            segment.start : segment.start + segment.size
        ]
        reader.side, reader.from_origin = segment.side, segment.from_origin
        if not reader.carried:
            reader.time, reader.file, reader.offset = segment.time, segment.file, segment.offset

        if flow.protocol == UDP:
            if not read_dhcp(view, out, flow, reader) and _NETBIOS_NAMES not in (
                own_port,
                peer_port,
            ):
                read_dns(view, expects_dns, out, flow, reader)
            continue
        if flow.protocol != TCP:
            message = finish(out, flow, reader, ICMP_MESSAGE, False)
            message.code, message.detail = segment.code, segment.sent
            continue

        if 0 < segment.gap <= reader.to_skip:
            reader.to_skip -= segment.gap
            continue
        skipped = min(reader.to_skip, len(view))
        reader.to_skip -= skipped
        view = view[skipped:]
        if reader.carried:
            slot = carry.content[reader.slot]
            view = slot[: reader.carried + copy(slot[reader.carried :], view)]

        while len(view) and reader.mode != IGNORED:
            is_last = segment.gap != 0 or len(view) > MAX_SEGMENT
            mode, first = reader.mode, u8(view, 0)
            if mode == SSH_ENCRYPTED:
                used = ssh.read_encrypted(len(view), out, flow, reader, peer)
            elif mode == SSH_PLAIN:
                used = ssh.read_plain_packet(view, reader)
            elif mode == CHUNK_SIZE:
                used = read_chunk_size(view, reader)
            elif mode == FTP_LINES or (
                may_start_with(view, ftp.USER) and (peer.has_spoken or peer_port == _FTP_PORT)
            ):
                used = ftp.read_ftp(view, out, flow, reader, peer)
            else:
                used = NOT_MINE
                if mode == DNS_STREAM or expects_dns or segment.position <= reader.carried:
                    used = read_dns_stream(
                        view, is_last, expects_dns and first < 22, out, flow, reader
                    )
                if used != NOT_MINE:
                    pass
                elif first == tls.HANDSHAKE:
                    used = tls.read_tls(view, is_last, scratch, out, flow, reader)
                elif first in (CR, LF):
                    used = 1
                elif first == 83 and may_start_with(view, ssh.BANNER):
                    used = ssh.read_banner(view, out, flow, reader)
                elif segment.position == 0 and starts_with(view, ftp.GREETING):
                    reader.has_spoken = True
                else:
                    used = read_http(view, is_last, out, flow, reader, peer)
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
        if segment.gap:
            reader.to_skip = 0
            if reader.mode in (SSH_PLAIN, SSH_ENCRYPTED):
                server, client = (peer, reader) if reader.is_client else (reader, peer)
                outcome = ssh.FAILURE if segment.gap == END else ssh.UNKNOWN
                ssh.conclude(out, flow, server, client, outcome)
            elif reader.mode == CHUNK_SIZE:
                reader.mode = ANYTHING
    return len(segments)
