"""Lists each rule under the one thing that brings it up: a text, port, protocol or address.

A rule on raw payload also gets a gate: some of its conditions, in a form that a kernel can test.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.rules.suricata import prefilter
from vedette.rules.suricata.buffers import PAYLOAD, Buffer
from vedette.rules.suricata.prefilter import Literal
from vedette.rules.suricata.ranges import ANY, Ranges
from vedette.rules.suricata.rule import TCP, UDP, Rule
from vedette.rules.suricata.steps import Content, DataAt

Numbers = NDArray[np.int64]

TCP_PACKET, UDP_PACKET, OTHER_PACKET, TURN, BARE_TCP_PACKET = KINDS = range(5)  # bare of plain text
FIRST_PACKETS = len(KINDS)  # the list after those of each kind
PORTS = 1 << 16
GATED = ("protocol", "src_port", "dst_port", "size", "flags")
SERVICES = ("http dns tls ssh ftp smtp smb dhcp quic ldap dce_rpc krb").split()
_BULKY = ("http", "smb", "smtp")  # too much text to search for one rule at a time
_FEW_PORTS, _FEW_BLOCKS, _MOST_CONTENTS, _RARE_BYTES = 64, 1024, 6, 8

GATE = np.dtype(
    [
        *((name, "i4") for name in (*GATED, "src", "dst")),  # each the number of a set
        ("lead_at", "i4"),  # where one byte of the payload is known, or -1
        ("lead", "i4"),
        ("contents", "i4"),  # its first
        ("content_count", "i1"),
        ("kinds", "i1"),  # a bit for each
        ("senders", "i1"),  # 1 for the server, 2 for the client
        ("service", "i1"),  # one more than its place in SERVICES, or 0
        ("needs_established", "?"),
        ("needs_opening", "?"),
    ]
)
_NO_GATE = np.zeros((), GATE).item()
CONTENT = np.dtype(
    [
        *((name, "i4") for name in ("start", "size", "offset", "end")),
        ("ignores_case", "?"),
        ("is_anchored", "?"),
    ]
)


class Index(NamedTuple):
    """List n is `rules[starts[n]:starts[n + 1]]`, and set n likewise a stretch of `edges`."""

    starts: Numbers
    rules: Numbers
    by_port: NDArray[np.int32]  # a list, or -1, for each kind, end and port
    by_service: NDArray[np.int32]  # likewise, for each kind and service
    blocks: Numbers  # the first address of each stretch that all rules treat alike, in halves
    by_block: Numbers  # a list, or -1
    gates: NDArray[Any]
    set_starts: Numbers
    edges: Numbers
    contents: NDArray[Any]
    texts: NDArray[np.uint8]


class Group(NamedTuple):
    """The rules that are found by one buffer."""

    buffer: Buffer
    always: int  # the list of those that have no text there
    database: bytes


def build(rules: Sequence[Rule]) -> tuple[Index, list[Group], bytes]:
    """Also returns the groups, and a database that reports every place in raw payload."""
    builder = _Builder(rules)
    for number, rule in enumerate(rules):
        builder.add(number, rule)
    return builder.finish()


def _kinds(rule: Rule) -> list[int]:
    on_turns = bool(rule.payload_steps or rule.tests) and not rule.on_packets
    on_packets = not (on_turns and rule.payload_steps) or (rule.is_anchored and not rule.on_streams)
    is_used = {
        # A rule that only reads bits waits for the turn, to see those that the payload sets.
        TCP_PACKET: TCP in rule.protocols
        and on_packets
        and (bool(rule.payload_steps) or not on_turns),
        BARE_TCP_PACKET: TCP in rule.protocols
        and on_packets
        and not any(prefilter.required(rule.payload_steps)),
        UDP_PACKET: UDP in rule.protocols,
        OTHER_PACKET: rule.protocols.size > (TCP in rule.protocols) + (UDP in rule.protocols),
        TURN: TCP in rule.protocols and on_turns,
    }
    return [kind for kind in KINDS if is_used[kind]]


def _narrow_end(rule: Rule) -> int | None:
    """0 if the rule names few source ports, 1 if few destination ports."""
    sizes = rule.src_ports.size, rule.dst_ports.size
    return None if min(sizes) > _FEW_PORTS or rule.is_two_way else int(sizes[1] <= sizes[0])


def _lead(contents: list[Content]) -> tuple[int, int]:
    for each in contents:
        if (
            each.depth == len(each.text)
            and isinstance(each.offset, int)
            and 0 <= each.offset < PORTS
        ):
            return each.offset, each.text[0]
    return -1, 0


class _Builder:
    def __init__(self, rules: Sequence[Rule]) -> None:
        sets = {each for rule in rules if not rule.has_buffers for each in (rule.src, rule.dst)}
        self._blocks = sorted({0, *(edge for each in sets for edge in each.edges)} - {ANY.edges[1]})
        self._by_block = np.full(len(self._blocks), -1, np.int64)
        self._blocks_of, self._set = cache(self._find_blocks), cache(self._number_of_set)
        self._lists: list[list[int]] = [[] for _ in range(FIRST_PACKETS + 1)]
        self._keys: dict[object, int] = {}
        self._literals: dict[Buffer, dict[Literal, int]] = defaultdict(dict)
        self._by_port = np.full((len(KINDS), 2, PORTS), -1, np.int32)
        self._by_service = np.full((len(KINDS), len(SERVICES) + 1), -1, np.int32)
        self._sets: dict[tuple[int, ...], int] = {}
        self._gates: list[object] = []
        self._contents: list[tuple[int, ...]] = []
        self._texts = bytearray()

    def add(self, number: int, rule: Rule) -> None:
        buffer, literal = prefilter.rarest(rule)
        buffer = buffer._replace(mention=0)
        literals, kinds = self._literals[buffer], [] if rule.has_buffers else _kinds(rule)
        self._gates.append(self._gate(rule, kinds) if kinds else _NO_GATE)
        # Short words are everywhere, and each find costs a call, so a port or protocol is better.
        is_common = literal and len(literal.text) < _RARE_BYTES
        is_narrow = _narrow_end(rule) is not None or rule.service not in (None, *_BULKY)
        if literal and not (kinds and is_common and is_narrow):
            literals[literal] = self._list((buffer, literal))
            self._lists[literals[literal]].append(number)
        elif rule.has_buffers:
            self._lists[self._list(buffer)].append(number)
        elif rule.is_on_addresses:
            self._add_by_address(number, rule)
        else:
            for kind in kinds:
                self._add_by_port(number, rule, kind)

    def _list(self, key: object) -> int:
        if key not in self._keys:
            self._keys[key] = len(self._lists)
            self._lists.append([])
        return self._keys[key]

    def _find_blocks(self, addresses: Ranges) -> Ranges:
        blocks = self._blocks
        return Ranges((bisect_left(blocks, a), bisect_left(blocks, b)) for a, b in addresses.spans)

    def _add_by_address(self, number: int, rule: Rule) -> None:
        blocks = self._blocks_of(min(rule.src, rule.dst, key=lambda addresses: addresses.size))
        if blocks.size > _FEW_BLOCKS:
            self._lists[FIRST_PACKETS].append(number)
            return
        for block in blocks.members():
            self._by_block[block] = listed = self._list(block)
            self._lists[listed].append(number)

    def _add_by_port(self, number: int, rule: Rule, kind: int) -> None:
        if (end := _narrow_end(rule)) is None:
            listed = self._list((kind, rule.service)) if rule.service else kind
            if rule.service:
                self._by_service[kind, SERVICES.index(rule.service) + 1] = listed
            self._lists[listed].append(number)
            return
        for port in (rule.src_ports, rule.dst_ports)[end].members():
            self._by_port[kind, end, port] = listed = self._list((kind, end, port))
            self._lists[listed].append(number)

    def _gate(self, rule: Rule, kinds: list[int]) -> tuple[int, ...]:
        sets = {"protocol": rule.protocols, "src_port": rule.src_ports, "dst_port": rule.dst_ports}
        blocks = [self._blocks_of(each) for each in (rule.src, rule.dst)]
        if rule.is_two_way:
            sets["src_port"] = sets["dst_port"] = rule.src_ports | rule.dst_ports
            blocks = [blocks[0] | blocks[1]] * 2
        sets |= dict(rule.conditions)
        for step in rule.payload_steps:
            if isinstance(step, DataAt) and isinstance(step.position, int) and not step.is_negated:
                sets["size"] = sets.get("size", ANY) & ~Ranges([(0, step.position)])
        contents = sorted(
            prefilter.required(rule.payload_steps), key=lambda c: (not c.depth, -len(c.text))
        )
        first = len(self._contents)
        self._contents += map(self._content, contents[:_MOST_CONTENTS])
        return (
            *(self._set(sets.get(name, ANY)) for name in GATED),
            *map(self._set, blocks),
            *_lead(contents),
            *(first, len(self._contents) - first),
            sum(1 << kind for kind in kinds),
            sum(1 << sender for sender in rule.senders),
            SERVICES.index(rule.service) + 1 if rule.service else 0,
            bool(rule.is_established),
            rule.is_anchored and {TCP_PACKET, TURN} <= set(kinds),
        )

    def _number_of_set(self, values: Ranges) -> int:
        edges = tuple(edge for edge in values.edges if edge < 1 << 31)
        return self._sets.setdefault(edges, len(self._sets))

    def _content(self, content: Content) -> tuple[int, ...]:
        offset, end = 0, (1 << 31) - 1
        if isinstance(content.offset, int) and isinstance(content.depth, int):
            offset = min(max(content.offset, 0), end)
            end = min(offset + content.depth, end) if content.depth else end
        self._texts += content.text
        size = len(content.text)
        return (
            len(self._texts) - size,
            size,
            offset,
            end,
            content.ignores_case,
            bool(content.offset or content.depth),
        )

    def finish(self) -> tuple[Index, list[Group], bytes]:
        groups = [
            Group(buffer, self._list(buffer), prefilter.compiled(texts, True) if texts else b"")
            for buffer, texts in self._literals.items()
        ]
        raw = self._literals.get(Buffer(PAYLOAD))
        index = Index(
            *_packed(self._lists),
            self._by_port,
            self._by_service,
            np.array([divmod(each, 1 << 64) for each in self._blocks], np.uint64).view(np.int64),
            self._by_block,
            np.array(self._gates, GATE),
            *_packed(list(self._sets)),
            np.array(self._contents, CONTENT),
            np.array(self._texts, np.uint8),
        )
        return index, groups, prefilter.compiled(raw, False) if raw else b""


def _packed(lists: Sequence[Sequence[int]]) -> tuple[Numbers, Numbers]:
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return starts, np.fromiter(chain.from_iterable(lists), np.int64)
