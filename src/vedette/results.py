"""What a scan reports: its inputs, and findings gathered into incidents."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict

FLOW_MODEL_ID = "flow-model"  # the detector whose agreement a report tells in a few words
_MOST_RULE_LETTERS = 200  # an indicator may be a URL of any length


class Severity(StrEnum):
    """Medium and above asks for a person's time."""

    INFO = "info"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    # As plain strings these would compare alphabetically.
    def __lt__(self, other: str) -> bool:
        return self.rank < Severity(other).rank

    def __le__(self, other: str) -> bool:
        return self.rank <= Severity(other).rank

    def __gt__(self, other: str) -> bool:
        return self.rank > Severity(other).rank

    def __ge__(self, other: str) -> bool:
        return self.rank >= Severity(other).rank


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Verdict(StrEnum):
    """What a person made of an incident."""

    REAL = "real"
    FALSE = "false"


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Input(_Result):
    """One piece of evidence and what became of its records."""

    path: str
    format: str
    records: int = 0
    skipped: int = 0
    problem: str | None = None  # the first reason for skipping anything, with its place
    # Of its content, once decompressed. Known with a case, or where digests were asked for.
    bytes: int | None = None
    sha256: str | None = None


class PassedOver(_Result):
    """A file that was not read."""

    path: str
    reason: str


class RecordPointer(_Result):
    """Where a packet or log line starts, counted in the uncompressed bytes of its file."""

    file: str
    offset: int


class Finding(_Result):
    """One detector's judgement on one episode. `sources` acted; `targets` were acted on."""

    id: str
    kind: str
    detector: str
    severity: Severity
    title: str
    sources: list[str]
    targets: list[str]
    techniques: list[str]
    tactic: str
    start: datetime
    end: datetime
    reason: str
    evidence: dict[str, Any]
    records: list[RecordPointer]

    @property
    def rule(self) -> str:
        """Which of its detector's rules, signs or indicators it is about, if that has several."""
        told = (self.evidence.get(name) for name in ("rule_id", "sign", "indicator"))
        return next((str(each)[:_MOST_RULE_LETTERS] for each in told if each is not None), "")


class Note(_Result):
    """What a person wrote about an incident."""

    id: int
    time: datetime
    text: str


class Incident(_Result):
    """Findings that tell one story, in order of time."""

    id: str
    title: str
    severity: Severity
    start: datetime
    end: datetime
    advice: str
    stages: list[str] = []  # the ATT&CK tactics of its alarms, in the order in which they began
    host_names: dict[str, str]
    findings: list[Finding]
    # Only in a case.
    verdict: Verdict | None = None
    reopened: str | None = None  # why it is open again, though it was marked false
    notes: list[Note] = []

    def asks_at(self, severity: Severity) -> bool:
        """Whether it is at least so severe, and nobody has marked it false."""
        return self.severity >= severity and self.verdict != Verdict.FALSE


class Suppressed(_Result):
    """How many findings one suppression left out."""

    reason: str
    findings: int


class StillLearning(_Result):
    """The hosts with too little history to say that they behave as usual."""

    hosts: list[str]
    host_count: int
    reason: str
    accounts: list[str] = []  # likewise, those with too few days of logins
    account_count: int = 0


class Used(_Result):
    """A model, a baseline, or a file or folder of rules or indicators that a scan was given."""

    path: str | None = None  # None if it was shipped, or handed over already loaded
    sha256: str | None = None  # of a single file
    summary: str = ""
    card: dict[str, Any] | None = None  # of a model, as `learning.card.Card` describes it
    is_shipped: bool = False


class Provenance(_Result):
    """When and with what the incidents were worked out."""

    time: datetime
    versions: dict[str, str]
    settings: dict[str, Any]
    changed_settings: list[str]  # the names of those that differ from the defaults
    models: list[Used]
    baseline: Used | None
    rules: list[Used]
    intel: list[Used]


@dataclass(frozen=True)
class Report:
    """What was read, and the incidents in it: the most severe first."""

    inputs: list[Input]
    passed_over: list[PassedOver]
    notes: list[str]
    incidents: list[Incident]
    suppressed: list[Suppressed] = field(default_factory=list, kw_only=True)
    still_learning: StillLearning | None = field(default=None, kw_only=True)
    provenance: Provenance | None = field(default=None, kw_only=True)  # no older case has one

    @property
    def findings(self) -> list[Finding]:
        return [finding for incident in self.incidents for finding in incident.findings]


class _Timed(Protocol):
    @property
    def start(self) -> datetime: ...

    @property
    def end(self) -> datetime: ...


def overlap(one: _Timed, other: _Timed) -> bool:
    return one.start <= other.end and other.start <= one.end


def stable_id(*parts: object) -> str:
    """A short id that is the same wherever and whenever these parts are."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:12]
