"""The indicators in a STIX pattern. What is joined by AND applies whole or not at all."""

import re
from typing import NamedTuple

_TEXT = r"'(?:[^'\\]|\\.?)*+(?:'|$)"
_TOKEN = re.compile(rf"(?:{_TEXT}|\[(?:\*|[0-9]+)\]|[^\s\[\](),=!<>'])++|!=|<=|>=|\S", re.DOTALL)
_MOST_DEPTH, _MOST_CHOICES = 20, 1000
_END = r"network-traffic:(dst|src)_"
_TYPES = {
    re.compile(path): type
    for path, type in {
        rf"ipv[46]-addr:value|{_END}ref\.value": "ip",
        r"domain-name:resolves_to_refs\[\*\]\.value": "ip",
        r"domain-name:value": "domain",
        r"url:value": "url",
        r"(?:file|artifact):hashes\.sha-?256": "sha256",
        r"(?:file|artifact):hashes\.sha-?1": "sha1",
        r"(?:file|artifact):hashes\.md5": "md5",
        r"[\w:.-]*\bja3(?:[_-]?(?:hash|md5|fingerprint))?(?::value)?": "ja3",
        r"[\w:.-]*\bja4(?:[_-]?fingerprint)?(?::value)?": "ja4",
    }.items()
}
_HASHES = ("sha256", "sha1", "md5")


class Term(NamedTuple):
    """One way in which the pattern can be true; with a `cause`, one that cannot be applied."""

    text: str
    type: str | None = None
    port: str | None = None
    cause: str | None = None


class _Comparison(NamedTuple):
    path: str
    operator: str
    value: str


_Choices = list[list[_Comparison]]  # any one of these lists, and all that is in it


class _UnusableError(Exception):
    pass


def terms_of(pattern: str) -> list[Term]:
    tokens = _TOKEN.findall(pattern)[::-1]
    try:
        choices = _either(tokens, 0)
        if tokens:
            raise _unexpected(tokens[-1])
    except IndexError:
        return [Term(pattern, cause="damaged pattern")]
    except _UnusableError as error:
        return [Term(pattern, cause=str(error))]
    return [*dict.fromkeys(_term(choice, pattern) for choice in choices)]


def _unexpected(token: str) -> _UnusableError:
    is_known = token in ("FOLLOWEDBY", "WITHIN", "REPEATS", "START")
    return _UnusableError(f"pattern with {token}" if is_known else "damaged pattern")


def _either(tokens: list[str], depth: int) -> _Choices:
    choices = _both(tokens, depth)
    while tokens and tokens[-1] == "OR":
        tokens.pop()
        choices += _both(tokens, depth)
    return choices


def _both(tokens: list[str], depth: int) -> _Choices:
    choices = _operand(tokens, depth)
    while tokens and tokens[-1] == "AND":
        tokens.pop()
        if next((each for each in reversed(tokens) if each != "("), "") == "[":
            raise _UnusableError("pattern with AND")  # of two things seen, not of one
        others = _operand(tokens, depth)
        size = len(choices) * len(others)
        if size > _MOST_CHOICES or max(map(len, choices)) > _MOST_DEPTH:
            raise _UnusableError("too large a pattern")
        choices = [one + other for one in choices for other in others]
    return choices


def _operand(tokens: list[str], depth: int) -> _Choices:
    if depth > _MOST_DEPTH:
        raise _UnusableError("too large a pattern")
    first = tokens.pop()
    if first in ("[", "("):
        choices = _either(tokens, depth + 1)
        if (last := tokens.pop()) != {"[": "]", "(": ")"}[first]:
            raise _unexpected(last)
        return choices
    if first == "EXISTS":
        return [[_Comparison(tokens.pop(), first, "")]]
    path, operator = first.replace("'", "").lower(), tokens.pop()
    if operator == "NOT":
        operator += " " + tokens.pop()
    values = [tokens.pop()]
    if values == ["("]:
        values = [tokens.pop()]
        while tokens.pop() == ",":
            values.append(tokens.pop())
    return [[_Comparison(path, operator, _unquoted(value))] for value in values]


def _unquoted(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if value.startswith("'") else value


def _term(comparisons: list[_Comparison], pattern: str) -> Term:
    for each in comparisons:
        if each.operator not in ("=", "==", "IN", "ISSUBSET"):
            return Term(pattern, cause=f"pattern with {each.operator[:20]}")
    # An address shows its own type.
    said = [each for each in comparisons if not re.fullmatch(rf"{_END}ref\.type", each.path)]
    types = [next((t for path, t in _TYPES.items() if path.fullmatch(c.path)), None) for c in said]
    if len(said) == 1:
        cause = None if types[0] else f"type {said[0].path.partition(':')[0][:40]}"
        return Term(said[0].value, types[0], cause=cause)
    if said and len(set(types)) == len(types) and set(types) <= set(_HASHES):
        strongest = next(each for each in _HASHES if each in types)  # it implies the others
        return Term(said[types.index(strongest)].value, strongest)
    values = {each.path.removeprefix("network-traffic:"): each.value for each in said}
    for end in ("dst", "src"):
        if len(said) == 2 and values.keys() == {f"{end}_ref.value", f"{end}_port"}:
            return Term(values[f"{end}_ref.value"], "ip", values[f"{end}_port"])
    return Term(pattern, cause="pattern with AND")
