"""A capture's bytes to batches of decoded packets."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels import framing
from vedette.readers.capture.kernels.decoding import decode_frames
from vedette.readers.capture.kernels.fragments import DATAGRAM_BYTES, DATAGRAMS, new_fragments
from vedette.readers.capture.kernels.jit import Bytes, Records
from vedette.readers.capture.kernels.packet import PACKET
from vedette.readers.tally import Tally

_FRAMES_A_BATCH = 1 << 16
_PROBLEMS = {
    framing.DAMAGED_RECORD: "a damaged record",
    framing.CUT_SHORT: "a record that is cut short",
    framing.UNKNOWN_INTERFACE: "a packet from an interface that the file does not describe",
    framing.UNKNOWN_LINK: "a packet of a link type that is not supported",
    framing.DAMAGED_PACKET: "a packet whose IP header is damaged or cut",
}


class Batch(NamedTuple):
    data: Bytes
    packets: Records  # their payloads lie in `data`


class Decoder:
    """Fragments carry over between files. A batch is good while `buffers - 1` more are made."""

    def __init__(self, chunk_bytes: int, buffers: int) -> None:
        self._chunk_bytes = chunk_bytes
        # After the chunk there is room for every datagram that it could complete. Memory that is
        # never touched costs nothing.
        self._spare = chunk_bytes + framing.MAX_RECORD
        size = 3 * self._spare + 2 * DATAGRAMS * DATAGRAM_BYTES
        self._buffers = cycle(
            [
                Batch(np.empty(size, np.uint8), np.zeros(_FRAMES_A_BATCH + DATAGRAMS + 1, PACKET))
                for _ in range(buffers)
            ]
        )
        self._frames = np.empty(_FRAMES_A_BATCH, framing.FRAME)
        self._interfaces = np.zeros(framing.MAX_INTERFACES, framing.INTERFACE)
        self._fragments = new_fragments()

    def first_time(self, head: bytes) -> int:
        """The time of the first packet in a file's first bytes, or 0."""
        cursors = np.zeros(1, framing.CURSOR)
        chunk = np.frombuffer(bytearray(head), np.uint8)
        framing.find_frames(chunk, False, cursors, self._interfaces, self._frames[:1])
        return int(cursors["time"][0])

    def batches(
        self, fill: Callable[[memoryview], int], file: int, tally: Tally
    ) -> Iterator[Batch]:
        cursors = np.zeros(1, framing.CURSOR)
        rest: Bytes = np.empty(0, np.uint8)
        is_last = is_behind = False
        while len(rest) or not is_last:
            data, packets = next(self._buffers)
            size = len(rest)
            data[:size] = rest
            if not (is_last or is_behind):
                added = fill(data[size : size + self._chunk_bytes].data)
                size, is_last = size + added, added < self._chunk_bytes
            used = framing.find_frames(
                data[:size], is_last, cursors, self._interfaces, self._frames
            )
            rest, frames = data[used:size], self._frames[: cursors["frames"][0]]
            is_behind = len(frames) == len(self._frames)
            skipped = cursors["skipped"][0]
            count = decode_frames(
                data, self._spare, frames, file, False, cursors, self._fragments, packets
            )
            tally.records += len(frames) - int(cursors["skipped"][0] - skipped)
            yield Batch(data, packets[:count])
        skipped, problem, offset = cursors[["skipped", "problem", "problem_offset"]][0]
        if skipped:
            tally.skip(int(skipped), int(offset), f"byte {offset:,}: {_PROBLEMS[problem]}")

    def remainder(self) -> Batch:
        """The datagrams whose missing fragments never came."""
        data, packets = next(self._buffers)
        cursors = np.zeros(1, framing.CURSOR)
        count = decode_frames(data, 0, self._frames[:0], 0, True, cursors, self._fragments, packets)
        return Batch(data, packets[:count])
