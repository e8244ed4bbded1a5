"""Withholds from a report the secrets that readers keep, since a report is sent on."""

import re

import polars as pl

from vedette.readers.command_secrets import PASSWORDS
from vedette.readers.text.secrets import masked

SECRET_NAME = r"(?:password|passwd|secret|token|api_?key|cookie|authorization)"
_MAY_HOLD_SECRET = re.compile(r"(?i)pass|pwd|secret|token|key|://|\s-[-pua]|authorization")
_IN_FIELD_NAME = r"(?:^|; |[\w.-]|(?=[A-Z]))"  # and not a plain word of a sentence
# What stays is the first group.
_FORMS = (
    *map(re.compile, PASSWORDS),
    re.compile(rf"""(?i)(\$\w{{0,30}}(?:{SECRET_NAME}|pass|pwd)\s*=\s*)(?:"[^"]*"?|'[^']*'?)"""),
    re.compile(
        r"""(\becho\s+["']?[^\s:]{1,100}:)[^|]{1,200}?(?=["']?\s*\|\s*(?:sudo )?chpasswd)"""
    ),
    re.compile(rf"(?i)({SECRET_NAME}%3d)(?:(?!%26)[^\s&])+"),  # an address within an address
    re.compile(rf"({_IN_FIELD_NAME}(?i:{SECRET_NAME}): ).+?(?=; [\w.]+: |\. |$)"),  # Name: value
)


def withheld(text: str) -> str:
    for form in _FORMS:
        text = form.sub(r"\1***", text)
    # Asking Polars about every word of a page would be slow.
    return masked(pl.Series([text]))[0] if _MAY_HOLD_SECRET.search(text) else text
