"""Files to rules, filters and correlations; what cannot be applied whole is refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sigma.rule import SigmaLogSource

from vedette.phrases import listing
from vedette.rules.files import Refusal, RuleFile
from vedette.rules.sigma.about import about, id_of
from vedette.rules.sigma.correlations import correlation
from vedette.rules.sigma.detections import Detection, at_line
from vedette.rules.sigma.documents import Map, documents_in
from vedette.rules.sigma.log_sources import SOURCES, sources_of
from vedette.rules.sigma.rule import (
    Condition,
    Correlation,
    RefusedError,
    Rule,
    fields_of,
    joined,
)
from vedette.rules.sigma.rule_set import SigmaRules
from vedette.rules.sigma.values import Placeholders, Values

MOST_CHAINED, MOST_FIELDS = 8, 100


class _Written(NamedTuple):
    file: str
    line: int
    content: Map


class _Filter(NamedTuple):
    written: _Written
    log_source: SigmaLogSource
    rules: set[str] | None  # None for all
    condition: Condition
    values: int


def compiled(files: Sequence[RuleFile], placeholders: Placeholders) -> SigmaRules:
    compiler = _Compiler(placeholders)
    written = [each for file in files for each in compiler.documents(file)]
    for each in (each for each in written if "filter" in each.content):
        with compiler.refusing(each):
            compiler.add_filter(each)
    waiting = []
    for each in (each for each in written if "filter" not in each.content):
        if "correlation" in each.content:
            waiting.append(each)
            continue
        with compiler.refusing(each):
            compiler.add_rule(each)
    for later in reversed(range(MOST_CHAINED)):  # a correlation may refer to one after it
        waiting = compiler.add_correlations(waiting, may_wait=bool(later))
    compiler.refuse_unused_filters()
    return compiler.result()


class _Compiler:
    def __init__(self, placeholders: Placeholders) -> None:
        self._values = Values(placeholders)
        self._rules: dict[str, Rule] = {}
        self._correlations: list[Correlation] = []
        self._filters: list[_Filter] = []
        self._applied: set[tuple[str, int]] = set()  # the places of filters
        self._refusals: list[Refusal] = []
        self._ids: dict[str, str] = {}  # by id and by name
        self._places: dict[str, str] = {}
        self._origins: dict[str, list[Sequence[str]]] = {}  # the sources of each rule beneath
        self._idle: dict[str, str] = {}
        self._silent: set[str] = set()
        self._generated: set[str] = set()

    def result(self) -> SigmaRules:
        return SigmaRules(
            list(self._rules.values()),
            self._correlations,
            len(self._filters),
            sorted(self._silent - self._generated),
            self._idle,
            sorted(self._refusals),
        )

    @contextmanager
    def refusing(self, written: _Written) -> Iterator[None]:
        try:
            with at_line(written.line):
                yield
        except RefusedError as error:
            place = written.file, error.line
            self._refusals.append(
                Refusal(*place, error.cause, error.reason, id_of(written.content))
            )

    def documents(self, file: RuleFile) -> list[_Written]:
        found: list[_Written] = []
        with self.refusing(_Written(file.name, 1, Map())):
            for line, content in documents_in(file.text):
                if isinstance(content, Map) and "action" in content:
                    found.clear()
                    reason = "it is a collection of Sigma 1; write each of its rules out whole"
                    raise RefusedError("old collection", reason, content.lines["action"])
                if isinstance(content, Map):
                    found.append(_Written(file.name, line, content))
                elif content is not None:
                    raise RefusedError("invalid rule", "a rule must be a map of keys", line)
        return found

    def add_filter(self, written: _Written) -> None:
        content = written.content
        about(content)
        if (names := content["filter"].get("rules")) is None:
            raise RefusedError("invalid rule", "a filter needs `rules`, which may be `any`")
        rest = Map()
        rest.update((key, value) for key, value in content["filter"].items() if key != "rules")
        rest.lines = content["filter"].lines
        rules = None if names in ("any", []) else set(_names(names))
        detection, log_source = Detection(rest, self._values), _log_source(content)
        condition = detection.condition()
        _check_fields(fields_of(condition), sources_of(*_key(log_source)), detection.lines)
        self._filters.append(_Filter(written, log_source, rules, condition, self._values.spent))

    def refuse_unused_filters(self) -> None:
        every, self._filters = self._filters, []
        for each in every:
            with self.refusing(each.written):
                if each.rules and each.written[:2] not in self._applied:
                    names = listing(sorted(each.rules))
                    reason = f"it refers to {names}, which is not loaded for its logsource"
                    raise RefusedError("missing rule", reason)
                self._filters.append(each)

    def add_rule(self, written: _Written) -> None:
        content = written.content
        told, log_source = about(content), _log_source(content)
        detection = Detection(content.get("detection"), self._values)
        filters = [
            each
            for each in self._filters
            if log_source in each.log_source
            and (each.rules is None or each.rules & {told.id, str(content.get("name"))})
        ]
        condition, let_through = (
            detection.condition(),
            joined("and", [f.condition for f in filters]),
        )
        self._values.spend(sum(each.values for each in filters))
        sources = sources_of(*(key := _key(log_source)))
        _check_fields(fields_of(condition), sources, detection.lines)
        self._register(written, [sources])
        self._rules[told.id] = Rule(told, sources, condition, let_through)
        self._applied.update(each.written[:2] for each in filters)
        if not sources:
            self._idle[told.id] = " ".join(filter(None, key))

    def add_correlations(self, all_written: list[_Written], may_wait: bool) -> list[_Written]:
        """Gives back those that refer to something that is not loaded yet."""
        known, waiting = dict(self._ids), []
        for written in all_written:
            with self.refusing(written), at_line(written.content.lines["correlation"]):
                try:
                    self._add_correlation(written, known)
                except RefusedError as error:
                    if error.cause != "missing rule" or not may_wait:
                        raise
                    waiting.append(written)
        return waiting

    def _add_correlation(self, written: _Written, known: dict[str, str]) -> None:
        stated = written.content["correlation"]
        made = correlation(about(written.content), stated, known)
        origins = []
        for step in made.steps:
            for sources in self._origins[step.rule]:
                _check_fields([*step.group_by, *step.measured], sources, {})
                origins += [] if sources in origins else [sources]
        if idle := next((self._idle[s.rule] for s in made.steps if s.rule in self._idle), None):
            raise RefusedError("log source", f"it needs a rule on {idle}, which is not read")
        self._register(written, origins)
        self._correlations.append(made)
        (self._generated if stated.get("generate") else self._silent).update(
            step.rule for step in made.steps
        )

    def _register(self, written: _Written, origins: list[Sequence[str]]) -> None:
        id = id_of(written.content)
        names = {id, str(written.content.get("name") or id)}
        if taken := next((name for name in names if name in self._ids), None):
            raise RefusedError("duplicate", f"{taken} is already at {self._places[taken]}")
        self._ids |= dict.fromkeys(names, id)
        self._places |= dict.fromkeys(names, f"{written.file}, line {written.line}")
        self._origins[id] = origins


def _names(written: Any) -> list[str]:
    return [str(each) for each in (written if isinstance(written, list) else [written])]


def _log_source(content: Map) -> SigmaLogSource:
    if not isinstance(content.get("logsource"), Map):
        raise RefusedError("invalid rule", "it has no logsource")
    with at_line(content.lines["logsource"]):
        return SigmaLogSource.from_dict(
            {
                key: v.lower() if isinstance(v, str) else v
                for key, v in content["logsource"].items()
                if key != "definition"
            }
        )


def _key(log_source: SigmaLogSource) -> list[str]:
    return [each or "" for each in (log_source.product, log_source.category, log_source.service)]


def _check_fields(fields: list[str], sources: Sequence[str], lines: dict[str, int]) -> None:
    """At least one source must carry them all."""
    if len(fields) > MOST_FIELDS:
        raise RefusedError("too large", f"it names more than {MOST_FIELDS} fields")
    lacking = {
        name: [field for field in fields if not SOURCES[name].carries(field)] for name in sources
    }
    if sources and all(lacking.values()):
        source, missing = next(iter(lacking.items()))
        reason = f"it needs {listing(missing)}, which is not recorded in {source}"
        raise RefusedError("missing field", reason, lines.get(missing[0], 0))
