"""The language of searches. docs/cases.md describes it."""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

import polars as pl

from vedette.errors import QueryError, SettingsError
from vedette.events.addresses import in_network
from vedette.events.tables import LATEST_SECOND, SCHEMAS, TIME, Table
from vedette.incidents.narrowing import in_utc

MOST_CHARACTERS, MOST_TERMS = 2000, 32
_ADDRESSES = ("src", "dst", "address", "answers", "host")
_NAMES = ("query", "answers", "host", "server_name", "host_name")
_DIGESTS = ("md5", "sha1", "sha256")
_ALIASES: dict[str, tuple[str, ...]] = {
    "host": (*_ADDRESSES[:3], "host", "host_name"),
    "ip": _ADDRESSES,
    "domain": _NAMES,
    "name": (*_NAMES, "name"),
    "hash": _DIGESTS,
    "port": ("src_port", "dst_port"),
    "mac": ("mac", "src_mac", "dst_mac"),
    "bytes": ("bytes", "src_bytes", "dst_bytes", "request_bytes", "response_bytes"),
    "packets": ("src_packets", "dst_packets"),
}
_SPELLINGS = {"account": "user", "proto": "protocol", "url": "uri", "sid": "rule_id", "in": "table"}
_SPELLINGS |= {"source": "src", "target": "dst", "dest": "dst", "after": "since", "before": "until"}
_KINDS = [(name, kind) for schema in SCHEMAS.values() for name, kind in schema.items()]
FIELDS = sorted({name for name, _ in _KINDS} | {*_ALIASES, "table", "since", "until"})
_TEXTS = tuple(
    dict.fromkeys(name for name, kind in _KINDS if kind in (pl.String, pl.List(pl.String)))
)
# Words would only match these by chance. A whole identifier is still found.
_HASHES = ("ja3", "ja4", *_DIGESTS)
_IDENTIFIERS = ("uid", "community_id", *_HASHES)
_WORDED = tuple(
    name for name in _TEXTS if name not in (*_IDENTIFIERS, "file", "rule_file", "history")
)
_PROSE = ("message", "detail", "subject", "fields", "uri")
_TERM = re.compile(
    r"""(?P<no>[-!](?=\S))?
    (?:(?P<field>[A-Za-z_][\w.]*)\s*(?P<sign>!=|>=|<=|==|[=<>]|:(?:>=|<=|[<>])?)\s*)?
    (?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<plain>\S+))""",
    re.VERBOSE | re.DOTALL,
)
# As in fe80::1, http://a.example, a.example:80, C:\Windows and sekurlsa::pth.
_NO_FIELD = re.compile(
    r"[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,}[\d./]*|\w+://.*|[\w-]+(\.[\w-]+)+:\d+"
    r"|[a-z]:\\.*|\w+::[a-z].*",
    re.I,
)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Test = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True)
class Contains:
    pattern: str

    def __call__(self, column: pl.Expr) -> pl.Expr:
        return column.str.contains(self.pattern)


@dataclass(frozen=True, eq=False)
class Check:
    """A test of one column. A table that lacks the column fails it, as does a null."""

    column: str
    test: Test
    is_of_text: bool = True


@dataclass(frozen=True)
class Term:
    """It holds where any of its checks does. The column "table" is the table's name."""

    checks: list[Check]
    is_negated: bool = False


Query = list[list[Term]]  # all must hold, each by one of its terms


def parse(text: str) -> Query:
    if len(text) > MOST_CHARACTERS:
        raise QueryError(f"a search may have {MOST_CHARACTERS:,} characters at most")
    text = text.encode(errors="replace").decode()
    text = text if '"' in text else re.sub("[\u201c\u201d]", '"', text)  # as a phone types them
    query: Query = []
    is_negated = is_other = False
    position = 0
    while found := _TERM.search(text, position):
        word = text[found.start() :].split(maxsplit=1)[0]
        is_plain = _NO_FIELD.fullmatch(word.lstrip("-!").replace("[.]", "."))
        position = found.start() + len(word) if is_plain else found.end()
        if found[0].upper() in ("AND", "OR", "NOT"):
            is_negated ^= found[0].upper() == "NOT"
            is_other |= found[0].upper() == "OR" and bool(query)
            continue
        checks = _bare(is_plain[0]) if is_plain else _checks(found)
        is_negated ^= bool(found["no"]) ^ (found["sign"] == "!=")
        query += [] if is_other else [[]]
        query[-1].append(Term(checks, is_negated))
        is_negated = is_other = False
    if is_negated or is_other:
        raise QueryError(f"something must follow {'NOT' if is_negated else 'OR'}")
    if sum(map(len, query)) > MOST_TERMS:
        raise QueryError(f"a search may have {MOST_TERMS} terms at most")
    return query


