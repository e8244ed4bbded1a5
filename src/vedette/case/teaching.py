"""What a case's verdicts say of its findings and flows."""

from dataclasses import dataclass

import polars as pl

from vedette.case.investigation import Investigation
from vedette.detectors.episodes import MOST_PARTIES
from vedette.detectors.flow_model import FlowModel
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import TIME, Table
from vedette.incidents.corroboration import OPINIONS, agrees
from vedette.learning.flow_features import FEATURES, flow_features, partitions_by_source
from vedette.learning.model import Model
from vedette.results import Finding, Severity, Verdict
from vedette.settings import Settings

REAL, FALSE, QUIET = Verdict.REAL.value, Verdict.FALSE.value, "quiet"
_MOST_ALIKE, _MOST_OF_A_PARTITION = 300, 20_000
_SERVICE = ("label", "src", "dst", "dst_port")


@dataclass(frozen=True)
class Judged:
    real: list[Finding]
    false: list[Finding]  # or suppressed
    relied_on: list[Finding]  # a flow model's, that made a real incident or raised its alarm


def lessons(case: Investigation) -> tuple[Judged, pl.DataFrame]:
    """The findings that were judged, and a sample of flows with what the verdicts make them."""
    outline, used = labelled(case.findings_with_marks()), case.about().provenance
    # Even a low finding of a real incident keeps its like from being dismissed.
    real = case.findings(outline.filter(mark=REAL)["finding"].to_list())
    false = case.findings(outline.filter(label=FALSE)["finding"].to_list())
    weighty = set(outline.filter(label=REAL)["finding"])
    weighty |= {each.evidence.get("corroborated_by") for each in real}
    relied_on = [each for each in real if each.detector in OPINIONS and each.id in weighty]
    homes = {"home_networks": used.settings["home_networks"]} if used else {}
    settings = Settings().changed(**homes)

    def work(events: Events) -> pl.DataFrame:
        site = Site(events, settings.home_networks, not settings.names_home)
        return labelled_flows(site, outline)

    return Judged(real, false, relied_on), case.with_events(work)


def found_again(findings: list[Finding], model: Model, events: Events) -> set[str]:
    """The ids of the flow findings whose source this model too reports, then and to that target."""
    flows = events[Table.FLOW].filter(pl.col("src").is_in([each.sources[0] for each in findings]))
    return {
        each.id
        for partition in partitions_by_source(flows)
        for new in FlowModel().judged(flow_features(partition), model)
        for each in findings
        if new.sources[0] == each.sources[0] and agrees(new, each)
    }


def labelled(findings: pl.DataFrame) -> pl.DataFrame:
    """With a `label` for each finding. A low one beside a real alarm may be chance: it has none."""
    is_weightiest = pl.col("severity") >= pl.col("incident_severity").clip(0, Severity.MEDIUM.rank)
    mark = pl.col("mark")
    label = pl.when(mark == REAL).then(pl.when(is_weightiest).then(mark))
    return findings.with_columns(
        label=label.when((mark == FALSE) | pl.col("is_covered")).then(pl.lit(FALSE))
    )


def labelled_flows(site: Site, outline: pl.DataFrame) -> pl.DataFrame:
    """A sample of flows with their features, `time`, `label` and `weight`.

    A flow is real or false if it is between such a finding's parties, in its time. It is quiet if
    no other finding is about its hosts, and either the site opened it or it was answered: nobody
    vouches for what knocks from outside. However many flows one service has, they weigh little more
    than a few, so that a flood does not drown the rest.
    """
    spans = outline.select(
        "label", pl.col("start", "end").cast(TIME), src="sources", dst="targets",
        is_cut=pl.col("targets").list.len() >= MOST_PARTIES,
    ).explode("src")  # fmt: skip
    pairs = spans.explode("dst")
    suspect = pl.col("label").ne_missing(FALSE)
    pieces = []
    for partition in partitions_by_source(site.events[Table.FLOW]):
        flows = flow_features(partition)
        is_about = flows.join(
            pairs.filter(suspect).select("src", "dst", found=True).unique(),
            on=["src", "dst"], how="left", maintain_order="left",
        )["found"].is_not_null()  # fmt: skip
        is_about |= _is_within(flows, spans.filter(suspect, "is_cut"), ["src"])
        is_vouched_for = site.is_ours(flows["src"]) | (flows["dst_bytes"] > 0)
        label = (
            pl.when(_is_within(flows, pairs.filter(label=REAL), ["src", "dst"]))
            .then(pl.lit(REAL))
            .when(_is_within(flows, pairs.filter(label=FALSE), ["src", "dst"]))
            .then(pl.lit(FALSE))
            .when(is_vouched_for & ~is_about)
            .then(pl.lit(QUIET))
        )
        pieces.append(_sampled(flows.with_columns(label=label).drop_nulls("label")))
    nothing = pl.DataFrame(schema={"label": pl.String})
    return pl.concat(pieces).sort("time", "label", *FEATURES) if pieces else nothing


def _is_within(flows: pl.DataFrame, spans: pl.DataFrame, key: list[str]) -> pl.Series:
    spans = spans.sort("start").select(*key, "start", pl.col("end").cum_max().over(key))
    latest = flows.select(*key, "time").join_asof(
        spans, left_on="time", right_on="start", by=key, check_sortedness=False
    )
    return (latest["time"].dt.truncate("1us") <= latest["end"]).fill_null(False)


def _sampled(flows: pl.DataFrame) -> pl.DataFrame:
    drawn = pl.struct("time", "offset").hash().rank("ordinal")
    flows = flows.filter(drawn.over(_SERVICE) <= _MOST_ALIKE)
    flows = flows.filter(drawn.over("label") <= _MOST_OF_A_PARTITION)
    weight = 1 / pl.len().over(_SERVICE).sqrt()
    return flows.select("time", "label", pl.col(list(FEATURES)).cast(pl.Float32), weight=weight)
