from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from vedette.detectors.detector import Context, threshold
from vedette.detectors.episodes import Episode
from vedette.detectors.flow_model import FlowModel
from vedette.events.store import Events
from vedette.events.tables import SCHEMAS, Table
from vedette.learning.flow_features import (
    FEATURES,
    FLOWS_LAYOUT,
    flow_features,
    partitions_by_source,
)
from vedette.learning.model import Model
from vedette.phrases import count, listing
from vedette.results import Finding, Severity, stable_id

_USUAL_FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True)
class UserModel(FlowModel):
    """A model given with `--model` flags several of one source's flows.

    If it learned from this network, and flags far more of the source's flows than its false alarms
    would, the finding is medium. Otherwise it is low. Either way it raises findings that it agrees
    with, as the shipped model does.
    """

    id = "user-model"
    harmless = "Anything unlike the normal traffic that it was trained on."
    advice = "Look at the flows named; if they are harmless, train again with them as normal."

    flows: float = threshold(5, "flagged flows", "Fewer are what false alarms look like.")
    alarming_flows: float = threshold(10, "flagged flows", "For medium; fewer come in chance runs.")
    excess: float = threshold(
        20, "times the false-alarm rate", "For medium, up to half of the source's flows meanwhile."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        needed = {name for model in context.models for name in model.feature_names}
        for flows in partitions_by_source(events[Table.FLOW], self.flows, needed) if needed else ():
            rows = flow_features(flows)
            for model in context.models:
                # In the shipped model's place, it is no quicker to speak than that one.
                least = max(self.flows, FlowModel.flows) if model.card.taught else self.flows
                yield from replace(self, flows=least).judged(rows, model)

    def told(self, episode: Episode, model: Model, how: str) -> Finding:
        card = model.card
        rate = card.false_alarm_budget or _USUAL_FALSE_ALARM_RATE
        is_alarming = (
            card.is_from_own_network
            and episode["flows"] >= self.alarming_flows
            and episode["share_of_flows"] >= min(self.excess * rate, 0.5)
        )
        kinds = f" as {listing(episode['categories'])}" * (len(card.classes) > 2)
        episode.measures["model"] = card.name
        return self.finding(
            episode,
            f"{episode.who} made flows that your {card.name} model flags",
            f"It flagged {count(episode['flows'], 'flow')} to {episode.whom}{kinds} {how}",
            Severity.MEDIUM if is_alarming else Severity.LOW,
            id=stable_id(self.id, card.model_dump_json(), *episode.key, episode.start.isoformat()),
        )


def why_unusable(model: Model) -> str | None:
    # Other layouts share a few names with the flow table, but not their meanings.
    known = {*FEATURES, *(SCHEMAS[Table.FLOW] if model.card.layouts == [FLOWS_LAYOUT] else ())}
    if lacking := [name for name in model.feature_names if name not in known]:
        return (
            f"it needs features that a scan cannot compute: {listing(lacking, len(lacking))}."
            " Train it with --features portable, or run it on a table with `vedette predict`"
        )
    return None


def notes(model: Model, events: Events) -> Iterator[str]:
    card, flows = model.card, events[Table.FLOW]
    if not card.is_from_own_network and not card.taught:
        yield f"The {card.name} model learned from another network, so alone it gives low findings."
    # A capture may well have no flow of a known service.
    measures = [
        name for name in model.feature_names if name in SCHEMAS[Table.FLOW] and name != "service"
    ]
    known = flows.select(pl.len(), pl.col(measures).count()).collect().row(0, named=True)
    if known["len"] and (absent := [name for name in measures if not known[name]]):
        yield f"The evidence has no {listing(absent)}, so the {card.name} model is less sure."
