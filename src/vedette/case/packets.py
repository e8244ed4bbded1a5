"""The packets of a finding, cut from the original captures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from vedette.case.behind import conditions_of
from vedette.case.originals import reread
from vedette.case.pcapng import pcapng
from vedette.errors import CaseError
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table, end_time
from vedette.incidents.suppression import Tied
from vedette.phrases import count, size
from vedette.results import Finding, Input

MOST_PACKETS, MOST_BYTES = 100_000, 100_000_000


@dataclass(frozen=True)
class Cut:
    content: bytes  # a pcapng file
    packets: int
    flows: int
    notes: list[str]  # what was left out, and why


@dataclass(frozen=True)
class Captures:
    """A case's inputs that are captures, and where they may be."""

    inputs: Mapping[str, Input]  # by path
    files: Mapping[str, str]  # by SHA-256
    elsewhere: Sequence[str] = ()


def cut(finding: Finding, events: Events, tied: Tied, captures: Captures, most: int) -> Cut:
    """The first `most` packets of the finding's flows, each flow from its first packet on."""
    from vedette.readers.capture.selecting import Selector  # Numba is slow to import

    flows, places = _wanted(finding, events, tied, list(captures.inputs))
    first, expected = flows.head(most + 1), int(flows["packets"].sum())
    if not (needed := pl.concat([first["file"], places["file"]]).unique().sort().to_list()):
        raise CaseError("this finding comes from logs, so the case knows no packets of it")
    selector = Selector(first)

    def frames_in(path: str) -> pl.DataFrame:
        offsets = places.filter(file=path)["offset"].to_numpy().astype(np.int64)
        read = partial(selector.frames, offsets=offsets, most=most, most_bytes=MOST_BYTES)
        original = captures.inputs[path]
        return reread(original, captures.files.get(original.sha256 or ""), captures.elsewhere, read)

    frames, notes = pl.concat([frames_in(path) for path in needed]), []
    # A flow is listed under the file in which it begins, and may go on in others.
    others = [path for path in captures.inputs if path not in needed]
    for path in _meanwhile(first, events, others) if len(frames) < expected else ():
        try:
            frames = pl.concat([frames, frames_in(path)])
        except CaseError as error:
            notes.append(f"More packets may be in {error}.")
        if len(frames) >= expected:
            break
    frames = frames.sort("time", maintain_order=True)
    kept = frames.head(most).filter(
        pl.col("bytes").bin.size().cast(pl.Int64).cum_sum() <= MOST_BYTES
    )
    if len(kept) < len(frames):
        limit = f"{count(most, 'packet')} and {size(MOST_BYTES)}"
        notes.append(f"These are only the first packets: a capture is limited to {limit}.")
    elif len(kept) < expected:
        notes.append(
            f"Its flows count {count(expected, 'packet')}, of which {len(kept):,} were found."
        )
    return Cut(pcapng(kept), len(kept), len(flows), notes)


def _wanted(
    finding: Finding, events: Events, tied: Tied, captures: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Its flows; and the places of single packets: of ARP, and those that it points at."""
    is_captured = pl.col("file").is_in(captures)
    own = {
        table: events[table].filter(*conditions, is_captured)
        for table, conditions in conditions_of(finding, events, tied).items()
    }
    uids = [rows.select("uid") for table, rows in own.items() if "uid" in SCHEMAS[table]]
    wanted = pl.concat([pl.LazyFrame(schema={"uid": pl.String}), *uids]).unique()
    flows = events[Table.FLOW].filter(is_captured).join(wanted, "uid", "semi")
    flows = flows.select(
        *("file", "protocol", "src", "dst", "src_port", "dst_port"),
        time=pl.col("time").dt.epoch("ns"),
        end=end_time().dt.epoch("ns"),
        packets=pl.col("src_packets") + pl.col("dst_packets"),
    )
    schema = {"file": pl.String, "offset": pl.Int64}
    places = [pl.LazyFrame([dict(each) for each in finding.records], schema).filter(is_captured)]
    places += [own[Table.ARP].select(*schema)] if Table.ARP in own else []
    return flows.sort("time").collect(), pl.concat(places).collect()


def _meanwhile(flows: pl.DataFrame, events: Events, others: list[str]) -> list[str]:
    """The captures that may hold packets of these flows, as far as their own flows tell."""
    first, last = flows.select(pl.min("time"), pl.max("end")).row(0)
    spans = events[Table.FLOW].filter(pl.col("file").is_in(others)).group_by("file")
    known = spans.agg(first=pl.min("time").dt.epoch("ns"), last=end_time().max().dt.epoch("ns"))
    files = known.sort("first").collect()
    during = files.filter(pl.col("first") <= last, pl.col("last") >= first)["file"].to_list()
    following = files.filter(pl.col("first") > last)["file"].head(1).to_list()
    return during + [path for path in others if path not in files["file"]] + following
