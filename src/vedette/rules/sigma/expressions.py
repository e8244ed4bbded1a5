"""Conditions as Polars expressions.

A field's column is named by `column_of`. It holds text, or lists of text of which any may match.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from ipaddress import ip_network
from typing import Any

import polars as pl

from vedette.events.addresses import in_networks
from vedette.readers import values as read
from vedette.rules.sigma.regexes import escaped
from vedette.rules.sigma.rule import ANY, ONE, Condition

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **{"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge},
    **{"eq": operator.eq, "neq": operator.ne},
}
_IN_ONE_REGEX = 200


def column_of(field: str, is_lowered: bool = False) -> str:
    """Polars reads some names as patterns, and a rule may name any field."""
    return f"{'~' if is_lowered else '='}{field}"


def expression(condition: Condition, lists: frozenset[str]) -> pl.Expr:
    """It is never null. `lists` names the fields whose columns hold lists."""
    kind, field, values = condition
    if kind in ("and", "or"):
        combine = pl.all_horizontal if kind == "and" else pl.any_horizontal
        return combine([expression(each, lists) for each in values] or [pl.lit(kind == "and")])
    if kind == "not":
        return ~expression(values[0], lists)
    column = pl.col(column_of(field, kind == "text"))
    if kind in ("null", "exists"):
        return column.is_null() if kind == "null" else column.is_not_null()
    if kind == "ref":
        return _reference(field, values, lists).fill_null(False)
    if field in lists:
        return column.list.eval(_test(kind, pl.element(), values)).list.any().fill_null(False)
    return _test(kind, column, values).fill_null(False)


def number(text: pl.Expr) -> pl.Expr:
    hexadecimal = text.str.extract("^0[xX]([0-9a-fA-F]+)$").str.to_integer(base=16, strict=False)
    return pl.coalesce(text.cast(pl.Float64, strict=False).fill_nan(None), hexadecimal)


def _test(kind: str, text: pl.Expr, values: Sequence[Any]) -> pl.Expr:
    found: pl.Expr
    if kind == "re":
        found = text.str.contains(values[0])
    elif kind == "cidr":
        is_inside = partial(_in_networks, networks=values)
        bare = read.address(text.str.replace("%.*", ""))
        found = bare.map_batches(is_inside, pl.Boolean, is_elementwise=True)
    elif kind == "compare":
        found = COMPARISONS[values[0]](number(text), float(values[1]))
    elif kind == "time":
        times = text.map_batches(read.time, pl.Datetime("ns", "UTC"), is_elementwise=True)
        found = COMPARISONS[values[1]](getattr(times.dt, values[0])(), float(values[2]))
    else:
        found = pl.any_horizontal(_matching(text, values))
    return found


def _in_networks(addresses: pl.Series, networks: Sequence[str]) -> pl.Series:
    parts = (list(map(ip_network, part)) for part in _in_parts(networks))
    return reduce(operator.or_, (in_networks(addresses, part) for part in parts))


def _in_parts(items: Sequence[str]) -> Iterator[Sequence[str]]:
    """A regular expression has a limit of size."""
    return (items[at : at + _IN_ONE_REGEX] for at in range(0, len(items), _IN_ONE_REGEX))


def _matching(text: pl.Expr, patterns: Sequence[str]) -> Iterator[pl.Expr]:
    whole, starts, ends, within, rest = _by_shape(patterns)
    if whole:
        yield text == whole[0] if len(whole) == 1 else text.is_in(whole)
    if within:
        is_one = len(within) == 1
        yield (
            text.str.contains(within[0], literal=True) if is_one else text.str.contains_any(within)
        )
    yield from map(text.str.starts_with, starts)
    yield from map(text.str.ends_with, ends)
    yield from map(text.str.contains, _regexes(rest))


def wildcard_regexes(patterns: Sequence[str]) -> Iterator[str]:
    """Those that matching these patterns will compile."""
    return _regexes(_by_shape(patterns)[-1])


def _by_shape(patterns: Sequence[str]) -> list[list[str]]:
    """Whole values, starts, ends, parts, and the patterns that need a regular expression."""
    shapes: list[list[str]] = [[], [], [], [], []]
    for pattern in patterns:
        bare = pattern.strip(ANY)
        if ANY in bare or ONE in bare or (pattern and not bare):
            shapes[-1].append(pattern)
        else:
            shapes[pattern.endswith(ANY) + 2 * pattern.startswith(ANY)].append(bare)
    for shape, form in ((1, "{}" + ANY), (2, ANY + "{}")):
        if len(shapes[shape]) > 4:
            shapes[-1] += map(form.format, shapes[shape])
            shapes[shape] = []
    return shapes


def _regexes(patterns: Sequence[str]) -> Iterator[str]:
    """Those with the same anchors go together, so that only an end of the text is looked at."""
    groups: dict[tuple[str, str], list[str]] = {}
    for pattern in patterns:
        anchors = "^" * (not pattern.startswith(ANY)), "$" * (not pattern.endswith(ANY))
        body = escaped(pattern.strip(ANY)).replace(ANY, ".*").replace(ONE, ".")
        groups.setdefault(anchors, []).append(body)
    for (start, end), bodies in groups.items():
        for part in _in_parts(bodies):
            yield f"(?s){start}(?:{'|'.join(part)}){end}"


def _reference(field: str, values: Sequence[Any], lists: frozenset[str]) -> pl.Expr:
    name, may_go_on, may_lead_in, is_cased = values
    one, other = (
        pl.col(column_of(each, not is_cased)).list.join("\n")
        if each in lists
        else pl.col(column_of(each, not is_cased))
        for each in (field, name)
    )
    if may_go_on and may_lead_in:
        return one.str.contains(other, literal=True)
    if may_go_on or may_lead_in:
        return one.str.starts_with(other) if may_go_on else one.str.ends_with(other)
    return one == other
