"""A large Zeek conn.log, grown from real ones."""

from datetime import timedelta
from itertools import count
from pathlib import Path

import polars as pl
from merged import START, clean_site
from recordings import Recording

from vedette.events.tables import Table

_ATTACKS = ("attacks/botnet/iot23-34-1-mirai", "attacks/scan/ctu-nmap-zeek-json")
_FIELDS = {
    "ts": (pl.col("time").dt.epoch("us") / 1e6).round(6),
    "uid": pl.format("C{}", pl.int_range(pl.len()).hash()),
    **{"id.orig_h": "src", "id.orig_p": "src_port", "id.resp_h": "dst", "id.resp_p": "dst_port"},
    **{"proto": "protocol", "service": "service", "duration": pl.col("duration").round(6)},
    **{"orig_bytes": "src_bytes", "resp_bytes": "dst_bytes", "conn_state": "state"},
    **dict.fromkeys(("local_orig", "local_resp"), pl.lit(None, pl.String)),
    **{"missed_bytes": pl.lit(0), "history": pl.col("history").replace("", None)},
    **{"orig_pkts": "src_packets", "orig_ip_bytes": "src_ip_bytes"},
    **{"resp_pkts": "dst_packets", "resp_ip_bytes": "dst_ip_bytes"},
    "tunnel_parents": pl.lit(None, pl.String),
}


def conn_log(path: Path, data: Path, rows: int, as_json: bool = False) -> None:
    """A day of ten clean hosts over and over, each time at other addresses, with two attacks."""
    site = clean_site(data).tables[Table.FLOW]
    parts = [Recording.read(data, name).starting(START).tables[Table.FLOW] for name in _ATTACKS]
    for copy in count():
        if sum(map(len, parts)) >= rows:
            break
        moved = pl.col("src", "dst").str.replace(r"^10\.200\.0\.", f"10.200.{copy}.")
        parts.append(
            site.with_columns(
                moved, pl.col("time") + pl.lit(timedelta(minutes=7 * copy)).dt.cast_time_unit("ns")
            )
        )
    log = pl.concat(parts).head(rows).sort("time").select(**_FIELDS)
    if as_json:
        log.drop("local_orig", "local_resp", "tunnel_parents").write_ndjson(path)
        return
    with path.open("wb") as file:
        file.write(
            "\t".join(["#separator \\x09\n#path", "conn\n#fields", *_FIELDS]).encode() + b"\n"
        )
        log.write_csv(file, include_header=False, separator="\t", null_value="-")
