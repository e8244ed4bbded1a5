from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import EXECUTION
from vedette.detectors.signs import Sign, SignDetector
from vedette.events.logins import IS_LOGGED
from vedette.events.store import Events
from vedette.events.tables import Table


@dataclass(frozen=True)
class HostBehaviour(SignDetector):
    """A host's log shows [something that intruders do](accounts.md#signs-on-hosts).

    The signs are of dumping credentials, running code from afar or from a server, staying on,
    tunnelling, and blinding defences. Each finding has its own tactic and technique.
    """

    id = "host-behaviour"
    kind = "host-behaviour"
    tactic = EXECUTION
    techniques = ()
    tables = (Table.ACTION, Table.AUTH)
    harmless = "Administrators' tools and software deployment, which a baseline learns."
    advice = "Find out who was logged in to the host then, and what started the program."

    def signs(self) -> Sequence[Sign]:
        from vedette.detectors.host_signs import SIGNS

        return SIGNS

    def actions(self, events: Events) -> pl.LazyFrame:
        logins = events[Table.AUTH].filter(IS_LOGGED, "success", pl.col("service") != "ssh")
        as_actions = logins.select(
            *("time", "host", "dst", "user", "success", "file", "offset"),
            action=pl.lit("login"),
            operation="service",
            program="client",
            subject="src",
            actor="dst",
        )
        return pl.concat([super().actions(events), as_actions], how="diagonal")
