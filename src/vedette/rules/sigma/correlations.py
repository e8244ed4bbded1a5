"""A `correlation`, as pySigma reads it, with its references and aliases resolved."""

from collections.abc import Mapping
from typing import Any

from sigma import correlations
from sigma.correlations import SigmaCorrelationCondition, SigmaCorrelationRule

from vedette.rules.sigma.detections import check_size
from vedette.rules.sigma.rule import (
    About,
    Condition,
    Correlation,
    RefusedError,
    Step,
    joined,
    negated,
)

MOST_STEPS, MOST_SECONDS = 100, 366 * 86400
_OPERATORS = correlations.SigmaCorrelationConditionOperator.operators()


def correlation(about: About, written: Any, ids: Mapping[str, str]) -> Correlation:
    """`ids` has the id of each rule that loads, under that id and under its name."""
    written, bounds = dict(written), []
    if isinstance(stated := written.get("condition"), str):
        check_size(stated)
    elif isinstance(stated, dict):  # the specification allows a range, and pySigma one bound
        rest = {key: value for key, value in stated.items() if key not in _OPERATORS}
        for operator in (key for key in stated if key in _OPERATORS):
            written["condition"] = rest | {operator: stated[operator]}
            count = SigmaCorrelationCondition.from_dict(written["condition"]).count
            bounds.append((operator, float(count)))
    parsed = SigmaCorrelationRule.from_dict({"title": about.title, "correlation": written})
    condition, kind = parsed.condition, parsed.type.name.lower()

    def resolved(name: object) -> str:
        if str(name) not in ids:
            raise RefusedError("missing rule", f"it refers to {name}, which is not loaded")
        return ids[str(name)]

    names = [each.reference for each in parsed.rules or ()]
    logic, measured, percentile = None, [], 50
    if isinstance(condition, SigmaCorrelationCondition):
        bounds = bounds or [("gte", condition.count)]
        fields = condition.fieldref if kind.startswith("value") else []
        measured = [str(each) for each in (fields if isinstance(fields, list) else [fields])]
        if kind == "value_percentile":
            percentile = -1 if condition.percentile is None else condition.percentile
    else:
        names = names or condition.get_referenced_rules()
        logic = _logic(condition.parsed, {name: resolved(name) for name in names})
    group_by = parsed.group_by or []
    aliases = {
        (alias.alias, resolved(rule.reference)): str(field)
        for alias in parsed.aliases
        for rule, field in alias.mapping.items()
    }
    steps = [
        Step(rule, *([aliases.get((f, rule), f) for f in own] for own in (group_by, measured)))
        for rule in map(resolved, names)
    ]
    made = Correlation(
        about, kind, steps, parsed.timespan.seconds, group_by, measured, bounds, percentile, logic
    )
    if fault := _fault(made):
        raise RefusedError("invalid correlation", fault)
    return made


def _fault(made: Correlation) -> str | None:
    if not 0 < len(made.steps) <= MOST_STEPS or len(made.group_by) + len(made.measured) > 20:
        return f"it must refer to between 1 and {MOST_STEPS} rules, and to 20 fields at most"
    if made.seconds > MOST_SECONDS:
        return "its timespan is longer than a year"
    if not 0 <= made.percentile <= 100:
        return "it needs a percentile from 0 to 100"
    if made.type.startswith("value") and not made.measured:
        return "its condition names no field"
    if len(made.measured) > 1 and made.type != "value_count":
        return "only value_count takes several fields"
    wholes = [[(operator, float(len(made.steps)))] for operator in ("gte", "eq")]
    if made.type == "temporal_ordered" and list(made.bounds) not in wholes:
        return "temporal_ordered takes all of its rules in order, and no other condition"
    return None


def _logic(parsed: Any, ids: Mapping[str, str]) -> Condition:
    if isinstance(parsed, correlations.SigmaRuleReference):
        return "seen", ids[parsed.reference], []
    parts = [_logic(each, ids) for each in parsed.args]
    if isinstance(parsed, correlations.CorrelationConditionNOT):
        return negated(parts[0])
    return joined(
        "and" if isinstance(parsed, correlations.CorrelationConditionAND) else "or", parts
    )
