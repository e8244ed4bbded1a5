"""Files of indicators to tables that are ready to match."""

from dataclasses import dataclass

from vedette.paths import Paths


@dataclass(frozen=True)
class Indicators:
    notes: list[str]


def load_intel(paths: Paths) -> Indicators:
    raise NotImplementedError
