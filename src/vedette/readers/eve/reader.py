"""Reads an EVE file, and hands each type of event to its table."""

from collections.abc import Iterator

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import values
from vedette.readers.eve import events, fields, windows
from vedette.readers.eve.dns import Lookups
from vedette.readers.lines import blocks_of_lines
from vedette.readers.opened import Opened
from vedette.readers.protocols import protocol_of
from vedette.readers.summaries.flow_rows import flow_rows
from vedette.readers.summaries.records import as_records
from vedette.readers.summaries.stitching import Stitcher
from vedette.readers.tally import Tally

_USED = ("flow", "netflow", "dns", *windows.KINDS, *events.MESSAGES)
_NEEDS = {
    "time": ("timestamp", "an ISO 8601 time"),
    "protocol": ("proto", "a protocol"),
    "src": ("src_ip", "an address"),
    "dst": ("dest_ip", "an address"),
    "dst_port": ("dest_port", "a port"),
}


def read_eve(opened: Opened, sink: Sink, stitcher: Stitcher, chunk_bytes: int) -> None:
    tally, lookups, has_flows = opened.tally, Lookups(sink), False
    domain = windows.WindowsEvents(sink)
    for block in _blocks(opened, chunk_bytes):
        # A sensor that logs both kinds tells each flow twice.
        has_flows = has_flows or "flow" in block["event_type"]
        for (kind,), rows in block.partition_by("event_type", as_dict=True).items():
            if kind not in _USED or (kind == "netflow" and has_flows):
                tally.unused += len(rows)
                continue
            rows = _sound(rows, tally)
            if kind == "flow":
                counted = rows.with_columns(packets=values.count(pl.col("flow.pkts_toserver")))
                rows = values.required(
                    counted, {"packets": ("flow.pkts_toserver", "a count")}, tally
                )
            tally.records += len(rows)
            if kind == "flow":
                sink(Table.FLOW, flow_rows(as_records(events.flows(rows))))
            elif kind == "netflow":
                stitcher.add(events.one_way_flows(rows))
            elif kind == "dns":
                lookups.add(rows)
            elif kind in windows.KINDS:
                domain.add(kind, rows)
            else:
                table, convert = events.MESSAGES[kind]
                sink(table, conform(table, convert(rows)))
    lookups.close()


def _blocks(opened: Opened, chunk_bytes: int) -> Iterator[pl.DataFrame]:
    for lines in blocks_of_lines(opened, 4 * chunk_bytes):
        is_json = lines.first_bytes == ord("{")
        lines[~is_json].skip("not a JSON object", opened.tally)
        if is_json.any():
            rows, lines = fields.parse(lines[is_json], opened.tally)
            if len(lines):
                needs = {"event_type": ("event_type", "a name")}
                yield values.required(lines.located(rows, opened.name), needs, opened.tally)


def _sound(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    rows = rows.with_columns(
        time=values.time(rows["timestamp"]),
        uid="flow_id",
        protocol=protocol_of(pl.col("proto")),
        src=values.address(pl.col("src_ip")),
        src_port=values.short(pl.col("src_port")),
        dst=values.address(pl.col("dest_ip")),
        dst_port=values.short(pl.col("dest_port").fill_null("0")),
    )
    return values.required(rows, _NEEDS, tally)
