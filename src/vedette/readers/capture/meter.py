"""Packets to events. The meter keeps all state between batches, files and calls."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table
from vedette.readers.capture.arp_rows import ArpRows
from vedette.readers.capture.decoder import Batch
from vedette.readers.capture.excerpts.reader import Excerpts
from vedette.readers.capture.flow_rows import flow_rows
from vedette.readers.capture.kernels import flows, index, messages, reassembly
from vedette.readers.capture.kernels.jit import Bytes, Numbers, Records
from vedette.readers.capture.kernels.metering import end_flows, meter_packets
from vedette.readers.capture.kernels.packet import PACKET
from vedette.readers.capture.kernels.parsing import parse_segments
from vedette.readers.capture.message_rows import MessageRows
from vedette.readers.capture.tap import Inspector, Tap

_ROWS_AT_ONCE = 1 << 15
_LINGER = 5_000_000_000  # after both FINs or a reset, for the last ACK and repeats
_IMPATIENCE = 16  # how much sooner than others unanswered flows make room
_NO_DATA: Bytes = np.empty(0, np.uint8)
_NO_PACKETS: Records = np.empty(0, PACKET)


class Meter:
    """Finished flows and protocol events go to `sink`, in large frames and in no set order."""

    def __init__(
        self,
        sink: Sink,
        max_flows: int,
        inspector: Inspector | None = None,
        flows_only: bool = False,
    ) -> None:
        self.ended_early = 0
        self._sink, self._flows_only = sink, flows_only
        self._files: list[str] = []
        self._table = index.new_flow_table(max_flows, flows.FLOW, flows.SIDE)
        self._streams = reassembly.new_streams()
        self._readers = np.zeros(2 * max_flows, messages.READER)
        self._carry = messages.new_carry()
        self._scratch = np.empty(2 * reassembly.MAX_SEGMENT, np.uint8)
        self._out = messages.new_output(flows_only)
        self._messages = MessageRows(sink)
        self._excerpts = Excerpts(sink, self._files)
        self._arp = ArpRows(sink, self._files)
        self._tap = inspector and Tap(inspector, self._table, self._files)

    @property
    def dropped_messages(self) -> int:
        """Unfinished messages that had to make room for newer ones."""
        return int(self._carry.dropped[0])

    def add_file(self, name: str) -> int:
        """The number by which packets refer to a file."""
        self._files.append(name)
        return len(self._files) - 1

    def feed(self, batch: Batch) -> None:
        data, packets = batch
        if not self._flows_only:
            self._arp.add(batch)
        while len(packets):
            metered = meter_packets(data, packets, self._table, self._streams)
            self._parse(data, packets[:metered])
            packets = packets[metered:]
            if not metered:
                self._make_room(int(packets[0]["time"]))

    def open_flows(self) -> pl.DataFrame:
        """The flows that have not been given to the sink yet, as they stand."""
        return self._rows(index.used_rows(self._table))

    def expire(self, now: int) -> None:
        """Give the sink all that is complete at `now`, in nanoseconds since 1970."""
        rows = index.used_rows(self._table)
        self._retire(rows[self._is_finished(rows, now)])

    def close(self) -> None:
        self._retire(index.used_rows(self._table), is_final=True)

    def _is_finished(self, rows: Numbers, now: int) -> Records:
        table = self._table.flows
        patience = np.where(table["is_closed"][rows], _LINGER, table["idle"][rows])
        return (table["status"][rows] == index.REPLACED) | (now - table["last"][rows] > patience)

    def _make_room(self, now: int) -> None:
        """Free a quarter of the full table at least, sparing conversations in a flood."""
        table, rows = self._table.flows, index.used_rows(self._table)
        is_leaving = self._is_finished(rows, now)
        if (missing := len(rows) // 4 - int(is_leaving.sum())) > 0:
            is_unanswered = self._table.sides["packets"][1::2] == 0
            silence = np.abs(now - table["last"]) / table["idle"]
            silence *= np.where(is_unanswered | table["is_closed"], _IMPATIENCE, 1)
            silence[is_leaving] = -1
            is_leaving[np.argpartition(silence, -missing)[-missing:]] = True
            self.ended_early += missing
        self._retire(rows[is_leaving])

    def _retire(self, rows: Numbers, is_final: bool = False) -> None:
        table, remaining = self._table, rows
        while len(remaining):
            remaining = remaining[end_flows(remaining, table, self._streams) :]
            self._parse(_NO_DATA, _NO_PACKETS)
        if self._tap:
            self._tap.end(rows)
        self._drain(ending=table.flows["uid"][rows])
        blocks = (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))
        # The decoder soon has to wait for this, so its core may as well help.
        with ThreadPoolExecutor(2) as converters:
            for frame in converters.map(self._rows, blocks):
                self._sink(Table.FLOW, frame)
        if not is_final:
            self._forget(rows)

    def _forget(self, rows: Numbers) -> None:
        owners = self._carry.owners
        owners[np.isin((owners - 1) >> 1, rows)] = 0
        index.free_rows(self._table, rows, self._readers)

    def _rows(self, rows: Numbers) -> pl.DataFrame:
        return flow_rows(self._table, rows, self._files)

    def _parse(self, data: Bytes, packets: Records) -> None:
        counts, released = self._streams.counts, self._streams.released
        segments = self._streams.segments[: counts["segments"][0]]
        state = self._table, self._readers, self._carry, self._scratch, self._out
        while len(segments := segments[parse_segments(data, released, segments, *state) :]):
            self._drain(ending=np.empty(0, np.int64))
        if self._tap:
            self._tap.add(data, packets, self._streams)
        counts["segments"] = counts["released"] = 0

    def _drain(self, ending: Numbers) -> None:
        """Messages name their flow by its row, so this must come before rows are used again."""
        if not self._flows_only:
            self._messages.add(self._out, self._table, self._files, ending)
            self._excerpts.add(self._out, self._table, ending)
        self._out.counts[0] = 0
        self._arp.flush()
