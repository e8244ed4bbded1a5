"""Tells evidence formats by their first bytes."""

import codecs
import csv
import re
from itertools import islice

from vedette.readers import cloudtrail
from vedette.readers.access import common, objects, w3c
from vedette.readers.lines import first_lines
from vedette.readers.netflow import messages
from vedette.readers.summaries import aws_vpc
from vedette.readers.summaries.headed import header_of
from vedette.readers.text import json_messages, syslog
from vedette.readers.text.stamps import stamp_of

PCAP, PCAPNG, ZEEK_TSV, ZEEK_JSON = "pcap", "pcapng", "zeek-tsv", "zeek-json"
EVE, ARGUS, AWS_VPC, NETFLOW, IPFIX = "eve", "argus", "aws-vpc", "netflow", "ipfix"
SYSLOG, JOURNALD, JSON_LINES, TEXT = "syslog", "journald", "json-lines", "text"
MESSAGES, PLAIN = (SYSLOG, JOURNALD, JSON_LINES, TEXT), (JSON_LINES, TEXT)
EVTX, CLOUDTRAIL = "evtx", "cloudtrail"
ACCESS_LOGS = ACCESS, ACCESS_JSON, W3C = "access-log", "access-json", "w3c"
CAPTURES, ZEEK = (PCAP, PCAPNG), (ZEEK_TSV, ZEEK_JSON)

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
# {"timestamp":"2024-05-01T10:00:00.000000+0000","flow_id":904542963,"event_type":"dns",…
_EVE_OBJECT = re.compile(
    rb'^(?:\xef\xbb\xbf)?[ \t]*\{(?=.*"timestamp"\s*:)(?=.*"event_type"\s*:)'
    rb'.*"(?:src_ip|flow_id|stats)"\s*:',
    re.M,
)
_BYTES_A_ZERO = 4096  # random bytes have one in 256
_COLUMN = re.compile(rb"orig_h|(?i:srcaddr)|event_type|cs-uri|HTTP/[12]|remote_addr")
_TITLE_LINES = 20
_COLUMN_NAME = re.compile(r"(?:(?!.*[0-9]:[0-9])[ #@_]*[^\W\d][\w .:/()%-]{0,60})?")
_UNKNOWN = "not a capture, nor a log with times on its lines"


def recognise(head: bytes) -> str | None:
    if head[:4].hex() in _PCAP_MAGICS or head[3::-1].hex() in _PCAP_MAGICS:
        return PCAP
    if head.startswith(b"\n\r\r\n") and head[8:12] in (b"\x1a\x2b\x3c\x4d", b"\x4d\x3c\x2b\x1a"):
        return PCAPNG
    if head.startswith(b"ElfFile\0"):
        return EVTX
    if cloudtrail.is_cloudtrail(head):
        return CLOUDTRAIL
    if _has_old_line_ends(head):
        return None
    # Before Zeek, whose header opens like W3C's and whose field names any visitor can put in a URL.
    if w3c.HEADER.search(head):
        return W3C
    if common.is_common(first_lines(head)):
        return ACCESS
    if _ZEEK_OBJECT.search(head):
        return ZEEK_JSON
    if _ZEEK_HEADER.search(head) and not _is_other_json(head):
        return ZEEK_TSV
    if _EVE_OBJECT.search(head):
        return EVE
    if message := messages.message_at(head, 0):
        return IPFIX if message.version == messages.IPFIX else NETFLOW
    return _flow_log(head) or _access_objects(head) or _messages(head)


def _access_objects(head: bytes) -> str | None:
    return ACCESS_JSON if objects.keys_of(first_lines(head)) else None


def _flow_log(head: bytes) -> str | None:
    for line in head.split(b"\n", _TITLE_LINES)[:_TITLE_LINES]:
        if header := header_of(line.decode(errors="replace").strip()):
            if "starttime" in header.fields and header.separator != " ":
                return ARGUS
            if "start" in header.fields:
                return AWS_VPC
    return AWS_VPC if aws_vpc.RECORD.search(head) else None


def _messages(head: bytes) -> str | None:
    """Any text with times on its lines is a log, unless it is a known format gone wrong."""
    if not is_text(head) or why_unknown(head) != _UNKNOWN:
        return None
    if json_messages.JOURNALD.search(head):
        return JOURNALD
    if json_messages.ANY.match(head.lstrip()):
        return JSON_LINES
    if syslog.is_syslog(lines := first_lines(head)):
        return SYSLOG
    return TEXT if stamp_of(lines) else None


def is_text(head: bytes) -> bool:
    """A log that was cut by a crash or by rotation may hold runs of zeros, and few lone ones."""
    lone = islice(re.finditer(rb"[^\0]\0{1,3}[^\0]", head), len(head) // _BYTES_A_ZERO, None)
    return next(lone, None) is None and bool(head.strip(b"\0"))


def _has_old_line_ends(head: bytes) -> bool:
    if b"\n" in head or b"\r" not in head.rstrip():
        return False
    return bool(_COLUMN.search(head)) or (head.count(b"\r") > 2 and is_text(head))


def _is_other_json(head: bytes) -> bool:
    return re.search(rb'"id[._]orig_h"\s*:', head) is not None


def _is_table(head: bytes) -> bool:
    lines = [line.strip("\r") for line in first_lines(head) if line.strip()]
    for separator in ",\t;|":
        try:
            names, *rows = [*csv.reader(lines, delimiter=separator)] or [[]]
        except csv.Error:
            continue
        if len([name for name in names if name]) >= 3 and all(map(_COLUMN_NAME.fullmatch, names)):
            return sum(len(row) == len(names) for row in rows) > len(rows) / 2
    return False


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
    if b'"event_type"' in head and b'"src_ip"' in head:
        return "EVE must have one object a line; `jq -c` rewrites it so"
    if b"SrcAddr" in head:
        return "Argus's output needs StartTime and a separator, which `ra -c ,` gives it"
    if _is_table(head):
        return "a table under a header line is no log of messages, and its columns are not known"
    return _UNKNOWN
