"""A rule as it is run, and the packet or message that it is run on."""

from dataclasses import dataclass, field
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

from vedette.rules.suricata.buffers import PAYLOAD, Buffer, Message
from vedette.rules.suricata.ranges import Ranges
from vedette.rules.suricata.steps import Content, Step, Walk, holds

TCP, UDP = 6, 17
COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


class Sighting(NamedTuple):
    """Who sent something to whom. Addresses are numbers; what a log does not say is -1."""

    time: int
    uid: int | str
    protocol: int
    src: int
    src_port: int  # ICMP's type
    dst: int
    dst_port: int  # ICMP's code
    from_client: bool
    is_established: bool
    size: int = 0
    flags: int = 0
    ttl: int = 0
    window: int = 0
    sent: int = 0
    received: int = 0

    @property
    def client_bytes(self) -> int:
        return 1 + (self.sent if self.from_client else self.received)  # its SYN counts too

    @property
    def server_bytes(self) -> int:
        return 1 + (self.received if self.from_client else self.sent)


class Bit(NamedTuple):
    """A test or change of marks that rules leave for one another."""

    verb: str
    names: tuple[str, ...]  # a test holds if it does for any
    track: str = "by_flow"
    seconds: float = float("inf")


class Count(NamedTuple):
    """A test or change of a number that rules keep for a flow."""

    name: str
    sign: str
    number: int


class Threshold(NamedTuple):
    kind: str
    track: str
    number: int
    seconds: int


@dataclass(slots=True)
class Rule:
    src: Ranges
    src_ports: Ranges
    dst: Ranges
    dst_ports: Ranges
    is_two_way: bool
    protocols: Ranges
    service: str | None = None
    senders: set[bool] = field(default_factory=lambda: {True, False})  # is it the client?
    is_established: bool | None = None
    on_packets: bool = False  # never on a TCP stream
    on_streams: bool = False  # never on a TCP packet
    conditions: list[tuple[str, Ranges]] = field(default_factory=list)  # on fields of a Sighting
    inspections: dict[Buffer, list[Step]] = field(default_factory=dict)
    tests: list[Bit | Count] = field(default_factory=list)
    changes: list[Bit | Count] = field(default_factory=list)
    thresholds: list[Threshold] = field(default_factory=list)
    has_flow: bool = False
    alerts: bool = True
    passes: bool = False  # no rule alerts on the flow after this one has matched
    id: int = 0
    group: int = 1
    revision: int = 0
    message: str = ""
    category: str | None = None
    priority: int = 0
    tactic: str | None = None
    techniques: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)

    @property
    def payload_steps(self) -> list[Step]:
        return self.inspections.get(Buffer(PAYLOAD), [])

    @property
    def has_buffers(self) -> bool:
        return any(buffer.name != PAYLOAD for buffer in self.inspections)

    @property
    def is_anchored(self) -> bool:
        """Whether it counts from the start of the payload, which may be any packet's."""
        return any(
            isinstance(step, Content) and (step.depth or step.offset) for step in self.payload_steps
        )

    @property
    def is_on_addresses(self) -> bool:
        """Such a rule is tried once for each direction of a flow."""
        return not (
            self.inspections or self.conditions or self.tests or self.has_flow or self.service
        )

    def admits(self, seen: Sighting) -> bool:
        """Whether all holds that does not depend on the payload or on other rules."""
        return (
            seen.from_client in self.senders
            and self.is_established in (None, seen.is_established)
            and (
                self._leads(seen.src, seen.src_port, seen.dst, seen.dst_port)
                or (
                    self.is_two_way
                    and self._leads(seen.dst, seen.dst_port, seen.src, seen.src_port)
                )
            )
            and seen.protocol in self.protocols
            and all(getattr(seen, name) in values for name, values in self.conditions)
        )

    def _leads(self, src: int, src_port: int, dst: int, dst_port: int) -> bool:
        return (
            src in self.src
            and dst in self.dst
            and (dst_port < 0 or dst_port in self.dst_ports)
            and (src_port < 0 or src_port in self.src_ports)
        )

    def finds(self, message: Message, walk: Walk, is_part: bool) -> bool:
        """Of part of a message, only the buffers that it has are asked about."""
        for buffer, steps in self.inspections.items():
            if is_part and buffer.name not in message:
                if any(step.stores for step in steps):  # later steps may need its numbers
                    return True
                continue
            for value in buffer.values(message):
                if holds(steps, value, walk):
                    break
                walk.restart()
            else:
                return False
        return True
