"""A rule's `detection`, or a filter's, to one condition."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import accumulate
from typing import Any

from sigma import conditions
from sigma.exceptions import SigmaError

from vedette.rules.sigma.documents import Map
from vedette.rules.sigma.rule import Condition, RefusedError, joined, negated
from vedette.rules.sigma.values import Values

MOST_WORDS, MOST_BRACKETS, MOST_SELECTIONS = 500, 8, 1000
_NAME = re.compile(r"(?<![\w*-])(?!(?:and|or|not|of|all|any|1)(?![\w*-]))[\w*-]+")


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Gives refusals a line. pySigma meets values of the wrong type with Python's own errors."""
    try:
        yield
    except RefusedError as error:
        error.line = error.line or line
        raise
    except SigmaError as error:
        cause = "modifier" if "odifier" in str(error) else "invalid rule"
        raise RefusedError(cause, str(error)[:300], line) from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise RefusedError("invalid rule", "a value is of the wrong type", line) from error
    except RecursionError as error:
        raise RefusedError("too deep", "its condition nests too deep", line) from error


def check_size(condition: str) -> None:
    if len(re.findall(r"[^\s()]{1,100}|[()]", condition)) > MOST_WORDS:
        raise RefusedError("too large", f"its condition has more than {MOST_WORDS} words")
    depths = accumulate(1 if each == "(" else -1 for each in re.findall("[()]", condition))
    if max(depths, default=0) > MOST_BRACKETS:
        raise RefusedError("too deep", f"its condition nests more than {MOST_BRACKETS} deep")


class Detection:
    def __init__(self, written: object, values: Values) -> None:
        if not isinstance(written, Map) or not written.get("condition"):
            raise RefusedError("invalid rule", "its detection has no condition")
        if len(written) > MOST_SELECTIONS:
            raise RefusedError("too large", f"it has more than {MOST_SELECTIONS:,} selections")
        texts = written["condition"]
        self._texts = [str(each) for each in (texts if isinstance(texts, list) else [texts])]
        self._line, self._values = written.lines["condition"], values
        values.spent = 0
        if "timeframe" in written or any("|" in text for text in self._texts):
            reason = "it counts events in Sigma 1's way; write it as a correlation rule"
            raise RefusedError("old aggregation", reason, self._line)
        self.lines: dict[str, int] = {}  # where each field is first named
        self._selections: dict[str, tuple[Condition, int]] = {}  # with their number of values
        for name in (name for name in written if name != "condition"):
            with at_line(written.lines[name]):
                before = self._values.spent
                self._selections[name] = self._selection(written[name]), self._values.spent - before
        self._values.spent = 0

    def condition(self) -> Condition:
        with at_line(self._line):
            check_size(" ".join(self._texts))
            return joined("or", [self._resolved(*_shaped(text)) for text in self._texts])

    def _selection(self, written: Any) -> Condition:
        if written in ([], {}):
            raise RefusedError("invalid rule", "a selection is empty")
        if isinstance(written, Map):
            parts = []
            for key, given in written.items():
                self.lines.setdefault(key.partition("|")[0], written.lines[key])
                with at_line(written.lines[key]):
                    parts.append(self._values.condition(key, given))
            return joined("and", parts)
        if isinstance(written, list) and any(isinstance(each, Map | list) for each in written):
            return joined("or", [self._selection(each) for each in written])
        return self._values.condition(None, written)

    def _resolved(self, parsed: Any, written: dict[str, str]) -> Condition:
        match parsed:
            case conditions.ConditionIdentifier(identifier=name):
                return self._named(written.get(name, name))
            case conditions.ConditionSelector(pattern=pattern):
                pattern = written.get(pattern, pattern)
                names = [
                    name
                    for name in self._selections
                    if fnmatchcase(name, "*" if pattern == "them" else pattern)
                    and (pattern.startswith("_") or not name.startswith("_"))
                ]
                kind = "and" if parsed.cond_class is conditions.ConditionAND else "or"
                return joined(kind, [self._named(name) for name in names or [pattern]])
            case conditions.ConditionNOT():
                return negated(self._resolved(parsed.args[0], written))
        kind = "and" if isinstance(parsed, conditions.ConditionAND) else "or"
        return joined(kind, [self._resolved(each, written) for each in parsed.args])

    def _named(self, name: str) -> Condition:
        if name not in self._selections:
            raise RefusedError("invalid rule", f"its condition names {name}, which it lacks")
        condition, size = self._selections[name]
        self._values.spend(size)
        return condition


def _shaped(text: str) -> tuple[Any, dict[str, str]]:
    """Parsed with numbers for its names, and those names: parsing is slow, and shapes are few."""
    written: dict[str, str] = {}

    def numbered(name: re.Match[str]) -> str:
        written[number := f"n{len(written)}"] = name[0]
        return number

    try:
        return _parsed(_NAME.sub(numbered, text)), written
    except SigmaError:
        return _parsed(text), {}  # for the fault in the author's own words


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Any:
    return conditions.SigmaCondition(text, None).parse(postprocess=False)  # type: ignore[arg-type]
