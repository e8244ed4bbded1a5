"""The events in an EVTX file. Its chunks stand alone, so damage to one spares the others."""

import io
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json

from vedette.readers.opened import Opened

_HEADER_BYTES, _CHUNK_BYTES, _FIRST_RECORD = 4096, 65536, 512
_CHUNK_MAGIC, _RECORD_MAGIC = b"ElfChnk\0", b"**\0\0"
_RECORD = struct.Struct("<4sIQ")  # magic, size, number
_FREE_SPACE = slice(48, 52)


class Event(NamedTuple):
    offset: int
    written: str
    host: str
    channel: str
    provider: str
    id: int
    process: int | None
    level: str
    keywords: str
    fields: dict[str, str]

    @property
    def is_failure(self) -> bool:
        """Whether it is an audit of something that was refused."""
        return self.keywords.startswith("0x801")


def events_in(opened: Opened) -> Iterator[Event]:
    header, chunk = bytearray(_HEADER_BYTES), bytearray(_CHUNK_BYTES)
    opened.fill(memoryview(header))
    while size := opened.fill(memoryview(chunk)):
        start, content = opened.size - size, bytes(chunk[:size]).ljust(_CHUNK_BYTES, b"\0")
        if not content.startswith(_CHUNK_MAGIC):
            opened.tally.lost_bytes += len(content.strip(b"\0"))  # unused chunks are zeros
            continue
        places = _places(content)
        for record in _parsed(bytes(header) + content, len(places)):
            place = places.get(record["event_record_id"], 0)
            if event := _event(record, start + place):
                places.pop(record["event_record_id"], None)
                yield event
        if places:
            first = start + min(places.values())
            opened.tally.skip(len(places), first, f"byte {first:,}: a damaged event")


def _places(chunk: bytes) -> dict[int, int]:
    """Where each numbered record starts, which the library does not tell."""
    places, at = {}, _FIRST_RECORD
    end = min(int.from_bytes(chunk[_FREE_SPACE], "little"), _CHUNK_BYTES - _RECORD.size)
    while 0 <= (at := chunk.find(_RECORD_MAGIC, at)) < end:
        _, size, number = _RECORD.unpack_from(chunk, at)
        is_sound = size > _RECORD.size and at + size <= _CHUNK_BYTES
        if is_sound:
            places[number] = at
        at += size if is_sound else len(_RECORD_MAGIC)
    return places


def _parsed(file: bytes, expected: int) -> Iterator[dict[str, Any]]:
    from evtx import PyEvtxParser

    try:
        records = PyEvtxParser(io.BytesIO(file), number_of_threads=1, indent=False).records_json()
    except (OSError, RuntimeError):
        return
    for _ in range(expected + 1):
        try:
            record = next(records)
        except StopIteration:
            return
        except (OSError, RuntimeError):
            continue
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
                raise
            return
        if isinstance(record, dict):
            yield record


def _event(record: dict[str, Any], offset: int) -> Event | None:
    try:
        whole = from_json(record["data"], cache_strings="keys")["Event"]
        system = whole["System"]
        fields: dict[str, str] = {}
        _flatten(whole.get("EventData") or whole.get("UserData"), "Data", fields)
        process = _attribute(system, "Execution", "ProcessID")
        return Event(
            offset,
            _attribute(system, "TimeCreated", "SystemTime") or record["timestamp"].split()[0],
            _plain(system.get("Computer")).lower(),
            _plain(system.get("Channel")),
            _attribute(system, "Provider", "Name"),
            int(_plain(system["EventID"])) & 0xFFFF,
            int(process) & 0xFFFFFFFF if process.isdecimal() else None,
            _plain(system.get("Level")),
            _plain(system.get("Keywords")),
            fields,
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _attribute(system: dict[str, Any], element: str, name: str) -> str:
    return _plain(((system.get(element) or {}).get("#attributes") or {}).get(name))


def _plain(value: object) -> str:
    if type(value) is str:
        return value
    if isinstance(value, dict):
        value = value.get("#text")
    if isinstance(value, list):
        return "\n".join(map(_plain, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _flatten(value: object, name: str, fields: dict[str, str]) -> None:
    """Fields go by their innermost name, as Sigma's rules have them. Nameless ones are `Data`."""
    if isinstance(value, dict) and "#text" not in value:
        for key, inner in value.items():
            if type(inner) is str or type(inner) is int:  # nearly all, and spared two calls
                fields[key] = str(inner)
            elif key != "#attributes":
                _flatten(inner, key, fields)
    elif value is not None:
        fields[name] = _plain(value)
