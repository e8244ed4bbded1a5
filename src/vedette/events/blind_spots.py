"""What some evidence cannot show, so that silence is not taken for an all-clear."""

import polars as pl

from vedette.events.store import Events
from vedette.events.tables import Table

_NOTABLY_ONE_WAY = 0.5


def blind_spots(events: Events) -> list[str]:
    """TCP carries no data without answers, so data with none means a side was not captured."""
    sent = pl.col("src_packets"), pl.col("dst_packets")
    share = (
        events[Table.FLOW]
        .filter(pl.col("protocol") == "tcp", pl.col("src_bytes") + pl.col("dst_bytes") > 0)
        .filter(pl.max_horizontal(sent) > 2)
        .select((pl.min_horizontal(sent) == 0).mean())
        .collect()
        .item()
    )
    if share is None or share < _NOTABLY_ONE_WAY:
        return []
    return [
        f"{share:.0%} of the TCP conversations were captured in one direction only, so guessed"
        " logins and slow attacks may be missed."
    ]
