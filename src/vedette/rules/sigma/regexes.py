"""Sigma's regular expressions in the dialect of Polars, whose time is linear in the text."""

import re

import polars as pl

from vedette.rules.sigma.rule import RefusedError

MOST_STEPS = 5000  # its length with all counted repeats written out; time is linear in that too
_TOKEN = re.compile(
    r"\\[xpP]\{[^{}]{1,40}\}|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]"
    r"|\{[0-9]{1,9}(?:,[0-9]{0,9})?\}|.",
    re.DOTALL,
)
_IN_CLASS = re.compile(r"\[:\^?[a-z]+:\]|\\.|.", re.DOTALL)
# PCRE's classes are of ASCII, and it takes for themselves some characters that Rust does not.
_CLASSES = {r"\d": "digit", r"\s": "space", r"\w": "word"}
_CLASSES |= {escape.upper(): f"^{name}" for escape, name in _CLASSES.items()}
_INSIDE = {escape: f"[:{name}:]" for escape, name in _CLASSES.items()}
_INSIDE |= {"[": r"\[", "&": r"\&", "~": r"\~", r"\<": "<", r"\>": ">"}
_OUTSIDE = {escape: f"[[:{name}:]]" for escape, name in _CLASSES.items()}
_OUTSIDE |= {"{": r"\{", "}": r"\}", r"\<": "<", r"\>": ">"}
_OUTSIDE |= {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)", r"\Z": r"\n?\z", r"\h": r"[ \t]"}
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def translated(pattern: str) -> str:
    if len(pattern) > MOST_STEPS:  # placeholders lengthen it
        raise _too_large()
    words, groups, last = [], [0], 0
    for token in _TOKEN.findall(pattern):
        if token == "(":
            groups.append(0)
        elif token == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token[0] == "{" and len(token) > 1:
            groups[-1] += last * (times := max(map(int, re.findall("[0-9]+", token))))
            last *= times
        else:
            groups[-1], last = groups[-1] + 1, 1
        if groups[-1] > MOST_STEPS:
            raise _too_large()
        if token[0] == "[" and len(token) > 1:
            token = f"[{''.join(_INSIDE.get(t, t) for t in _IN_CLASS.findall(token[1:]))}"
        words.append(_OUTSIDE.get(token, token))
    return checked("".join(words))


def checked(pattern: str) -> str:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.ComputeError as error:
        said = re.findall(r"error: (.+)", str(error))[-1:] or [str(error)]
        reason = f"its regular expression cannot be used: {said[0][:200].strip()}"
        raise RefusedError("regular expression", reason) from error
    return pattern


def _too_large() -> RefusedError:
    reason = f"with its repeats written out, its regular expression is over {MOST_STEPS:,} long"
    return RefusedError("too large", reason)
