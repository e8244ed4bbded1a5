"""Masks the usual forms in which a password or a key is written into a message."""

import polars as pl

from vedette.readers.distinct import rewritten

# Few messages hold one of these, and looking for them is far quicker than the patterns.
_MARKS = r"(?:ord|ORD|wd|SWD|_PWD|ass|ASS|ret|RET|ken|KEN|ey|EY)[=\"]| -[-pua]|://|Bearer |Basic "
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"']+)"""
_NAME = (
    r"(?:(?i:password|passwd|secret|token|(?:api|access|secret)[_-]?key|"
    r"[_?&-](?:pass|pwd))|\bpwd|\bpass)"
)  # but not sudo's PWD
_LATER = r"(?: [^;|]*?)? "  # among the same command's arguments
# What is kept is the first group.
_FORMS = (
    rf"""({_NAME}=)(?:"[^"]*"|'[^']*'|[^\s"'&]+)""",  # ?password=x, PGPASSWORD=x, --token=x
    rf'({_NAME}": ?")(?:[^"\\]|\\.)+',  # "password": "x"
    rf"( --(?:[a-z]+-)?(?:password|passwd|pass|secret|token|api-key) +){_VALUE}",
    rf"(\b(?:mysql|mariadb)[a-z-]*{_LATER}-p){_VALUE}",
    rf"(\b(?:sshpass +-p|redis-cli{_LATER}-a|(?:docker login|mongo[a-z]*){_LATER}-p) *){_VALUE}",
    rf"""(\bcurl{_LATER}(?:-u *|--(?:proxy-)?user[ =])["']?[^\s:]*:)[^\s"']+""",
    r"""((?i:authorization): (?:Bearer|Basic) )[^\s"']+""",
)
_IN_URL = r"(://[^\s/:@]*:)[^\s/]+@"


def masked(messages: pl.Series) -> pl.Series:
    changes = [*((form, "${1}***") for form in _FORMS), (_IN_URL, "${1}***@")]
    return rewritten(messages, _MARKS, changes)
