from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import RECONNAISSANCE, Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, where
from vedette.detectors.web_requests import IS_SERVED, PATH, STATUS, answers, path_of, requests
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

# No page links to these, and no server should give them out.
_SECRETS = (
    r"/\.(?:env(?:[._-][a-z0-9._-]*)?|git/(?:config|head|index)|svn/(?:entries|wc\.db)|htpasswd"
    r"|htaccess|aws/[a-z]+|ssh/[a-z_0-9]+|(?:ba|z|mysql_)?(?:sh_)?history|npmrc|netrc|git-credentials"
    r"|docker/config\.json|vscode/sftp\.json)$|/(?:id_[rd]sa|web\.config|web-inf/web\.xml)$"
    r"|\.(?:php|aspx?|jsp|config|inc)(?:\.(?:bak|old|orig|save|swp)|~)$"
)
# These exist on some sites, so only asking in vain counts.
_SOUGHT = (
    r"\.(?:env|bak|old|orig|swp|sql|sqlite|mdb|pem|key|jks|war|inc|ini|conf|cfg|log|properties)$"
    r"|/(?:backups?|bak|db|database|dump|site|www|web|html|old|archive|data|src)"
    r"\.(?:zip|rar|7z|tgz|tar|(?:tar|sql)\.[a-z0-9]+)$"
    r"|/(?:(?:wp-)?config(?:uration)?|settings|appsettings|credentials|secrets?|database|parameters"
    r"|docker-compose)\.(?:php|json|ya?ml|xml|py)$"
    r"|/(?:phpinfo|info|test|shell|cmd|c99|r57|wso|alfa|adminer|install|setup|xmlrpc|wp-login"
    r"|eval-stdin|admin|upload)\.(?:php|aspx?|jsp|cgi)$"
    r"|/(?:phpmyadmin[0-9.-]*|pma|myadmin|mysql|administrator|admin|wp-admin|manager/html|jmx-console"
    r"|server-status|server-info|actuator|_profiler|solr|jenkins|console|cgi-bin|boaform|hnap1)(?:/|$)"
)
# Sites publish some of these, so one that is served counts only for a client that is probing.
_BACKUP = (
    r"\.(?:env|bak|old|orig|swp|sql|sqlite|mdb|key|jks|sql\.[a-z0-9]+)$"
    r"|/(?:backups?|bak|db|database|dump|site|www|web|html|old)\.(?:zip|rar|7z|tgz|tar(?:\.[a-z0-9]+)?)$"
)
_CANDIDATE = f"(?i){_SECRETS}|{_SOUGHT}".replace("$", r"(?:\?|$)")
_TOOLS = (
    r"(?i)\b(nikto|sqlmap|acunetix|netsparker|invicti|nessus|openvas|w3af|arachni|skipfish|wapiti"
    r"|nuclei|wpscan|joomscan|dirbuster|gobuster|feroxbuster|dirsearch|wfuzz|fuzz faster u fool"
    r"|commix|havij|appscan|webinspect|whatweb|nmap scripting engine)\b"
)
# They ask for names from an index of their own, many of which are gone or were never here.
_LIST_READERS = (
    r"(?i)bot\b|crawl|spider|slurp|link.?check|^(?:pip|uv|npm|yarn|pnpm|gradle|apache-m)"
)
# An entry of a word list: no title, date or serial number, and no picture, style or script.
_WORD = r"/[._~]?[a-z][a-z_-]{0,15}[0-9]{0,2}(?:\.[a-z0-9]{1,5})?/?$"
_ASSET = r"\.(?:png|jpe?g|gif|ico|svg|webp|css|js|map|woff2?|ttf|mp[34]|pdf)$"
_SYNC_METHODS = ("PROPFIND", "MKCOL", "MOVE", "REPORT")
_SYNC_REQUESTS = 20
_IS_MISSING = STATUS.is_in([400, 403, 404, 405])
_READS_LIST = pl.col("user_agent").str.contains(_LIST_READERS).fill_null(False)
_FOLDER = PATH.str.replace(r"[^/]+/?$", "")
_SIGNS = pl.DataFrame(schema={"is_guess": pl.Boolean, "tool": pl.String})
_SHOWN = 100


