"""A field with its modifiers and values, as pySigma reads them, to a condition."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from sigma import types
from sigma.conditions import ConditionAND
from sigma.policy import SigmaPolicy
from sigma.policy.regex_engine import PythonRegexEngine
from sigma.rule import SigmaDetectionItem

from vedette.rules.sigma import regexes
from vedette.rules.sigma.documents import Decimal, Whole
from vedette.rules.sigma.expressions import wildcard_regexes
from vedette.rules.sigma.rule import ANY, KEYWORDS, ONE, Condition, RefusedError, joined, negated

Placeholders = Mapping[str, Sequence[str]]

LONGEST_VALUE, MOST_WILDCARDS = 4096, 100
MOST_VALUES, MOST_IN_ALL = 100_000, 2_000_000  # of a rule and a set, as modifiers multiply them
_A_TEST = 20  # as many values in a list cost as little as a test of its own
_SURELY_COMPILES = 2000
_MULTI = types.SpecialChars.WILDCARD_MULTI
_WILDCARDS = {_MULTI: ANY, types.SpecialChars.WILDCARD_SINGLE: ONE}
_GUID = re.compile(r"\{([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})\}")
_NOT_LITERAL = re.compile(rf"[*?{{{ANY}{ONE}]|\\\\")
_ENDS = {"": ("", ""), "contains": (ANY, ANY), "startswith": ("", ANY), "endswith": (ANY, "")}
_ON_TEXT = {"contains", "startswith", "endswith", "re"}
_FLAGS = types.SigmaRegularExpression.sigma_to_re_flag


class _CheckedLater(PythonRegexEngine):
    """What counts is whether Polars can run a pattern, not whether pySigma's engine can."""

    def compile(self, pattern: str, flags: int = 0) -> Any:
        return None


_POLICY = SigmaPolicy(regex_engine=_CheckedLater())


