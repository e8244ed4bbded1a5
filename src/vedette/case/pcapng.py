"""Frames as a pcapng file, which unlike pcap can hold several link types."""

import struct

import polars as pl

_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6
_BYTE_ORDER, _UNKNOWN_LENGTH = 0x1A2B3C4D, -1
_IN_NANOSECONDS = struct.pack("<HHB3x4x", 9, 1, 9)  # the option if_tsresol, then the end of options


def pcapng(frames: pl.DataFrame) -> bytes:
    """`frames` have a `time` in nanoseconds, a `link` type, a `wire_size` and their `bytes`."""
    links = frames["link"].unique(maintain_order=True).to_list()
    blocks = [_block(_SECTION, struct.pack("<IHHq", _BYTE_ORDER, 1, 0, _UNKNOWN_LENGTH))]
    blocks += [_block(_INTERFACE, struct.pack("<H6x", link) + _IN_NANOSECONDS) for link in links]
    for time, link, wire_size, content in frames.iter_rows():
        sizes = len(content), max(wire_size, len(content))
        header = struct.pack("<5I", links.index(link), *divmod(time, 1 << 32), *sizes)
        blocks.append(_block(_PACKET, header + content))
    return b"".join(blocks)


def _block(kind: int, body: bytes) -> bytes:
    padding = bytes(-len(body) % 4)
    length = struct.pack("<I", len(body) + len(padding) + 12)
    return b"".join([struct.pack("<I", kind), length, body, padding, length])
