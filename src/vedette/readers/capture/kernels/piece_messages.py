"""Which gathered pieces hold a protocol's messages, and the names that those ask for."""

from vedette.readers.capture.kernels import tls
from vedette.readers.capture.kernels.dns import read_dns
from vedette.readers.capture.kernels.jit import Bytes, Record, Records, kernel, step
from vedette.readers.capture.kernels.messages import DNS, HTTP, SSH, TLS, Output
from vedette.readers.capture.kernels.packet import TCP
from vedette.readers.capture.kernels.payloads import SMTP, Payloads
from vedette.readers.capture.kernels.wire import u8, u16


@step
def is_message(piece: Record) -> bool:
    """Whether a piece may hold what rules know as a protocol's buffers."""
    if piece.service == DNS or (piece.service == TLS and piece.from_client):
        return bool(piece.names_end > piece.names_start)
    if piece.service == SMTP:
        return bool(piece.is_turn and piece.from_client)
    if piece.service == SSH:
        return bool(piece.is_turn and piece.is_first)
    return bool(piece.is_turn and (piece.service == HTTP or piece.service == TLS))


@kernel
def read_names(
    found: Payloads, flows: Records, readers: Records, scratch: Bytes, out: Output
) -> None:
    """Let the parsers write each piece's DNS questions or client hello, for a spare flow."""
    counts, flow, reader = out.counts[0], flows[0], readers[0]
    counts.text = 0
    for piece in found.pieces[: found.counts[0].pieces]:
        if piece.is_turn != (piece.protocol == TCP):
            continue
        view = found.text[piece.start + piece.repeated : piece.end]
        piece.names_start = counts.text
        counts.messages = flow.client = 0
        if piece.service == TLS and piece.from_client and u8(view, 0) == tls.HANDSHAKE:
            tls.read_tls(view, True, scratch, out, flow, reader)
        while piece.service == DNS and len(view):
            start, end = (2, 2 + u16(view, 0)) if piece.is_turn else (0, len(view))
            if u8(view, start + 2) < 0x80:
                read_dns(view[start:end], True, out, flow, reader)
            view = view[end:]
        piece.names_end = counts.text
