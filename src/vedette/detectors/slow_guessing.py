from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.account_words import service_name
from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, of_busy, where
from vedette.detectors.guesses import ENTRY, REFUSED, attempts, compromise
from vedette.detectors.password_guessing import PasswordGuessing
from vedette.events.store import Events
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_OTHER_NAMES = 3  # a person may get their own name wrong in a way or two


@dataclass(frozen=True)
class SlowGuessing(Detector):
    """Guesses at one host are spread over days or over many sources, so that none stands out.

    It counts the failures of sources that never get in, and are too slow for `password-guessing`.
    A source of the site counts only if it tries many accounts, or many try its account. A source
    that fails as several others and then gets in by a password has compromised that account.
    """

    id = "slow-guessing"
    kind = "brute-force"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1110",)
    tables = PasswordGuessing.tables
    key = ("dst", "service")
    quiet_seconds = 86_400
    harmless = "Many devices that still have one shared account's old password."
    advice = "Blocking addresses will not help: require keys or a second factor."

    failures: float = threshold(
        30, "failures", "More than a host's users mistype without ever getting in."
    )
    spread: float = threshold(
        5, "sources or accounts", "A person has a few devices and two or three accounts."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        rows = of_busy(attempts(events), self.key, REFUSED.sum() >= self.failures)
        if rows.is_empty():
            return
        success, user, src = pl.col("success"), pl.col("user"), pl.col("src")
        rows = self._slow(rows).sort("time", "file", "offset")
        is_shut_out = success.cum_sum().over("src", "service") == 0
        names = (is_shut_out & pl.struct(src, user).is_first_distinct()).sum().over("src")
        own_name = (is_shut_out.any().over("src", "user")).cast(pl.UInt32)
        got_in = (
            success
            & (success.cum_sum().over("src", "service") == 1)
            & (names - own_name >= _OTHER_NAMES)
            & pl.col("method").ne_missing("publickey")
        )
        rows = rows.with_columns(is_shut_out=is_shut_out, got_in=got_in)
        rows = rows.filter(
            pl.col("is_shut_out") | pl.col("got_in"),
            (pl.col("got_in").any() | ~src.is_in(rows.filter(success)["src"].implode())).over(
                "src"
            ),
        )
        is_wide = (user.n_unique().over("src") >= self.spread) | (
            src.n_unique().over("user") >= self.spread
        )
        rows = rows.filter(is_wide | ~context.is_home(rows["src"]))
        rows = where(
            in_episodes(rows, self.key, self.quiet_seconds), REFUSED.sum() >= self.failures
        )
        for episode in measured(
            rows.remove(success),
            self.key,
            service=pl.first("service"),
            failures=REFUSED.sum(),
            users=commonest(user),
            user_count=user.drop_nulls().n_unique(),
        ):
            yield self._told(episode)
        entries = rows.with_columns(failures=REFUSED.sum().over("episode", "src")).filter("got_in")
        entries = entries.with_columns(episode=pl.int_range(pl.len()))
        for episode in measured(entries, ("src", *self.key), **ENTRY):
            yield compromise(self, episode)

    def _slow(self, rows: pl.DataFrame) -> pl.DataFrame:
        quick, has_failed = PasswordGuessing(), ~pl.col("success")
        spells = (
            rows.filter(has_failed)
            .group_by("src", pl.col("time").dt.truncate("10m"))
            .agg(
                is_quick=((REFUSED.sum() >= quick.burst) & (pl.len() >= quick.connections))
                | (pl.col("user").n_unique() >= quick.accounts)
            )
        )
        runs = in_episodes(rows.filter(has_failed), ["src"], quick.quiet_seconds)
        long = where(runs, REFUSED.sum() >= quick.total)
        known = pl.concat([spells.filter("is_quick")["src"], long["src"]]).unique()
        return rows.remove(pl.col("src").is_in(known.implode()))

    def _told(self, episode: Episode) -> Finding:
        service = service_name(episode["service"])
        users = listing(episode["users"], 3, episode["user_count"])
        is_spread = max(episode.source_count, episode["user_count"]) >= self.spread
        return self.finding(
            episode,
            f"{episode.who} slowly tried {service} passwords on {episode.whom}",
            f"Failed {count(episode['failures'], f'{service} login')} in {episode.length}"
            f"{f', as {users}' if users else ''}; no source was quick enough to stand out.",
            Severity.MEDIUM if is_spread else Severity.LOW,
        )
