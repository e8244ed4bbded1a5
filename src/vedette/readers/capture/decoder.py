"""Capture files to batches of decoded packets, in order of time across the files."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vedette.readers.capture.capture_file import Block, CaptureFile
from vedette.readers.capture.kernels import framing
from vedette.readers.capture.kernels.decoding import decode_frames
from vedette.readers.capture.kernels.fragments import DATAGRAM_BYTES, DATAGRAMS, new_fragments
from vedette.readers.capture.kernels.jit import Bytes, Records
from vedette.readers.capture.kernels.packet import PACKET
from vedette.readers.capture.merging import Queue, merged

MOST_OPEN_FILES = 32
_FRAMES_A_BLOCK = 1 << 16


class Batch(NamedTuple):
    data: Bytes
    packets: Records  # their payloads lie in `data`


class Pending(NamedTuple):
    """A file that is not opened until the others have come as far as its first packet."""

    starts: int
    open: Callable[[], CaptureFile]


def new_batch(size: int, frames: int) -> Batch:
    # After the frames there is room for the datagrams that they complete, even in a fragmented
    # tunnel; any deeper ones lose their payload. Memory that is never touched costs nothing.
    data = np.empty(3 * size + 2 * DATAGRAMS * DATAGRAM_BYTES, np.uint8)
    return Batch(data, np.zeros(frames + DATAGRAMS + 1, PACKET))


class Decoder:
    """Fragments carry over between files. A batch is good while `buffers - 1` more are made."""

    def __init__(self, chunk_bytes: int, buffers: int) -> None:
        self.packets = self.cut_packets = 0
        self._chunk_bytes = chunk_bytes
        size = chunk_bytes + framing.MAX_RECORD
        self._buffers = deque(new_batch(size, _FRAMES_A_BLOCK) for _ in range(buffers))
        self._frames = np.empty(_FRAMES_A_BLOCK, framing.FRAME)
        self._fragments = new_fragments()

    def batches(self, files: Iterable[Pending]) -> Iterator[Batch]:
        """`files` are in order of their starts, and get rising numbers as they are opened."""
        waiting = deque(files)
        queues: list[Queue] = []
        while waiting or queues:
            dry = next((queue for queue in queues if queue.is_empty), None)
            if dry and dry.file.has_ended:
                queues.remove(dry)
            elif dry:
                buffer, share = self._buffers[0], max(self._chunk_bytes // len(queues), 1)
                block = dry.file.read(buffer.data, self._frames, share)
                times = dry.advance(block)
                if len(queues) > 1 or (waiting and waiting[0].starts < dry.latest):
                    dry.hold(block, times)
                else:  # the usual case: nothing overlaps, so nothing is copied
                    self._buffers.rotate(-1)
                    yield self._decoded(block, buffer, queues)
            elif waiting and _is_due(waiting[0], queues):
                queues.append(Queue(waiting.popleft().open()))
            else:
                block = merged(queues, min(queue.last_turn for queue in queues))
                buffer = new_batch(len(block.data), len(block.frames))
                buffer.data[: len(block.data)] = block.data
                yield self._decoded(block, buffer, queues)

    def remainder(self) -> Batch:
        """The datagrams whose missing fragments never came."""
        data, packets = new_batch(0, 0)
        count = decode_frames(data, 0, self._frames[:0], True, self._fragments, packets)
        return Batch(data, packets[:count])

    def _decoded(self, block: Block, buffer: Batch, queues: list[Queue]) -> Batch:
        data, frames = buffer.data, block.frames
        count = decode_frames(data, len(block.data), frames, False, self._fragments, buffer.packets)
        packets = buffer.packets[:count]
        self.packets += count
        self.cut_packets += int(np.count_nonzero(packets["captured"] < packets["size"]))
        if len(failed := frames.take(np.flatnonzero(frames["problem"]))):
            for file in (queue.file for queue in queues):
                if len(own := failed[failed["file"] == file.number]):
                    file.tally.records -= len(own)
                    file.skip(len(own), *own[["problem", "offset"]][0].item())
        return Batch(data, packets)


def _is_due(file: Pending, queues: list[Queue]) -> bool:
    return len(queues) < MOST_OPEN_FILES and all(file.starts < queue.latest for queue in queues)
