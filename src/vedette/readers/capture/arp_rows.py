"""ARP packets as rows. They belong to no flow, and their layout is fixed."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers.capture import columns
from vedette.readers.capture.decoder import Batch
from vedette.readers.capture.kernels.jit import Bytes, Numbers, Records
from vedette.readers.capture.kernels.packet import NOT_IP
from vedette.readers.capture.kernels.wire import IPV4_MAPPED

_BODY_BYTES = 28
_ROWS_AT_ONCE = 1 << 15


class ArpRows:
    def __init__(self, sink: Sink, files: Sequence[str]) -> None:
        self._sink, self._files = sink, files
        self._packets: list[Records] = []
        self._bodies: list[Bytes] = []
        self._count = 0

    def add(self, batch: Batch) -> None:
        if len(chosen := np.flatnonzero(batch.packets["protocol"] == NOT_IP)):
            packets = batch.packets.take(chosen)
            self._packets.append(packets)
            self._bodies.append(batch.data[packets["start"][:, None] + np.arange(_BODY_BYTES)])
            self._count += len(chosen)
        if self._count > _ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if not self._count:
            return
        packets, bodies = np.concatenate(self._packets), np.concatenate(self._bodies)
        self._packets, self._bodies, self._count = [], [], 0

        def number(at: int, size: int) -> Numbers:
            return bodies[:, at : at + size] @ 256 ** np.arange(size - 1, -1, -1, dtype=np.int64)

        zeros = np.zeros(len(packets), np.int64)
        frame = pl.DataFrame(
            {
                **{name: packets[name] for name in ("time", "offset", "is_broadcast")},
                "is_reply": number(6, 2) == 2,
                "src_mac": columns.macs(pl.Series(number(8, 6))),
                "src": columns.addresses(zeros, IPV4_MAPPED | number(14, 4)),
                "dst_mac": columns.macs(pl.Series(number(18, 6))),
                "dst": columns.addresses(zeros, IPV4_MAPPED | number(24, 4)),
                "vlan": pl.Series(packets["vlan"]).replace(0, None),
                "file": columns.named(packets["file"], self._files),
            }
        )
        self._sink(Table.ARP, conform(Table.ARP, frame))
