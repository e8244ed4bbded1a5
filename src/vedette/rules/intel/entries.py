"""What every format of list is read into: entries as they were written, with their places."""

import re
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import polars as pl


class Kind(StrEnum):
    ADDRESS = "address"
    NETWORK = "network"
    DOMAIN = "domain"
    URL = "URL"
    JA3 = "JA3"
    JA4 = "JA4"
    HASH = "file hash"
    MD5_OR_JA3 = "MD5 or JA3"  # 32 hex digits that their list does not explain


class Entry(NamedTuple):
    line: int
    text: str | None
    type: str | None = None  # the list's own word for what it is
    port: str | None = None
    about: str | None = None
    until: datetime | None = None
    id: str | None = None
    cause: str | None = None  # why it is left out


class NotAListError(Exception):
    """Why a whole file is passed over."""


KIND = pl.Enum(Kind)
SCHEMA = pl.Schema(
    dict.fromkeys(Entry._fields, pl.String())
    | {"line": pl.UInt32(), "until": pl.Datetime("us", "UTC")}
)
REVOKED, NOT_FOR_DETECTION = "revoked", "not meant for detection"

# What feeds call their columns and types, in letters and digits alone.
_WORDS = {
    Kind.ADDRESS: "ip ips ipv4 ipv6 ipaddr ipaddress ipv4address ipv6address ipv4addr ipv6addr addr"
    " address dstip srcip destip ipdst ipsrc destinationip sourceip ipport ipdstport ipsrcport"
    " cidr network subnet iprange inteladdr intelsubnet",
    Kind.DOMAIN: "domain domains domainname hostname host fqdn hostnameport domainip inteldomain",
    Kind.URL: "url urls uri intelurl",
    Kind.JA3: "ja3 ja3md5 ja3hash ja3fingerprint ja3fingerprintmd5 intelja3",
    Kind.JA4: "ja4 ja4fingerprint intelja4",
    Kind.HASH: "hash hashes filehash md5 sha1 sha256 md5hash sha1hash sha256hash filehashmd5"
    " filehashsha1 filehashsha256 filenamemd5 filenamesha1 filenamesha256 malwaresample"
    " intelfilehash",
}
KINDS_BY_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
# Types whose values could be taken for one of those.
_LOOK_ALIKES = re.compile(
    r"intel|email|file(?:name|path)|mutex|reg|win|yara|cve|vuln|x509|cert|ssl|link|whois|useragent"
    r"|target|text$|comment|sender|process|.*(?:imphash|pehash|authentihash|vhash|ssdeep|tlsh|jarm|hassh|ja3s|ja4[hstx])"
)


def word(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def is_other_type(name: str) -> bool:
    """A list's `type` may also be a kind of threat, which says nothing of the value's form."""
    return word(name) not in KINDS_BY_WORD and bool(_LOOK_ALIKES.match(word(name)))


def framed(entries: Iterable[Entry]) -> pl.DataFrame:
    return pl.DataFrame(list(entries), SCHEMA, orient="row")


def conformed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in SCHEMA.items()
    )
