from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.account_words import service_name
from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import (
    Episode,
    commonest,
    in_episodes,
    measured,
    of_busy,
    one_each,
    where,
)
from vedette.detectors.guesses import (
    DOMAIN_SERVICES,
    ENTRY,
    IN_DOMAIN,
    IS_KEY,
    REFUSED,
    attempts,
    compromise,
    first_moment,
    guesser,
    without_monitors,
)
from vedette.events.logins import IS_LOGGED
from vedette.events.names import is_address
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_BURST = "10m"
_SPRAYED_USERS = 3  # from so many on, a name that never failed may be the next on a list
_SPRAY = "1h"
_FEW_EACH = 3  # a spray stays under the tries that lock an account
_RETURN = "7d"  # a password that was found may be used days later
_JOB_SECONDS = 55  # cron runs a job once a minute at most
_FAILED = (~pl.col("success")).cast(pl.Int64)


@dataclass(frozen=True)
class PasswordGuessing(Detector):
    """One source fails to log in again and again, as the network or a log shows.

    That may be many passwords on one account, one password on many (spraying), or names alone, to
    learn which exist. Windows repeats an old password by itself, so over Kerberos and NTLM machine
    accounts are left out, and failures of one or two accounts are low unless they come rapidly or
    on many hosts. So are a job of the site that fails as one user once a minute or less, and a few
    unknown names with no password that end in a login by key.

    The finding is high when a login then succeeds on a host that was being guessed at, unless the
    source had been logging in there as that user before and no long run of failures led up to it.
    That login, which may come up to a week later, is a finding of its own, of kind
    `account-compromise`.
    """

    id = "password-guessing"
    kind = "brute-force"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1110",)
    tables = (Table.AUTH, Table.HTTP, Table.SMB, Table.RPC)
    key = ("src", "service")
    quiet_seconds = 3600
    harmless = "A script or a saved session that still has an old password."
    advice = "Check each login that the server accepted from the source, then and since."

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
    accounts: float = threshold(
        5,
        "accounts that fail in an hour",
        "A person has two or three, and one who mistypes soon gets in, which is not counted.",
    )
    rapid: float = threshold(
        20,
        "failures in a minute (or twice as many in ten)",
        "A client with an old password retries a few times, and then waits for a minute or more.",
    )
    hosts: float = threshold(
        10, "hosts that refuse one account", "A desktop keeps a password for a handful of servers."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        least = min(self.burst, self.total, self.accounts)
        rows = of_busy(attempts(events), self.key, pl.col("failures").sum() >= least)
        if (rows := without_monitors(rows, context)).is_empty():
            return
        success, user, got_in = pl.col("success"), pl.col("user"), pl.col("got_in")
        rows = in_episodes(rows.sort("success", "uid", "user"), self.key, self.quiet_seconds)
        guessing = where(rows, (self._is_guessing() | self._is_spraying()).any())
        guessing = _with_returns(guessing, rows)
        # A saved password is on a machine of the site, not out on the internet.
        is_outsider = is_address(pl.col("src")) & ~context.is_home(guessing["src"])
        guessing = guessing.with_columns(
            is_stale=self._is_stale().over("episode") & ~is_outsider,
            run=success.shift(fill_value=False).cum_sum().over("episode", "dst", user),
            guesses=_FAILED.cum_sum().over("episode", "dst"),
        ).with_columns(got_in=self._got_in() & ~pl.col("is_stale"))
        is_other = success & ~got_in & (pl.col("guesses") > 0)
        guessing = guessing.with_columns(
            also_as=user.fill_null("").filter(is_other).first().over("episode"),
            also_by_key=IS_KEY.filter(is_other).first().over("episode"),
        )
        is_unknown = pl.col("error") == "unknown-user"
        for episode in measured(
            guessing.filter(~success | got_in),
            self.key,
            service=pl.col("service").first(),
            failures=REFUSED.sum(),
            connections=pl.col("uid").filter(~success).n_unique(),
            user_count=user.filter(~success).drop_nulls().n_unique(),
            users=commonest(user.filter(~success)),
            unknown_users=user.filter(is_unknown).drop_nulls().n_unique(),
            inferred_failures=(pl.col("error") == "inferred").sum(),
            is_stale=pl.col("is_stale").first(),
            clients=commonest(pl.col("client"), 3),
            entered=commonest(pl.col("dst").filter(got_in)),
            entered_as=commonest(user.filter(got_in)),
            entered_at=first_moment(pl.col("time").filter(got_in)),
            _also_as=pl.first("also_as"),
            _also_by_key=pl.first("also_by_key"),
            _names_only=(is_unknown & pl.col("method").is_null()).fill_null(False).all(),
        ):
            yield self._told(episode)
        entries = guessing.with_columns(failures=REFUSED.cum_sum().over("episode")).filter(got_in)
        for episode in measured(entries, self.key, **ENTRY):
            yield compromise(self, episode)

    def _is_guessing(self) -> pl.Expr:
        """Each moment is judged by what led up to it, so later logins cannot undo a finding."""
        is_burst = (
            (_lately(REFUSED) >= self.burst)
            & (_lately(_FAILED) >= self.connections)
            & (_lately(_FAILED) >= self.failing * _lately(one_each()))
        )
        is_long = (REFUSED.cum_sum() >= self.total) & (
            _FAILED.cum_sum() >= self.failing * one_each().cum_sum()
        )
        return is_burst | is_long

    def _is_spraying(self) -> pl.Expr:
        """A gateway speaks for many people, but most of them get in."""
        user, success = pl.col("user"), pl.col("success")
        is_new = pl.struct(user, success, pl.col("time").dt.truncate(_SPRAY)).is_first_distinct()
        is_shut_out = user.is_first_distinct() & ~user.is_in(user.filter(success).implode())
        shut_out = _lately(is_shut_out.fill_null(False).cast(pl.Int64), _SPRAY)
        let_in = _lately((is_new & success).cast(pl.Int64), _SPRAY)
        return (shut_out >= self.accounts) & (shut_out >= self.failing * (shut_out + let_in))

    def _is_stale(self) -> pl.Expr:
        """An aggregate: whether this is how a saved password looks once it has been changed."""
        has_failed = ~pl.col("success")
        pause = pl.col("time").filter(has_failed).diff().dt.total_seconds().median()
        is_job = (
            (IS_LOGGED & (pl.col("src") != pl.col("dst"))).all()
            & (pl.col("user").filter(has_failed).n_unique() == 1)
            & (pause >= _JOB_SECONDS).fill_null(False)
        )
        return (
            (IN_DOMAIN.first() | is_job)
            & (pl.col("user").filter(has_failed).n_unique() < _SPRAYED_USERS)
            & (pl.col("dst").filter(has_failed).n_unique() < self.hosts)
            & (_lately(_FAILED, "1m").max() < self.rapid)
            & (_lately(_FAILED).max() < 2 * self.rapid)
        )

    def _got_in(self) -> pl.Expr:
        at_host, user, success = ("episode", "dst"), pl.col("user"), pl.col("success")
        was_welcome = (success & (pl.col("guesses") < self.connections)).any().over(*at_host, user)
        is_spray = user.filter(~success).n_unique().over(at_host) >= _SPRAYED_USERS
        # A domain's hosts log their own users in all day, so there it must be amid the failures.
        is_amid = ~IN_DOMAIN | (_lately(_FAILED, "1m").over("episode") > 0)
        # No list of names leads to the key of an account that is not on it.
        was_tried = (~success).any().over(*at_host, user) | (is_spray & is_amid & ~IS_KEY)
        # Whoever shares an address with the owner may guess too, and no owner fails so often.
        ends_run = _lately(REFUSED).over(*at_host, user, "run") >= self.total
        is_stranger = ~was_welcome | (ends_run & IS_LOGGED & ~IN_DOMAIN)
        is_key = pl.col("method") == "publickey"
        is_unguessed = is_key.fill_null(False) & (~success & ~is_key).any().over(at_host)
        return success & is_stranger & was_tried & ~is_unguessed

    def _told(self, episode: Episode) -> Finding:
        service = service_name(episode["service"])
        users = listing(episode["users"], 3, episode["user_count"])
        also_as, by_key, names_only = (
            episode.measures.pop(name) for name in ("_also_as", "_also_by_key", "_names_only")
        )
        who, ending = guesser(episode), ""
        if also_as is not None:
            ending = f" The source also logged in{f' as {also_as}' if also_as else ''}"
            ending += ", with a key." if by_key else "."
        connections = f" on {count(episode['connections'], 'connection')}"
        if episode["service"] in ("privilege", "local"):
            connections = ""
        reason = (
            f"Failed {count(episode['failures'], f'{service} login')}{connections}"
            f" in {episode.length}"
            f"{f', as {users}' if users else ''}."
        )
        if unknown := episode["unknown_users"]:
            reason += f" The server did not know {count(unknown, 'name')}."
        if inferred := episode["inferred_failures"]:
            reason += (
                f" For {inferred:,} no refusal was logged, but the connection went no further."
            )
        if episode["is_stale"]:
            title = f"{episode.who} keeps failing to log in to {episode.whom} over {service}"
            reason += " The pace is that of a saved password that has since been changed."
            return self.finding(episode, title, reason + ending, Severity.LOW)
        if names_only and by_key and episode["failures"] < self.burst:
            title = f"{who} tried a few wrong {service} names on {episode.whom}"
            return self.finding(
                episode, title, f"{reason} No password was tried.{ending}", Severity.LOW
            )
        is_spray = episode["user_count"] >= max(self.accounts, episode["failures"] / _FEW_EACH)
        techniques = ["T1110.003"] if is_spray else list(self.techniques)
        if episode["entered"] and episode["service"] in DOMAIN_SERVICES:
            episode.measures["accounts"] = [name.lower() for name in episode["entered_as"]]
        if episode["entered"] and episode["service"] == "kerberos":
            episode.measures["entered"] = []  # a ticket is no way into the server that issues it
            name = listing(episode["entered_as"])
            title = f"{episode.who} guessed the password of {name}"
            reason += f" Then it got a ticket as {name}."
            return self.finding(episode, title, reason, Severity.HIGH, techniques=techniques)
        if episode["entered"]:
            entered, name = listing(episode["entered"]), listing(episode["entered_as"])
            title = f"{who} guessed its way into {entered} over {service}"
            reason += f" Then it logged in{f' as {name}' if name else ''}."
            return self.finding(episode, title, reason, Severity.HIGH, techniques=techniques)
        title = f"{who} tried {service} passwords on {episode.whom}"
        if is_spray:
            accounts = count(episode["user_count"], f"{service} account")
            title = f"{who} tried {accounts} on {episode.whom}"
        reason += ending or " None was seen to succeed."
        return self.finding(episode, title, reason, techniques=techniques)


def _with_returns(guessing: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A source's first login as a user whom it had guessed at belongs to those guesses."""
    account = ["src", "service", "dst", "user"]
    firsts = rows.filter("success", ~IN_DOMAIN).unique(account, keep="first", maintain_order=True)
    firsts = firsts.remove(IS_KEY).join(guessing.select("episode").unique(), "episode", how="anti")
    if firsts.is_empty():
        return guessing
    returns = (
        firsts.drop("episode")
        .sort("time", maintain_order=True)
        .join_asof(
            guessing.remove("success").select("time", "episode", *account).sort("time"),
            on="time",
            by=account,
            tolerance=_RETURN,
            check_sortedness=False,
        )
        .drop_nulls("episode")
    )
    if returns.is_empty():
        return guessing
    both = pl.concat([guessing, returns.select(guessing.columns)])
    return both.sort("episode", "time", maintain_order=True)


def _lately(amount: pl.Expr, window: str = _BURST) -> pl.Expr:
    return amount.rolling_sum_by("time", window)
