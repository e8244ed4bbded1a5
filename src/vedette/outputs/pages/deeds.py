"""The picture for any finding: what happened and when, with a lane for each sort of event."""

from collections.abc import Mapping

import polars as pl

from vedette.events.tables import Table
from vedette.outputs.pages import charts


def _words(*columns: str | pl.Expr) -> pl.Expr:
    return pl.concat_str(columns, separator=" ", ignore_nulls=True)


def _last_part(column: str) -> pl.Expr:
    """Of a path only: a piece of a command line could not be masked."""
    return pl.col(column).str.replace(r"^(?:\S*/|.*\\)([^\\/\s:]+)$", "$1")


_LONGEST = 400
_NUMBER = r"\b(?:\d+|0x[0-9a-f]+)\b"  # not within a word: masking must still know `net1 user`
_TO = pl.format("→ {}", "dst")
_ACT = pl.coalesce(pl.col("action").replace("call", None), "operation")
_DEEDS = {
    Table.FLOW: _words(pl.format("{}/{}", "dst_port", "protocol"), _TO),
    Table.DNS: _words("query"),
    Table.HTTP: _words("method", pl.col("uri").str.replace(r"\?.*", "")),
    Table.TLS: _words(pl.coalesce("server_name", "dst")),
    Table.AUTH: _words("user", pl.format("from {}", "src"), _TO),
    Table.TICKET: _words("service", "cipher"),
    Table.SMB: _words("action", pl.coalesce("path", "share")),
    Table.RPC: _words(pl.coalesce("operation", "interface"), "subject"),
    Table.DHCP: _words("mac", "address"),
    Table.ARP: pl.format("{} as {}", "src_mac", "src"),
    Table.ICMP: _words(pl.format("type {}", "type"), _TO),
    Table.ALERT: _words("src", _TO),
    Table.MATCH: _words("src", _TO),
    Table.LOG: _words(pl.col("message").str.head(_LONGEST).str.replace_all(_NUMBER, "#")),
    Table.ACTION: _words(_ACT, _last_part("subject")),
}
_GENERAL: set[Table] = {Table.FLOW, Table.LOG}  # drawn only where no other table says more
_BROADLY = {Table.ACTION: _ACT, Table.SMB: _words("action"), Table.AUTH: _words("src", _TO)}


def deeds_of(rows: Mapping[Table, pl.DataFrame], own: int) -> charts.Lanes | None:
    """If only so many rows are the finding's `own`, the lanes that it points into stand out."""
    if not (telling := [table for table in rows if table not in _GENERAL] or list(rows)):
        return None
    stands_out = own > 0 and any(rows[table]["is_pointed_at"].any() for table in telling)

    def marks(table: Table, names: Mapping[Table, pl.Expr]) -> pl.DataFrame:
        words = names.get(table, pl.lit("")).replace("", table).fill_null(str(table))
        is_main = rows[table]["is_pointed_at"] | (not stands_out)
        return charts.marks(rows[table], pl.col("weight"), words).with_columns(is_main=is_main)

    found = pl.concat(marks(table, _DEEDS) for table in telling)
    main = found.filter(pl.col("is_main").any().over("group"))
    if main["group"].n_unique() > charts.MOST_LANES or main["value"].sum() < own:
        found = pl.concat(marks(table, _DEEDS | _BROADLY) for table in telling)
    return charts.moments("What happened, and when", found)
