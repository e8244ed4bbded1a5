"""Names for machines, from the DHCP messages in the evidence."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

import polars as pl


class HostNames:
    """An address has the name of whichever machine last took it."""

    def __init__(self, dhcp: pl.LazyFrame, parties: Collection[str]) -> None:
        name = pl.col("host_name").forward_fill().backward_fill().over("mac")
        leases = (
            dhcp.sort("time", "mac", "host_name")
            .with_columns(pl.col("time").dt.replace_time_zone(None), name)
            .unpivot(["address", "mac"], index=["time", "host_name"])
            .filter(pl.col("value").is_in(list(parties)))
            .select("value", "time", "host_name")
            .collect()
        )
        self._leases: dict[str, list[tuple[datetime, str | None]]] = defaultdict(list)
        for party, time, host_name in leases.iter_rows():
            self._leases[party].append((time.replace(tzinfo=UTC), host_name))

    def at(self, party: str, time: datetime) -> str | None:
        """Before any lease that was seen, the first one is the best guess."""
        leases = self._leases.get(party, [])
        earlier = [name for since, name in leases if since <= time]
        return earlier[-1] if earlier else leases[0][1] if leases else None
