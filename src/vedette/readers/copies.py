"""Finds files that repeat another, whole or in part, and would count its records twice."""

from collections.abc import Iterable

from vedette.readers.digests import Digests
from vedette.readers.sources import Source


def copies_among(alike: list[Source]) -> dict[Source, Source]:
    """Each source that is a copy of another, or of its beginning, with that other."""
    digests = {source: _digests(source, ()) for source in alike}
    sizes = {each.size for each in digests.values()}
    originals: dict[str, Source] = {}
    copies = {}
    for source in sorted(alike, key=lambda source: -digests[source].size):
        if original := originals.get(digests[source].whole):
            copies[source] = original
            continue
        beginnings = _digests(source, sizes).beginnings if len(sizes) > 1 else ()
        originals |= dict.fromkeys([digests[source].whole, *beginnings], source)
    return copies


def _digests(source: Source, lengths: Iterable[int]) -> Digests:
    digests = Digests(lengths)
    with source.open() as content:
        for piece in content.pieces():
            digests.update(piece)
    return digests
