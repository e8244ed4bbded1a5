"""QUIC: cuts out the first few datagrams in which a client may be saying hello."""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.messages import IGNORED, QUIC, Output, cut_out
from vedette.readers.capture.kernels.wire import u8, u32

VERSION_2, VERSION_2_DRAFT = 0x6B3343CF, 0x709A50C4
_DRAFTS, _MVFST, _GOOGLE, _GOOGLE_TLS = 0xFF0000, 0xFACEB0, 0x5130, 0x5430  # "Q0" and "T0"
_LEAST_BYTES = 1000  # clients pad their opening datagrams to about 1,200
_MOST_DATAGRAMS = 12  # a post-quantum hello fills three, and a Retry has it sent again


@step
def is_opening(view: Bytes) -> bool:
    if len(view) < _LEAST_BYTES:
        return False
    first, version = u8(view, 0), u32(view, 1)
    if first < 0x80:  # Google's oldest header: flags, a connection id and then the version
        return first & 9 == 9 and u32(view, 9) >> 16 == _GOOGLE
    packet_type = first >> 4 & 3
    if version in (VERSION_2, VERSION_2_DRAFT):
        return packet_type == 1
    if version >> 16 in (_GOOGLE, _GOOGLE_TLS):
        return packet_type == 0
    is_draft = version >> 8 == _DRAFTS and version & 0xFF > 0
    return packet_type == 0 and (version == 1 or is_draft or version >> 8 == _MVFST)


@step
def read_quic(view: Bytes, out: Output, flow: Record, reader: Record) -> None:
    flow.service = QUIC
    if reader.from_origin and not out.flows_only and reader.exchanges < _MOST_DATAGRAMS:
        if is_opening(view):
            reader.exchanges += 1
            cut_out(out, view, flow, reader, False)
    else:
        reader.mode = IGNORED
