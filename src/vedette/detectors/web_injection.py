from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import INITIAL_ACCESS, Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured
from vedette.detectors.web_requests import IS_SERVED, PATH, STATUS, answers, is_outbound, requests
from vedette.events.names import http_host
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.learning import web_values
from vedette.learning.model import shipped
from vedette.phrases import count, listing
from vedette.pretrained import WEB_MODEL
from vedette.results import Finding, Severity
from vedette.web import fields, syntax

_SAMPLES, _SHOWN_PATH = 5, 100
_SYSTEM_FILE = (
    r"(etc/(?:passwd|shadow|group|hosts)|proc/self/[a-z]+|(?:win|boot|system)\.ini|web\.(?:xml|config)"
    r"|wp-config\.php|id_rsa|\.env)\b"
)
_ALIKE = 0.1  # sizes that differ by less than this share may be those of one page
_VERDICT = {"score": pl.Float64, "attack": pl.String, "place": pl.String, "part": pl.String}


@dataclass(frozen=True)
class WebInjection(Detector):
    """A request carries cross-site scripting, SQL injection, path traversal or command injection.

    The [web model](web.md#the-model) judges each decoded value of the path, parameters, body and
    headers. One payload that it is sure of is medium, and so are several less certain ones. What a
    page made one of the site's browsers send to some other site is low, however much of it there
    is: advertisers pass scraps of script and markup around.

    A system file that a parameter asks for counts as served when the answer is 200, and of a size
    unlike any other from that page.
    """

    id = "web-injection"
    kind = "web-attack"
    tactic = INITIAL_ACCESS
    techniques = ("T1190",)
    tables = (Table.HTTP,)
    key = ("src",)
    quiet_seconds = 6 * 3600
    harmless = "A security test, or a person who posts or searches for code."
    advice = "Check how the application treats the value shown, and what it answered."

    sure: float = threshold(
        web_values.SURE,
        "score for one payload to be medium",
        "No real harmless value reached it in validation.",
    )
    payloads: float = threshold(
        5,
        "different payloads of a lower score",
        "Odd text comes singly; testing a page takes many.",
    )
    share: float = threshold(
        0.01,
        "share of a source's requests, for those",
        "Ten times the rate at which the model may flag harmless values.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        rows = _flagged(events, context)
        if rows.is_empty():
            return
        sent = events[Table.HTTP].join(rows.lazy().select("src"), "src", "semi")
        rows = rows.join(sent.group_by("src").agg(sent=pl.len()).collect(), "src")
        page_host = pl.col("referrer").str.to_lowercase().str.extract(r"^https?://([^/:]+)")
        is_third_party = (page_host != http_host()).fill_null(False)
        rows = rows.with_columns(is_own=~(is_third_party & is_outbound(rows, context)))
        rows = _with_loot(rows, events)
        rows = in_episodes(rows.sort("offset", "file", "uri"), self.key, self.quiet_seconds)
        score, is_own = pl.col("score"), pl.col("is_own")
        shape = pl.col("part").str.replace_all("[0-9]+", "0")
        kinds = shape.filter(is_own).n_unique()
        is_many = (kinds >= self.payloads) & (kinds >= self.share * pl.col("sent").first())
        sample = pl.struct("attack", "place", "part", PATH.str.head(_SHOWN_PATH), "status")
        first, rank = pl.col("part").is_first_distinct(), score + is_own
        for episode in measured(
            rows,
            self.key,
            requests=pl.len(),
            payloads=pl.col("part").n_unique(),
            attacks=commonest(pl.col("attack")),
            score=score.max().round(3),
            samples=sample.filter(first)
            .sort_by(rank.filter(first), descending=True, maintain_order=True)
            .head(_SAMPLES),
            secrets_served=commonest(pl.col("loot").filter(is_own)),
            served=IS_SERVED.sum(),
            answered=STATUS.count(),
            is_firm=(is_own & (score >= self.sure)).any() | is_many,
        ):
            yield self._told(episode)

    def _told(self, episode: Episode) -> Finding:
        worst, is_firm = episode["samples"][0], episode.measures.pop("is_firm")
        attacks = listing(episode["attacks"], 4)
        where = "the path" if worst["place"] == "path" else f"{worst['place']} of {worst['path']}"
        reason = (
            f"Sent {count(episode['payloads'], 'payload')} in"
            f" {count(episode['requests'], 'request')} in {episode.length}."
            f" {answers(episode['requests'], episode['served'], episode['answered'])}"
        )
        if loot := episode["secrets_served"]:
            reason += f" By the size of the answer, {listing(loot)} may have been served."
        reason += f" The clearest is {worst['attack']} in {where}: {worst['part']}"
        if is_firm:
            return self.finding(episode, f"{episode.who} tried {attacks} on {episode.whom}", reason)
        title = f"{episode.who} sent {episode.whom} what may be {attacks}"
        return self.finding(episode, title, reason, Severity.LOW, tactic="")


def _flagged(events: Events, context: Context) -> pl.DataFrame:
    """The requests that hold a payload, each with the verdict on its worst."""
    suspects = pl.collect_all(
        [_suspects(events[Table.HTTP], column) for column in fields.OF_COLUMN], engine="streaming"
    )
    found = {
        texts.columns[0]: verdicts
        for texts in suspects
        if len(verdicts := _judged(texts.to_series(), context))
    }
    if not found:
        return pl.DataFrame()
    holds = pl.any_horizontal(pl.col(c).is_in(each[c].implode()) for c, each in found.items())
    columns = ["host", "referrer", "response_bytes", *found]
    rows = requests(events, holds, columns=columns).with_row_index("at")
    each_part = pl.concat(rows.join(verdicts, column) for column, verdicts in found.items())
    return each_part.sort("score", "place", "part", descending=True).unique("at", keep="first")


def _with_loot(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Adds `loot`: the system file that a request seems to have been given."""
    size, loot, page = pl.col("response_bytes"), pl.col("loot"), ["dst", "path"]
    plain = pl.col("uri").str.to_lowercase().str.replace_all(r"(?:%(?:25)*(?:2f|5c)|\\x5c|/)+", "/")
    named = plain.str.extract(rf"\?.*?{_SYSTEM_FILE}")
    is_answered = (STATUS == 200) & (size > 0)
    is_asked = pl.col("place").str.starts_with("parameter") & pl.col("part").str.contains(
        r"\.\.|etc/|:\\"
    )
    asked = rows.filter(is_answered, is_asked).select("at", "src", *page, size, loot=named)
    asked = asked.drop_nulls()
    if asked.is_empty():
        return rows.with_columns(loot=pl.lit(None, pl.String))
    paths = asked["path"].unique()
    may_be = pl.col("uri").str.contains_any(paths.to_list(), ascii_case_insensitive=True)
    usual = requests(events, is_answered, may_be, columns=["response_bytes"])
    usual = usual.filter(PATH.is_in(paths.implode())).select(*page, size, loot=named).unique()
    usual = usual.with_columns(nearest=size).sort(size)
    compared = pl.concat(
        own.sort(size).join_asof(
            usual.filter(loot.ne_missing(name)).drop("loot"),
            on="response_bytes",
            by=page,
            strategy="nearest",
            check_sortedness=False,
        )
        for (name,), own in asked.group_by("loot")
    )
    gap = (size.cast(pl.Float64) - pl.col("nearest")).abs()
    # With nothing to compare: a front page answers 200 whatever it is sent.
    is_unusual = (gap > _ALIKE * size).fill_null(~PATH.str.contains(r"/(?:index\.[a-z]+)?$"))
    # Some sites answer any path with one page, which is then known by its size.
    is_telling = pl.col("src").is_in(asked["src"].implode()) | (pl.col("uri") == "/")
    has_size = size.is_in(asked["response_bytes"].implode())
    stock = requests(events, is_answered, has_size, is_telling, columns=["response_bytes"])
    stock = stock.filter(named.is_null()).select("dst", size)
    served = compared.filter(is_unusual).join(stock, stock.columns, "anti").select("at", "loot")
    return rows.join(served, "at", "left", maintain_order="left")


def _suspects(rows: pl.LazyFrame, column: str) -> pl.LazyFrame:
    text = pl.col(column)
    if column == "referrer":
        rows = rows.filter(~text.str.contains(syntax.PLAIN_REFERRER))
    if column in ("uri", "body"):
        return rows.select(text).filter(text.str.contains(syntax.IN_RAW_TEXT)).unique()
    return rows.select(text).drop_nulls().unique().filter(text.str.contains(syntax.IN_RAW_HEADER))


def _judged(texts: pl.Series, context: Context) -> pl.DataFrame:
    holders: dict[str, list[tuple[str, fields.Field]]] = {}
    for text in texts:
        for field in fields.OF_COLUMN[texts.name](text):
            holders.setdefault(field.value, []).append((text, field))
    values = list(filter(syntax.has_syntax, holders))
    rows = [
        (text, verdict.score, verdict.attack, field.label, verdict.excerpt)
        for verdict in (web_values.verdicts(shipped(WEB_MODEL), values) if values else ())
        for text, field in holders[values[verdict.at]]
    ]
    return pl.DataFrame(rows, {texts.name: pl.String, **_VERDICT}, orient="row")
