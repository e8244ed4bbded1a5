"""The card of a model file: all that is needed to use a model, and to decide whether to."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from vedette.results import Severity

FORMAT_VERSION = 3
Level = Literal["binary", "categories", "attacks"]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Feature(_Section):
    name: str
    words: str  # how a finding says it
    typical: float  # the median among clean training rows, or their commonest category's number
    categories: list[str] | None = None  # the commonest first; all others share the next number


class TrainingData(_Section):
    name: str
    credit: str
    terms: str
    labels: str
    rows: int
    attack_rows: int


_Count = Annotated[int, Field(ge=0, lt=2**32)]


class Sequencing(_Section):
    """How a model of sequences cuts its data, and the events that it knows, numbered from 1."""

    kind: Literal["logs", "traces"]
    key: str | None
    window: str | None
    events: list[str]  # templates, or the words of traces
    ranges: list[tuple[_Count, str, _Count, float, float]] = []
    harmless: int = 0  # how many sequences were marked so after training


class Taught(_Section):
    """What a model learned from a case's verdicts. It takes the place of the shipped flow model."""

    dismissed: dict[str, Severity]  # by likeness, the severity up to which it is false
    verdicts: dict[str, int]


class Card(_Section):
    """What a later format added has a default, which is what the earlier ones meant."""

    format_version: int = FORMAT_VERSION
    name: str
    description: str
    features: list[Feature] = Field(min_length=1)
    preprocessing: str
    classes: list[str] = Field(min_length=2)  # the first is the clean one
    threshold: float
    false_alarm_budget: float | None
    training_data: list[TrainingData]
    measured: dict[str, Any]
    weaknesses: str
    settings: dict[str, Any] = {}
    level: Level = "binary"
    label_column: str | None = None  # where one was named
    normal_labels: list[str] = []
    layouts: list[str] = []  # of the training data
    row_sketch: str = ""  # by which `evaluate` knows training rows again
    is_from_own_network: bool = False
    subject: Literal["rows", "domains", "web", "sequences"] = "rows"  # what it scores
    sequences: Sequencing | None = None
    taught: Taught | None = None
