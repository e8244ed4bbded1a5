import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from vedette.detectors.detector import PERSISTENCE, Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured
from vedette.detectors.web_requests import PATH, STATUS, is_outbound, path_of, requests
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.readers.distinct import each_distinct
from vedette.results import Finding, Severity
from vedette.web import fields
from vedette.web.decoding import decoded

_SCRIPT = r"\.(?:php[0-9]?|phtml|phar|jspx?|as[hmp]x|asp|cfm)"
_SHELL_NAME = (
    r"/(?:(?:[^/]*[^a-z/])?(?:web|php|asp|jsp|cmd|rev|reverse|bind|mini|my|[a-z])?shell(?:[^a-z/][^/]*)?"
    r"|[^/]*(?:backdoor|b374k|chopper|behinder|godzilla|regeorg)[^/]*"
    rf"|(?:cmd|c99|c100|r57|wso|alfa|p0wny)[^/]{{0,4}}|[^/]*[_-]cmd|\.[^/]+){_SCRIPT}$"
    rf"|\.(?:jpe?g|png|gif){_SCRIPT}$"
)
_STATIC_FOLDER = r"/(?:uploads|images?|img|css|fonts|avatars|aspnet_client|\.well-known|te?mp)/"
_HANDLER = r"/[^/]*(?:upload|index|ajax|api|thumb|resize|crop|captcha|connector)[^/]*$"
_DEEP_INDEX = rf"(?:{_STATIC_FOLDER}.+/|/wp-content/uploads/)index\.[a-z0-9]+$"
_CODE_FOLDER = (
    r"/(?:wp-content/(?:mu-)?plugins|wp-content/themes|wp-includes|vendor|includes|libraries)/"
)
_CALLBACK = r"hook|callback|ipn|notif|cron|rpc|soap|endpoint"
_SEARCH_PAGE = r"[/_-](?:search|find|lookup|suggest|autocomplete)(?:[/._-]|$)"
_SEARCH_FIELD = r"(?i)[?&](?:q|s|query|search|term|keywords?)="
_UPLOAD = r"upload|deploy"
_DEPLOYMENT = r"deploy|/manager/|\.war$"
_SOON = timedelta(minutes=30)
_AFTER_UPLOAD = "was first used soon after an upload by the same client"
_AMONG_CODE = "lies among files that an application only includes"
_BARE = "whoami|id|pwd|ls|dir|hostname|ifconfig|ipconfig|systeminfo|tasklist|netstat|uname"
# Many of these are words too, so they need a flag, a path or an address after them.
_WITH_ARGUMENTS = (
    "cat|cd|type|ps|wget|curl|ping|chmod|rm|find|echo|nc|bash|sh|cmd|powershell|certutil"
)
_COMMAND = re.compile(
    rf"(?:/(?:usr/)?s?bin/)?(?:(?:{_BARE})(?:$|;)|net1? (?:user|localgroup|group|view|use)\b"
    rf"|(?:{_BARE}|{_WITH_ARGUMENTS})(?:\.exe)? +(?:-[a-z]|/|\.\.|[a-z]:|https?:|[\w-]+\.[a-z]+$))"
    r"|@?(?:eval|assert|system|passthru|shell_exec|ini_set|response\.write) ?\("
)
_AMBIGUOUS = ("id", "dir", "hostname", "pwd", "ls", "uname")  # also the names of columns and views
_IN_BASE64 = sorted(
    {
        b64encode(start.encode()[:3]).decode().replace("=", "(?:[=%&]|$)")
        for word in f"{_BARE}|{_WITH_ARGUMENTS}|net|/bin|/usr|eval|@eval|assert|system".split("|")
        for start in (word, f"{word} ", f"{word};")
    }
)
_MAY_COMMAND = (
    rf"(?i)=(?:(?:/|%2f)[a-z/%2]+)?(?:(?:{_BARE})(?:$|[&;+ .%])|(?:{_WITH_ARGUMENTS}|net1?)[+ .%])"
    r"|(?:eval|assert|system|passthru|exec|ini_set|\.write)(?:\(|%28)"
    rf"|(?-i:=(?:{'|'.join(_IN_BASE64)}))"
)
_SHOWN = 100


