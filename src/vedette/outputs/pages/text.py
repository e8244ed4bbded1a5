"""Evidence as it is safe to show and to send: visible, of bounded length, and less its secrets."""

import re
from datetime import datetime
from typing import Any

import polars as pl

from vedette.phrases import printable
from vedette.readers.text.secrets import masked

_LONGEST, _MOST_ITEMS = 2000, 10
_MAY_HOLD_SECRET = re.compile(r"(?i)pass|pwd|secret|token|key|://| -[-pua]|authorization")
_NAMES_SECRET = re.compile(r"(?i)(?:password|passwd|secret|token|api_?key)$")
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|[^\s"']+)"""  # a sentence may have cut it short
_WORD = rf"(?![/*]){_VALUE}"
# Readers keep Windows's command lines whole. What stays is the group.
_WINDOWS_FORMS = re.compile(
    rf"""(?ix)
    (\bnet1?(?:\.exe)?"?\s+user\s+{_WORD}\s+ (?:/\w+\s+)*
    |\bnet1?(?:\.exe)?"?\s+use\s+(?:[a-z*]:?\s+)?"?\\\\[^\s]+\s+(?:/\S+\s+)*
    |\s/u(?:ser)?:{_VALUE}\s+
    |\s[/-](?:u|user|username)\s+{_VALUE}\s+[/-]p\s+
    |\s[/-](?:password|passwd|pass|pwd|rp|ntlm|rc4|aes256|hashes)(?::|\s+)
    |\s/p:
    |ConvertTo-SecureString\s+(?:-\w+\s+)*
    ){_WORD}"""
)


def visible(text: str) -> str:
    """Control and direction marks are spelled out, so that text cannot pose as other text."""
    text = cut(text, _LONGEST)
    return text if text.isprintable() else printable(text)


def without_secrets(text: str) -> str:
    text = visible(_WINDOWS_FORMS.sub(r"\1***", cut(text, _LONGEST)))
    # Asking Polars about every word of a page would be slow.
    return masked(pl.Series([text]))[0] if _MAY_HOLD_SECRET.search(text) else text


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def worded(value: Any) -> str:
    """Any value of an event, a finding's evidence, a setting or a model's card."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return str(value)
        case float():
            return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
        case list() | tuple():
            more = f" and {len(value) - _MOST_ITEMS:,} more" * (len(value) > _MOST_ITEMS)
            return ", ".join(map(worded, value[:_MOST_ITEMS])) + more
        case dict():
            words = ((name, field_worded(name, each)) for name, each in value.items())
            return "; ".join(f"{label(name)}: {each}" for name, each in words if each)
    return str(value)


def field_worded(name: object, value: Any) -> str:
    """A value apart from its name is in no form that masking knows, so the name decides."""
    return "***" if isinstance(value, str) and _NAMES_SECRET.search(str(name)) else worded(value)


def label(name: object) -> str:
    return str(name).replace("_", " ")