class Values:
    """Reads values, and holds their number within the limits. Set `spent` to 0 for each rule."""

    def __init__(self, placeholders: Placeholders) -> None:
        self._placeholders, self.spent, self._in_all = placeholders, 0, 0

    def spend(self, values: int) -> None:
        self.spent += values
        if self.spent > MOST_VALUES:
            raise RefusedError("too large", f"it comes to more than {MOST_VALUES:,} values")
        self._in_all += values
        if self._in_all > MOST_IN_ALL:
            raise RefusedError("too large", f"the rules come to more than {MOST_IN_ALL:,} values")

    def condition(self, key: str | None, written: Any) -> Condition:
        self.spend(_A_TEST)
        field, *modifiers = (each.strip() for each in (key or KEYWORDS).split("|"))
        if len(set(modifiers)) < len(modifiers):
            raise RefusedError("modifier", f"{key} repeats a modifier")
        written = written if isinstance(written, list) else [written]
        if _ON_TEXT.intersection(modifiers) or not field:
            if None in written:
                raise RefusedError("invalid rule", f"{key or 'a selection'} has an empty value")
            written = list(map(_as_text, written))
        for each in written or [None]:
            self._allow(each, modifiers)
        if (ends := _ENDS.get("|".join(modifiers))) and field and all(map(_is_literal, written)):
            # Nearly all values are such, and pySigma reads them a character at a time.
            texts = [ends[0] + each.lower() + ends[1] for each in written]
            return ("text", field, texts) if texts else ("null", field, [])
        key = "|".join([field, *("wide" if each == "utf16le" else each for each in modifiers)])
        given = [each.real if isinstance(each, Whole | Decimal) else each for each in written]
        item = SigmaDetectionItem.from_mapping(key, given, policy=_POLICY)
        tests = [list(self._tests(field, value, "cased" in modifiers)) for value in item.value]
        if not modifiers:  # some logs pad their hexadecimal numbers as the rule does
            tests += [
                [("text", [each.text.lower()])] for each in written if isinstance(each, Whole)
            ]
        if not tests:
            whole = _any_of(field, [("null", [])])
        elif item.value_linking is ConditionAND:
            self.spend(_A_TEST * len(tests))
            whole = joined("and", [_any_of(field, each) for each in tests])
        else:
            whole = _any_of(field, [test for each in tests for test in each])
        return negated(whole) if item.negated else whole

    def _allow(self, value: object, modifiers: list[str]) -> None:
        if isinstance(value, list | dict):
            raise RefusedError("invalid rule", "a value is itself a list or a map")
        if len(text := str(value)) > LONGEST_VALUE:
            raise RefusedError("too large", f"a value is over {LONGEST_VALUE:,} characters long")
        dashes = len(re.findall(r"\B[-/]\b", text)) if "windash" in modifiers else 0
        spellings = 5 ** min(dashes, 3) * (3 if "base64offset" in modifiers else 1)
        self.spend(spellings * (1 + len(text) // 100))

    def _allow_wildcards(self, text: str) -> None:
        """Each one within a value is a state that matching carries along the text."""
        if (inner := text.strip(ANY).count(ANY) + text.count(ONE)) > MOST_WILDCARDS:
            raise RefusedError("too large", f"a value has more than {MOST_WILDCARDS} wildcards")
        self.spend(10 * inner)

    def _tests(self, field: str, value: Any, is_cased: bool) -> Iterator[tuple[str, list[Any]]]:
        match value:
            case types.SigmaString():
                for text in self._expanded(value, _WILDCARDS):
                    text = f"{ANY}{text}{ANY}" if field == KEYWORDS else text
                    text = re.sub(f"{ANY}+", ANY, text) if ANY + ANY in text else text
                    self._allow_wildcards(text)
                    # EVTX keeps a GUID as a number, which Windows shows in braces.
                    bare = _GUID.sub(r"\1", text) if _GUID.fullmatch(text.strip(ANY)) else text
                    for each in {text: 0, bare: 0}:
                        yield ("cased", [each]) if is_cased else ("text", [each.lower()])
            case types.SigmaExpansion():
                for spelling in value.values:
                    yield from self._tests(field, spelling, is_cased)
            case types.SigmaTimestampPart():
                yield "time", [value.timestamp_part.name.lower(), "eq", value.number]
            case types.SigmaCompareExpression(number=types.SigmaTimestampPart() as part):
                yield "time", [part.timestamp_part.name.lower(), value.op.name.lower(), part.number]
            case types.SigmaCompareExpression():
                yield "compare", [value.op.name.lower(), value.number.number]
            case types.SigmaNumber(number=int() as number):  # Windows writes many in hexadecimal
                yield "text", [str(number), hex(number)]
            case types.SigmaNumber():
                yield "compare", ["eq", value.number]
            case types.SigmaBool():
                yield "text", [str(value).lower()]
            case types.SigmaNull():
                yield "null", []
            case types.SigmaExists():
                yield "exists" if value.exists else "null", []
            case types.SigmaCIDRExpression():
                self.spend(_A_TEST)
                yield "cidr", [str(value.network)]
            case types.SigmaFieldReference():
                yield "ref", [value.field, value.starts_with, value.ends_with, is_cased]
            case types.SigmaRegularExpression():
                flags = "".join(sorted(_FLAGS[flag] for flag in value.flags))
                for text in self._expanded(value.regexp, types.special_char_mapping):
                    self.spend(5 * _A_TEST)
                    yield "re", [regexes.translated(f"(?{flags}){text}" if flags else text)]
            case _:
                raise RefusedError("modifier", f"{field} has a kind of value that is not known")

    def _expanded(self, value: types.SigmaString, wildcards: Mapping[Any, str]) -> list[str]:
        choices: list[Sequence[str]] = []
        for part in value.s:
            if not isinstance(part, types.Placeholder):
                choices.append([part if isinstance(part, str) else wildcards[part]])
            elif not (given := self._placeholders.get(part.name)):
                reason = f"%{part.name}% has no values under [placeholders] in the settings"
                raise RefusedError("placeholder", reason)
            else:
                choices.append([each.replace("*", wildcards[_MULTI]) for each in given])
        self.spend(prod(map(len, choices)) - 1)
        return ["".join(parts) for parts in product(*choices)]


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return value.text if isinstance(value, Whole | Decimal) else value


def _is_literal(value: object) -> bool:
    return isinstance(value, str) and value != "" and not _NOT_LITERAL.search(value)


def _any_of(field: str, tests: list[tuple[str, list[Any]]]) -> Condition:
    """Tests that take a list become one."""
    lists: dict[str, list[Any]] = defaultdict(list)
    parts: list[Condition] = []
    for kind, values in tests:
        if field == KEYWORDS and kind not in ("text", "cased", "re"):
            raise RefusedError("invalid rule", "a keyword must be text")
        if kind in ("text", "cased", "cidr"):
            lists[kind] += values
        else:
            parts.append((kind, field, values))
    for kind, values in lists.items():
        if kind != "cidr" and sum(map(len, values)) > _SURELY_COMPILES:
            for pattern in wildcard_regexes(values):
                regexes.checked(pattern)
        parts.append((kind, field, values))
    return joined("or", parts)
