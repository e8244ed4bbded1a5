"""Sets of addresses, ports and other numbers, as rules write them."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from ipaddress import ip_address, ip_network
from socket import AF_INET, inet_pton

from vedette.rules.suricata.syntax import Unusable, negation, number

IPV4 = range(0xFFFF << 32, 0x10000 << 32)  # held as ::ffff:a.b.c.d, as the meter holds them
_ALL = 1 << 128
_DEEPEST = 16
_SERVERS = "HTTP SMTP SQL DNS TELNET SSH FTP SIP SNMP DC".split()
_PLANT = "DNP3_SERVER DNP3_CLIENT MODBUS_CLIENT MODBUS_SERVER ENIP_CLIENT ENIP_SERVER".split()
USUAL_VARIABLES = {
    "EXTERNAL_NET": "!$HOME_NET",
    "AIM_SERVERS": "$EXTERNAL_NET",
    **dict.fromkeys([*(f"{name}_SERVERS" for name in _SERVERS), *_PLANT], "$HOME_NET"),
    "HTTP_PORTS": "80",
    "SHELLCODE_PORTS": "!80",
    "ORACLE_PORTS": "1521",
    "SSH_PORTS": "22",
    "FTP_PORTS": "21",
    "SIP_PORTS": "[5060,5061]",
    "DNP3_PORTS": "20000",
    "MODBUS_PORTS": "502",
    "FILE_DATA_PORTS": "[$HTTP_PORTS,110,143]",
    "GENEVE_PORTS": "6081",
    "VXLAN_PORTS": "4789",
    "TEREDO_PORTS": "3544",
}

Span = tuple[int, int]  # its end is not in it


class Ranges:
    """A set of whole numbers from zero up, held as the points at which it starts and stops."""

    __slots__ = ("edges",)

    def __init__(self, spans: Iterable[Span]) -> None:
        self.edges: list[int] = []
        for start, end in sorted(spans):
            if self.edges and start <= self.edges[-1]:
                self.edges[-1] = max(end, self.edges[-1])
            elif start < end:
                self.edges += start, end

    def __contains__(self, value: int) -> bool:
        return bisect(self.edges, value) % 2 == 1

    def __invert__(self) -> "Ranges":
        edges = [0, *self.edges, _ALL]
        return Ranges(zip(edges[::2], edges[1::2], strict=True))

    def __or__(self, other: "Ranges") -> "Ranges":
        return Ranges(self.spans + other.spans)

    def __and__(self, other: "Ranges") -> "Ranges":
        return ~(~self | ~other)

    @property
    def spans(self) -> list[Span]:
        return list(zip(self.edges[::2], self.edges[1::2], strict=True))

    def members(self) -> Iterable[int]:
        return (member for span in self.spans for member in range(*span))

    @property
    def size(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2])


ANY = Ranges([(0, _ALL)])


class Variables:
    """Reads lists of addresses and ports, in which `$NAME` stands for another."""

    def __init__(self, definitions: Mapping[str, str]) -> None:
        self._definitions = definitions
        self._set = lru_cache(maxsize=4096)(self._read)

    def addresses(self, text: str) -> Ranges:
        return self._some(text, _addresses)

    def ports(self, text: str) -> Ranges:
        return self._some(text, _ports)

    def _some(self, text: str, read_one: Callable[[str], Span]) -> Ranges:
        if not (found := self._set(text, read_one, 0)).edges:
            raise Unusable(f"{text[:40]} leaves nothing to match", "empty variable")
        return found

    def _read(self, text: str, read_one: Callable[[str], Span], depth: int) -> Ranges:
        if depth > _DEEPEST:
            raise Unusable(f"lists or variables are nested more than {_DEEPEST} deep", "too large")
        wanted: list[Span] = []
        unwanted: list[Span] = []
        for item in _items(text):
            is_negated, item = negation(item)
            if item.startswith("[") and item.endswith("]"):
                spans = self._set(item[1:-1], read_one, depth + 1).spans
            elif item.startswith("$"):
                if (meaning := self._definitions.get(item[1:])) is None:
                    raise Unusable(f"{item} is not in rule_variables", f"variable {item}")
                spans = self._set(meaning, read_one, depth + 1).spans
            else:
                spans = ANY.spans if item.lower() == "any" else [read_one(item)]
            (unwanted if is_negated else wanted).extend(spans or [(0, 0)])
        found = Ranges(wanted) if wanted else ANY
        return found & ~Ranges(unwanted) if unwanted else found


def _items(text: str) -> list[str]:
    items, depth, start = [], 0, 0
    for mark in re.finditer(r"[\[\],]", text):
        depth += {"[": 1, "]": -1, ",": 0}[mark[0]]
        if mark[0] == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()]


def address_number(text: str) -> int:
    return int(ip_address(text)) if ":" in text else IPV4.start + _ipv4(text)


def _ipv4(text: str) -> int:
    return int.from_bytes(inet_pton(AF_INET, text))


def _addresses(text: str) -> Span:
    try:
        if "/" in text:
            network = ip_network(text, strict=False)
            start = int(network.network_address) + (IPV4.start if network.version == 4 else 0)
            return start, start + network.num_addresses
        first, _, last = text.partition("-")
        return address_number(first), address_number(last or first) + 1
    except (ValueError, OSError):
        raise Unusable(f"{text[:40]!r} is not an address or a network") from None


def _ports(text: str) -> Span:
    first, colon, last = text.partition(":")
    span = number(first or "0" if colon else text), number(last or "65535" if colon else text) + 1
    if not 0 <= span[0] < span[1] <= 1 << 16:
        raise Unusable(f"{text[:40]} is not a port or a range of them")
    return span


def compared(text: str) -> Ranges:
    """The numbers that meet `7`, `!7`, `<7`, `>=7` or `3<>7`, which leaves its ends out."""
    if between := re.fullmatch(r"(\w+)\s*(?:<>|-)\s*(\w+)", text):
        return Ranges([(number(between[1]) + 1, number(between[2]))])
    if not (parts := re.fullmatch(r"(<=|>=|!=|[<>=!]?)\s*(\d+|0x\w+)\s*(?i:([km])i?b)?", text)):
        raise Unusable(f"{text[:40]!r} is not a number or a comparison")
    value = number(parts[2]) << {"": 0, "k": 10, "m": 20}[(parts[3] or "").lower()]
    spans = {"<": (0, value), "<=": (0, value + 1), ">": (value + 1, _ALL), ">=": (value, _ALL)}
    found = Ranges([spans.get(parts[1], (value, value + 1))])
    return ~found if parts[1].startswith("!") else found
