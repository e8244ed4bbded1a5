"""The frames of a capture that belong to some flows."""

from collections.abc import Callable

import numpy as np
import polars as pl

from vedette.readers.capture import columns
from vedette.readers.capture.capture_file import Block, CaptureFile
from vedette.readers.capture.decoder import new_batch
from vedette.readers.capture.kernels import framing
from vedette.readers.capture.kernels.decoding import decode_frames
from vedette.readers.capture.kernels.fragments import TIMEOUT, new_fragments
from vedette.readers.capture.kernels.jit import Numbers, Records
from vedette.readers.capture.kernels.packet import ICMP, ICMP6, NOT_IP
from vedette.readers.tally import Tally

_CHUNK_BYTES, _FRAMES_A_BLOCK = 4 << 20, 1 << 16
_ROUNDING, _FRAGMENTS_WITHIN = 1000, 10**9  # nanoseconds
_HOSTS, _PORTS = ["protocol", "src", "dst"], ["src_port", "dst_port"]
FRAMES = pl.Schema(dict.fromkeys(("time", "link", "wire_size"), pl.Int64) | {"bytes": pl.Binary})


class Selector:
    """`flows` have the flow table's ends, and `time` and `end` in nanoseconds.

    Later fragments of a datagram have no ports, and ICMP has none, so these go by hosts and time.
    """

    def __init__(self, flows: pl.DataFrame) -> None:
        flows = flows.select(*_HOSTS, pl.col(_PORTS).cast(pl.Int32), "time", "end")
        swapped = {"src": "dst", "dst": "src", "src_port": "dst_port", "dst_port": "src_port"}
        both = pl.concat([flows, flows.rename(swapped).select(flows.columns)]).sort("time")
        self._by_ports = both.with_columns(pl.col("end").cum_max().over(*_HOSTS, *_PORTS))
        self._by_hosts = both.select(*_HOSTS, "time", pl.col("end").cum_max().over(_HOSTS))
        self._span = flows.select(pl.min("time"), pl.max("end") + _FRAGMENTS_WITHIN).row(0)
        self._fragments = new_fragments()
        self._batch = new_batch(_CHUNK_BYTES + framing.MAX_RECORD, _FRAMES_A_BLOCK)

    def frames(
        self, fill: Callable[[memoryview], int], offsets: Numbers, most: int, most_bytes: int
    ) -> pl.DataFrame:
        """Those of the flows and those at these offsets, until one more than a limit allows."""
        file, frames = CaptureFile(fill, 0, Tally()), np.empty(_FRAMES_A_BLOCK, framing.FRAME)
        pieces = [pl.DataFrame(schema=FRAMES)]
        while not file.has_ended and most >= 0 and most_bytes >= 0:
            block = file.read(self._batch.data, frames, _CHUNK_BYTES)
            is_chosen = np.isin(block.frames["offset"], offsets)
            is_chosen[self._of_flows(block)] = True
            chosen = block.frames[is_chosen]
            facts = {name: np.array(chosen[name]) for name in ("time", "link", "wire_size")}
            contents = [block.data[at : at + n].tobytes() for at, n in chosen[["start", "size"]]]
            pieces.append(pl.DataFrame(facts | {"bytes": contents}, FRAMES))
            most, most_bytes = most - len(chosen), most_bytes - int(chosen["size"].sum())
        return pl.concat(pieces)

    def _of_flows(self, block: Block) -> Numbers:
        first, last = self._span
        times = block.frames["time"]
        if first is None or not len(due := np.flatnonzero((times >= first) & (times <= last))):
            return np.empty(0, np.int64)
        packets = self._decoded(block, due)
        has_ports = packets["has_ports"] & ~np.isin(packets["protocol"], (ICMP, ICMP6))
        rows = pl.DataFrame(
            {
                "frame": np.array(packets["offset"]),
                "time": times[packets["offset"]],
                "protocol": columns.protocols(packets["protocol"]),
                "src": columns.addresses(packets["src_high"], packets["src_low"]),
                "dst": columns.addresses(packets["dst_high"], packets["dst_low"]),
                **{name: np.array(packets[name]) for name in _PORTS},
            }
        )
        found = [
            _during(rows.filter(has_ports), self._by_ports, _HOSTS + _PORTS, _ROUNDING),
            _during(rows.filter(~has_ports), self._by_hosts, _HOSTS, _FRAGMENTS_WITHIN),
        ]
        return pl.concat(found).to_numpy()

    def _decoded(self, block: Block, due: Numbers) -> Records:
        """A packet for each IP frame, whose `offset` is the frame's number in the block."""
        frames = block.frames.take(due)
        # Set so far apart, fragments are never put together, and each is decoded by itself.
        frames["offset"], frames["time"] = due, due * 2 * TIMEOUT
        data, packets = self._batch
        count = decode_frames(data, len(block.data), frames, True, self._fragments, packets)
        return packets[:count][packets["protocol"][:count] != NOT_IP]


def _during(packets: pl.DataFrame, flows: pl.DataFrame, key: list[str], slack: int) -> pl.Series:
    packets = packets.join(flows, key, "semi").sort("time")
    latest = packets.join_asof(flows, on="time", by=key, check_sortedness=False)
    return latest.filter(pl.col("time") <= pl.col("end") + slack)["frame"]
