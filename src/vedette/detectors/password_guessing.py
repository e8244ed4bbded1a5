from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured, of_busy, one_each, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_BURST = "10m"
_SPRAYED_USERS = 3  # from so many on, a name that never failed may be the next on a list


@dataclass(frozen=True)
class PasswordGuessing(Detector):
    """One source fails to log in again and again, over SSH, FTP or HTTP Basic.

    The finding is high when a login then succeeds on a host that was being guessed at, unless the
    source had been logging in there as that user before.
    """

    id = "password-guessing"
    kind = "brute-force"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1110",)
    tables = (Table.AUTH, Table.HTTP)
    key = ("src", "service")
    quiet_seconds = 3600
    harmless = "A script or a saved session that still has an old password."
    advice = "Look in the server's own log for accepted logins from the source."

    burst: float = threshold(
        10, "failures in 10 minutes", "A person gives up, or resets the password, sooner."
    )
    connections: float = threshold(
        5, "failed connections", "A key agent can fail six times on one connection."
    )
    total: float = threshold(
        30, "failures at any pace", "More than a person mistypes without an hour's break."
    )
    failing: float = threshold(
        0.75, "share of logins that fail", "A busy jump host fails now and then, among successes."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        failures, success = pl.col("failures"), pl.col("success")
        rows = of_busy(_logins(events), self.key, failures.sum() >= min(self.burst, self.total))
        if rows.is_empty():
            return
        # Keys that are refused on the way to a success are no guesses.
        refused = pl.when(success).then(0).otherwise(failures).cast(pl.Int64)
        failed, every = (~success).cast(pl.Int64), one_each()

        def lately(amount: pl.Expr) -> pl.Expr:
            return amount.rolling_sum_by("time", _BURST)

        # Each moment is judged by what led up to it, so later logins cannot undo a finding.
        is_burst = (
            (lately(refused) >= self.burst)
            & (lately(failed) >= self.connections)
            & (lately(failed) >= self.failing * lately(every))
        )
        is_long = (refused.cum_sum() >= self.total) & (
            failed.cum_sum() >= self.failing * every.cum_sum()
        )
        rows = in_episodes(rows.sort("success", "uid", "user"), self.key, self.quiet_seconds)
        guessing = where(rows, (is_burst | is_long).any())

        at_host, user = ("episode", "dst"), pl.col("user")
        guesses = failed.cum_sum().over(at_host)
        was_welcome = (success & (guesses < self.connections)).any().over(*at_host, user)
        is_spray = user.filter(~success).n_unique().over(at_host) >= _SPRAYED_USERS
        was_tried = (~success).any().over(*at_host, user) | is_spray
        guessing = guessing.with_columns(got_in=success & ~was_welcome & was_tried)
        got_in = pl.col("got_in")
        for episode in measured(
            guessing.filter(~success | got_in),
            self.key,
            service=pl.col("service").first(),
            failures=refused.sum(),
            connections=pl.col("uid").filter(~success).n_unique(),
            user_count=user.filter(~success).drop_nulls().n_unique(),
            users=commonest(user.filter(~success)),
            clients=commonest(pl.col("client"), 3),
            entered=commonest(pl.col("dst").filter(got_in)),
            entered_as=commonest(user.filter(got_in)),
            entered_at=pl.col("time").filter(got_in).min().dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ"),
        ):
            service = episode["service"].upper()
            users = listing(episode["users"], 3, episode["user_count"])
            reason = (
                f"Failed {count(episode['failures'], f'{service} login')} on"
                f" {count(episode['connections'], 'connection')} in {episode.length}"
                f"{f', as {users}' if users else ''}."
            )
            if not episode["entered"]:
                title = f"{episode.who} tried {service} passwords on {episode.whom}"
                yield self.finding(episode, title, f"{reason} None was seen to succeed.")
                continue
            entered, name = listing(episode["entered"]), listing(episode["entered_as"])
            yield self.finding(
                episode,
                f"{episode.who} guessed its way into {entered} over {service}",
                f"{reason} Then it logged in{f' as {name}' if name else ''}.",
                Severity.HIGH,
            )


def _logins(events: Events) -> pl.LazyFrame:
    shared = ("time", "uid", "src", "dst", "user", "file", "offset")
    is_refused = pl.col("status") == 401
    basic = events[Table.HTTP].filter(
        pl.col("user").is_not_null(), is_refused | (pl.col("status") < 400)
    )
    return pl.concat(
        [
            events[Table.AUTH]
            .drop_nulls("success")
            .select(*shared, "service", "client", "success", "failures"),
            basic.select(
                *shared,
                service=pl.lit("http"),
                client="user_agent",
                success=~is_refused,
                failures=is_refused.cast(pl.UInt32),
            ),
        ]
    )
