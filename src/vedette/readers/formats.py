"""Tells evidence formats by their first bytes."""

import codecs
import re

PCAP, PCAPNG, ZEEK_TSV, ZEEK_JSON = "pcap", "pcapng", "zeek-tsv", "zeek-json"
CAPTURES = (PCAP, PCAPNG)

_PCAP_MAGICS = ("a1b2c3d4", "a1b23c4d", "a1b2cd34")
# #fields	ts	uid	id.orig_h …, or the bare header that zeek-cut and spreadsheets leave
_ZEEK_HEADER = re.compile(
    rb"^(?:\xef\xbb\xbf)?(?:#separator |#fields\W|[^{\n]*\bid[._]orig_h\b[^{\n]*$)", re.I | re.M
)
# {"ts":1599755438.57,"uid":"CiqVJt1XKRefHJ8ZP5","id.orig_h":"192.0.2.1",…
_ZEEK_OBJECT = re.compile(
    rb'^(?:\xef\xbb\xbf)?[ \t]*\{(?=.*"ts"\s*:).*"(?:id[._]orig_h|_path|uids|fuid)"\s*:', re.M
)
# 1599755438.575360	CiqVJt1XKRefHJ8ZP5	192.0.2.1 …
_ZEEK_RECORD = re.compile(rb"\d+\.\d+\tC\w+\t")


def recognise(head: bytes) -> str | None:
    if head[:4].hex() in _PCAP_MAGICS or head[3::-1].hex() in _PCAP_MAGICS:
        return PCAP
    if head.startswith(b"\n\r\r\n") and head[8:12] in (b"\x1a\x2b\x3c\x4d", b"\x4d\x3c\x2b\x1a"):
        return PCAPNG
    if _has_old_line_ends(head):
        return None
    if _ZEEK_OBJECT.search(head):
        return ZEEK_JSON
    if _ZEEK_HEADER.search(head) and not _is_other_json(head):
        return ZEEK_TSV
    return None


def _has_old_line_ends(head: bytes) -> bool:
    return b"\n" not in head and b"\r" in head.rstrip() and b"orig_h" in head


def _is_other_json(head: bytes) -> bool:
    return re.search(rb'"id[._]orig_h"\s*:', head) is not None


def why_unknown(head: bytes) -> str:
    if not head:
        return "it is empty"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is UTF-16 text; save it as UTF-8"
    if _ZEEK_RECORD.match(head):
        return "a Zeek log without its #fields line, which names the columns"
    if _has_old_line_ends(head):
        return "its lines end in a carriage return alone; save it with LF or CRLF line ends"
    if _is_other_json(head):
        return "Zeek's JSON must have one object a line; `jq -c` rewrites it so"
    return "not a capture or a Zeek log"
