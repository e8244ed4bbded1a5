"""The hits of Sigma rules as findings: who they are about, and what they tell."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import polars as pl

from vedette.baseline.accounts import account
from vedette.detectors.detector import Detector
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, where
from vedette.detectors.signs import is_personal
from vedette.detectors.web_requests import IS_SERVED
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import Table, is_on_the_wire
from vedette.phrases import count, listing, span
from vedette.results import Finding, Severity, stable_id
from vedette.rules.sigma import matching, windowing
from vedette.rules.sigma.excerpts import excerpts
from vedette.rules.sigma.log_sources import SOURCES
from vedette.rules.sigma.masking import without_secret_fields
from vedette.rules.sigma.rule import About, Correlation, Rule
from vedette.rules.sigma.rule_set import SigmaRules

_SAMPLES = 3
_HABIT, _PAUSE = timedelta(days=1), timedelta(hours=12)
_HABITUAL = 4  # occasions, with a pause between them
_MEASURES = {
    "event_count": "{:,.0f} events",
    "value_count": "{:,.0f} different values of {}",
    "temporal": "{:,.0f} of its rules",
    "temporal_ordered": "{:,.0f} rules in order",
}


def findings(
    detector: Detector, rules: SigmaRules, events: Events, site: Site, least: float
) -> Iterator[Finding]:
    all_rules = rules.numbered
    if (rows := _reported(rules, events)).is_empty():
        return
    rank = pl.Series([_severity(rule.about).rank for rule in all_rules]).gather(rows["told"])
    rows = rows.with_columns(
        is_alarm=rank >= Severity.MEDIUM.rank,
        is_high=rank >= Severity.HIGH.rank,
        # An administrator sets off medium rules on every host, which makes them no one story.
        ties_hosts=(rank >= Severity.HIGH.rank) | rows["dst"].str.starts_with("aws-"),
    )
    rows = _with_parties(rows, events, site)
    rows = _with_occasions_apart(in_episodes(rows, ("told", "party"), detector.quiet_seconds))
    rows = where(rows, pl.sum("repeats") >= least)
    sample = pl.struct("rule", "source", "row").bottom_k_by(["time", "offset"], _SAMPLES)
    episodes = list(
        measured(
            rows,
            ("told", "party"),
            count=pl.sum("repeats"),
            users=commonest(pl.col("user"), _SAMPLES),
            accounts=commonest(pl.col("account").filter(is_personal(), "ties_hosts")),
            is_inside=pl.col("is_inside").all(),
            is_probing=pl.col("is_turned_away").all(),
            group=pl.first("group"),
            measure=pl.col("measure").filter("fires").max(),
            samples=sample,
        )
    )
    if not episodes:
        return
    samples = pl.DataFrame([each for episode in episodes for each in episode["samples"]])
    shown = excerpts(samples.cast({"row": pl.UInt32}), rules.rules, events)
    told, own = [], [all_rules[int(str(each.key[0]))] for each in episodes]
    groups = without_secret_fields(list(map(_shared, episodes, own)))
    for episode, rule, shared in zip(episodes, own, groups, strict=True):
        values = [shown[tuple(each.values())] for each in episode.measures.pop("samples")]
        episode.measures["matches"] = [v for n, v in enumerate(values) if v not in values[:n]]
        told.append(_told(detector, episode, rule, shared))
    yield from _weighed(told)


def _with_occasions_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """One finding would tie together all that its host did between them, so only a habit is one.

    So is a medium rule on a host with nothing worse, or each occasion would be an incident.
    """
    episode = pl.col("episode")
    is_new = (episode != episode.shift()).fill_null(True)
    rows = rows.with_columns(resumes=is_new | (pl.col("time").diff() > _PAUSE))
    is_rare = pl.sum("resumes").over("episode") < _HABITUAL
    is_rare &= ~pl.col("is_alarm") | pl.col("is_high").any().over("src")
    return rows.with_columns(episode=(is_new | (pl.col("resumes") & is_rare)).cum_sum())


def _severity(about: About) -> Severity:
    return Severity.INFO if about.level == "informational" else Severity(about.level)


def _reported(rules: SigmaRules, events: Events) -> pl.DataFrame:
    """Hits, each with the number of the rule or correlation that it is `told` under."""
    hits = matching.hits(rules.rules, events)
    parts = [hits.with_columns(told="rule", group=pl.lit(""), measure=0.0, fires=True)]
    numbers = {rule.about.id: n for n, rule in enumerate(rules.numbered)}
    steps = {step.rule for each in rules.correlations for step in each.steps}
    by_id = {id: hits.filter(rule=numbers[id]) for id in steps}
    for each in rules.correlations:
        found = windowing.correlated(each, by_id, events)
        by_id[each.about.id] = found.filter("fires").unique(["source", "row"])
        found = found.sort("fires", descending=True).unique(["source", "row"], keep="first")
        found = found.with_columns(told=pl.lit(numbers[each.about.id], pl.UInt32))
        parts.append(found.select(parts[0].columns))
    return pl.concat(parts).remove(pl.col("told").is_in([numbers[id] for id in rules.silent]))


def _with_parties(rows: pl.DataFrame, events: Events, site: Site) -> pl.DataFrame:
    """As for other findings from logs, the source is the remote host, or else the host itself."""
    place = ["file", "offset"]
    rows = rows.with_columns(is_logged=pl.col("src").is_null())
    logged = rows.filter("is_logged").select(place).unique().lazy()
    doers = pl.concat(
        events[table].select(
            *place, "user", "success", remote="src", is_login=pl.lit(table == Table.AUTH)
        )
        for table in (Table.ACTION, Table.AUTH)
    ).join(logged, place, "semi")
    rows = rows.join(doers.unique(place, keep="first").collect(), place, "left")
    remote = pl.when(~pl.col("remote").str.contains(r"^127\.|^::1$")).then("remote")
    is_at_door = (pl.col("is_login") & remote.is_not_null()).fill_null(False)
    is_at_door &= pl.col("source").str.starts_with("syslog")
    rows = rows.with_columns(
        src=pl.coalesce("src", remote, "dst"),
        host="dst",
        is_inside=pl.col("is_logged") & ~is_at_door,
    )
    is_ours = site.is_ours(rows["src"])
    is_refused = (is_at_door & ~pl.col("success")) | _is_unserved(rows, events, site)
    rows = rows.with_columns(is_turned_away=(is_refused & ~is_ours).fill_null(False))
    is_named = pl.col("is_alarm") | is_ours
    parts = pl.when(is_named).then("src"), pl.when("is_logged").then("dst"), pl.col("group")
    party = pl.concat_str([p.fill_null("") for p in parts], separator="|")
    return rows.with_columns(party=party, account=account())


def _is_unserved(rows: pl.DataFrame, events: Events, site: Site) -> pl.Expr:
    """Of a request to one of the site's servers."""
    is_web = pl.col("source").is_in([n for n, each in SOURCES.items() if each.table == Table.HTTP])
    http = events[Table.HTTP].select("dst", "status", is_seen=is_on_the_wire())
    asked = matching.rows_of(rows.filter(is_web), http)
    unserved = asked.filter(~IS_SERVED, ~pl.col("is_seen") | site.is_ours(asked["dst"]))
    return is_web & pl.col("row").is_in(unserved["row"].implode())


