"""A decoded packet: a frame's innermost IP or ARP header, and the transport header after it."""

from vedette.readers.capture.kernels.jit import Bytes, Record, layout, step
from vedette.readers.capture.kernels.wire import IPV4_MAPPED, u8, u16, u32, u64

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132
NOT_IP = -1  # the protocol of an ARP packet
FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = 1, 2, 4, 8, 16, 32, 64, 128
_IPV6_OPTIONS, _IPV6_FRAGMENT, _AUTHENTICATION = (0, 43, 60), 44, 51

PACKET = layout(
    time="i8",
    offset="i8",
    src_high="i8",
    src_low="i8",
    dst_high="i8",
    dst_low="i8",
    sequence="i4",  # only differences are used, so the sign does not matter
    acknowledged="i4",
    fragment_id="i4",
    file="i4",
    start="i4",  # of the payload, within the chunk
    captured="i4",  # bytes of payload at hand
    size="i4",  # bytes of payload according to the headers
    ip_bytes="i4",
    frames="i4",  # more than one for a datagram that came in fragments
    src_port="i4",  # ICMP's type
    dst_port="i4",  # ICMP's code
    window="i4",
    fragment_offset="i4",
    side="i4",  # the meter's: the sender's row in its table, and how many segments there are now
    segments="i4",
    protocol="i2",
    vlan="i2",
    flags="i2",
    ttl="i2",
    tcp_header="i1",  # its size, with options
    more_fragments="?",
    is_repeat="?",  # a second copy of a fragment, to be counted but not read
    is_broadcast="?",  # on the link
    has_ports="?",
)


@step
def _set_payload(packet: Record, view: Bytes, start: int, end: int) -> None:
    packet.start = min(start, len(view))
    packet.size = max(end - start, 0)
    packet.captured = max(min(end, len(view)) - start, 0)
    packet.src_port = packet.dst_port = packet.flags = packet.window = 0
    packet.has_ports = False


@step
def read_ipv4(view: Bytes, at: int, wire_end: int, packet: Record) -> bool:
    """Fill in the packet from an IPv4 header, or leave it alone and return False."""
    header = view[at : at + 20]
    size = (u8(header, 0) & 15) * 4
    total = u16(header, 2) or wire_end - at  # segmentation offload leaves the length 0
    if len(header) < 20 or u8(header, 0) >> 4 != 4 or size < 20 or total < size:
        return False
    packet.src_high, packet.src_low = 0, IPV4_MAPPED | u32(header, 12)
    packet.dst_high, packet.dst_low = 0, IPV4_MAPPED | u32(header, 16)
    packet.ttl, packet.protocol, packet.ip_bytes = u8(header, 8), u8(header, 9), total
    packet.fragment_id, packet.fragment_offset = u16(header, 4), (u16(header, 6) & 0x1FFF) * 8
    packet.more_fragments = u16(header, 6) & 0x2000 != 0
    _set_payload(packet, view, at + size, at + total)
    return True


@step
def read_ipv6(view: Bytes, at: int, wire_end: int, packet: Record) -> bool:
    header = view[at : at + 40]
    if len(header) < 40 or u8(header, 0) >> 4 != 6:
        return False
    packet.src_high, packet.src_low = u64(header, 8), u64(header, 16)
    packet.dst_high, packet.dst_low = u64(header, 24), u64(header, 32)
    packet.protocol, packet.ttl = u8(header, 6), u8(header, 7)
    is_offloaded = u16(header, 4) == 0 and packet.protocol != 59  # or a jumbogram
    packet.ip_bytes = wire_end - at if is_offloaded else 40 + u16(header, 4)
    packet.fragment_offset, packet.more_fragments = 0, False
    _set_payload(packet, view, at + 40, at + packet.ip_bytes)
    return True


@step
def _consume(packet: Record, size: int) -> None:
    packet.start += min(size, packet.captured)
    packet.captured = max(packet.captured - size, 0)
    packet.size = max(packet.size - size, 0)


@step
def is_fragment(packet: Record) -> bool:
    return bool(packet.more_fragments or packet.fragment_offset > 0)


@step
def skip_extensions(view: Bytes, packet: Record) -> None:
    """Move past IPv6 extension headers and IPsec's AH, as far as a fragment header."""
    while packet.captured >= 8 and not is_fragment(packet):
        at = packet.start
        if packet.protocol in _IPV6_OPTIONS:
            size = 8 + 8 * u8(view, at + 1)
        elif packet.protocol == _AUTHENTICATION:
            size = 8 + 4 * u8(view, at + 1)
        elif packet.protocol == _IPV6_FRAGMENT:
            size = 8
            packet.fragment_offset, packet.fragment_id = u16(view, at + 2) & ~7, u32(view, at + 4)
            packet.more_fragments = u8(view, at + 3) & 1 == 1
        else:
            return
        packet.protocol = u8(view, at)
        _consume(packet, size)


@step
def read_transport(view: Bytes, packet: Record) -> None:
    header = view[packet.start : packet.start + packet.captured]
    if len(header) < 4:
        return
    if packet.protocol in (ICMP, ICMP6):
        packet.src_port, packet.dst_port, packet.has_ports = u8(header, 0), u8(header, 1), True
        _consume(packet, 8)
    elif packet.protocol in (TCP, UDP, SCTP):
        packet.src_port, packet.dst_port, packet.has_ports = u16(header, 0), u16(header, 2), True
        if packet.protocol == TCP:
            packet.sequence, packet.acknowledged = u32(header, 4), u32(header, 8)
            packet.flags, packet.window = u8(header, 13), u16(header, 14)
            packet.tcp_header = size = max((u8(header, 12) >> 4) * 4, 20)
            _consume(packet, size)
        else:
            _consume(packet, 8 if packet.protocol == UDP else 12)


@step
def is_ipv4(high: int, low: int) -> bool:
    return high == 0 and low >> 32 == 0xFFFF


@step
def is_group(high: int, low: int) -> bool:
    """Whether an address is multicast or the all-hosts broadcast."""
    if is_ipv4(high, low):
        return low >> 28 & 15 == 14 or low & 0xFFFFFFFF == 0xFFFFFFFF
    return high >> 56 & 0xFF == 0xFF
