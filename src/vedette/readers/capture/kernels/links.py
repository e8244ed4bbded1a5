"""Steps over link headers and tunnels. Each function says what comes next, and where.

What comes next is an EtherType, or one of the negative values below where none exists.
"""

from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.wire import ordered16, u8, u16, u32

IPV4, IPV6, ARP = 0x0800, 0x86DD, 0x0806
ETHERNET, PPP, MPLS = 0x6558, 0x880B, 0x8847
NOTHING, UNSUPPORTED = -1, -2
_VLANS = (0x8100, 0x88A8, 0x9100)
_PPPOE, _LLC = 0x8864, 0x0004


@step
def _bare_ip(view: Bytes, at: int) -> tuple[int, int]:
    version = u8(view, at) >> 4
    return IPV4 if version == 4 else IPV6 if version == 6 else NOTHING, at


@step
def _wireless(view: Bytes, at: int) -> tuple[int, int]:
    control, flags = u8(view, at), u8(view, at + 1)
    if control & 0x0C != 0x08 or flags & 0x40:  # not data, or encrypted
        return NOTHING, at
    at += 30 if flags & 3 == 3 else 24
    if control & 0x80:  # quality of service, and high-throughput control
        at += 6 if flags & 0x80 else 2
    return _LLC, at if u8(view, at) == 0xAA else at + 2  # some drivers pad the header


@step
def first_layer(view: Bytes, link: int, packet: Record) -> tuple[int, int]:
    """The link types are those of tcpdump.org's list."""
    if link == 1:
        return ETHERNET, 0
    if link == 113:  # Linux cooked
        packet.is_broadcast = u16(view, 0) in (1, 2)
        return u16(view, 14), 16
    if link == 276:  # Linux cooked, version 2
        packet.is_broadcast = u8(view, 10) in (1, 2)
        return u16(view, 0), 20
    if link in (12, 14, 101, 228, 229):  # raw IP
        return _bare_ip(view, 0)
    if link in (0, 108):  # loopback, whose family numbers differ by system
        return _bare_ip(view, 4)
    if link == 104 or (link == 50 and u8(view, 0) & 0x7F == 0x0F):  # Cisco HDLC
        return u16(view, 2), 4
    if link in (9, 50):
        return PPP, 0
    if link == 51:
        return _PPPOE, 0
    if link == 239:  # NFLOG: attributes in the byte order of the machine that captured them
        at = 4
        big = u8(view, 6) == 0
        while ordered16(view, at, big) >= 4:
            if ordered16(view, at + 2, big) == 9:
                return _bare_ip(view, at + 4)
            at += (ordered16(view, at, big) + 3) // 4 * 4
        return NOTHING, 0
    if link in (105, 127, 192):  # 802.11: bare, after radiotap, after PPI
        at = 0 if link == 105 else ordered16(view, 2, False)
        return (ETHERNET, at) if link == 192 and u8(view, 4) == 1 else _wireless(view, at)
    return UNSUPPORTED, 0


@step
def next_layer(view: Bytes, layer: int, at: int, packet: Record) -> tuple[int, int]:
    if layer == ETHERNET:
        packet.is_broadcast = u8(view, at) & 1 == 1
        return u16(view, at + 12), at + 14
    if layer in _VLANS:
        packet.vlan = packet.vlan or u16(view, at) & 0xFFF
        return u16(view, at + 2), at + 4
    if 0 <= layer <= 1500:  # an 802.3 length
        return u16(view, at + 6) if u16(view, at) == 0xAAAA else NOTHING, at + 8
    if layer in (MPLS, MPLS + 1):
        if not u8(view, at + 2) & 1:
            return MPLS, at + 4
        inner, at = _bare_ip(view, at + 4)
        if inner == NOTHING:  # a pseudowire, with or without a control word
            return ETHERNET, at + 4 if u8(view, at) >> 4 == 0 else at
        return inner, at
    if layer == _PPPOE:
        return PPP, at + 6
    if layer == PPP:
        at += 2 if u16(view, at) == 0xFF03 else 0
        width = 1 if u8(view, at) & 1 else 2
        protocol = u8(view, at) if width == 1 else u16(view, at)
        if protocol in (0x21, 0x57):
            return _bare_ip(view, at + width)
        return MPLS if protocol in (0x281, 0x283) else NOTHING, at + width
    if layer == 0x8926:  # VN-Tag
        return u16(view, at + 4), at + 6
    if layer == 0x88E7:  # provider backbone bridging
        return ETHERNET, at + 4
    return NOTHING, at


@step
def _gre(view: Bytes, at: int) -> tuple[int, int]:
    flags, inner = u16(view, at), u16(view, at + 2)
    at += 4
    for optional_field in (0xC000, 0x2000, 0x1000, 0x0080):  # checksum, key, sequence, ack
        at += 4 if flags & optional_field else 0
    if inner == 0x88BE:  # ERSPAN type II has a sequence number and a header; type I has neither
        return ETHERNET, at + 8 if flags & 0x1000 else at
    if inner == 0x22EB:  # ERSPAN type III
        carries_ip = u8(view, at + 10) >> 2 & 0x1F == 2
        at += 20 if u8(view, at + 11) & 1 else 12
        return _bare_ip(view, at) if carries_ip else (ETHERNET, at)
    return inner, at


@step
def _gtp(view: Bytes, at: int) -> tuple[int, int]:
    flags = u8(view, at)
    if flags >> 4 != 3 or u8(view, at + 1) != 255:  # only version 1 user data
        return NOTHING, at
    at += 12 if flags & 7 else 8
    while flags & 4 and u8(view, at - 1) and u8(view, at):
        at += 4 * u8(view, at)
    return _bare_ip(view, at)


@step
def _teredo(view: Bytes, at: int) -> tuple[int, int]:
    if u16(view, at) == 1:  # authentication
        at += 13 + u8(view, at + 2) + u8(view, at + 3)
    if u16(view, at) == 0:  # origin indication
        at += 8
    fits = u8(view, at) >> 4 == 6 and at + 40 + u16(view, at + 4) == len(view)
    return IPV6 if fits else NOTHING, at


@step
def tunnelled(view: Bytes, at: int, packet: Record) -> tuple[int, int]:
    """What the payload at `at` carries, when the packet decoded so far is a tunnel's."""
    if packet.protocol in (4, 41):
        return _bare_ip(view, at)
    if packet.protocol == 47:
        return _gre(view, at)
    if packet.protocol == 137:
        return MPLS, at
    if packet.protocol == 143:
        return ETHERNET, at
    if packet.protocol != 17:
        return NOTHING, at
    port = packet.dst_port
    if port in (4789, 8472) and u8(view, at) & 0x08:  # VXLAN
        return ETHERNET, at + 8
    if port == 6081 and u8(view, at) < 64:  # Geneve
        return u16(view, at + 2), at + 8 + 4 * u8(view, at)
    if port == 6635:
        return MPLS, at
    if port == 2152 or packet.src_port == 2152:
        return _gtp(view, at)
    has_teredo_address = u32(view, at + 8) == 0x20010000 or u32(view, at + 24) == 0x20010000
    if port == 3544 or packet.src_port == 3544 or has_teredo_address:
        return _teredo(view, at)
    return NOTHING, at
