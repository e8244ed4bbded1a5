"""The card of a model file: all that is needed to use a model, and to decide whether to."""

from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Feature(_Part):
    name: str
    words: str  # how a finding says it
    typical: float  # the median among clean training rows


class TrainingData(_Part):
    name: str
    credit: str
    terms: str
    labels: str
    rows: int
    attack_rows: int


class Card(_Part):
    format_version: int = FORMAT_VERSION
    name: str
    description: str
    features: list[Feature]
    preprocessing: str
    classes: list[str]  # the first is the clean one
    threshold: float
    false_alarm_budget: float
    training_data: list[TrainingData]
    measured: dict[str, Any]
    weaknesses: str
