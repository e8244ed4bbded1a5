"""AWS VPC flow logs: a line for what one side sent through one interface in one period."""

import re

import polars as pl

from vedette.readers import values
from vedette.readers.opened import Opened
from vedette.readers.protocols import protocol_of
from vedette.readers.separated import Layout
from vedette.readers.summaries.headed import headed_records
from vedette.readers.summaries.records import PARTIAL
from vedette.readers.summaries.stitching import Stitcher

# 2 123456789010 eni-1235b8ca123456789 172.31.16.139 172.31.16.21 20641 22 6 20 4249 …
# An export from CloudWatch puts the time of delivery first.
RECORD = re.compile(rb"^(?:\xef\xbb\xbf)?(\d{4}-\S+ )?2 \w+ eni-\w+(?: \S+){11}\s*$", re.M)
_DEFAULT = (
    *("version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport"),
    *("protocol", "packets", "bytes", "start", "end", "action", "log-status"),
)
_WANTED = {*_DEFAULT, "tcp-flags", "pkt-srcaddr", "pkt-dstaddr"} - {"version", "account-id"}
_NEEDS = {
    "time": ("start", "seconds since 1970"),
    "src": ("srcaddr", "an address"),
    "dst": ("dstaddr", "an address"),
    "name": ("protocol", "a protocol"),
    "src_packets": ("packets", "a count"),
    "src_ip_bytes": ("bytes", "a count"),
    "src_port": ("srcport", "a port"),
    "dst_port": ("dstport", "a port"),
}


def read_aws_vpc(opened: Opened, stitcher: Stitcher, chunk_bytes: int) -> None:
    tally, first = opened.tally, RECORD.search(opened.head)
    fields = ("delivered", *_DEFAULT) if first and first[1] else _DEFAULT
    for rows in headed_records(opened, chunk_bytes, _WANTED, Layout(" ", fields)):
        status = pl.col("log-status").str.to_uppercase()
        if len(lost := rows.filter(status == "SKIPDATA")):
            line = lost["line"][0]
            tally.skip(len(lost), line, f"line {line:,}: AWS left records out here (SKIPDATA)")
        tally.unused += len(rows.filter(status == "NODATA"))
        rows = values.required(
            _typed(rows.remove(status.is_in(["SKIPDATA", "NODATA"]))), _NEEDS, tally
        )
        tally.records += len(rows)
        # ICMP's type and code are not logged.
        ports = pl.when(pl.col("name") != "icmp").then(pl.col("src_port", "dst_port")).name.keep()
        stitcher.add(rows.with_columns(ports, protocol="name"))


def _typed(rows: pl.DataFrame) -> pl.DataFrame:
    flags = values.count(pl.col("tcp-flags"), 255)
    return rows.with_columns(
        time=values.time(rows["start"]),
        end=values.time(rows["end"]),
        name=protocol_of(pl.col("protocol")),
        # Behind a gateway or on a second address, only the `pkt-` fields name the true ends.
        src=values.address(pl.coalesce("pkt-srcaddr", "srcaddr")),
        dst=values.address(pl.coalesce("pkt-dstaddr", "dstaddr")),
        src_port=values.short(pl.col("srcport").fill_null("0")),
        dst_port=values.short(pl.col("dstport").fill_null("0")),
        src_packets=values.count(pl.col("packets")),
        src_ip_bytes=values.count(pl.col("bytes")),
        # ACK is logged only as part of a SYN-ACK, and PSH never.
        src_flags=flags | PARTIAL,
        observer="interface-id",
    )
