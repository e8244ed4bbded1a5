from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.baseline import accounts
from vedette.detectors.account_history import with_novelty
from vedette.detectors.account_words import linking_names, service_name
from vedette.detectors.detector import INITIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import in_episodes, measured
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_WEEK = 5  # working days: fewer do not show which hours a person keeps
_LEAST_POINTS = 2
_GUESSERS = 5  # sources; more than one person's devices


@dataclass(frozen=True)
class UnusualLogin(Detector):
    """A login over SSH or RDP, to a cloud console or with a cloud key, is unlike those before it.

    It earns [a point](accounts.md#unusual-logins) for each thing that is new for the account, and
    more where that is new for the whole site. Two points are low.
    """

    id = "unusual-login"
    kind = "suspicious-login"
    tactic = INITIAL_ACCESS
    techniques = ("T1078",)
    tables = (Table.AUTH, Table.ACTION)
    key = ("account", "src")
    quiet_seconds = 3600
    harmless = "A journey, a new provider at home, or a call-out at night."
    advice = "Ask the account's owner. If it was not them, change its password and keys."

    points: float = threshold(
        3, "points", "A hotel's network is new to the user and the site, and that alone is two."
    )
    days: float = threshold(
        accounts.LEAST_DAYS, "earlier days with logins", "Two days can both be odd ones."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        sessions = accounts.sessions(events).filter(pl.col("service").is_in(accounts.REMOTE))
        if sessions.is_empty():
            return
        rows = with_novelty(sessions, context).filter(pl.col("days") >= self.days)
        signs = _signs()
        rows = rows.with_columns(pl.col("src").fill_null(pl.col("dst"))).filter(
            pl.any_horizontal("new_network", "new_country", "new_method", "new_host")
        )
        if rows.is_empty():
            return
        rows = rows.with_columns(date=pl.col("time").dt.date())
        rows = rows.join(_guessed(events), ["host", "user", "date"], "left")
        rows = rows.with_columns(signs=pl.concat_list(signs).list.drop_nulls())
        rows = rows.filter(pl.col("signs").list.len() >= _LEAST_POINTS)
        worst = pl.col("signs").list.len().arg_max()
        for episode in measured(
            in_episodes(rows, self.key, self.quiet_seconds),
            self.key,
            **{name: pl.col(name).get(worst) for name in ("user", "service", "signs", "days")},
        ):
            user, service, hosts = episode["user"], episode["service"], episode.targets
            episode.measures.update(accounts=linking_names([user], service, hosts), reached=hosts)
            yield self.finding(
                episode,
                f"{user} logged in to {episode.whom} from {episode.who}, unlike before",
                f"Going by {count(episode['days'], 'earlier day')}, this {service_name(service)}"
                f" login {listing(episode['signs'], len(signs))}.",
                Severity.MEDIUM if len(episode["signs"]) >= self.points else Severity.LOW,
                targets=[*hosts, user],
            )


def _signs() -> list[pl.Expr]:
    """Each is its words, or null. What changes on most days is no sign when it changes again."""
    days = pl.col("days")

    def is_news(trait: str) -> pl.Expr:
        seen = pl.col(f"{trait}s")
        return pl.col(f"new_{trait}") & (seen > 0) & (seen <= (days + 1) // 2)

    is_moved, is_abroad = is_news("network"), is_news("country")
    is_password = pl.col("method").is_in(["password", "keyboard-interactive"])
    signs = (
        (is_moved, pl.lit("came from a network that the account has not used")),
        (is_moved & pl.col("site_new_network"), pl.lit("is the first from there at the site")),
        (is_abroad, pl.format("is the account's first from {}", "country")),
        (is_news("method"), pl.format("used a method that is new for it ({})", "method")),
        (is_news("host"), pl.lit("is its first on that host")),
        (
            pl.col("new_hour") & (days >= _WEEK),
            pl.format("came at {} UTC, outside its hours", pl.col("time").dt.strftime("%H:%M")),
        ),
        (
            is_moved & is_password & (pl.col("guessers") >= _GUESSERS),
            pl.format("came on a day when {} sources tried its password", "guessers"),
        ),
    )
    return [pl.when(holds).then(words) for holds, words in signs]


def _guessed(events: Events) -> pl.DataFrame:
    failed = events[Table.AUTH].filter(~pl.col("success"))
    days = failed.group_by("host", "user", date=pl.col("time").dt.date())
    return days.agg(guessers=pl.col("src").n_unique()).collect()
