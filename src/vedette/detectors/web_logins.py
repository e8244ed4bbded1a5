from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from vedette.detectors.detector import CREDENTIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import Episode, in_episodes, measured, one_each, where
from vedette.detectors.web_requests import PATH, STATUS, path_of, requests
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count
from vedette.results import Finding, Severity
from vedette.web.secrets import PASSWORD_IN_URL

_LOGIN = (
    r"(?i)(?:log[_-]?[io]n|sign[_-]?in|j_(?:spring_)?security_check|authenticate|/auth(?:\.[a-z]+)?"
    r"|/sessions?|/administrator(?:/index\.php)?)[a-z_-]{0,8}(?:\.[a-z]+)?/?(?:[?;&]|$)"
    r"|/xmlrpc\.php$"
)
_TOKEN_ENDPOINT = r"(?:oauth|connect|auth|api)[^?]*/(?:access_)?tokens?/?$|^/token/?$"
# These answer a right password with a redirect, so a page means a wrong one.
_REDIRECTING_FORM = r"(?i)(?:/wp-login\.php|security_check)(?:$|[?;](?:[^a]|action=login))"
_RPC_APPLICATION = r"(?i)jetpack|wordpress|wp-(?:android|iphone)"
_NO_WAY_IN = (
    r"err|fail|denied|invalid|lock|captcha|unauth|forbid|^/?(?:index\.[a-z]+)?$"
    r"|\.(?:png|jpe?g|gif|ico|svg|css|js|woff2?)$"
)
_PRIVATE = r"admin|dashboard|account|profile|console|portal|inbox|settings|/(?:home|welcome)\b"
_PASSWORD_FIELD = r"(?i)(?:pass|pwd|psw)[^&=*]{0,40}=?\*"  # its value has been withheld
_IS_REFUSED = STATUS.is_in([400, 401, 403, 422, 423, 429])
_IS_SENT_ON = STATUS.is_in([302, 303])
_HAS_FAILED = _IS_REFUSED | ((STATUS == 200) & pl.col("uri").str.contains(_REDIRECTING_FORM))
_AT_ONCE = timedelta(seconds=10)
_RARE = 0.1  # the share of attempts that an accepted one may be
_SHOWN = 100


