"""The values that made a rule match, short enough to be read."""

from collections.abc import Sequence

import polars as pl

from vedette.events.store import Events
from vedette.rules.sigma.expressions import column_of
from vedette.rules.sigma.log_sources import SOURCES
from vedette.rules.sigma.masking import without_secret_members, without_secrets
from vedette.rules.sigma.matching import rows_of, values_of
from vedette.rules.sigma.rule import ANY, KEYWORDS, ONE, Rule, leaves

_MOST_FIELDS, _MOST_LETTERS, _LEAD = 8, 200, 40
_HEADERS = ("EventID", "Provider_Name", "eventSource", "cs-method", "type")  # they say least


def excerpts(
    hits: pl.DataFrame, rules: Sequence[Rule], events: Events
) -> dict[tuple[int, str, int], dict[str, str]]:
    """By `rule`, `source` and `row`: the rule's fields, those that show a pattern of it first."""
    found = {}
    for (name,), own in hits.partition_by("source", as_dict=True).items():
        source = SOURCES[name]
        patterns = {number: _patterns(rules[number]) for number in own["rule"].unique()}
        names = [*(field for each in patterns.values() for field in each), *source.context]
        rows = rows_of(own, events[source.table])
        if "fields" in rows:
            rows = rows.with_columns(without_secret_members(rows["fields"]))
        values = values_of(rows, [*names, KEYWORDS], source)
        texts = [without_secrets(column) for column in values.drop("row")]
        by_row = values.with_columns(texts).rows_by_key("row", named=True, unique=True)
        for number, row in own.select("rule", "row").iter_rows():
            found[number, name, row] = _shown(by_row[row], patterns[number], source.context)
    return found


def _shown(
    row: dict[str, str | None], patterns: dict[str, list[str]], context: Sequence[str]
) -> dict[str, str]:
    """The event's whole text is given only where no field tells why it matched."""
    every = [pattern for own in patterns.values() for pattern in own]
    found = []
    for field in dict.fromkeys([*context, *patterns, KEYWORDS]):
        if (value := row[column_of(field)]) and value != "-":
            at = _place(value, patterns.get(field, every if field else ()))
            found.append(((field in _HEADERS, at is None), field, _around(value, at or 0)))
    found.sort(key=lambda each: each[0])
    if found and found[0][1] != KEYWORDS and found[0][0] <= (False, KEYWORDS not in patterns):
        found = [each for each in found if each[1] != KEYWORDS]
    return {field or "text": value for _, field, value in found[:_MOST_FIELDS]}


def _patterns(rule: Rule) -> dict[str, list[str]]:
    """The longest plain part of each pattern that speaks for a match, by field."""
    patterns: dict[str, list[str]] = {}
    for (kind, field, values), is_negated in leaves(rule.condition):
        if not is_negated:
            texts = values if kind in ("text", "cased") else [""]
            parts = (max(text.replace(ONE, ANY).split(ANY), key=len).lower() for text in texts)
            patterns.setdefault(field, []).extend(parts)
    return patterns


def _place(value: str, patterns: Sequence[str]) -> int | None:
    lowered = value.lower()
    longest = max((each for each in patterns if each in lowered), key=len, default=None)
    return None if longest is None else lowered.index(longest)


def _around(value: str, at: int) -> str:
    start = max(min(at - _LEAD, len(value) - _MOST_LETTERS), 0)
    text = " ".join(value[start : start + _MOST_LETTERS].split())
    return f"{'…' * bool(start)}{text}{'…' * (start + _MOST_LETTERS < len(value))}"
