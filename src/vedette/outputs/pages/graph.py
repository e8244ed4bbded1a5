"""Who touched whom: those who began at the top, and each party below whoever first reached it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vedette.incidents.parties import actors, taken
from vedette.phrases import count
from vedette.results import Finding, Severity

WIDTH, NODE_HEIGHT = 380, 38
_ROW_HEIGHT, _MOST_ROWS, _MOST_IN_ROW, _MOST_TARGETS, _WIDEST, _GAP = 98, 6, 3, 3, 190, 8
_LETTER_WIDTH = 6.7
_BROAD_KINDS = ("signature", "host-behaviour", "cloud-behaviour")  # their stage says more


class Party(NamedTuple):
    label: str
    role: str = "host"  # or "account", or "crowd"


class Node(NamedTuple):
    party: Party
    name: str
    is_taken: bool
    x: float  # of its middle
    y: float  # of its top
    width: float

    @property
    def letters(self) -> int:
        return int((self.width - 10) / _LETTER_WIDTH)


class Edge(NamedTuple):
    path: str
    head: str
    label: str
    x: float
    y: float
    severity: Severity


@dataclass
class _Touch:
    kinds: dict[str, None] = field(default_factory=dict)
    severity: Severity = Severity.INFO


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    height: float


def graph_of(findings: Sequence[Finding], names: Mapping[str, str]) -> Graph | None:
    """None where the findings name nobody."""
    pairs = [(pair, each) for each in findings for pair in _pairs(each)]
    if not pairs:
        return None
    weights: dict[Party, int] = defaultdict(int)
    for (source, target), finding in pairs:
        weights[source] = max(weights[source], finding.severity.rank * 2 + 1)
        weights[target] = max(weights[target], finding.severity.rank * 2)
    fallen = {host for each in findings for host in taken(each)}
    nodes = _placed(_depths([pair for pair, _ in pairs]), weights, names, fallen)
    touches: dict[tuple[Node, Node], _Touch] = defaultdict(_Touch)
    for (source, target), finding in pairs:
        if nodes[source] != nodes[target]:
            touch = touches[nodes[source], nodes[target]]
            stage = finding.tactic.lower() if finding.kind in _BROAD_KINDS else ""
            touch.kinds[stage or finding.kind.replace("-", " ")] = None
            touch.severity = max(touch.severity, finding.severity)
    edges = [_edge(*ends, touch, [*touches]) for ends, touch in touches.items()]
    edges.sort(key=lambda each: each.severity.rank)  # where heads meet, the worst lies on top
    height = max(*(node.y + NODE_HEIGHT for node in nodes.values()), *(e.y + 8 for e in edges), 0)
    return Graph([*dict.fromkeys(nodes.values())], edges, height + 2)


def _pairs(finding: Finding) -> list[tuple[Party, Party]]:
    def crowd(parties: list[str], role: str) -> list[Party]:
        total = finding.evidence.get(f"{role}_count")
        total = max(total if isinstance(total, int) else 0, len(parties))
        return [Party(count(total, role), "crowd")] if parties else []

    sources = [*map(Party, actors(finding))] or crowd(finding.sources, "source")
    if finding.evidence.get("source_count") == 1:
        sources = sources[:1]
    targets = [*map(Party, finding.targets)]
    users = finding.evidence.get("users")
    if sources == targets[:1] and isinstance(users, list) and 0 < len(users) <= _MOST_IN_ROW:
        sources = [Party(str(user), "account") for user in users]  # done on the host itself
    if finding.evidence.get("target_count") == 1 or finding.kind == "beacon":
        targets = targets[:1]  # the others are its aliases
    elif len(targets) > _MOST_TARGETS:
        targets = [*map(Party, taken(finding))] or crowd(finding.targets, "target")
    if not (sources and targets):
        return [(party, party) for party in sources + targets]
    return [(source, target) for source in sources for target in targets]


def _depths(pairs: list[tuple[Party, Party]]) -> dict[Party, int]:
    """Those who never act go below all who touched them."""
    touches = [(source, target) for source, target in pairs if source != target]
    acting = {source for source, _ in touches}
    depths: dict[Party, int] = {}
    for source, target in touches:
        depth = depths.setdefault(source, depths.get(target, 1) - 1) + 1
        known = depths.get(target, depth)
        depths[target] = known if target in acting else max(known, depth)
    top = min(depths.values(), default=0)
    parties = (party for pair in pairs for party in pair)
    return {party: min(depths.get(party, top) - top, _MOST_ROWS - 1) for party in parties}


def _placed(
    depths: dict[Party, int], weights: dict[Party, int], names: Mapping[str, str], fallen: set[str]
) -> dict[Party, Node]:
    nodes: dict[Party, Node] = {}
    for depth in sorted(set(depths.values())):
        row = [party for party, own in depths.items() if own == depth]
        rest: list[Party] = []
        if len(row) > _MOST_IN_ROW:
            ranked = sorted(row, key=lambda party: -weights[party])
            rest = ranked[_MOST_IN_ROW - 1 :]
            row = [*ranked[: _MOST_IN_ROW - 1], Party(count(len(rest), "other"), "crowd")]
        step = WIDTH / len(row)
        for at, party in enumerate(row):
            place = (
                round(step * (at + 0.5)),
                depth * _ROW_HEIGHT + 1,
                min(step - _GAP, _WIDEST) // 1,
            )
            node = Node(party, names.get(party.label, ""), party.label in fallen, *place)
            nodes |= dict.fromkeys(rest if rest and at == len(row) - 1 else [party], node)
    return nodes


def _edge(source: Node, target: Node, touch: _Touch, pairs: list[tuple[Node, Node]]) -> Edge:
    *others, last = touch.kinds
    label = last + f" +{len(others)}" * bool(others)
    if target.y == source.y:  # along a row: it dips below
        label *= sum(by.y == to.y == source.y for by, to in pairs) == 1
        x1, x2, y = source.x + 24, target.x - 24, source.y + NODE_HEIGHT
        path = f"M{x1} {y}C{x1} {y + 24} {x2} {y + 28} {x2} {y + 6}"
        return Edge(path, f"M{x2} {y}l4 7h-8z", label, (x1 + x2) / 2, y + 17, touch.severity)
    way = 1 if target.y > source.y else -1
    aside = 0 if way > 0 else 40  # an answer does not lie on the edge that it answers
    x1, y1 = source.x + aside, source.y + NODE_HEIGHT * (way > 0)
    x2, y2 = target.x + aside, target.y + NODE_HEIGHT * (way < 0)
    path = f"M{x1} {y1}C{x1} {y1 + 30 * way} {x2} {y2 - 44 * way} {x2} {y2 - 6 * way}"
    is_shared = sum(to == target and by.y == source.y for by, to in pairs) > 1
    is_forked = sum(by == source and to.y == target.y for by, to in pairs) > 1
    x, y = (x1, y1 + 16 * way) if is_shared else (x2, y2 - 18 * way)
    label = "" if is_shared and is_forked else label  # in a tangle, labels would overlap
    return Edge(path, f"M{x2} {y2}l4 {-7 * way}h-8z", label, x, y, touch.severity)
