from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.account_words import service_name
from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, of_busy, where
from vedette.detectors.guesses import ENTRY, IS_KEY, REFUSED, attempts, compromise, without_monitors
from vedette.detectors.password_guessing import PasswordGuessing
from vedette.events.store import Events
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_OTHER_NAMES = 3  # a person may get their own name wrong in a way or two
_SITTING = pl.duration(minutes=10)  # one who mistypes gets in sooner
_NETWORK = r"^(?:[0-9a-f]+:){4}|^.*::|^(?:[0-9]+\.){3}"  # a /64 or a /24


@dataclass(frozen=True)
class SlowGuessing(Detector):
    """Guesses at one host are spread over days or over many sources, so that none stands out.

    It counts the failures of sources that never get in, and are too slow for `password-guessing`.
    A source of the site counts only if it tries many accounts, or many try its account. A source
    that fails as several others and then gets in by a password has compromised that account. So
    has one from outside that failed as that account all along, or is among many that did: it
    failed over ten minutes before, or several of them are in its /24 or /64.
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
        if (rows := without_monitors(rows, context)).is_empty():
            return
        success, user, src = pl.col("success"), pl.col("user"), pl.col("src")
        rows = self._slow(rows).sort("time", "file", "offset")
        is_shut_out = success.cum_sum().over("src", "service") == 0
        names = (is_shut_out & pl.struct(src, user).is_first_distinct()).sum().over("src")
        own_name = (is_shut_out.any().over("src", "user")).cast(pl.UInt32)
        is_first = success & (success.cum_sum().over("src", "service") == 1) & ~IS_KEY
        rows = rows.with_columns(is_shut_out=is_shut_out, is_first=is_first).with_row_index("row")
        rows = rows.join(self._worn_down(rows, context), "row", how="left", maintain_order="left")
        is_worn_down = pl.col("guesses").is_not_null()
        rows = rows.with_columns(
            got_in=pl.col("is_first") & ((names - own_name >= _OTHER_NAMES) | is_worn_down)
        )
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
        failures = pl.coalesce("guesses", REFUSED.sum().over("episode", "src"))
        entries = rows.with_columns(failures=failures).filter("got_in")
        entries = entries.with_columns(episode=pl.int_range(pl.len()))
        for episode in measured(entries, ("src", *self.key), **ENTRY):
            yield compromise(self, episode)

    def _worn_down(self, rows: pl.DataFrame, context: Context) -> pl.DataFrame:
        """Each `row` at which one of an account's guessers got in, after so many `guesses`."""
        account, src, time = ("dst", "service", "user"), pl.col("src"), pl.col("time")
        entered = rows.filter("is_first").select(account).unique()
        rows = rows.join(entered, account, how="semi", maintain_order="left")
        rows = rows.filter(
            pl.col("is_shut_out") | pl.col("is_first"), ~context.is_home(rows["src"])
        )
        # Those who get in at some time are the account's users, and no part of a crowd.
        is_stranger = ~pl.col("success").any().over(src)
        rows = rows.with_columns(
            network=pl.coalesce(src.str.extract(_NETWORK, 0), src),
            is_new=is_stranger & pl.struct(*account, src).is_first_distinct(),
            by_crowd=REFUSED * is_stranger,
            own=REFUSED.cum_sum().over(*account, src),
            came_back=time - time.first().over(*account, src) > _SITTING,
        )
        own, sources = pl.col("own"), pl.col("is_new").cum_sum()
        guesses = pl.col("by_crowd").cum_sum().over(account) + own
        is_of_crowd = (sources.over(*account, "network") >= self.spread) | (
            pl.col("came_back") & (sources.over(account) >= self.spread)
        )
        return (
            rows.with_columns(guesses=guesses)
            .filter("is_first", (own >= self.failures) | (is_of_crowd & (guesses >= self.failures)))
            .select("row", "guesses")
        )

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
