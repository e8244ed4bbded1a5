"""File formats, link types and tunnels to put around a packet."""

import struct

from vedette.demo import packets, payloads

CLIENT, SERVER = "10.0.0.5", "10.0.0.7"
CLIENT6, SERVER6 = "2001:db8::5", "2001:db8:0:1::7"
MACS = bytes.fromhex("020000000001020000000002")
QUERY = packets.udp(CLIENT, 40000, SERVER, 53, payloads.dns("inner.example"))
BARE = QUERY[14:]


def outer(protocol, payload):
    return packets.ethernet(
        "192.0.2.1", "192.0.2.2", packets.ip("192.0.2.1", "192.0.2.2", protocol, payload)
    )


def over_udp(port, payload):
    return packets.udp("192.0.2.1", 50000, "192.0.2.2", port, payload)


def _nflog(order):
    prefix = struct.pack(f"{order}HH", 5, 10) + bytes(4)
    return b"\2\0\0\0" + prefix + struct.pack(f"{order}HH", 4 + len(BARE), 9) + BARE


_hex = bytes.fromhex
_WIRELESS = _hex("8801") + bytes(24) + _hex("aaaa030000000800") + BARE
LINKS = {
    "ethernet": (1, QUERY),
    "padded": (1, QUERY + bytes(20)),
    "sll": (113, _hex("0000 0001 0006") + bytes(8) + b"\x08\0" + BARE),
    "sll2": (276, b"\x08\0" + bytes(18) + BARE),
    "raw": (101, BARE),
    "loopback": (0, b"\2\0\0\0" + BARE),
    "openbsd-loopback": (108, b"\0\0\0\2" + BARE),
    "nflog": (239, _nflog("<")),
    "nflog-big-endian": (239, _nflog(">")),
    "ppp": (9, _hex("ff030021") + BARE),
    "cisco-hdlc": (104, _hex("0f000800") + BARE),
    "wireless": (105, _WIRELESS),
    "radiotap": (127, _hex("0000080000000000") + _WIRELESS),
    "snap": (1, MACS + _hex("0050 aaaa03 000000 0800") + BARE),
    "vlan-stack": (1, MACS + _hex("88a8 0064 8100 00c8 0800") + BARE),
    "mpls": (1, MACS + _hex("8847 00010040 00020140") + BARE),
    "pseudowire": (1, MACS + _hex("8847 00020140 00000000") + QUERY),
    "pppoe": (1, MACS + _hex("8864 1100 0001 0000 0021") + BARE),
    "ip-in-ip": (1, outer(4, BARE)),
    "gre": (1, outer(47, _hex("0000 0800") + BARE)),
    "gre-with-options": (1, outer(47, _hex("b000 6558") + bytes(12) + QUERY)),
    "erspan-1": (1, outer(47, _hex("0000 88be") + QUERY)),
    "erspan-2": (1, outer(47, _hex("1000 88be") + bytes(12) + QUERY)),
    "erspan-3": (1, outer(47, _hex("1000 22eb") + bytes(16) + QUERY)),
    "vxlan": (1, over_udp(4789, _hex("08000000 00000100") + QUERY)),
    "geneve": (1, over_udp(6081, _hex("0200 6558") + bytes(12) + QUERY)),
    "gtp": (1, over_udp(2152, _hex("30ff 0000 00000001") + BARE)),
    "gtp-with-extension": (1, over_udp(2152, _hex("34ff 0000 00000001 000000 85 01000000") + BARE)),
    "gre-in-vxlan": (
        1,
        over_udp(4789, _hex("08000000 00000100") + outer(47, b"\0\0\x08\0" + BARE)),
    ),
}


def fragments(frame, size, number=7):
    """An IPv4 or IPv6 frame as fragments that carry so many bytes each."""
    is_v6 = frame[14] >> 4 == 6
    head, payload = (frame[:54], frame[54:]) if is_v6 else (frame[:34], frame[34:])
    pieces = []
    for at in range(0, len(payload), size):
        piece, more, header = payload[at : at + size], at + size < len(payload), bytearray(head)
        if is_v6:
            piece = struct.pack(">BBHI", header[20], 0, at | more, number) + piece
            struct.pack_into(">HB", header, 18, len(piece), 44)
        else:
            struct.pack_into(">HHH", header, 16, 20 + len(piece), number, at // 8 | more << 13)
        pieces.append(bytes(header) + piece)
    return pieces


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link=1, snap=0, resolution=None, shift=None, order="<"):
    options = b"" if resolution is None else struct.pack(f"{order}HHB3x", 9, 1, resolution)
    options += b"" if shift is None else struct.pack(f"{order}HHq", 14, 8, shift)
    return block(1, struct.pack(f"{order}HHI", link, 0, snap) + options, order)


def packet_block(frame, ticks, index=0, order="<"):
    numbers = index, ticks >> 32, ticks & 0xFFFFFFFF, len(frame), len(frame)
    return block(6, struct.pack(f"{order}5I", *numbers) + frame, order)


def pcapng(frames):
    blocks = (packet_block(frame, round(time * 1e6)) for time, frame in frames)
    return section() + interface() + b"".join(blocks)


def stream(chunks, port=8000):
    """A connection's frames, from (sender, bytes) pairs in which sender 0 is the client."""
    ends, sent = [(CLIENT, 40000), (SERVER, port)], [2**32 - 20, 5000]  # the client's numbers wrap
    frames = [
        packets.tcp(*ends[0], *ends[1], "S", b"", sent[0] - 1),
        packets.tcp(*ends[1], *ends[0], "SA", b"", sent[1] - 1, sent[0]),
    ]
    for sender, data in chunks:
        numbers = sent[sender], sent[1 - sender]
        frames.append(packets.tcp(*ends[sender], *ends[1 - sender], "PA", data, *numbers))
        sent[sender] += len(data)
    return frames


def snapped(frames, size):
    records = (
        struct.pack("<4I", 1_700_000_000, n, len(frame[:size]), len(frame)) + frame[:size]
        for n, frame in enumerate(frames)
    )
    return packets.pcap_header() + b"".join(records)
