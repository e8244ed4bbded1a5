from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import Context, Detector, threshold
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured, where
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.learning.flow_features import flow_features, partitions_by_source
from vedette.learning.model import Model, shipped
from vedette.phrases import count, listing
from vedette.pretrained import FLOW_MODEL
from vedette.results import FLOW_MODEL_ID, Finding, Severity


@dataclass(frozen=True)
class FlowModel(Detector):
    """The shipped classifier takes many of one source's flows for malicious.

    It was trained on other networks, so alone it gives a low finding. Where it flags the flows of
    another detector's medium finding, that finding becomes high.
    """

    id = FLOW_MODEL_ID
    kind = "malicious-flow"
    tactic = ""
    techniques = ()
    tables = (Table.FLOW,)
    key = ("src",)
    quiet_seconds = 3600
    harmless = "Anything unlike the clean traffic that it was trained on."
    advice = "Look at the flows named before acting: the model does not know this network."

    flows: float = threshold(
        10, "flagged flows", "At its false-alarm rate, any busy host has a few flagged."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        for flows in partitions_by_source(events[Table.FLOW], self.flows):
            yield from self.judged(flow_features(flows), shipped(FLOW_MODEL))

    def judged(self, rows: pl.DataFrame, model: Model) -> Iterator[Finding]:
        verdicts = model.verdicts(model.matrix(rows))
        turn = pl.int_range(pl.len()).over("src")
        flagged = rows.with_columns(*verdicts, turn=turn).filter("attack")
        flagged = where(in_episodes(flagged, self.key, self.quiet_seconds), pl.len() >= self.flows)
        if not flagged.is_empty():
            yield from self._findings(flagged, model)

    def _findings(self, flagged: pl.DataFrame, model: Model) -> Iterator[Finding]:
        by_score = flagged.sort("episode", "score", *model.feature_names)
        typical = by_score.filter(
            pl.int_range(pl.len()).over("episode") == pl.len().over("episode") // 2
        )
        episodes = measured(
            flagged,
            self.key,
            flows=pl.len(),
            median_score=pl.col("score").median().cast(pl.Float64).round(3),
            ports=commonest(pl.format("{}/{}", "dst_port", "protocol")),
            share_of_flows=(pl.len() / (pl.max("turn") - pl.min("turn") + 1)).round(3),
            categories=commonest(pl.col("category")),
        )
        for episode, drivers in zip(episodes, model.explain(typical), strict=True):
            episode.measures["features"] = [driver._asdict() for driver in drivers]
            how = f"(median score {episode['median_score']:.2f})"
            how += f", mainly for {listing([d.in_words() for d in drivers])}." if drivers else "."
            yield self.told(episode, model, how)

    def told(self, episode: Episode, model: Model, how: str) -> Finding:
        return self.finding(
            episode,
            f"{episode.who} made flows that look malicious",
            f"The flow model flagged {count(episode['flows'], 'flow')} to {episode.whom} {how}",
            Severity.LOW,
        )
