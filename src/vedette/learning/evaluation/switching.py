"""How a model that learned from verdicts compares with the current one, on later rows."""

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from vedette.learning.model import Model

_RECALL_MARGIN = 0.02  # a finding needs many flagged flows, so a few more or less change nothing


class _Figures(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Flagged(_Figures):
    harmless: int
    real: int


class Trial(_Figures):
    """How many flows or alarms were held back, and how many of them each model flags or keeps."""

    held_back: Flagged
    current: Flagged
    new: Flagged


class FlowTrial(Trial):
    harmless_at_same_recall: int | None  # flagged by the new one, had it the current one's recall

    @property
    def is_better(self) -> bool:
        gained, spared = (
            self.new.real - self.current.real,
            self.current.harmless - self.new.harmless,
        )
        is_no_worse = gained >= -_RECALL_MARGIN * self.held_back.real and spared >= 0
        return is_no_worse and (gained > 0 or spared > 0)


class Comparison(_Figures):
    should_switch: bool
    reason: str
    current: str  # what it was compared with
    verdicts: dict[str, int]  # incidents, by "real", "false" and "suppressed"
    flows: dict[str, int]  # in the sample, by "real", "false" and "quiet"
    flow_trial: FlowTrial | None  # None with too few flows
    alarm_trial: Trial


def flow_trial(current: Model, new: Model, flows: pl.DataFrame) -> FlowTrial:
    is_real = flows["is_attack"].to_numpy()

    def counted(is_flagged: np.ndarray) -> Flagged:
        return Flagged(harmless=is_flagged[~is_real].sum(), real=is_flagged[is_real].sum())

    before, scores = counted(current.score(flows) >= current.card.threshold), new.score(flows)
    matched = np.sort(scores[is_real])[-before.real] if before.real else None
    return FlowTrial(
        held_back=counted(np.ones(len(flows), bool)),
        current=before,
        new=counted(scores >= new.card.threshold),
        harmless_at_same_recall=None if matched is None else counted(scores >= matched).harmless,
    )
