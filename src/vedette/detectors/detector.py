"""What a detector declares, and what it may look at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from vedette.baseline.profile import Baseline
from vedette.detectors.episodes import Episode
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.learning.model import Model
from vedette.results import Finding, Severity, stable_id
from vedette.rules.rulebook import Rulebook

if TYPE_CHECKING:
    from vedette.rules.intel.loading import Indicators

RECONNAISSANCE, INITIAL_ACCESS, DISCOVERY = "Reconnaissance", "Initial Access", "Discovery"
CREDENTIAL_ACCESS, LATERAL_MOVEMENT = "Credential Access", "Lateral Movement"
COMMAND_AND_CONTROL, EXFILTRATION, IMPACT = "Command and Control", "Exfiltration", "Impact"
EXECUTION, PERSISTENCE, PRIVILEGE_ESCALATION = "Execution", "Persistence", "Privilege Escalation"
DEFENSE_EVASION, COLLECTION = "Defense Evasion", "Collection"


@dataclass(frozen=True)
class Context:
    """What a detector may know beyond its events."""

    site: Site
    models: Sequence[Model] = ()  # the user's own, of flows
    log_models: Sequence[Model] = ()
    baseline: Baseline | None = None
    rules: Rulebook = field(default_factory=Rulebook)
    intel: "Indicators | None" = None

    def is_home(self, addresses: pl.Series) -> pl.Series:
        return self.site.is_ours(addresses)


def threshold(default: float, unit: str, reason: str) -> Any:
    """A detector's field that `vedette.toml` can set."""
    return field(default=default, metadata={"unit": unit, "reason": reason})


@dataclass(frozen=True)
class Detector:
    """A pure function from events to findings. Its docstring opens its entry in the reference."""

    id: ClassVar[str]
    kind: ClassVar[str]
    tactic: ClassVar[str]
    techniques: ClassVar[tuple[str, ...]]
    tables: ClassVar[tuple[Table, ...]]
    key: ClassVar[tuple[str, ...]]  # events with different values here never share a finding
    quiet_seconds: ClassVar[int]  # the silence that ends an episode
    harmless: ClassVar[str]
    advice: ClassVar[str]
    # Which of "source" and "target" make a finding the same as one that a baseline saw. With
    # neither, it is never normal.
    habit: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def habits(cls, finding: Finding) -> set[str]:
        parties = {"source": finding.sources, "target": finding.targets}
        words = [parties[role][0] for role in cls.habit]
        return {" ".join([cls.id, *words])} if words else set()

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        raise NotImplementedError

    def finding(
        self,
        episode: Episode,
        title: str,
        reason: str,
        severity: Severity = Severity.MEDIUM,
        **overrides: Any,
    ) -> Finding:
        """The episode's measures become the evidence."""
        fields = {
            "id": stable_id(self.id, *episode.key, episode.start.isoformat()),
            "detector": self.id,
            "kind": self.kind,
            "tactic": self.tactic,
            "techniques": list(self.techniques),
            "severity": severity,
            "title": title,
            "reason": reason,
            "start": episode.start,
            "end": episode.end,
            "sources": episode.sources,
            "targets": episode.targets,
            "records": episode.records,
            "evidence": episode.measures
            | {"source_count": episode.source_count, "target_count": episode.target_count},
        }
        return Finding.model_validate(fields | overrides)