@dataclass(frozen=True)
class WebLogins(Detector):
    """One client submits a login form again and again, and does little else on that server.

    Forms often answer a wrong password with 200 or a redirect, so the status is not trusted: who
    gets in goes on to other pages, and who guesses does not. Where the form's fields are seen and
    never change, it is a device or script with a saved password, and low.

    The finding is high when a long run of like answers is broken by one that looks like a success:
    a redirect among pages or refusals, a page among refusals, or a redirect that for once leads to
    a page for users. Many clients that each fail a few times at one form, where hardly anybody
    succeeds, are one finding.
    """

    id = "web-login-guessing"
    kind = "brute-force"
    tactic = CREDENTIAL_ACCESS
    techniques = ("T1110",)
    tables = (Table.HTTP,)
    key = ("src", "dst", "path")
    quiet_seconds = 3600
    harmless = "A load test, or a script that logs in for each call."
    advice = (
        "Look in the application's own log for accepted logins, and limit the rate of attempts."
    )

    burst: float = threshold(
        20, "attempts in 10 minutes", "Twice what a stubborn person, or a check each minute, makes."
    )
    total: float = threshold(
        50, "refused attempts at any pace", "More than a person mistypes without an hour's break."
    )
    share: float = threshold(
        0.4,
        "share of the client's requests to other pages and attempts",
        "A tool may fetch one other page for each try; a login that works leads to many.",
    )

    crowd: float = threshold(
        20, "clients that fail at one form", "Fewer cannot do much and each stay under the limits."
    )
    crowd_failures: float = threshold(
        200, "failures of those in an hour", "With nine in ten failing, these are no mistypings."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        rows = _attempts(events)
        alone = list(self._by_one(rows, events))
        yield from alone
        known = [source for finding in alone for source in finding.sources]
        yield from self._by_many(rows.filter(~pl.col("src").is_in(known)))

    def _by_many(self, rows: pl.DataFrame) -> Iterator[Finding]:
        form = ("dst", "path")
        rows = rows.filter(_HAS_FAILED.sum().over(form) >= self.crowd_failures)
        if rows.is_empty():
            return
        rows = in_episodes(rows.sort("offset"), form, self.quiet_seconds)
        rows = where(rows, _HAS_FAILED.mean() >= 1 - _RARE).filter(_HAS_FAILED)
        is_fast = one_each().rolling_sum_by("time", "1h").max() >= self.crowd_failures
        rows = where(rows, is_fast & (pl.col("src").n_unique() >= self.crowd))
        for episode in measured(rows, form, path=PATH.first().str.head(_SHOWN), attempts=pl.len()):
            yield self.finding(
                episode,
                f"{episode.who} tried web passwords on {episode.whom}",
                f"Together they failed at {episode['path']} {count(episode['attempts'], 'time')}"
                f" in {episode.length}, each too seldom to stand out.",
            )

    def _by_one(self, rows: pl.DataFrame, events: Events) -> Iterator[Finding]:
        rows = rows.filter(pl.len().over(self.key) >= min(self.burst, self.total))
        if rows.is_empty():
            return
        is_burst = one_each().rolling_sum_by("time", "10m").max() >= self.burst
        rows = in_episodes(rows.sort("offset"), self.key, self.quiet_seconds)
        rows = where(rows, is_burst | (_HAS_FAILED.sum() >= self.total))
        # Anybody can claim an application's name, but wrong passwords all get the same answer.
        is_application = (
            PATH.str.ends_with("/xmlrpc.php") & pl.col("user_agent").str.contains(_RPC_APPLICATION)
        ).fill_null(False)
        is_varied = pl.col("response_bytes").unique_counts().max() < pl.len() / 2
        rows = where(rows, ~(is_application.all() & is_varied))
        if rows.is_empty():
            return
        rows = rows.join(_elsewhere(rows, events), "episode", "left", maintain_order="left")
        # Refusals speak for themselves, whatever else a busy address does.
        is_single_minded = pl.len() >= self.share * (
            pl.len() + pl.col("others").first().fill_null(0)
        )
        rows = where(rows, is_single_minded | (_IS_REFUSED.mean() >= 1 - _RARE))
        rows = _with_landings(rows, events)
        rows = where(
            rows, pl.col("landing").is_not_null().mean() <= 0.5
        )  # many people, one address
        got_in = pl.col("got_in")
        for episode in measured(
            rows.with_columns(got_in=self._got_in().over("episode")),
            self.key,
            path=PATH.first().str.head(_SHOWN),
            attempts=pl.len(),
            usual_status=STATUS.drop_nulls().mode().min(),
            is_stale=pl.col("has_password").all() & (pl.struct("uri", "body").n_unique() == 1),
            entered=pl.col("dst").filter(got_in).unique(),
            entered_at=pl.col("time").filter(got_in).min().dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ"),
        ):
            yield self._told(episode)

    def _got_in(self) -> pl.Expr:
        """A lock-out answers differently too, but then keeps doing so."""
        is_success = _IS_SENT_ON | ((STATUS == 200) & (_IS_REFUSED.mean() >= 1 - _RARE))
        is_inside = pl.col("landing").str.contains(_PRIVATE).fill_null(False)
        rare = (
            sign & (sign.sum() <= 2) & (sign.mean() <= _RARE) for sign in (is_success, is_inside)
        )
        return pl.any_horizontal(rare) & (one_each().cum_sum() > self.burst / 2)

    def _told(self, episode: Episode) -> Finding:
        status = episode["usual_status"]
        reason = (
            f"Submitted {episode['path']} {count(episode['attempts'], 'time')} in {episode.length}"
            f"{f', mostly answered {status}' if status else ''}."
        )
        if episode["entered"]:
            title = f"{episode.who} seems to have guessed a web login on {episode.whom}"
            reason += " Then one attempt was answered as a success would be."
            return self.finding(episode, title, reason, Severity.HIGH)
        if episode["is_stale"]:
            title = f"{episode.who} keeps logging in to {episode.whom} over the web"
            reason += " The fields never changed, as with a saved password."
            return self.finding(episode, title, reason, Severity.LOW, tactic="")
        title = f"{episode.who} tried web passwords on {episode.whom}"
        return self.finding(episode, title, f"{reason} None was seen to succeed.")


def _attempts(events: Events) -> pl.DataFrame:
    """With a password but no login's name, a request must be refused or vary its password."""
    uri, body = pl.col("uri"), pl.col("body")
    in_url = uri.str.contains("=*", literal=True) & uri.str.contains(PASSWORD_IN_URL)
    has_password = (in_url | body.str.contains(_PASSWORD_FIELD)).fill_null(False)
    is_post = pl.col("method") == "POST"
    rows = requests(events, is_post | in_url, columns=["body", "user_agent", "response_bytes"])
    rows = rows.with_columns(has_password=has_password)
    # Programs fetch tokens all day, so only a client that is mostly refused counts.
    tokens = rows.filter(is_post, ~pl.col("has_password"), PATH.str.contains(_TOKEN_ENDPOINT))
    tokens = tokens.filter(
        ~uri.str.contains(_LOGIN), _IS_REFUSED.mean().over("src", "dst", "path") >= 1 - _RARE
    )
    rows = rows.filter(pl.col("has_password") | (is_post & uri.str.contains(_LOGIN)))
    lengths = pl.concat_str(uri, body, ignore_nulls=True).str.count_matches("*", literal=True)
    varies = lengths.n_unique().over("src", "dst", "path") > 1
    return pl.concat([rows.filter(uri.str.contains(_LOGIN) | _IS_REFUSED | varies), tokens])


def _with_landings(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Adds `landing`: the page that a redirect led to, unless a failure may lead there too."""
    redirected = rows.filter(_IS_SENT_ON)["src"].unique()
    if redirected.is_empty():
        return rows.with_columns(landing=pl.lit(None, pl.String))
    client, place = ("src", "dst"), ["file", "offset", "uri", "time"]
    asked = requests(events, pl.col("src").is_in(redirected.implode())).sort(
        "time", "file", "offset"
    )
    is_page = (STATUS == 200) & ~PATH.str.contains(_NO_WAY_IN) & ~PATH.str.contains(_LOGIN)
    is_prompt = pl.col("time") - pl.col("time").shift() <= _AT_ONCE
    steps = asked.select(
        *place,
        landing=pl.when(is_page, is_prompt).then(PATH).shift(-1).over(client),
        before=PATH.shift().over(client),
    )
    rows = rows.join(steps.unique(place, keep="last"), place, "left", maintain_order="left")
    # The page before the first attempt holds the form, whatever it is called.
    landing = pl.col("landing")
    is_new = (landing != PATH) & landing.ne_missing(pl.col("before").first().over("episode"))
    return rows.with_columns(landing=pl.when(_IS_SENT_ON, is_new).then(landing))


def _elsewhere(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """For each episode, how many requests the client made meanwhile to `others` of its pages."""
    clients = events[Table.HTTP].filter(pl.col("src").is_in(rows["src"].unique().implode()))
    asked = clients.select("src", "dst", "time", other=path_of(pl.col("uri"))).collect()
    spans = rows.group_by("episode").agg(
        pl.first("src", "dst", "path"), start=pl.min("time"), end=pl.max("time")
    )
    totals = []
    for by, name in ((["src", "dst"], "all"), (["src", "dst", "path"], "own")):
        counted = asked.rename({"other": "path"}).sort("time")
        counted = counted.select(*by, "time", so_far=one_each().cum_sum().over(by))
        for edge in ("start", "end"):
            at_edge = spans.sort(edge).join_asof(
                counted, left_on=edge, right_on="time", by=by, check_sortedness=False
            )
            sign = 1 if (name == "all") == (edge == "end") else -1
            totals.append(at_edge.select("episode", others=sign * pl.col("so_far")))
    return pl.concat(totals).group_by("episode").agg(pl.sum("others"))
