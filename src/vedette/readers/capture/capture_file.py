"""One capture file as blocks of whole frames."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels import framing
from vedette.readers.capture.kernels.jit import Bytes, Records
from vedette.readers.tally import Tally

_PROBLEMS = {
    framing.DAMAGED_RECORD: "a damaged record",
    framing.CUT_SHORT: "a record that is cut short",
    framing.UNKNOWN_INTERFACE: "a packet from an interface that the file does not describe",
    framing.UNKNOWN_LINK: "a packet of a link type that is not supported",
    framing.DAMAGED_PACKET: "a packet whose IP header is damaged or cut",
}


class Block(NamedTuple):
    data: Bytes
    frames: Records  # they lie in `data`, in the order of the file


class CaptureFile:
    """`fill` fills a buffer unless the file ends. `number` is how events refer to the file."""

    def __init__(self, fill: Callable[[memoryview], int], number: int, tally: Tally) -> None:
        self.number, self.tally = number, tally
        self._fill = fill
        self._cursors = np.zeros(1, framing.CURSOR)
        self._interfaces = np.empty(framing.MAX_INTERFACES, framing.INTERFACE)
        self._rest: Bytes = np.empty(0, np.uint8)
        self._is_drained = self._is_behind = False

    @property
    def has_ended(self) -> bool:
        return self._is_drained and not len(self._rest)

    def read(self, data: Bytes, frames: Records, chunk_bytes: int) -> Block:
        """Read on into these arrays. `data` must hold a chunk and a record more."""
        size = len(self._rest)
        data[:size] = self._rest
        if not (self._is_drained or self._is_behind):
            added = self._fill(data[size : size + chunk_bytes].data)
            size, self._is_drained = size + added, added < chunk_bytes
        cursors = self._cursors
        used = framing.find_frames(data[:size], self._is_drained, cursors, self._interfaces, frames)
        found = frames[: cursors["frames"][0]]
        found["file"] = self.number
        self._rest, self._is_behind = data[used:size].copy(), len(found) == len(frames)
        self.tally.records += len(found)
        if cursors["skipped"][0]:
            self.skip(*cursors[["skipped", "problem", "problem_offset"]][0].item())
            cursors["skipped"] = 0
        self.tally.lost_bytes = int(cursors["lost_bytes"][0])
        return Block(data[:used], found)

    def skip(self, number: int, problem: int, offset: int) -> None:
        self.tally.skip(number, offset, f"byte {offset:,}: {_PROBLEMS[problem]}")


def first_time(head: bytes) -> int:
    """The time of the first packet in a file's first bytes, or 0."""
    cursors, frames = np.zeros(1, framing.CURSOR), np.empty(1, framing.FRAME)
    interfaces = np.empty(framing.MAX_INTERFACES, framing.INTERFACE)
    framing.find_frames(
        np.frombuffer(bytearray(head), np.uint8), False, cursors, interfaces, frames
    )
    return int(cursors["time"][0])
