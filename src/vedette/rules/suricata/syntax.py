"""Cuts rule files into statements, and a rule into its header and options."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MOST_RULE_BYTES, _MOST_OPTIONS, _MOST_DIGITS = 256 << 10, 500, 20
_OPTION = re.compile(r"\s*+([^\s:;]++)\s*+(?::((?:[^;\\]++|\\.)*+))?(?:;|$)", re.S)
# alert http $HOME_NET any -> [192.0.2.1, 192.0.2.9] 80 (msg:"…"; sid:1;)
_STATEMENT = re.compile(
    r"(?i:alert|drop|pass|reject\w*|sdrop|block|log)\s+[\w-]+\s"
    r"|(?:ip|port)?var\s+\w+\s|config\s+classification\s*:"
)
_SWALLOWED = re.compile(r'[\s"](?:content|uricontent|pcre):\s*+!?"')
_TEXT_PART = re.compile(r"\|([^|]*)\||\\(.)|([^|\\]+)|(.)", re.S)


class Unusable(Exception):
    """Why a rule is left out. Refusals are counted by `cause`."""

    def __init__(self, reason: str, cause: str = "faulty") -> None:
        super().__init__(reason)
        self.cause = cause


class Header(NamedTuple):
    action: str
    protocol: str
    src: str = "any"
    src_ports: str = "any"
    arrow: str = "->"
    dst: str = "any"
    dst_ports: str = "any"


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each rule or definition with its line. One goes on after a backslash, or as in Snort 3."""
    parts: list[str] = []
    first, is_rule = 0, False
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if not line or line.startswith("#"):
            continue
        if parts and not parts[-1].endswith("\\") and _STATEMENT.match(line):
            yield first, _joined(parts)
            parts = []
        if not parts:
            first, is_rule = number, bool(_STATEMENT.match(line))
        parts.append(line := _without_comment(line))
        is_open = is_rule and not line.endswith(")") and (len(parts) > 1 or "(" in line)
        if not (line.endswith("\\") or is_open or following.startswith("(")):
            yield first, _joined(parts)
            parts = []
    if parts:
        yield first, _joined(parts)


def _without_comment(line: str) -> str:
    mark = line.find("#", max(line.rfind(";"), line.rfind('"')) + 1)
    code = line[:mark].rstrip() if mark > 0 else line
    return code if code.endswith(")") or "var " in code[:8] else line


def _joined(parts: list[str]) -> str:
    return "".join(part[:-1] if part.endswith("\\") else f"{part} " for part in parts).strip()


def split(rule: str) -> tuple[Header, list[tuple[str, str]]]:
    if len(rule) > MOST_RULE_BYTES:
        raise Unusable(f"it is longer than {MOST_RULE_BYTES:,} bytes", "too large")
    head, bracket, rest = rule.partition("(")
    parts = re.sub(r" (?=[,\]])|(?<=[,\[!]) ", "", " ".join(head.split())).split()
    if not bracket or len(parts) not in (2, len(Header._fields)):
        raise Unusable("it is not of the form ACTION PROTOCOL FROM PORT -> TO PORT (OPTIONS)")
    if not (rest := rest.rstrip("; \t")).endswith(")"):
        raise Unusable("its options do not end with a bracket")
    options, at, rest = [], 0, rest[:-1].rstrip()
    while at < len(rest):
        if not (option := _OPTION.match(rest, at)):
            raise Unusable(f"a colon or semicolon is missing near {rest[at : at + 30].strip()!r}")
        if option[1] != "pcre" and _SWALLOWED.search(option[2] or ""):
            raise Unusable(f"a semicolon is missing after {option[1][:40]}")
        options.append((option[1].lower(), (option[2] or "").strip()))
        at = option.end()
    if len(options) > _MOST_OPTIONS:
        raise Unusable(f"it has more than {_MOST_OPTIONS} options", "too large")
    return Header(parts[0].lower(), parts[1].lower(), *parts[2:]), options


def negation(value: str) -> tuple[bool, str]:
    return value.startswith("!"), value.removeprefix("!").strip()


def unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != '"' or value[-1] != '"':
        raise Unusable(f"{value[:40]} must be in quotes, with any semicolon escaped")
    return value[1:-1]


def words(value: str) -> list[str]:
    return [word.strip() for word in value.split(",")]


def number(text: str) -> int:
    if len(text) > _MOST_DIGITS:
        raise Unusable(f"{text[:40]!r} is not a number of up to {_MOST_DIGITS} digits")
    try:
        return int(text, 16) if text.lower().startswith("0x") else int(text)
    except ValueError:
        raise Unusable(f"{text[:40]!r} is not a number") from None


def content_bytes(text: str) -> bytes:
    """`GET|20|/` is the bytes of `GET /`."""
    parts = []
    for digits, escaped, plain, stray in _TEXT_PART.findall(text):
        if stray or (escaped and escaped not in ':;\\"|'):
            raise Unusable(f"content has a stray {stray or chr(92)}")
        try:
            parts.append(bytes.fromhex(re.sub(r"[\s,]", "", digits)) if digits else b"")
        except ValueError:
            raise Unusable(f"|{digits[:40]}| is not pairs of hexadecimal digits") from None
        parts.append((escaped or plain).encode(errors="surrogateescape"))
    if not any(parts):
        raise Unusable("content is empty")
    return b"".join(parts)


def shown(text: str) -> str:
    """A rule's bytes need not be UTF-8, but what is said of it must be."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
