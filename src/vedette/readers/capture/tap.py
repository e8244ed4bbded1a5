"""Shows the packets and streams of a capture to whoever matches rules on them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from vedette.readers.capture.kernels import flows, messages, payloads
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Bytes, Numbers, Records
from vedette.readers.capture.kernels.reassembly import Streams

_NAME_BYTES = 128 << 20  # memory that is never touched costs nothing


class Gathered(NamedTuple):
    """Packets and turns in the order of their completion, good only during the call."""

    pieces: Records  # of the layout `payloads.PIECE`
    text: Bytes
    names: Bytes
    table: FlowTable
    files: Sequence[str]


class Inspector(Protocol):
    def inspect(self, gathered: Gathered) -> None: ...

    def forget(self, uids: Numbers) -> None:
        """These flows have ended."""


class Tap:
    def __init__(self, inspector: Inspector, table: FlowTable, files: Sequence[str]) -> None:
        self._inspector, self._table, self._files = inspector, table, files
        self._found = payloads.new_payloads(len(table.sides))
        self._names = messages.new_output(False)._replace(text=np.empty(_NAME_BYTES, np.uint8))
        self._scratch = np.empty(2 * payloads.TURN_BYTES, np.uint8)
        self._no_flow = np.zeros(1, flows.FLOW), np.zeros(1, messages.READER)

    def add(self, data: Bytes, packets: Records, streams: Streams) -> None:
        while not payloads.gather(data, packets, streams, self._table, self._found):
            self.flush()

    def end(self, rows: Numbers) -> None:
        """Pieces name their flow by its row, so this must come before rows are used again."""
        remaining = rows
        while len(remaining):
            remaining = remaining[payloads.end_turns(remaining, self._table, self._found) :]
            self.flush()
        self.flush()
        self._inspector.forget(self._table.flows["uid"][rows])

    def flush(self) -> None:
        found, counts = self._found, self._found.counts
        if number := counts["pieces"][0]:
            payloads.read_names(found, *self._no_flow, self._scratch, self._names)
            pieces, text = found.pieces[:number], found.text[: counts["text"][0]]
            self._inspector.inspect(
                Gathered(pieces, text, self._names.text, self._table, self._files)
            )
        counts["pieces"] = counts["text"] = 0
