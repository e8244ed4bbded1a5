"""Writes small EVTX files: plain binary XML, without the templates that Windows uses."""

import struct
import zlib
from datetime import UTC, datetime

from vedette.demo.traffic import START

SECURITY = ("Microsoft-Windows-Security-Auditing", "Security")
SYSMON = ("Microsoft-Windows-Sysmon", "Microsoft-Windows-Sysmon/Operational")
EVENTLOG = ("Microsoft-Windows-Eventlog", "Security")
SERVICES = ("Service Control Manager", "System")
RDP_CORE = ("Microsoft-Windows-RemoteDesktopServices-RdpCoreTS", "RdpCoreTS/Operational")
_CHUNK, _RECORDS_A_CHUNK = 65536, 20


def event(source, number, at=0, host="WS-01.corp.example", **fields):
    """As nested elements: a name, attributes, and text or children."""
    time = datetime.fromtimestamp(START + at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    system = [
        ("Provider", {"Name": source[0]}, []),
        ("EventID", {}, str(number)),
        ("TimeCreated", {"SystemTime": time}, []),
        ("Channel", {}, source[1]),
        ("Computer", {}, host),
    ]
    data = [("Data", {"Name": name}, str(value)) for name, value in fields.items()]
    return "Event", {}, [("System", {}, system), ("EventData", {}, data)]


def logon(at, user, source, works=True, kind=3, **more):
    fields = {"TargetUserName": user, "IpAddress": source, "IpPort": 50000 + int(at) % 9999}
    fields |= {"LogonType": kind, "AuthenticationPackageName": "NTLM"}
    fields |= {} if works else {"Status": "0xc000006d", "SubStatus": "0xc000006a"}
    return event(SECURITY, 4624 if works else 4625, at, **fields | more)


def evtx(events):
    starts = range(0, len(events), _RECORDS_A_CHUNK)
    chunks = [_chunk(events[start : start + _RECORDS_A_CHUNK], start + 1) for start in starts]
    fields = (0, len(chunks) - 1, len(events) + 1, 128, 1, 3, 4096, len(chunks))
    head = struct.pack("<8s3QI4H", b"ElfFile\0", *fields).ljust(120, b"\0")
    return (head + struct.pack("<II", 0, zlib.crc32(head))).ljust(4096, b"\0") + b"".join(chunks)


def _chunk(events, first):
    out = bytearray(512)
    for number, each in enumerate(events, first):
        start = len(out)
        out += struct.pack("<4sIQQ", b"**\0\0", 0, number, int(START + 11644473600) * 10**7)
        out += b"\x0f\x01\x01\x00"
        _element(out, *each)
        size = struct.pack("<I", len(out) + 5 - start)
        out += b"\0" + size
        out[start + 4 : start + 8] = size
    numbers = (first, number) * 2
    struct.pack_into("<8s4Q4I", out, 0, b"ElfChnk\0", *numbers, 128, start, len(out), 0)
    return bytes(out).ljust(_CHUNK, b"\0")


def _element(out, name, attributes, content):
    out += struct.pack("<BI", 0x41 if attributes else 0x01, 0)
    start = len(out)
    _name(out, name)
    if attributes:
        out += bytes(4)
        listed = len(out)
        for key, value in attributes.items():
            out += b"\x06"
            _name(out, key)
            out += b"\x05\x01" + _text(value)
        struct.pack_into("<I", out, listed - 4, len(out) - listed)
    out += b"\x02"
    if isinstance(content, str):
        out += b"\x05\x01" + _text(content)
    else:
        for child in content:
            _element(out, *child)
    out += b"\x04"
    struct.pack_into("<I", out, start - 4, len(out) - start)


def _name(out, name):
    out += struct.pack("<IIH", len(out) + 4, 0, 0) + _text(name) + b"\0\0"


def _text(text):
    encoded = text.encode("utf-16-le")
    return struct.pack("<H", len(encoded) // 2) + encoded
