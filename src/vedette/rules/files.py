"""The files that hold rules or indicators, and why a part of one is left out."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from vedette.paths import Paths, listed
from vedette.phrases import size
from vedette.readers.sources import Source, find_sources
from vedette.results import PassedOver

MOST_BYTES = 1 << 30


class RuleFile(NamedTuple):
    name: str
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", errors="replace")


class Refusal(NamedTuple):
    """A rule or indicator that is left out whole."""

    file: str
    line: int
    cause: str  # a few words, by which refusals are counted: "keyword asn1"
    reason: str
    rule: str = ""  # its id


def read_files(paths: Paths) -> Iterator[RuleFile | PassedOver]:
    """Every file under the paths, through folders, archives and compression."""
    with ExitStack() as cleanup:
        for found in find_sources(listed(paths), cleanup):
            yield found if isinstance(found, PassedOver) else _whole(found[0])


def _whole(source: Source) -> RuleFile | PassedOver:
    held = bytearray()
    with source.open() as content:
        for piece in content.pieces():
            held += piece
            if len(held) > MOST_BYTES:
                return PassedOver(path=source.name, reason=f"it is larger than {size(MOST_BYTES)}")
        if content.damage:
            return PassedOver(path=source.name, reason=content.damage)
    return RuleFile(source.name, bytes(held))
