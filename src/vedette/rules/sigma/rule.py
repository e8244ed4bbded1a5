"""Compiled rules. They are plain values, so that JSON can keep them between runs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# A kind, a field and its values. The values of "and", "or" and "not" are conditions themselves.
Condition = tuple[str, str, Sequence[Any]]
BRANCHES = ("and", "or", "not")
KEYWORDS = ""  # the field of a search through all of an event's values
# Wildcards, as the two characters that YAML does not allow in a rule.
ANY, ONE = "\ufffe", "\uffff"


class RefusedError(Exception):
    """Why a rule cannot be applied whole."""

    def __init__(self, cause: str, reason: str, line: int = 0) -> None:
        self.cause, self.reason, self.line = cause, reason, line


class About(NamedTuple):
    """What a finding tells of its rule."""

    id: str
    title: str
    level: str
    author: str
    description: str
    tactic: str
    techniques: Sequence[str]
    false_positives: Sequence[str]


class Rule(NamedTuple):
    about: About
    sources: Sequence[str]  # none, if no reader gives its log source
    condition: Condition
    filter: Condition  # what its filters let through


class Step(NamedTuple):
    """A rule that a correlation refers to, and its own names for the correlation's fields."""

    rule: str
    group_by: Sequence[str]
    measured: Sequence[str]


class Correlation(NamedTuple):
    about: About
    type: str
    steps: Sequence[Step]
    seconds: int
    group_by: Sequence[str]
    measured: Sequence[str]
    bounds: Sequence[tuple[str, float]]
    percentile: float
    logic: Condition | None  # in place of bounds; the fields of its leaves are rules' ids


def leaves(condition: Condition, is_negated: bool = False) -> Iterator[tuple[Condition, bool]]:
    """Each test, and whether it counts against a match."""
    kind, _, values = condition
    if kind not in BRANCHES:
        yield condition, is_negated
        return
    for part in values:
        yield from leaves(part, is_negated != (kind == "not"))


def fields_of(condition: Condition) -> list[str]:
    names: list[str] = []
    for (kind, field, values), _ in leaves(condition):
        names += [field, values[0]] if kind == "ref" else [field]
    return list(dict.fromkeys(names))


def joined(kind: str, parts: Sequence[Condition]) -> Condition:
    """An "and" or "or" without needless levels. With no part, they are true and false."""
    flat = [each for part in parts for each in (part[2] if part[0] == kind else [part])]
    return flat[0] if len(flat) == 1 else (kind, "", flat)


def negated(condition: Condition) -> Condition:
    return condition[2][0] if condition[0] == "not" else ("not", "", [condition])