@dataclass(frozen=True)
class WebShell(Detector):
    """A script that hardly anyone else asks for takes one client's orders.

    Either most of that client's requests to it carry a command, and the answers differ. Or, where
    the commands are not logged, it takes POST after POST that no other page led to, and is named
    like a shell or lies among pictures and uploads. Both are high: the server is `reached`.
    A page that does the same under an ordinary name, and is first used soon after its user uploaded
    something or lies among plugins and libraries, is medium. Commands may be in Base64; those typed
    into a search do not count.
    """

    id = "web-shell"
    kind = "web-attack"
    tactic = PERSISTENCE
    techniques = ("T1505.003",)
    tables = (Table.HTTP,)
    key = ("src", "dst", "path")
    quiet_seconds = 86_400
    harmless = "An administrator's own console, or a newly installed application."
    advice = "Take the script off the server and keep a copy; then find out how it got there."

    commands: float = threshold(2, "different commands", "One may be a scanner's blind try.")
    posts: float = threshold(5, "POSTs answered 200", "A scanner tries a known name once or twice.")
    clients: float = threshold(
        3, "clients of the script at most", "An intruder has a few addresses; a real page has more."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        orders = _orders(events)
        suspects = pl.concat([self._commanded(orders), self._posted_to(events, context)])
        if suspects.is_empty():
            return
        rows = self._visits(events, suspects)
        rows = rows.join(orders.drop(self.key), ["file", "offset", "uri"], "left")
        rows = in_episodes(rows.sort("offset"), self.key, self.quiet_seconds)
        is_post, command = pl.col("method") == "POST", pl.col("command")
        is_order, size = command.is_not_null() | is_post, pl.col("response_bytes")
        page = path_of(pl.col("referrer"))
        for episode in measured(
            rows.filter(STATUS == 200),
            self.key,
            path=PATH.first().str.head(_SHOWN),
            requests=pl.len(),
            posts=is_post.sum(),
            command_count=command.drop_nulls().n_unique(),
            commands=commonest(command),
            with_commands=command.count(),
            answer_sizes=size.filter(is_order & (size > 0)).n_unique(),
            sign=pl.col("sign").drop_nulls().min(),
            is_linked=((page != PATH) & is_order).any(),
            tried=pl.col("tried").first(),
        ):
            yield from self._told(episode)

    def _commanded(self, orders: pl.DataFrame) -> pl.DataFrame:
        command = pl.col("command")
        is_clear = (command.n_unique() >= self.commands) & (~command.is_in(_AMBIGUOUS)).any()
        scripts = orders.group_by(self.key).agg(is_clear=is_clear).filter("is_clear")
        return scripts.select(*self.key, sign=pl.lit(None, pl.String))

    def _posted_to(self, events: Events, context: Context) -> pl.DataFrame:
        rows = requests(events, pl.col("method").is_in(["POST", "PUT"]), STATUS < 400)
        is_post = (pl.col("method") == "POST") & (STATUS == 200)
        scripts = (
            rows.filter(is_post)
            .group_by(self.key)
            .agg(pl.len(), pl.min("time"), pl.first("is_from_server"))
            .filter(pl.col("len") >= self.posts)
        )
        if len(scripts):
            scripts = scripts.filter(~is_outbound(scripts, context))
        is_script = PATH.str.contains(f"{_SCRIPT}$")
        uploads = rows.filter(
            PATH.str.contains(_UPLOAD) | ((pl.col("method") == "PUT") & is_script)
        )
        deployments = uploads.filter(PATH.str.contains(_DEPLOYMENT))
        for name, earlier in (("uploaded", uploads), ("deployed", deployments)):
            scripts = scripts.sort("time").join_asof(
                earlier.select("src", "dst", "time", pl.col("time").alias(name)).sort("time"),
                on="time",
                by=["src", "dst"],
                tolerance=_SOON,
                check_sortedness=False,
            )
        is_page = is_script & ~PATH.str.contains(_HANDLER)
        # An uploaded file is a script. Only a deployment makes a new application at its own root.
        is_application = PATH.str.contains("^/[^/]+/$") & pl.col("deployed").is_not_null()
        is_static = (is_page & PATH.str.contains(_STATIC_FOLDER)) | PATH.str.contains(_DEEP_INDEX)
        sign = (
            pl.when(PATH.str.contains(_SHELL_NAME))
            .then(pl.lit("is named like a shell"))
            .when(is_script, is_static)
            .then(pl.lit("lies in a folder for static files"))
            .when((is_page & pl.col("uploaded").is_not_null()) | is_application)
            .then(pl.lit(_AFTER_UPLOAD))
            .when(is_page, PATH.str.contains(_CODE_FOLDER), ~PATH.str.contains(_CALLBACK))
            .then(pl.lit(_AMONG_CODE))
        )
        return scripts.select(*self.key, sign=sign).drop_nulls()

    def _visits(self, events: Events, suspects: pl.DataFrame) -> pl.DataFrame:
        """The suspects' requests to their scripts, where few others were served by those."""
        paths = suspects["path"].unique()
        may_be = pl.col("uri").str.contains_any(paths.to_list(), ascii_case_insensitive=True)
        rows = requests(events, may_be, columns=["referrer", "response_bytes"])
        rows = rows.filter(PATH.is_in(paths.implode())).with_columns(
            users=pl.col("src").filter(STATUS == 200).n_unique().over("dst", "path"),
            tried=pl.len().over(self.key),
        )
        signs = suspects.group_by(self.key).agg(pl.min("sign"))
        return rows.filter(pl.col("users") <= self.clients).join(signs, self.key)

    def _told(self, episode: Episode) -> Iterator[Finding]:
        is_linked, tried = episode.measures.pop("is_linked"), episode.measures.pop("tried")
        sizes, sign, path = episode["answer_sizes"], episode["sign"], episode["path"]
        if sizes == 1:  # the page ignores what it is sent; with none, sizes are not logged
            return
        # A scanner sends commands too, but among a great many other things.
        if episode["command_count"] >= self.commands and 2 * episode["with_commands"] >= tried:
            commands = listing(episode["commands"], 3, episode["command_count"])
            reason = f"Sent commands to {path} in {episode.length}, and was answered: {commands}"
            sign = None
        elif sign and episode["posts"] >= self.posts and not is_linked:
            reason = (
                f"Sent {count(episode['posts'], 'POST')} to {path} in {episode.length}"
                f"{f', with answers of {sizes:,} sizes' if sizes else ''}. No other page was seen"
                f" to lead there, hardly anyone else uses it, and it {sign}."
            )
        else:
            return
        if sign in (_AFTER_UPLOAD, _AMONG_CODE):
            title = f"{episode.who} may be using a web shell on {episode.whom}"
            yield self.finding(episode, title, reason)
            return
        episode.measures["reached"] = episode.targets
        title = f"{episode.who} used a web shell on {episode.whom}"
        yield self.finding(episode, title, reason, Severity.HIGH)


def _orders(events: Events) -> pl.DataFrame:
    """The requests that were answered 200 and have a value that is a `command`."""
    uri, body = pl.col("uri"), pl.col("body")
    may_be = uri.str.contains(_MAY_COMMAND) | body.str.contains(_MAY_COMMAND)
    rows = requests(events, STATUS == 200, may_be, columns=["body", "referrer"])
    is_linked = (path_of(pl.col("referrer")) != PATH).fill_null(False)
    is_typed = ~PATH.str.contains(_SCRIPT) & (is_linked | uri.str.contains(_SEARCH_FIELD))
    is_search = PATH.str.contains(_SEARCH_PAGE) & (is_linked | uri.str.contains(_SEARCH_FIELD))
    rows = rows.filter(~is_typed, ~is_search)
    forms = rows.select(
        pl.concat_str(uri.str.extract(r"\?(.*)"), body, separator="&", ignore_nulls=True)
    )
    rows = rows.with_columns(command=each_distinct(forms.to_series(), _command))
    return rows.drop_nulls("command").select(
        "src", "dst", "path", "file", "offset", "uri", "command"
    )


def _command(form: str) -> str | None:
    for pair in form[: fields.LONGEST_PART].split("&"):
        value = decoded(pair.partition("=")[2].replace("+", " "))
        for text in (value[:_SHOWN], _from_base64(value)):
            if _COMMAND.match(text.lower()):
                return text
    return None


def _from_base64(value: str) -> str:
    start = value.replace(" ", "+").rstrip("=")[:_SHOWN]
    try:
        text = b64decode(start + "=" * (-len(start) % 4), validate=True).decode("ascii").strip()
    except ValueError:
        return ""
    return text if text.isprintable() else ""
