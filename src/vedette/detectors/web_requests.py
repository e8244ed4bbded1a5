"""What the web detectors share: requests cut down to what they judge, and questions about those."""

from collections.abc import Sequence

import polars as pl

from vedette.detectors.detector import Context
from vedette.events.store import Events
from vedette.events.tables import Table

PLACE = ("time", "src", "dst", "file", "offset")
STATUS, PATH = pl.col("status"), pl.col("path")
IS_SERVED = STATUS.is_between(200, 299)


def requests(events: Events, *holds: pl.Expr, columns: Sequence[str] = ()) -> pl.DataFrame:
    """The requests for which all hold, each with its `path`: no query or origin, in lower case."""
    own = dict.fromkeys([*PLACE, "method", "uri", "status", "is_from_server", *columns])
    rows = events[Table.HTTP].filter(pl.col("uri").is_not_null(), *holds).select(*own)
    return rows.with_columns(path=path_of(pl.col("uri"))).collect(engine="streaming")


def path_of(url: pl.Expr) -> pl.Expr:
    bare = url.str.splitn("?", 2).struct[0].str.to_lowercase()
    return bare.str.replace(r"^https?://[^/]*", "")


def is_outbound(rows: pl.DataFrame, context: Context) -> pl.Series:
    """One of the site's hosts asks a server elsewhere, as browsers and devices do all day."""
    is_seen = rows["is_from_server"].is_null()
    if not is_seen.any():
        return is_seen
    return is_seen & context.is_home(rows["src"]) & ~context.is_home(rows["dst"])


def answers(total: int, served: int, answered: int) -> str:
    if not answered:
        return "No answer was seen."
    return f"The server answered {served:,} of {total:,} with success."
