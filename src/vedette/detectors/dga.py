import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.asked_domains import asked_domains, busy_askers
from vedette.detectors.detector import COMMAND_AND_CONTROL, Context, Detector, threshold
from vedette.detectors.episodes import (
    MOST_SAMPLES,
    Episode,
    commonest,
    in_episodes,
    measured,
    where,
)
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.learning.model import Model, shipped
from vedette.learning.name_features import name_matrix
from vedette.phrases import count, listing
from vedette.pretrained import DOMAIN_MODEL
from vedette.results import Finding, Severity

_LABEL, _IS_ODD = pl.col("label"), pl.col("is_odd")
_IS_MISSING, _HAS_FAILED = pl.col("is_missing"), pl.col("has_failed")
_IS_SUNK, _IS_SILENT = pl.col("is_sunk"), ~pl.col("exists") & ~_HAS_FAILED
_MOST, _NEARLY_ALL = 0.5, 0.9
_DEAD_SHARE = 0.75  # chance does not reach it even where a third of all links are dead
_SINKHOLE_SHARE = 0.1
_EXCESS = 4
_SCORED_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Dga(Detector):
    """A host tries many made-up domains, as malware does to find its controller.

    Names that the [domain model](models.md#the-domain-model) flags count when they fail, get no
    answer, or share a sinkhole's address. Names made of words get past the model, so a run of dead
    domains counts too if they follow one pattern. The model alone, or a run with no pattern, gives
    a low finding. What a resolver asks for a client that is in the evidence is the client's.
    """

    id = "dga"
    kind = "dga"
    tactic = COMMAND_AND_CONTROL
    techniques = ("T1568.002",)
    tables = (Table.DNS,)
    key = ("src",)
    quiet_seconds = 7200
    harmless = "Tools that check which domains are free, or that look up a list of bad ones."
    advice = "Find the program that asked, and see whether it reached any domain that resolved."

    failures: float = threshold(
        10,
        "flagged domains that do not exist",
        "Typing errors and dead links give a few, seldom random.",
    )
    failure_share: float = threshold(
        0.2,
        "share of the host's new domains meanwhile",
        "Twenty times the model's false-alarm rate, with room for browsing at the same time.",
    )
    unconfirmed: float = threshold(
        20,
        "flagged domains with other outcomes, if half of the new ones",
        "A page brings in a handful of advertisers' random domains among many others.",
    )
    dead: float = threshold(
        30,
        "dead domains of any spelling, if three in four of the new ones",
        "Most links in even an old list still resolve, so a crawler meets no such run.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        sources = busy_askers(
            events, min(self.failures, self.dead), min(self.unconfirmed, self.dead)
        )
        if sources.is_empty():
            return
        rows = self._worth_scoring(asked_domains(events, sources))
        if rows.is_empty():
            return
        rows = _without_listed(rows.with_columns(is_odd=_flagged(rows, shipped(DOMAIN_MODEL))))
        telling = self._telling(rows)
        bursts = where(
            in_episodes(telling, self.key, self.quiet_seconds),
            pl.len() >= min(self.failures, self.unconfirmed, self.dead),
        )
        for episode in measured(
            _one_for_both_addresses(bursts),
            self.key,
            domains=pl.col("dst").n_unique(),
            flagged=_domains(_IS_ODD),
            failed=_domains(_HAS_FAILED),
            unanswered=_domains(_IS_SILENT),
            sinkholed=_domains(_IS_SUNK),
            sinkholes=commonest(pl.col("address").filter(_IS_SUNK)),
            resolved=pl.col("dst").filter("exists", ~_IS_SUNK).unique().sort().head(MOST_SAMPLES),
            samples=pl.col("dst")
            .sort_by("time", "dst")
            .unique(maintain_order=True)
            .head(MOST_SAMPLES),
            is_confirmed=pl.col("is_proof").any(),
            pattern=_pattern(self.dead),
        ):
            yield self._told(episode)

    def _worth_scoring(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(turn=pl.int_range(pl.len()).over("src"))
        # A large host of web sites has as many domains on one address, but they come far apart.
        has_address = pl.col("address").is_not_null()
        is_sunk = _in_run(has_address, self.unconfirmed, _SINKHOLE_SHARE, "address")
        rows = rows.with_columns(is_sunk=is_sunk)
        could_qualify = ((~pl.col("exists")).sum() >= min(self.failures, self.dead)) | (
            (pl.col("is_bare") | _IS_SUNK).sum() >= min(self.unconfirmed, self.dead)
        )
        return rows.filter(could_qualify.over("src"))

    def _telling(self, rows: pl.DataFrame) -> pl.DataFrame:
        # In an outage everything fails, so flagged names must stand out from the host's usual.
        usual = (_IS_ODD & pl.col("exists") & ~_IS_SUNK).sum() / pl.len()
        rows = rows.with_columns(needed=(_EXCESS * usual).clip(_MOST).over("src"))
        is_in_vain = _IS_ODD & (~pl.col("exists") | _IS_SUNK)
        rows = rows.with_columns(
            is_proof=_in_run(_IS_ODD & _IS_MISSING, self.failures, self.failure_share)
            | _in_run(is_in_vain, self.unconfirmed, pl.col("needed")),
            is_dead=_in_run((_IS_MISSING | _IS_SUNK) & pl.col("is_bare"), self.dead, _DEAD_SHARE),
            is_hint=_in_run(_IS_ODD, self.unconfirmed, _MOST),
            all_odd=_IS_ODD.sum().over("src"),
        )
        # On a resolver or a busy host a slow generator is a small share of all domains, but still
        # most of those that do not exist, and a good part of those that are flagged.
        missing = where(
            in_episodes(rows.filter(_IS_MISSING), self.key, self.quiet_seconds),
            (_IS_ODD.sum() >= self.dead)
            & (_IS_ODD.mean() >= _MOST)
            & (_IS_ODD.sum() >= self.failure_share * pl.first("all_odd")),
        )
        slow = missing.filter(_IS_ODD).with_columns(is_proof=True).drop("episode")
        runs = rows.filter(pl.any_horizontal("is_proof", "is_dead", "is_hint"))
        return pl.concat([slow, runs]).unique(["src", "dst"], keep="first", maintain_order=True)

    def _told(self, episode: Episode) -> Finding:
        sinkholes = listing(episode["sinkholes"], 2)
        outcomes = {
            "failed": "failed",
            "unanswered": "got no answer",
            "sinkholed": f"led to a shared address ({sinkholes})",
            "flagged": "look generated",
        }
        facts = [f"{episode[name]:,} {words}" for name, words in outcomes.items() if episode[name]]
        domains = count(episode["domains"], "domain")
        reason = (
            f"Asked for {domains} in {episode.length}, such as {listing(episode['samples'][:3])};"
            f" {listing(facts, len(facts))}."
        )
        if episode["pattern"]:
            reason += f" {episode['pattern']}."
        is_confirmed = episode["is_confirmed"] or episode["pattern"]
        return self.finding(
            episode,
            f"{listing(episode.sources)} tried {domains} that seem generated",
            reason,
            Severity.MEDIUM if is_confirmed else Severity.LOW,
        )


def _flagged(rows: pl.DataFrame, model: Model) -> pl.Expr:
    labels = rows["label"].unique()
    pieces = (labels.slice(at, _SCORED_AT_ONCE) for at in range(0, len(labels), _SCORED_AT_ONCE))
    odd = [each.filter(model.scores(name_matrix(each)) >= model.card.threshold) for each in pieces]
    return _LABEL.is_in(pl.concat(odd).implode())


def _without_listed(rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the domains that a source met in going down a sorted list.

    Such a list puts one owner's many similar domains side by side, and they die together. They
    begin as the nearest unremarkable domain does, which a generated name does by rare chance.
    """
    start = _LABEL.str.head(2)
    is_remarkable = _IS_ODD | _HAS_FAILED | _IS_SUNK
    landmark = pl.when(~is_remarkable).then(start)
    is_listed = start.eq_missing(landmark.forward_fill()) | start.eq_missing(
        landmark.backward_fill()
    )
    return rows.remove(is_listed.over("src"))


def _in_run(is_counted: pl.Expr, least: float, share: float | pl.Expr, *apart: str) -> pl.Expr:
    """Marks each of `least` counted rows in a row that are this share of the turns they span."""
    size = max(math.ceil(least), 1)
    turn = pl.col("turn")
    closes_run = (turn - turn.shift(size - 1) + 1) * share <= size
    next_close = pl.when(closes_run).then(pl.int_range(pl.len())).backward_fill()
    is_in_run = (next_close - pl.int_range(pl.len()) < size).fill_null(False)
    return is_counted & is_in_run.over(pl.col("src"), is_counted.alias("is_counted"), *apart)


def _domains(holds: pl.Expr) -> pl.Expr:
    return pl.col("dst").filter(holds).n_unique()


def _pattern(least: float) -> pl.Expr:
    """An aggregate: what a run of dead domains has in common, if anything."""
    is_dead = pl.col("is_dead")
    label, suffix = _LABEL.filter(is_dead), pl.col("dst").filter(is_dead).str.extract(r"\.(.*)")

    def top_share(values: pl.Expr) -> pl.Expr:
        return values.unique_counts().max() / values.len()

    # Five letters are a word, more or less; real domains repeat few such as `online`.
    reused = (label.str.head(5).is_duplicated() | label.str.tail(5).is_duplicated()).mean()
    # Shops on one platform share an address and a suffix, so these two need missing domains.
    are_missing = _IS_MISSING.filter(is_dead).mean() >= _MOST
    turn = pl.col("turn").filter(is_dead)
    is_unbroken = (turn.len() >= 3 * least) & ((turn.diff() == 1).mean() >= _NEARLY_ALL)
    patterns = {
        "They are of one length": top_share(label.str.len_bytes()) >= _NEARLY_ALL,
        "They reuse the same parts": reused >= _MOST,
        "Many are spelled as no language is": _IS_ODD.filter(is_dead).mean() >= _MOST / 2,
        "They share one suffix": are_missing & (top_share(suffix) >= _NEARLY_ALL),
        "Hardly a live domain came between them": are_missing & is_unbroken,
    }
    is_run = is_dead.sum() >= least
    return pl.coalesce(pl.when(is_run & holds).then(pl.lit(say)) for say, holds in patterns.items())


def _one_for_both_addresses(rows: pl.DataFrame) -> pl.DataFrame:
    """A host that asks over IPv4 and IPv6 asks for the same domains at the same time."""
    rows = rows.with_columns(size=pl.len().over("episode"), is_six=pl.col("src").str.contains(":"))
    twins = rows.select("time", "dst", is_six=~pl.col("is_six"), twin="episode", twin_size="size")
    paired = rows.sort("time").join_asof(
        twins.sort("time"),
        on="time",
        by=["dst", "is_six"],
        strategy="nearest",
        tolerance="5m",
        check_sortedness=False,
    )
    is_lesser = (pl.col("size") < pl.col("twin_size")) | (
        (pl.col("size") == pl.col("twin_size")) & pl.col("is_six")
    )
    merged = (
        paired.filter(is_lesser)
        .group_by("episode", "twin")
        .agg(share=pl.len() / pl.first("size"))
        .filter(pl.col("share") > _MOST)
    )
    joined = pl.col("episode").replace(merged["episode"], merged["twin"])
    return rows.with_columns(joined).sort("episode", "time", maintain_order=True)
