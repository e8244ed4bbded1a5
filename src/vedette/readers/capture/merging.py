"""Interleaves the frames of captures that overlap in time, as the two sides of a tap do."""

import numpy as np

from vedette.readers.capture.capture_file import Block, CaptureFile
from vedette.readers.capture.kernels import framing
from vedette.readers.capture.kernels.jit import Numbers

Turn = tuple[int, int]  # a time, then a file's number, which settles ties
_LEAP = 3600 * 10**9  # a frame so far ahead of the one before may have a wrong time


class Queue:
    """The frames of one file that have been read and wait for their turn.

    A frame's turn is the latest time in the file so far, so a file's own order is always kept.
    """

    def __init__(self, file: CaptureFile) -> None:
        self.file = file
        self.latest = 0
        self._previous: int | None = None
        self._block = Block(np.empty(0, np.uint8), np.empty(0, framing.FRAME))
        self._turns: Numbers = np.empty(0, np.int64)

    @property
    def is_empty(self) -> bool:
        return not len(self._turns)

    @property
    def last_turn(self) -> Turn:
        return self.latest, self.file.number

    def advance(self, block: Block) -> Numbers:
        """Move on past a block that has been read, and return the times that its frames go by."""
        times = block.frames["time"]
        if not len(times):
            return np.empty(0, np.int64)
        before = np.concatenate(
            ([times[0] if self._previous is None else self._previous], times[:-1])
        )
        believed: Numbers = np.where(times - before > _LEAP, before, times).clip(self.latest)
        self._previous, self.latest = int(times[-1]), int(believed.max())
        return believed

    def hold(self, block: Block, times: Numbers) -> None:
        """Keep a block whose turn has not come yet."""
        self._block = Block(block.data.copy(), block.frames.copy())
        self._turns = np.maximum.accumulate(times)

    def take(self, until: Turn) -> tuple[Block, Numbers]:
        """The frames whose turn has come, with their turns."""
        time, number = until
        count = np.searchsorted(
            self._turns, time, "right" if self.file.number <= number else "left"
        )
        data, frames = self._block
        due, turns = frames[:count].copy(), self._turns[:count]
        self._block, self._turns = Block(data, frames[count:]), self._turns[count:]
        if not count:
            return Block(data[:0], due), turns
        start, end = due["start"][0], due["start"][-1] + due["size"][-1]
        due["start"] -= start
        return Block(data[start:end], due), turns


def merged(queues: list[Queue], until: Turn) -> Block:
    """The queues must be in the order of their files' numbers."""
    blocks, turns = zip(*(queue.take(until) for queue in queues), strict=True)
    size = 0
    for block in blocks:
        block.frames["start"] += size
        size += len(block.data)
    frames = np.concatenate([block.frames for block in blocks], dtype=framing.FRAME)
    order = np.argsort(np.concatenate(turns), kind="stable")
    return Block(np.concatenate([block.data for block in blocks]), frames.take(order))