def _shared(episode: Episode, rule: Rule | Correlation) -> dict[str, str]:
    names = rule.group_by if isinstance(rule, Correlation) else ()
    return dict(zip(names, windowing.group_values(episode.measures.pop("group")), strict=False))


def _told(
    detector: Detector, episode: Episode, rule: Rule | Correlation, shared: dict[str, str]
) -> Finding:
    about, measure = rule.about, episode.measures.pop("measure")
    reason = _values_reason(episode["matches"][0])
    if isinstance(rule, Correlation):
        episode.measures.update(grouped_by=shared, measure=measure)
        reason = _correlation_reason(rule, shared, measure)
    if episode["count"] > 1:
        reason += f"{count(episode['count'], 'match', 'matches')} in {episode.length}. "
    severity = _severity(about)
    if episode["is_probing"] and severity > Severity.MEDIUM:
        severity, reason = Severity.MEDIUM, f"{reason}It came from outside, and was turned away. "
    reason += f"Sigma rule by {about.author}." if about.author else "Sigma rule."
    episode.measures.update(
        rule_id=about.id,
        rule=about.title,
        level=about.level,
        author=about.author,
        description=about.description,
        false_positives=list(about.false_positives),
    )
    if episode.end - episode.start > _HABIT:  # or it would tie together all that the account does
        episode.measures["accounts"] = []
    is_local = episode.sources == episode.targets
    parties = f"on {episode.whom}" if is_local else f"{episode.who} to {episode.whom}"
    who = f"{listing(episode['users'], 1)} " if episode["users"] and is_local else ""
    return detector.finding(
        episode,
        f"{about.title} ({who}{parties})",
        reason,
        severity,
        id=stable_id(detector.id, about.id, episode.key[1], episode.start.isoformat()),
        tactic=about.tactic,
        techniques=list(about.techniques),
    )


def _values_reason(values: dict[str, str]) -> str:
    """The first field, and the next that does not say the same."""
    told: dict[str, str] = {}
    for field, value in values.items():
        if len(told) < 2 and not any(value in each or each in value for each in told.values()):
            told[field] = value
    reason = "; ".join(f"{field}: {value}" for field, value in told.items())
    return f"{reason}{'' if reason.endswith(('.', '…')) else '.'} " if reason else ""


def _correlation_reason(rule: Correlation, shared: dict[str, str], measure: float | None) -> str:
    statistic = rule.type.removeprefix("value_").replace("avg", "mean")
    form = _MEASURES.get(rule.type, f"A {statistic} of {{:,.10g}} for {{}}")
    what = (
        "Its rules"
        if rule.logic or measure is None
        else form.format(measure, listing(rule.measured))
    )
    whose = listing([f"{field} {value[:100]}" for field, value in shared.items()])
    return f"{what} within {span(rule.seconds)}{f', with {whose}' if whose else ''}. "


def _weighed(told: list[Finding]) -> Iterator[Finding]:
    """Only a high finding is a stage of an attack, and one event is one stage at most.

    Hosts that have nothing worse than the same medium rule are told together.
    """
    suspects = {host for each in told if each.severity >= Severity.HIGH for host in each.sources}
    staged = set()
    for each in sorted(told, key=lambda each: (-each.severity.rank, not each.tactic, each.id)):
        is_stage = each.severity >= Severity.HIGH and each.records[0] not in staged
        staged |= {*each.records} if is_stage else set()
        more: dict[str, Any] = {"is_stage": is_stage}
        if suspects.isdisjoint(each.sources):
            more["group"] = stable_id("rule", each.evidence["rule_id"])
        yield each.model_copy(update={"evidence": each.evidence | more})
