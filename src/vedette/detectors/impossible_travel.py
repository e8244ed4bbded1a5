from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.baseline import accounts
from vedette.detectors.account_history import with_novelty
from vedette.detectors.account_words import linking_names
from vedette.detectors.detector import INITIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import span
from vedette.results import Finding, Severity

_EARTH_KM = 6371


@dataclass(frozen=True)
class ImpossibleTravel(Detector):
    """An account logs in from two places, sooner than anyone could go from one to the other.

    It needs a `geoip` database with coordinates. Between networks that the account has used
    before nothing is reported, and it is low where another account uses the new one: both are how
    a VPN looks. Cloud keys are left out, since programs use them from anywhere.
    """

    id = "impossible-travel"
    kind = "suspicious-login"
    tactic = INITIAL_ACCESS
    techniques = ("T1078",)
    tables = (Table.AUTH, Table.ACTION)
    key = ("account",)
    quiet_seconds = 86_400
    harmless = "A VPN or a cloud machine used for the first time; an account that people share."
    advice = "Ask the account's owner. If one login was not theirs, change its password and keys."

    speed: float = threshold(1000, "km an hour", "An airliner does 900.")
    distance: float = threshold(
        500, "km beyond the database's own doubt", "Mobile networks surface that far from a phone."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        if not context.site.places:
            return
        sessions = accounts.sessions(events).filter(pl.col("service") != "api")
        rows = with_novelty(sessions, context).drop_nulls(["latitude", "longitude"])

        def last(name: str) -> pl.Expr:
            return pl.col(name).shift().over("account")

        here, there = pl.col("latitude").radians(), last("latitude").radians()
        turn = (pl.col("longitude") - last("longitude")).radians()
        cosine = here.sin() * there.sin() + here.cos() * there.cos() * turn.cos()
        rows = rows.with_columns(
            kilometres=(cosine.clip(-1, 1).arccos() * _EARTH_KM).round(),
            doubt=pl.col("radius").fill_null(0) + last("radius").fill_null(0),
            seconds=(pl.col("time") - last("time")).dt.total_seconds(),
            last_source=last("src"),
            last_country=last("country"),
            # An intruder may come just before the owner as well as just after.
            is_new=pl.col("new_network") | (last("new_network") & (last("networks") > 0)),
            is_strange=pl.col("site_new_network")
            | (last("site_new_network") & (last("networks") > 0)),
        )
        least = pl.col("kilometres") - pl.col("doubt")
        rows = rows.filter(
            "is_new", least >= self.distance, least * 3600 > self.speed * pl.col("seconds")
        )
        told = "user service src country last_source last_country kilometres seconds".split()
        for episode in measured(
            in_episodes(rows, self.key, self.quiet_seconds),
            self.key,
            **{name: pl.col(name).first() for name in told},
            is_strange=pl.col("is_strange").any(),
        ):
            user = episode["user"]
            episode.measures["accounts"] = linking_names(
                [user], episode["service"], episode.targets
            )
            yield self.finding(
                episode,
                f"{user} logged in from two places {episode['kilometres']:,.0f} km apart",
                f"Logged in from {episode['last_source']} ({episode['last_country'] or 'unknown'})"
                f" and, {span(episode['seconds'])} later, from {episode['src']}"
                f" ({episode['country'] or 'unknown'}).",
                Severity.MEDIUM if episode["is_strange"] else Severity.LOW,
                sources=list(dict.fromkeys([*episode.sources, episode["last_source"]])),
                targets=[*episode.targets, user],
            )
