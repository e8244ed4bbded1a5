"""The Sigma rules that load, and why the others do not."""

import json
from collections import Counter
from typing import NamedTuple

from vedette.phrases import count, listing
from vedette.rules.files import Refusal
from vedette.rules.sigma.rule import About, Correlation, Rule, Step


class SigmaRules(NamedTuple):
    rules: list[Rule]
    correlations: list[Correlation]  # each after those that it refers to
    filters: int  # they are now part of the rules
    silent: list[str]  # the ids of those that only feed correlations
    idle: dict[str, str]  # by id, the log source of each rule that loads but has no reader
    refusals: list[Refusal]

    @property
    def loaded(self) -> int:
        """All that were understood whole, the `idle` ones among them."""
        return len(self.rules) + len(self.correlations) + self.filters

    @property
    def numbered(self) -> list[Rule | Correlation]:
        return [*self.rules, *self.correlations]

    def notes(self) -> list[str]:
        if not self.idle:
            return []
        products = Counter(source.split()[0] for source in self.idle.values())
        return [
            f"Of the Sigma rules, {count(len(self.idle), 'is', 'are')} for logs that Vedette does"
            f" not read ({listing([name for name, _ in products.most_common()])})."
        ]


def from_json(text: bytes) -> SigmaRules:
    """The reverse of `json.dumps`."""
    rules, correlations, filters, silent, idle, refusals = json.loads(text)
    return SigmaRules(
        [Rule(About(*about), *rest) for about, *rest in rules],
        [
            Correlation(About(*about), kind, [Step(*step) for step in steps], *rest)
            for about, kind, steps, *rest in correlations
        ],
        filters,
        silent,
        idle,
        [Refusal(*each) for each in refusals],
    )
