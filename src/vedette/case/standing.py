"""Where each incident stands, given what people said of its findings, perhaps many scans ago."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from vedette.case.journal import Journal
from vedette.case.outline import outline_of
from vedette.incidents.corroboration import OPINIONS
from vedette.incidents.suppression import Suppressions, Tied
from vedette.results import Finding, Incident, Note, Report, Severity, Suppressed, Verdict
from vedette.settings import Suppression

_LIKENESS = ("kind", "detector", "rule", "sources", "targets")
_IS_ALARM = pl.col("severity") >= Severity.MEDIUM.rank


class Standings:
    """`findings` is the outline with each finding's own `mark`. `incidents` has, for each
    `incident`, its `verdict`, the finding that `reopened` it, and whether it `is_suppressed`."""

    def __init__(self, outline: pl.DataFrame, anchors: pl.DataFrame, covered: Collection[str]):
        placed = _placed(anchors, outline).sort("entry", "severity")
        self.notes = (
            placed.filter(kind="note")
            .join(outline.select("finding", "incident"), "finding", maintain_order="left")
            .select("incident", "entry", "time", "text")
            .unique(maintain_order=True)
        )
        latest = placed.filter(kind="verdict").unique("finding", keep="last")
        marks = latest.filter(pl.col("text") != "").select("finding", mark="text", was="severity")
        self.findings = outline.join(marks, "finding", "left", maintain_order="left").with_columns(
            is_covered=pl.col("finding").is_in(pl.Series(list(covered), dtype=pl.String).implode())
        )
        self.incidents = _of_incidents(self.findings)

    def applied(self, incidents: Sequence[Incident]) -> list[Incident]:
        is_wanted = pl.col("incident").is_in([incident.id for incident in incidents])
        rows = self.incidents.filter(is_wanted).select("incident", "verdict", "reopened")
        standing = {id: (verdict, reopened) for id, verdict, reopened in rows.iter_rows()}
        notes: dict[str, list[Note]] = {}
        for id, entry, time, text in self.notes.filter(is_wanted).iter_rows():
            notes.setdefault(id, []).append(Note(id=entry, time=time, text=text))
        return [_with(each, *standing[each.id], notes.get(each.id, [])) for each in incidents]


def judged(report: Report, journal: Journal, tied: Tied) -> Report:
    """The report with verdicts and notes, and without the incidents that the case suppresses."""
    anchors, rules = journal.anchors(), journal.rules()
    if anchors.is_empty() and not rules:
        return report
    covered = covering(rules, report.findings, tied)
    standings = Standings(outline_of(report.incidents), anchors, covered)
    hidden = set(standings.incidents.filter("is_suppressed")["incident"])
    reasons: Counter[str] = Counter()
    for incident in (each for each in report.incidents if each.id in hidden):
        reasons.update(covered[each.id].reason for each in incident.findings if each.id in covered)
    return replace(
        report,
        incidents=standings.applied([each for each in report.incidents if each.id not in hidden]),
        suppressed=report.suppressed
        + [Suppressed(reason=r, findings=n) for r, n in reasons.items()],
    )


def covering(
    rules: Sequence[Suppression], findings: list[Finding], tied: Tied
) -> dict[str, Suppression]:
    return Suppressions(rules, datetime.now(UTC).date()).covering(findings, tied)


def _placed(anchors: pl.DataFrame, outline: pl.DataFrame) -> pl.DataFrame:
    """A finding's id changes when earlier evidence moves its start. Its heir is the finding of the
    same detector and rule, between the same parties, whose time is most like its own."""
    is_there = pl.col("finding").is_in(outline["finding"].implode())
    if (lost := anchors.filter(~is_there)).is_empty():
        return anchors
    # One flow model may take the place of another.
    detector = pl.col("detector").replace(OPINIONS, OPINIONS[0])
    lost, outline = lost.with_columns(detector), outline.with_columns(detector)
    heirs = outline.select(
        "detector", "rule", "sources", heir="finding", to="targets", since="start", until="end"
    )
    pairs = lost.explode("sources").join(heirs.explode("sources"), ["detector", "rule", "sources"])
    start, end, since, until = (pl.col(name) for name in ("start", "end", "since", "until"))
    shared = pl.col("targets").list.set_intersection("to").list.len() > 0
    pairs = pairs.filter(start <= until, since <= end).filter(
        shared | (pl.col("targets") == pl.col("to"))
    )
    pairs = pairs.join(
        anchors, left_on=["entry", "heir"], right_on=["entry", "finding"], how="anti"
    )
    found = pairs.sort((start - since).abs() + (end - until).abs()).unique("finding", keep="first")
    moved = pl.col("finding").replace(found["finding"], found["heir"])
    return anchors.with_columns(moved)


def _of_incidents(findings: pl.DataFrame) -> pl.DataFrame:
    mark, severity, is_covered = pl.col("mark"), pl.col("severity"), pl.col("is_covered")
    is_false = mark.eq_missing(Verdict.FALSE.value)
    rows = findings.with_columns(pl.col("sources", "targets").list.first()).with_columns(
        worst=pl.when(is_false).then("was").max().over("incident"),
        is_more_of_it=is_false.max().over("incident", *_LIKENESS),
    )
    is_news = (
        pl.when(is_false)
        .then(severity > pl.col("was"))
        .otherwise((severity > pl.col("worst")) | (_IS_ALARM & ~pl.col("is_more_of_it")))
    )
    rows = rows.with_columns(news=pl.when(is_news & ~is_covered).then("finding"))
    incidents = rows.group_by("incident", maintain_order=True).agg(
        is_real=mark.eq_missing(Verdict.REAL.value).max(),
        was_false=is_false.max(),
        news=pl.col("news").min(),
        covered=pl.when(is_covered).then(severity).max(),
        uncovered=pl.when(~is_covered).then(severity).max().fill_null(-1),
    )
    is_real, was_false, news = pl.col("is_real"), pl.col("was_false"), pl.col("news")
    # The low findings that go with a suppressed alarm go with it.
    is_explained = pl.col("uncovered") < pl.col("covered").clip(None, Severity.MEDIUM.rank)
    return incidents.select(
        "incident",
        verdict=pl.when(is_real)
        .then(pl.lit(Verdict.REAL.value))
        .when(was_false & news.is_null())
        .then(pl.lit(Verdict.FALSE.value)),
        reopened=pl.when(was_false & ~is_real).then(news),
        is_suppressed=is_explained.fill_null(False) & ~is_real,
    )


def _with(incident: Incident, verdict: str | None, news: str | None, notes: list[Note]) -> Incident:
    title = next((each.title for each in incident.findings if each.id == news), None)
    changes = {
        "verdict": Verdict(verdict) if verdict else None,
        "reopened": title and f"It was marked false, but this is new or worse since: {title}.",
        "notes": notes,
    }
    return incident.model_copy(update=changes)
