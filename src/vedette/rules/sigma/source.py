"""A kind of event that rules can run on: where its rows are, and how its fields are read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from vedette.events.tables import Table
from vedette.rules.sigma.rule import BRANCHES, Condition, Rule, fields_of, joined, negated

FALSE: Condition = ("or", "", ())


@dataclass(frozen=True)
class Source:
    name: str
    table: Table
    where: pl.Expr
    columns: Mapping[str, pl.Expr]  # the fields that come straight from the table
    own: Callable[[pl.DataFrame, Sequence[str]], Sequence[pl.Series]] | None = None  # the others
    own_names: Collection[str] | None = None  # all that `own` can give, if they are known
    never: Collection[str] = ()
    optional: Collection[str] = ()  # where these are empty, they were not recorded
    context: Sequence[str] = ()  # fields that a finding shows in any case

    def carries(self, name: str) -> bool:
        if name in self.columns:
            return True
        is_own = self.own_names is None or name in self.own_names
        return self.own is not None and is_own and name not in self.never

    def read(self, rows: pl.DataFrame, names: Sequence[str]) -> dict[str, pl.Series]:
        """Each field as text, or as lists of text."""
        found = {name: rows.select(self.columns[name]) for name in names if name in self.columns}
        columns = {name: frame.to_series() for name, frame in found.items()}
        others = [name for name in names if name not in columns and self.carries(name)]
        if self.own and others:
            columns |= zip(others, self.own(rows, others), strict=True)
        for name in names:
            column = columns.get(name, pl.Series(dtype=pl.String))
            if len(column) != len(rows):  # a constant, or nothing
                column = pl.repeat(column.first(), len(rows), dtype=pl.String, eager=True)
            columns[name] = column if column.dtype == pl.List else column.cast(pl.String)
        return columns

    def condition_of(self, rule: Rule) -> Condition:
        """A filter takes an event away only where it surely applies, or it would blind the rule."""
        matches, excepted = self.certain(rule.condition), self.certain(rule.filter, True)
        if FALSE in (matches, excepted):
            return matches
        return joined("and", [matches, negated(excepted)])

    def certain(self, condition: Condition, is_negated: bool = False) -> Condition:
        """What makes the condition true, whatever the fields hold that were not recorded."""
        kind, _, parts = condition
        if kind == "not":
            return self.certain(parts[0], not is_negated)
        if kind in BRANCHES:
            is_all = (kind == "and") != is_negated
            known = [self.certain(part, is_negated) for part in parts]
            if is_all and FALSE in known:
                return FALSE
            known = [part for part in known if part != FALSE]
            return joined("and" if is_all else "or", known) if known else FALSE
        names = fields_of(condition) if kind == "ref" else [condition[1]]
        if not all(map(self.carries, names)):
            return FALSE
        test = negated(condition) if is_negated else condition
        recorded = [("exists", name, ()) for name in names if name in self.optional]
        return joined("and", [test, *recorded]) if recorded else test