def term(field: str, value: object) -> str:
    """The text of a search for exactly this value, whatever characters it has."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.fullmatch(r"[\w./@$-][\w./@$:-]*", text) and ".." not in text and text[:2] != "//":
        return f"{field}:{text}"
    return f'{field}="' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _checks(found: re.Match[str]) -> list[Check]:
    is_quoted = found["quoted"] is not None
    value = re.sub(r'\\(["\\])', r"\1", found["quoted"]) if is_quoted else found["plain"]
    value = value if is_quoted else value.replace("[.]", ".")
    if not is_quoted and value.startswith('"'):
        raise QueryError(f"a quotation mark is not closed: {value}")
    if not is_quoted and (value.startswith("(") or (value.endswith(")") and "(" not in value)):
        raise QueryError("there are no brackets: write port:22,23 or a OR b, or quote the text")
    if not found["field"]:
        if not is_quoted and value.endswith(":") and value[:-1].lower() in FIELDS:
            raise QueryError(f"{value} needs a value")
        return _containing(_WORDED, value, False) if is_quoted else _bare(value)
    field, sign = found["field"].lower(), found["sign"].lstrip(":") or ":"
    if (field := _SPELLINGS.get(field, field)) not in FIELDS:
        near = difflib.get_close_matches(field, FIELDS, 1)
        hint = f"did you mean {near[0]}? To" if near else "to"
        raise QueryError(f'no field is called {field}; {hint} find this text, write "{found[0]}"')
    values = [value] if is_quoted else [each for each in value.split(",") if each]
    if not 0 < len(values) <= MOST_TERMS:
        raise QueryError(f"{field} takes from 1 to {MOST_TERMS} values")
    return [check for each in values for check in _of_field(field, sign, each, is_quoted)]


def _bare(word: str) -> list[Check]:
    if re.fullmatch(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}", word, re.I):
        return _of_field("mac", ":", word.replace("-", ":"), False)
    if url := re.fullmatch(r"\w+://([^/:]+).*", word):
        return _bare(url[1])
    if (host := re.sub(r"^([\w.-]+):\d+$", r"\1", word)) != word:
        return _bare(host)
    if network := _network(word):
        checks = [Check(name, _within(network)) for name in _ADDRESSES]
        if network.num_addresses == 1:
            pattern = rf"(?:^|[^\d.]){pl.escape_regex(str(network[0]))}(?:$|[^\d])"
            checks += [Check(name, Contains(pattern)) for name in _PROSE]
        return checks
    checks = _containing(_WORDED, word, True)
    if word.isascii() and word.isdigit():
        checks += _of_field("rule_id", ":", word, False)
        checks += _of_field("port", ":", word, False) if len(word) < 6 else []
    if word.startswith("1:"):
        return checks + _identified(("community_id",), word)
    return checks + _identified(("uid", *_HASHES) if re.fullmatch(r"\w{12,}", word) else (), word)


def _identified(columns: tuple[str, ...], text: str) -> list[Check]:
    """Tools print hashes in either case."""
    spellings = [text, text.lower(), text.upper()]
    return [
        Check(name, lambda column: column.is_in(spellings))
        if name in _HASHES
        else Check(name, lambda column: column == text)
        for name in columns
    ]


def _of_field(field: str, sign: str, value: str, is_quoted: bool) -> list[Check]:
    if field in ("time", "since", "until"):
        return [_time({"since": ">=", "until": "<="}.get(field, sign), value)]
    if field == "table" and value.lower() not in list(Table):
        raise QueryError(f"no table is called {value}; there are {', '.join(Table)}")
    columns = _ALIASES.get(field, (field,))
    kind = next((kind for name, kind in _KINDS if name == columns[0]), pl.String())
    if value == "*" and not is_quoted:
        return [Check(name, pl.Expr.is_not_null, is_of_text=False) for name in columns]
    if kind.is_numeric():
        return [Check(name, _number(field, sign, value), is_of_text=False) for name in columns]
    if sign[0] in "<>":
        raise QueryError(f"{field} is not a number, so {sign} has no meaning")
    if kind == pl.Boolean:
        if value.lower() not in _TRUTHS:
            raise QueryError(f"{field} is true or false, not {value}")
        return [Check(field, lambda column: column == _TRUTHS[value.lower()], is_of_text=False)]
    if set(columns) & set(_ADDRESSES) and not is_quoted and (network := _network(value)):
        return [Check(name, _within(network)) for name in columns]
    if field in (*_PROSE, "user_agent", "referrer", "headers", "body", "signature") and sign == ":":
        return _containing(columns, value, not is_quoted)
    if columns[0] in _IDENTIFIERS and "*" not in value:
        return _identified(columns, value)
    start = (
        r"(?:^|\.)" if field in ("domain", "name", "query", "server_name") and sign == ":" else "^"
    )
    end = r"(?::\d+)?$" if "host" in columns else "$"
    pattern = f"(?is){start}{_pattern(value, not is_quoted)}{end}"
    return [Check(name, Contains(pattern)) for name in columns]


def _pattern(text: str, has_wildcards: bool) -> str:
    if len(pieces := text.split("*") if has_wildcards else [text]) > MOST_TERMS:
        raise QueryError(f"a term may have fewer than {MOST_TERMS} wildcards")
    return ".*".join(map(pl.escape_regex, pieces))


def _containing(columns: tuple[str, ...], text: str, has_wildcards: bool) -> list[Check]:
    return [Check(name, Contains(f"(?is){_pattern(text, has_wildcards)}")) for name in columns]


def _network(text: str) -> IPv4Network | IPv6Network | None:
    with suppress(ValueError):
        return ip_network(text, strict=False)
    with suppress(ValueError):
        address, _, length = text.partition("/")
        ip_address(address)
        raise QueryError(f"{text} is no network: /{length} is not a length that it can have")
    return None


def _within(network: IPv4Network | IPv6Network) -> Test:
    return lambda column: in_network(column, network)


def _number(field: str, sign: str, value: str) -> Test:
    def read(text: str) -> float:
        if not (found := re.fullmatch(r"(\d+(?:\.\d+)?)([kmg]?)b?", text.lower())):
            raise QueryError(f"{field} takes a number like 443, >10k or 1..1024, not {value}")
        return float(found[1]) * 1000.0 ** " kmg".index(found[2] or " ")

    low, high = (read(each) for each in (re.split(r"\.\.|-", value, maxsplit=1) * 2)[:2])
    return _compared(sign, low, high)


def _compared(sign: str, low: float | pl.Expr, high: float | pl.Expr) -> Test:
    tests: dict[str, Test] = {
        ">": lambda column: column > high,
        ">=": lambda column: column >= low,
        "<": lambda column: column < low,
        "<=": lambda column: column <= high,
    }
    return tests.get(sign, lambda column: (column >= low) & (column <= high))


def _time(sign: str, value: str) -> Check:
    """A time stands for all of its day, hour, minute or second."""
    first, dots, last = value.partition("..")
    if dots and not (first and last):
        return _time(">=" if first else "<=", first or last)
    low, high = _moment(first), _moment(last or first)
    steps = {10: 86_400, 13: 3600, 16: 60, 19: 1}
    written = re.sub(r"(?<=.{13})(Z|[+-]\d\d:?\d\d)$", "", last or first)
    high += timedelta(seconds=steps.get(len(written), 1e-6))
    if low >= high:
        raise QueryError(f"{value} ends before it begins")
    ends = (pl.lit(each).cast(TIME) for each in (low, high))
    return Check(
        "time", _compared(sign, next(ends), next(ends) - pl.duration(nanoseconds=1)), False
    )


def _moment(text: str) -> datetime:
    try:
        moment = in_utc("time", text)
    except SettingsError as error:
        raise QueryError(str(error)) from None
    if moment is None or not 0 <= moment.timestamp() <= LATEST_SECOND:
        raise QueryError(f"time: {text} is not between 1970 and 2191")
    return moment
