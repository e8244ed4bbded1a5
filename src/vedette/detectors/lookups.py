"""What the DNS detectors share: which look-ups count, and whose they are."""

import polars as pl

from vedette.events.store import Events
from vedette.events.tables import Table

A, AAAA = 1, 28
NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME = 0, 2, 3
ADDRESS = r"^(?:\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$"
_NEIGHBOURHOOD_PORTS = (137, 5353, 5355)  # NetBIOS, mDNS and LLMNR
_RELAYED_WITHIN = "30s"  # a resolver has given up by then


def lookups(events: Events) -> pl.LazyFrame:
    """The questions put to name servers, without those about addresses."""
    query = pl.col("query")
    return events[Table.DNS].filter(
        ~pl.col("dst_port").is_in(_NEIGHBOURHOOD_PORTS).fill_null(False),
        pl.col("src").is_not_null() & pl.col("dst").is_not_null(),
        ~query.str.ends_with(".in-addr.arpa") & ~query.str.ends_with(".ip6.arpa"),
    )


def ending(names: pl.Expr) -> pl.Expr:
    """What a domain's names share, found without the suffix list: up to two last labels.

    It is empty where a name ends in data.
    """
    return names.str.extract(r"\.((?:[^.]+\.)?(?:[a-z]{2,15}|xn--[^.]+))$").fill_null("")


def without_relayed(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Drops what a resolver asked because it had just been asked.

    Endings are matched, since a resolver may pass on only the last labels of a name.
    """
    about = ending(pl.lit(".") + pl.col("query"))
    asked = (
        lookups(events)
        .filter(pl.col("dst").is_in(rows["src"].unique().implode()), pl.col("src") != pl.col("dst"))
        .select("time", src="dst", about=about, is_relayed=True)
        .collect()
    )
    if asked.is_empty():
        return rows
    matched = (
        rows.with_columns(about=about)
        .sort("time", maintain_order=True)
        .join_asof(
            asked.sort("time"),
            on="time",
            by=["src", "about"],
            strategy="nearest",  # two logs' clocks may differ
            tolerance=_RELAYED_WITHIN,
            check_sortedness=False,
        )
    )
    return matched.filter(pl.col("is_relayed").is_null()).select(rows.columns)


def shortened(name: str, most: int = 60) -> str:
    """A name for a sentence: its start, and its domain."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
