"""Shows the packets and streams of a capture to whoever matches rules on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from vedette.readers.capture.kernels import flows, messages, payloads
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Bytes, Numbers, Records
from vedette.readers.capture.kernels.piece_messages import read_names
from vedette.readers.capture.kernels.reassembly import Streams

_NAME_BYTES = 128 << 20  # memory that is never touched costs nothing


class Gathered(NamedTuple):
    """Packets and turns in the order of their completion, good until that work is done."""

    pieces: Records  # of the layout `payloads.PIECE`
    text: Bytes
    names: Bytes
    table: FlowTable
    files: Sequence[str]


class Inspector(Protocol):
    def prepare(self, gathered: Gathered) -> Callable[[], None]:
        """Do what kernels can on the meter's thread, and return the rest of the work."""

    def forget(self, uids: Numbers) -> None:
        """These flows have ended."""


class Tap:
    """The inspector has a thread of its own, and one set of buffers while the other is filled."""

    def __init__(self, inspector: Inspector, table: FlowTable, files: Sequence[str]) -> None:
        self._inspector, self._table, self._files = inspector, table, files
        self._found = found = payloads.new_payloads(len(table.sides))
        self._spare = found._replace(
            pieces=np.zeros_like(found.pieces), text=np.empty_like(found.text)
        )
        output = messages.new_output(False)
        self._names = [output._replace(text=np.empty(_NAME_BYTES, np.uint8)) for _ in range(2)]
        self._scratch = np.empty(2 * payloads.TURN_BYTES, np.uint8)
        self._no_flow = np.zeros(1, flows.FLOW), np.zeros(1, messages.READER)
        self._worker = ThreadPoolExecutor(1, "inspector")  # its thread ends when it is dropped
        self._inspecting: Future[None] | None = None

    def add(self, data: Bytes, packets: Records, streams: Streams) -> None:
        while not payloads.gather(data, packets, streams, self._table, self._found):
            self._hand_over()

    def end(self, rows: Numbers) -> None:
        """Pieces name their flow by its row, so this must come before rows are used again."""
        remaining = rows
        while len(
            remaining := remaining[payloads.end_turns(remaining, self._table, self._found) :]
        ):
            self._hand_over()
        self._hand_over()
        self._wait()
        self._inspector.forget(self._table.flows["uid"][rows])

    def _wait(self) -> None:
        if self._inspecting:
            self._inspecting.result()

    def _hand_over(self) -> None:
        found, counts = self._found, self._found.counts
        if not counts["pieces"][0]:
            return
        pieces, text = found.pieces[: counts["pieces"][0]], found.text[: counts["text"][0]]
        names = self._names[0]
        read_names(found, *self._no_flow, self._scratch, names)
        work = self._inspector.prepare(Gathered(pieces, text, names.text, self._table, self._files))
        self._wait()
        self._inspecting = self._worker.submit(work)
        self._names.reverse()
        counts["pieces"] = counts["text"] = 0
        self._found, self._spare = self._spare, found
