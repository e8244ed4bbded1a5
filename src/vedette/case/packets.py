"""The packets of a finding, cut from the original captures."""

from dataclasses import dataclass

MOST_PACKETS, MOST_BYTES = 100_000, 100_000_000


@dataclass(frozen=True)
class Cut:
    content: bytes  # a pcapng file
    packets: int
    flows: int
    notes: list[str]  # what was left out, and why
