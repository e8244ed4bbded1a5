"""Withholds from a report the secrets that readers keep, since a report is sent on."""

import re

import polars as pl

from vedette.readers.text.secrets import masked

SECRET_NAME = r"(?:password|passwd|secret|token|api_?key|cookie|authorization)"
_MAY_HOLD_SECRET = re.compile(r"(?i)pass|pwd|secret|token|key|://|\s-[-pua]|authorization")
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|[^\s"']+)"""  # a sentence may have cut it short
_WORD = rf"(?![/*]){_VALUE}"
_LATER = r"(?:\s[^;|]{0,200}?)?\s"  # among the same command's arguments
_IN_FIELD_NAME = r"(?:^|; |[\w.-]|(?=[A-Z]))"  # and not a plain word of a sentence
# What comes before a password or a hash, in a command line or a script.
_LEADS = rf"""
    \bnet1?(?:\.exe)?"?\s+user\s+{_WORD}\s+ (?:/\w+\s+)*
    |\bnet1?(?:\.exe)?"?\s+use\s+(?:[a-z*]:?\s+)?"?\\\\[^\s]+\s+(?:/\S+\s+)*
    |\s/u(?:ser)?:{_VALUE}\s+
    |\s[/-](?:u|user|username)\s+{_VALUE}\s+[/-]p\s+
    |\s[/-](?:password|passwd|pass|pwd?|rp|ntlm|rc4|aes256|hashes)(?::|\s+)
    |\s/p:
    |ConvertTo-SecureString\s+(?:-\w+\s+)*
    |\$\w{{0,30}}(?:{SECRET_NAME}|pass|pwd)\s*=\s*(?=["'])
    |\b(?:7z[ar]?|(?:un|win)?rar)(?:\.exe)?"?{_LATER}-h?p
    |\buser(?:add|mod){_LATER}-p\s+
    |\s-U\s*[^\s%]{{1,100}}%
"""
# What stays is the first group.
_FORMS = (
    re.compile(rf"(?ix)({_LEADS}){_WORD}"),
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
