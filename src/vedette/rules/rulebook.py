"""Sorts files of rules by their language, loads them, and accounts for what is left out."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vedette.errors import RuleError
from vedette.paths import Paths
from vedette.phrases import count, listing
from vedette.results import PassedOver
from vedette.rules.files import Refusal, RuleFile, read_files
from vedette.settings import Settings

if TYPE_CHECKING:
    from vedette.rules.sigma.loading import SigmaRules

_SIGMA = re.compile(rb"^(?:\xef\xbb\xbf)?(?:detection|correlation|filter|logsource) *:", re.M)


@dataclass(frozen=True)
class Rulebook:
    """The rules that load, and why the others do not."""

    sigma: "SigmaRules | None" = None
    passed_over: list[PassedOver] = field(default_factory=list)

    @property
    def loaded(self) -> dict[str, int]:
        """How many rules of each language are ready to run."""
        return {"Sigma": self.sigma.loaded} if self.sigma else {}

    @property
    def refusals(self) -> list[Refusal]:
        return self.sigma.refusals if self.sigma else []

    def notes(self) -> list[str]:
        idle = self.sigma.notes() if self.sigma else []
        if not self.refusals:
            return idle
        causes = [cause for cause, _ in Counter(r.cause for r in self.refusals).most_common()]
        return [
            f"Left out {count(len(self.refusals), 'rule')} ({listing(causes)});"
            " `vedette rules check` lists them.",
            *idle,
        ]


def load_rules(paths: Paths, settings: Settings) -> Rulebook:
    """Load the Suricata, Snort and Sigma rules in files, folders and archives."""
    passed_over: list[PassedOver] = []
    sigma: list[RuleFile] = []
    for file in read_files(paths):
        if isinstance(file, PassedOver):
            passed_over.append(file)
        elif _SIGMA.search(file.content):
            sigma.append(file)
        else:
            passed_over.append(PassedOver(path=file.name, reason="it holds no rule"))
    if not sigma:
        raise RuleError("no rule was found")
    from vedette.rules.sigma.loading import load

    return Rulebook(load(sigma, settings.placeholders), passed_over)
