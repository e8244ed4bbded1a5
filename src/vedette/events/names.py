"""The names by which hosts reached addresses, from TLS, HTTP and DNS."""

import polars as pl

from vedette.events.store import Events
from vedette.events.tables import Table, is_on_the_wire


def is_address(name: pl.Expr) -> pl.Expr:
    return name.str.contains(r"^[\d.]+$|:")


def http_host() -> pl.Expr:
    """The Host header, or a CONNECT's target, without its port."""
    written = pl.coalesce(pl.when(pl.col("method") == "CONNECT").then("uri"), "host")
    bare = written.str.replace(r"^\[(.*)\](?::\d*)?$|^([^:]*):\d*$", "$1$2")
    return bare.str.to_lowercase().str.strip_chars_end(".")


def names_used(events: Events) -> pl.LazyFrame:
    """Each `time` that `src` gave `dst` a `name`, which is null where TLS or HTTP named nobody.

    `is_asked` marks a look-up, which may have been made for another of the answer's addresses.
    """
    ends = "time", "src", "dst"
    requests = events[Table.HTTP].filter(is_on_the_wire())
    said = pl.concat(
        [
            events[Table.TLS].select(*ends, name="server_name"),
            requests.drop_nulls("method").select(*ends, name=http_host()),
        ]
    )
    name = pl.col("name")
    looked_up = events[Table.DNS].filter(pl.col("dst_port") == 53)
    asked = looked_up.select("time", "src", dst="answers", name="query")
    return pl.concat(
        [
            said.with_columns(pl.when(~is_address(name)).then(name), is_asked=False),
            asked.explode("dst").drop_nulls().with_columns(is_asked=True),
        ]
    )
