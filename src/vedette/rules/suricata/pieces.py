"""The packets and turns that the kernels chose, as Python's values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels.jit import Numbers, Records
from vedette.readers.capture.kernels.payloads import SERVICE_NAMES
from vedette.readers.capture.tap import Gathered
from vedette.rules.suricata.http import Place
from vedette.rules.suricata.rule import Sighting

_MEASURES = ("from_client", "is_established", "size", "flags", "ttl", "window", "sent", "received")


class Piece(NamedTuple):
    seen: Sighting
    place: Place
    service: str | None
    data: bytes
    names: bytes  # the parsers' lines on its DNS questions or client hello
    repeated: int  # these are as in `payloads.PIECE`
    opening: int
    is_first: bool
    gap: int


def pieces_of(gathered: Gathered, numbers: Numbers) -> Iterator[Piece]:
    pieces, table = gathered.pieces.take(numbers), gathered.table
    sides, times = pieces["side"], pieces["time"].tolist()

    def column(name: str) -> list[int]:
        return list(pieces[name].tolist())

    def cut(text: memoryview, start: str, end: str) -> Iterator[bytes]:
        return map(bytes, map(text.__getitem__, map(slice, column(start), column(end))))

    sightings = zip(
        *(times, table.flows["uid"][sides >> 1].tolist(), column("protocol")),
        *(_addresses(table.sides, sides), column("src_port")),
        *(_addresses(table.sides, sides ^ 1), column("dst_port")),
        *map(column, _MEASURES),
        strict=True,
    )
    fields = zip(
        map(Sighting._make, sightings),
        zip(times, map(gathered.files.__getitem__, column("file")), column("offset"), strict=True),
        map(SERVICE_NAMES.__getitem__, column("service")),
        cut(gathered.text.data, "start", "end"),
        cut(gathered.names.data, "names_start", "names_end"),
        *map(column, ("repeated", "opening", "is_first", "gap")),
        strict=True,
    )
    return map(Piece._make, fields)


def _addresses(sides: Records, rows: Numbers) -> list[int]:
    highs, lows = (sides[half][rows].view(np.uint64).tolist() for half in ("high", "low"))
    return [high << 64 | low for high, low in zip(highs, lows, strict=True)]
