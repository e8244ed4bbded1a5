"""Sigma files to rules that are ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass

from vedette.rules.files import Refusal, RuleFile


@dataclass(frozen=True)
class SigmaRules:
    loaded: int
    refusals: list[Refusal]


def load(files: Sequence[RuleFile]) -> SigmaRules:
    raise NotImplementedError
