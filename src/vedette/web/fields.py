"""Cuts the parts of a request into the decoded values that an application would see.

Text comes as the event tables hold it, and may break off anywhere.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vedette.web import syntax
from vedette.web.decoding import decoded

LONGEST_PART = 1 << 14  # servers refuse a longer URL or header
_LONGEST_NAME = 40
_NEWLINE = r"\x0d\x0a"
_OPENS_JSON = re.compile(r'(?:\s|\\x0[9ad])*(?:[{\[](?:\s|\\x0[9ad])*)+(?:"|[-0-9]+[,\]])')
_STRING = re.compile(r'"((?:[^"\\]++|\\.?)*+)(?:"(\s*:)?|$)', re.S)
_JSON_FRAME = re.compile(r"(?:[\s{}\[\]:,0-9.eE+*-]|true|false|null)*+[a-z]{0,4}")
_JSON_ESCAPE = re.compile(r'\\(["\\/nrt])')
_OPENS_XML = re.compile(r"(?:\s|\\x[0-9a-f]{2})*<(?:\?xml|[\w-]+:\w|methodCall|\w+ xmlns)")
_XML_VALUE = re.compile(r"""<!\[CDATA\[(.*?)(?:\]\]>|$)|>([^<>]+)|="([^"<]*)"|SYSTEM ([^>]*)""")
_PART_NAME = re.compile(r'\b(file)?name="([^"]*)"')
_OPENS_FORM = re.compile(r"&?[\w.%\[\]$:+-]+=")
_BETWEEN_PAIRS = re.compile(r"&(?!#[0-9xX]|(?:lt|gt|quot|apos);)")
_ORIGIN = re.compile(r"^https?://[^/?]*", re.I)
_has_header_syntax = re.compile(syntax.IN_RAW_HEADER.removeprefix("(?i)")).search
_is_plain_referrer = re.compile(syntax.PLAIN_REFERRER).match


class Field(NamedTuple):
    place: str  # path, parameter, body, cookie or header
    name: str
    value: str

    @property
    def label(self) -> str:
        name = self.name[:_LONGEST_NAME]
        place = "body field" if name and self.place == "body" else self.place
        return f"{place} {name}".strip()


def of_url(url: str) -> Iterator[Field]:
    path, _, query = _ORIGIN.sub("", url[:LONGEST_PART]).partition("?")
    yield Field("path", "", decoded(path))
    yield from of_form(query, "parameter")


def of_form(form: str, place: str) -> Iterator[Field]:
    # A page that repeats its whole URL does not cut it at the ampersand of an entity.
    for pair in filter(None, _BETWEEN_PAIRS.split(form)):
        name, _, value = pair.replace("+", " ").partition("=")
        if not name.isidentifier() and syntax.has_syntax(name := decoded(name)):
            # Then it is no name: the equals sign belongs to a payload, or there is none.
            yield from _unpacked(place, "", f"{name}={decoded(value)}" if value else name)
        elif value and not value.isalnum():
            yield from _unpacked(place, name, decoded(value))


def of_body(body: str) -> Iterator[Field]:
    if body.startswith("--") and _NEWLINE in body:
        yield from _of_multipart(body)
    elif _OPENS_JSON.match(body):
        yield from _unpacked("body", "", _with_backslashes(body), is_raw=True)
    elif _OPENS_XML.match(body):
        yield from _of_xml("body", "", body)
    elif _OPENS_FORM.match(body):
        yield from of_form(body, "body")
    else:
        yield Field("body", "", decoded(body))


def is_odd_header(value: str) -> bool:
    return bool(_has_header_syntax(value.lower()))


def of_header(name: str, value: str) -> Iterator[Field]:
    name, value = name.lower(), value[:LONGEST_PART]
    if name == "cookie":
        for cookie in value.split("; "):
            if is_odd_header(cookie):
                own_name, _, content = cookie.partition("=")
                yield from _unpacked("cookie", own_name, decoded(content or own_name))
    elif name == "referer" and _is_plain_referrer(value):
        return
    elif is_odd_header(value):
        yield from _unpacked("header", name, decoded(value))


def of_headers(lines: str) -> Iterator[Field]:
    for line in lines.split("\n"):
        name, _, value = line.partition(":")
        yield from of_header(name, value.strip())


# For each column of the `http` table that holds a client's text.
OF_COLUMN: dict[str, Callable[[str], Iterator[Field]]] = {
    "uri": of_url,
    "body": of_body,
    "headers": of_headers,
    "host": lambda value: of_header("host", value),
    "user_agent": lambda value: of_header("user-agent", value),
    "referrer": lambda value: of_header("referer", value),
}


def _unpacked(place: str, name: str, value: str, is_raw: bool = False) -> Iterator[Field]:
    """The quotes and brackets of JSON and XML are not the sender's, so only their strings count."""
    if _OPENS_JSON.match(value) and _JSON_FRAME.fullmatch(_STRING.sub("", value)):
        for text, colon in _STRING.findall(value):
            if not text.isidentifier():
                yield Field(place, "" if colon else name, decoded(_JSON_ESCAPE.sub(_plain, text)))
            name = text if colon else name
    elif value.startswith("<?xml ") and "<script" not in value.lower():
        yield from _of_xml(place, name, value)
    else:
        yield Field(place, name, decoded(value) if is_raw else value)


def _plain(escape: re.Match[str]) -> str:
    return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])


def _with_backslashes(text: str) -> str:
    for blank in (r"\x0d", r"\x0a", r"\x09"):
        text = text.replace(blank, " ")
    return text.replace(r"\x5c", "\\")


def _of_xml(place: str, name: str, document: str) -> Iterator[Field]:
    for texts in _XML_VALUE.findall(document):
        if text := decoded("".join(texts)).strip():
            yield Field(place, name, text)


def _of_multipart(body: str) -> Iterator[Field]:
    """An uploaded file may hold anything, so only its name counts."""
    boundary, _, rest = body.partition(_NEWLINE)
    for part in rest.split(_NEWLINE + boundary):
        head, _, content = part.partition(2 * _NEWLINE)
        names = dict(_PART_NAME.findall(head))
        if names:
            yield from _unpacked("body", names.get("", ""), decoded(names.get("file", content)))
