"""Where passwords and hashes stand in the command lines and scripts of Windows and its tools."""

import polars as pl

from vedette.readers.distinct import rewritten

# Not a switch, a share or a prompt. A quote may have been cut short.
_WORD = r"""(?:"[^"]*"?|'[^']*'?|[^\s"'/*\\&|-][^\s"']*)"""
_NET = r'\bnet1?(?:\.exe)?"?\s+'
_SWITCHES = r"(?:/\S+\s+)*"
_LATER = r"(?:\s[^;|&]{0,200}?)?\s"  # among the same command's arguments
_LEADS = (
    rf"{_NET}user\s+{_SWITCHES}{_WORD}\s+{_SWITCHES}",
    rf'{_NET}use\s+(?:[a-z*]:?\s+)?{_SWITCHES}(?:"\\\\[^"]*"|\\\\\S+)\s+{_SWITCHES}',
    rf"\s/u(?:ser)?:{_WORD}\s+",
    rf"\s[/-](?:u|user|username)\s+{_WORD}\s+[/-]p\s+",
    r"\s[/-](?:password|passwd|pass|pwd?|rp|ntlm|rc4|aes128|aes256|hashes)(?::|\s+)|\s/p:",
    rf'\b(?:psexec|paexec|schtasks)[\w.]{{0,9}}"?{_LATER}[/-]p\s+',
    rf'\b(?:7z[ar]?|(?:un|win)?rar)(?:\.exe)?"?{_LATER}-h?p',
    rf"\buser(?:add|mod){_LATER}-p\s+",
    r"\bConvertTo-SecureString\s+(?:-[a-z]+\s+)*",
    r"\s-U\s*[^\s%]{1,100}%",
)
# For Polars and `re` alike. What stays is the first group.
PASSWORDS = tuple(f"(?i)({lead}){_WORD}" for lead in _LEADS)
_MARKS = r"(?i)\bnet1?\b|\s[/-](?:[upn]|r[pc]|h|aes)|SecureString"


def without_passwords(commands: pl.Series) -> pl.Series:
    return rewritten(commands, _MARKS, ((form, "${1}***") for form in PASSWORDS))
