"""The meter's records as rows of the flow table."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from vedette.events.tables import Table, conform
from vedette.readers.capture import columns
from vedette.readers.capture.kernels.community_id import community_digests
from vedette.readers.capture.kernels.counting import HISTORY_LETTERS
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Numbers, Records
from vedette.readers.capture.kernels.messages import SERVICES
from vedette.readers.capture.kernels.packet import TCP
from vedette.readers.distinct import each_distinct
from vedette.readers.states import with_state

_AS_COUNTED = ("packets", "ip_bytes", "data_packets", "syn", "fin", "rst", "psh", "ack", "urg")
_OF_A_PACKET = ("size_min", "size_max", "ttl", "window")


def flow_rows(table: FlowTable, rows: Numbers, files: Sequence[str]) -> pl.DataFrame:
    flows = table.flows.take(rows)
    goes_by_payload = ~flows["has_handshake"] & (flows["client"] > 0)
    origin = np.where(goes_by_payload, flows["client"] - 1, flows["origin"])
    src, dst = table.sides.take(2 * rows + origin), table.sides.take(2 * rows + 1 - origin)
    is_tcp = flows["protocol"] == TCP
    history = each_distinct(pl.Series(flows["history"] << 1 | origin), _history)
    frame = pl.DataFrame(
        {
            "time": flows["time"],
            "uid": columns.uids(flows["uid"]),
            "protocol": columns.protocols(flows["protocol"]),
            **columns.ends(src, dst),
            "duration": (flows["last"] - flows["time"]) / 1e9,
            "service": columns.named(flows["service"], SERVICES).replace("icmp", None),
            "history": history,
            **_side_columns("src", src, is_tcp),
            **_side_columns("dst", dst, is_tcp),
            **_burst_columns(flows),
            "vlan": pl.Series(flows["vlan"]).replace(0, None),
            "community_id": _community_ids(flows, src, dst),
            "file": columns.named(flows["file"], files),
            "offset": flows["offset"],
        }
    )
    return conform(Table.FLOW, with_state(frame))


def _side_columns(prefix: str, side: Records, is_tcp: Records) -> dict[str, Any]:
    packets = side["packets"].astype(np.float64)
    is_silent, gaps = pl.Series(packets == 0), np.where(packets > 1, packets - 1, np.nan)
    packets[packets == 0] = np.nan
    size_mean, gap_mean = side["ip_bytes"] / packets, side["gap_sum"] / gaps
    measured = {
        "size_mean": size_mean,
        "size_std": np.sqrt(np.maximum(side["size_squares"] / packets - size_mean**2, 0)),
        "gap_mean": gap_mean,
        "gap_std": np.sqrt(np.maximum(side["gap_squares"] / gaps - gap_mean**2, 0)),
        "gap_max": np.where(np.isnan(gaps), np.nan, side["gap_max"]),
    }
    # Bytes sent again count once, as in Zeek.
    payload = np.minimum(side["bytes"], np.where(is_tcp, side["top"] - side["bottom"], 1 << 62))
    values = {
        "bytes": payload,
        **{name: side[name] for name in _AS_COUNTED},
        **{name: pl.Series(side[name]).set(is_silent, None) for name in _OF_A_PACKET},
        **{name: pl.Series(v.astype(np.float32), nan_to_null=True) for name, v in measured.items()},
    }
    return {f"{prefix}_{name}": column for name, column in values.items()}


def _burst_columns(flows: Records) -> dict[str, Any]:
    gaps = np.where(flows["bursts"] > 1, flows["bursts"] - 1, np.nan)
    mean = flows["burst_sum"] / gaps
    spread = np.sqrt(np.maximum(flows["burst_squares"] / gaps - mean**2, 0))
    return {
        "bursts": flows["bursts"],
        "burst_gap": pl.Series(np.exp(mean), nan_to_null=True),
        "burst_spread": pl.Series(spread, nan_to_null=True),
    }


def _community_ids(flows: Records, src: Records, dst: Records) -> pl.Series:
    # One spare zero byte lets all digests be encoded at once; it comes out as the last character.
    digests = np.zeros((len(flows), 21), np.uint8)
    community_digests(flows, src, dst, np.empty(80, np.int64), digests)
    texts = np.empty((len(flows), 30), np.uint8)
    texts[:, 2:] = np.frombuffer(base64.b64encode(digests.data), np.uint8).reshape(-1, 28)
    texts[:, [0, 1, 29]] = list(b"1:=")
    return columns.fixed_width(texts.tobytes(), 30)


def _history(packed: int) -> str:
    origin, codes, history = packed & 1, packed >> 1, ""
    while codes:
        letter = HISTORY_LETTERS[(codes & 7) - 1]
        history = (letter if codes >> 3 & 1 == origin else letter.lower()) + history
        codes >>= 4
    return history
