"""Builds packets, with right checksums, and pcap files of them."""

import struct
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address

ICMP, TCP, UDP = 1, 6, 17
BROADCAST = b"\xff" * 6
_FLAGS = "FSRPAU"

Timed = tuple[float, bytes]  # seconds since 1970, and a frame


@lru_cache(maxsize=4096)
def packed(address: str) -> bytes:
    return ip_address(address).packed


def mac_of(address: str) -> bytes:
    """A locally administered hardware address that follows from the IP address."""
    return BROADCAST if address == "255.255.255.255" else b"\x02\x00" + packed(address)[-4:]


def _checksum(data: bytes) -> bytes:
    return (0xFFFF - int.from_bytes(data + b"\0" * (len(data) % 2)) % 0xFFFF).to_bytes(2)


def ip(src: str, dst: str, protocol: int, payload: bytes) -> bytes:
    ends = packed(src) + packed(dst)
    if ":" in src:
        return struct.pack(">IHBB", 6 << 28, len(payload), protocol, 64) + ends + payload
    start = struct.pack(">BBHHHBB", 0x45, 0, 20 + len(payload), 0, 0, 64, protocol)
    return start + _checksum(start + ends) + ends + payload


def ethernet(src: str, dst: str, packet: bytes) -> bytes:
    return mac_of(dst) + mac_of(src) + (b"\x86\xdd" if ":" in src else b"\x08\x00") + packet


def _frame(src: str, dst: str, protocol: int, before: bytes, after: bytes) -> bytes:
    """`before` and `after` lie on either side of the transport checksum."""
    pseudo = packed(src) + packed(dst) + struct.pack(">HH", protocol, len(before) + 2 + len(after))
    checksum = _checksum((b"" if protocol == ICMP else pseudo) + before + after)
    return ethernet(src, dst, ip(src, dst, protocol, before + checksum + after))


def tcp(
    src: str,
    src_port: int,
    dst: str,
    dst_port: int,
    flags: str,
    payload: bytes = b"",
    sequence: int = 0,
    acknowledged: int = 0,
) -> bytes:
    """`flags` are letters from FSRPAU."""
    bits = sum(1 << _FLAGS.index(flag) for flag in flags)
    numbers = sequence % 2**32, acknowledged % 2**32
    header = struct.pack(">HHIIBBH", src_port, dst_port, *numbers, 5 << 4, bits, 64240)
    return _frame(src, dst, TCP, header, b"\0\0" + payload)


def udp(src: str, src_port: int, dst: str, dst_port: int, payload: bytes = b"") -> bytes:
    return _frame(src, dst, UDP, struct.pack(">HHH", src_port, dst_port, 8 + len(payload)), payload)


def icmp(src: str, dst: str, kind: int, code: int = 0, payload: bytes = b"") -> bytes:
    return _frame(src, dst, ICMP, bytes([kind, code]), bytes(4) + payload)


def arp(mac: bytes, src: str, dst: str, *, is_reply: bool, to: bytes = BROADCAST) -> bytes:
    """The machine `mac`, saying that it is `src`, asks for `dst` or answers it."""
    body = mac + packed(src) + (to if is_reply else bytes(6)) + packed(dst)
    return to + mac + struct.pack(">HHHBBH", 0x0806, 1, 0x0800, 6, 4, 1 + is_reply) + body


def pcap_header(link: int = 1) -> bytes:
    return struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, link)


def pcap_record(time: float, frame: bytes) -> bytes:
    seconds, micros = divmod(round(time * 1e6), 10**6)
    return struct.pack("<IIII", seconds, micros, len(frame), len(frame)) + frame


def pcap(frames: Iterable[Timed], link: int = 1) -> bytes:
    return pcap_header(link) + b"".join(pcap_record(time, frame) for time, frame in frames)
