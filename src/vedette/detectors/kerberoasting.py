from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured, of_busy, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding

# Tickets for these are sealed with a machine's or a domain's key, which is too long to guess.
_MACHINE_SERVICE = r"^(?:krbtgt|host|cifs|ldap|rpcss|termsrv|wsman|gc|dns|restrictedkrbhost)/|\$$"


@dataclass(frozen=True)
class Kerberoasting(Detector):
    """One account fetches RC4 tickets for many services, to guess their passwords offline."""

    id = "kerberoasting"
    kind = "brute-force"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1558.003",)
    tables = (Table.TICKET,)
    key = ("src", "user")
    quiet_seconds = 3600
    harmless = "A monitor that connects to many database servers in a domain that still uses RC4."
    advice = "Give the services' accounts long new passwords, and allow them AES only."

    services: float = threshold(
        8, "services in a minute", "Logging in to a desktop starts a few applications, not more."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        service = pl.col("service")
        weak = events[Table.TICKET].filter(
            pl.col("cipher").is_in(["rc4", "des"]), ~service.str.contains(_MACHINE_SERVICE)
        )
        rows = of_busy(weak, self.key, service.n_unique() >= self.services)
        if rows.is_empty():
            return
        lately = service.is_first_distinct().cast(pl.Int64).rolling_sum_by("time", "1m")
        for episode in measured(
            where(in_episodes(rows, self.key, self.quiet_seconds), lately.max() >= self.services),
            self.key,
            user=pl.col("user").first(),
            service_count=service.n_unique(),
            services=commonest(service),
        ):
            number, user = episode["service_count"], episode["user"]
            yield self.finding(
                episode,
                f"{episode.who} collected weakly sealed tickets from {episode.whom}",
                f"Got RC4 or DES tickets for {count(number, 'service')} in {episode.length}"
                f"{f', as {user}' if user else ''}: {listing(episode['services'], 3, number)}.",
            )