@dataclass(frozen=True)
class WebScan(Detector):
    """A client hunts for what no page links to, or names itself as a vulnerability scanner.

    It asks for secrets such as `.env`, or in vain for configuration, backups and admin pages, or it
    works through a word list in one folder (forced browsing). A request whose answer was not
    captured counts as in vain. A single secret asked for is low, unless it was served.
    A dump or backup that is served to such a client is named as exposed too.

    Missing pages alone prove nothing, so broken links, crawlers and package managers do not count
    as forced browsing, and what a WebDAV client does in a folder that it syncs is left out.
    """

    id = "web-scan"
    kind = "web-attack"
    tactic = RECONNAISSANCE
    techniques = ("T1595.002", "T1595.003")
    tables = (Table.HTTP,)
    key = ("src",)
    habit = ("source",)
    quiet_seconds = 6 * 3600
    harmless = "Your own vulnerability scanner."
    advice = "Make sure that the paths which were served hold nothing secret, and block the source."

    probes: float = threshold(
        8,
        "sensitive paths on one server",
        "An owner who has forgotten the admin page tries three or four.",
    )
    words: float = threshold(
        100, "missing names in one folder", "The shortest word lists have several hundred."
    )
    missing: float = threshold(
        0.8,
        "share of a source's requests that fail, for those",
        "Word lists hit a few in a hundred.",
    )
    tool_requests: float = threshold(
        10, "requests under a scanner's name", "Fewer only identify the server."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        rows = pl.concat(
            [_SIGNS, _probes(events), self._guesses(events), _by_tools(events)], how="diagonal"
        )
        if rows.is_empty():
            return
        signs = "is_secret", "is_probe", "is_guess", "is_backup"
        rows = rows.with_columns(pl.col(*signs, "tool").max().over("file", "offset", "uri"))
        rows = rows.unique(["file", "offset", "uri"]).with_columns(pl.col(signs).fill_null(False))
        rows = in_episodes(
            _without_syncing(rows, events).sort("offset"), self.key, self.quiet_seconds
        )
        probes, guesses = (PATH.filter(sign).n_unique() for sign in ("is_probe", "is_guess"))
        rows = rows.with_columns(on_server=probes.over("episode", "dst"))
        is_firm = (
            (pl.max("on_server") >= self.probes)
            | (guesses >= self.words)
            | (pl.col("tool").count() >= self.tool_requests)
        )
        is_secret, shown = pl.col("is_secret"), PATH.str.head(_SHOWN)
        for episode in measured(
            where(rows, is_firm | is_secret.any()),
            self.key,
            requests=pl.len(),
            sensitive_paths=probes,
            examples=commonest(shown.filter("is_probe")),
            guessed_names=guesses,
            tools=commonest(pl.col("tool"), 3),
            secrets_served=commonest(
                shown.filter((is_secret & (STATUS == 200)) | pl.col("is_backup"))
            ),
            served=IS_SERVED.sum(),
            answered=STATUS.count(),
            is_firm=is_firm,
        ):
            yield self._told(episode)

    def _guesses(self, events: Events) -> pl.DataFrame:
        counts = events[Table.HTTP].group_by("src").agg(pl.len(), failed=_IS_MISSING.sum())
        failed = pl.col("failed")
        busy = counts.filter(failed >= self.words, failed >= self.missing * pl.col("len")).collect()
        if busy.is_empty():
            return pl.DataFrame()
        rows = requests(
            events,
            pl.col("src").is_in(busy["src"].implode()),
            _IS_MISSING,
            pl.col("referrer").is_null(),
            ~_READS_LIST,
        ).filter(PATH.str.contains(_WORD), ~PATH.str.contains(_ASSET))
        is_listed = PATH.n_unique().over("src", "dst", _FOLDER) >= self.words
        return rows.filter(is_listed).with_columns(is_guess=True)

    def _told(self, episode: Episode) -> Finding:
        deeds = []
        if probes := episode["sensitive_paths"]:
            examples = listing(episode["examples"], 3, probes)
            deeds.append(f"asked for {count(probes, 'sensitive path')} ({examples})")
        if guesses := episode["guessed_names"]:
            deeds.append(f"tried {count(guesses, 'name')} that do not exist")
        if episode["tools"]:
            deeds.append(f"called itself {listing(episode['tools'])}")
        reason = (
            f"In {episode.length} it {listing(deeds)}."
            f" {answers(episode['requests'], episode['served'], episode['answered'])}"
        )
        if served := episode["secrets_served"]:
            reason += f" Among those: {listing(served)}, which may be exposed."
        if episode.measures.pop("is_firm") or served:
            return self.finding(
                episode, f"{episode.who} probed the web pages of {episode.whom}", reason
            )
        title = f"{episode.who} asked {episode.whom} for {episode['examples'][0]}"
        return self.finding(episode, title, reason, Severity.LOW)


def _probes(events: Events) -> pl.DataFrame:
    asked = ["referrer", "user_agent"]
    rows = requests(events, pl.col("uri").str.contains(_CANDIDATE), columns=asked)
    # Some tools give the page itself or the site's root as the referrer; a link gives another page.
    page = path_of(pl.col("referrer"))
    is_linked = ((page != PATH) & (page.str.len_bytes() > 1)).fill_null(False)
    is_in_vain = (_IS_MISSING | STATUS.is_in([301, 308])).fill_null(True)
    # A crawler that is served such a file has found it published. A false one fails on the rest.
    is_secret = (
        PATH.str.contains(_SECRETS) & ~is_linked & ~(_READS_LIST & IS_SERVED.fill_null(False))
    )
    is_sought = PATH.str.contains(_SOUGHT) & ~PATH.str.contains(_ASSET)
    is_probe = is_secret | (is_sought & is_in_vain & ~is_linked & ~_READS_LIST)
    is_backup = PATH.str.contains(_BACKUP) & STATUS.is_in([200, 206]) & ~is_linked & ~_READS_LIST
    rows = rows.with_columns(is_secret=is_secret, is_probe=is_probe, is_backup=is_backup)
    return rows.filter(is_probe | is_backup).drop(asked)


def _by_tools(events: Events) -> pl.DataFrame:
    agent = pl.col("user_agent")
    agents = events[Table.HTTP].select(agent.unique()).filter(agent.str.contains(_TOOLS)).collect()
    if agents.is_empty():
        return pl.DataFrame()
    rows = requests(events, agent.is_in(agents["user_agent"].implode()), columns=["user_agent"])
    return rows.with_columns(tool=agent.str.extract(_TOOLS)).drop("user_agent")


def _without_syncing(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """A synced folder may hold any file. WebDAV answers show which are, or many such requests."""
    top = PATH.str.extract("^(/[^/]*/)").fill_null("/").alias("top")
    is_sync = pl.col("method").is_in(_SYNC_METHODS)
    asked = requests(events, STATUS.is_in([201, 207, 404]), is_sync).with_columns(top)
    is_busy = (pl.len().over("src", "dst", "top") >= _SYNC_REQUESTS) & (pl.col("top") != "/")
    synced = asked.filter((STATUS != 404) | is_busy).select("src", "dst", "top").unique()
    rows = rows.filter(~(is_sync & pl.col("is_guess")).fill_null(False))
    rest = rows.with_columns(top).join(synced, ["src", "dst", "top"], "anti")
    return rest.join(synced.filter(top="/"), ["src", "dst"], "anti")
