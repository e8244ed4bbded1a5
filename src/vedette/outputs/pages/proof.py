"""What backs a finding: its picture, a few of its events, and its measures."""

from dataclasses import dataclass, replace

import polars as pl

from vedette.case.behind import Behind
from vedette.detectors.catalogue import DETECTORS
from vedette.events.tables import Table
from vedette.outputs.pages import samples
from vedette.outputs.pages.charts import Picture
from vedette.outputs.pages.pictures import picture_of
from vedette.outputs.pages.samples import Sample
from vedette.outputs.pages.text import field_worded, label, worded
from vedette.results import Finding

MOST_EVENTS = 20_000  # of a table, to draw from
_MOST_FACTS = 40
_TOLD_ELSEWHERE = ("source_count", "target_count", "features", "departures", "corroborated_by")
_FOR_LINKING = ("group", "is_stage", "is_inside", "lifted")
_COUNTS = ("count", "times", "requests")  # the measures that say how many events are its own
_SAYING_NOTHING = ("unknown", "unlikely", "none")


@dataclass(frozen=True)
class Proof:
    picture: Picture | None
    sample: Sample | None
    matches: Sample | None
    guidance: list[tuple[str, str]]
    facts: list[tuple[str, str]]


def proof_of(finding: Finding, behind: Behind) -> Proof:
    """`behind` can be all that its parties did in its time, and so more than it is about."""
    rows = {
        Table(name): events.with_columns(
            weight=behind.totals[name] / len(events), is_pointed_at=_is_pointed_at(finding)
        )
        for name, events in behind.rows.items()
        if len(events)
    }
    totals, counted = behind.totals, _counted(finding)
    pointed = {t: own for t, each in rows.items() if len(own := each.filter("is_pointed_at"))}
    if counted and any(len(own) >= counted for own in pointed.values()):
        rows = {table: own.with_columns(weight=1.0) for table, own in pointed.items()}
        totals = {table: len(own) for table, own in pointed.items()}
    elif counted and pointed:
        rows = {table: rows[table] for table in pointed}
    has_others = any(0 < counted < totals[table] for table in rows)
    picture = picture_of(finding, rows, counted if has_others else 0)
    if picture and picture.times:
        is_sampled = any(len(events) < totals[table] for table, events in rows.items())
        notes = (
            f"The finding counts {counted:,}; the rest is what else its parties did then."
            * has_others,
            "Estimated from an even sample." * is_sampled,
            picture.note,
        )
        picture = replace(picture, note=" ".join(filter(None, notes)))
    # A request's packet is also its flow's, so the table with the most is the one that is meant.
    table = max(rows, key=lambda each: len(pointed.get(each, ())), default=None)
    sample = None
    if table is not None:
        sample = samples.of_events(finding, table, rows[table], totals[table], has_others)
    return Proof(picture, sample, samples.of_matches(finding), _guidance(finding), _facts(finding))


def _is_pointed_at(finding: Finding) -> pl.Expr:
    is_at = (pl.col("file").eq(at.file) & pl.col("offset").eq(at.offset) for at in finding.records)
    return pl.any_horizontal(False, *is_at).fill_null(False)


def _counted(finding: Finding) -> int:
    """0 where it does not say, as an indicator's finding does not: it counts connections."""
    if finding.kind == "intel":
        return 0
    return next((n for name in _COUNTS if isinstance(n := finding.evidence.get(name), int)), 0)


def _guidance(finding: Finding) -> list[tuple[str, str]]:
    """A rule's author knows better than its detector what it finds, and what is harmless."""
    detector, causes = DETECTORS.get(finding.detector), finding.evidence.get("false_positives")
    harmless = detector.harmless if detector else ""
    if isinstance(causes, list):
        words = (worded(each).rstrip(".") for each in causes)
        harmless = "; ".join(each for each in words if each.lower() not in _SAYING_NOTHING)
    lines = {
        "The rule": " ".join(worded(finding.evidence.get("description")).split()),
        "Check next": detector.advice if detector else "",
        "May be harmless": harmless,
    }
    return [line for line in lines.items() if line[1]]


def _facts(finding: Finding) -> list[tuple[str, str]]:
    facts = {"detector": finding.detector, "sources": finding.sources, "targets": finding.targets}
    hidden = (*_TOLD_ELSEWHERE, *_FOR_LINKING, "description")
    measures = [pair for pair in finding.evidence.items() if pair[0] not in hidden]
    places = [f"{each.file} at byte {each.offset:,}" for each in finding.records]
    pairs = [*facts.items(), *measures[:_MOST_FACTS], ("first records", places)]
    return [(label(name), words) for name, value in pairs if (words := field_worded(name, value))]
