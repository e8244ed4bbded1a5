"""The objects in a file of JSON, whether in arrays or one after another, in bounded memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

from vedette.readers.lines import MAX_LINE_BYTES
from vedette.readers.opened import Opened

_DECODER = json.JSONDecoder()
_FIRST_KEY = re.compile(r'\{\s*"[^"]{1,64}"')


def objects_in(
    opened: Opened, wrapper: str, chunk_bytes: int
) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each object with its offset and line. An array may be a document's only key, `wrapper`.

    After damage, reading resumes at the next object that begins a line or as the last one began.
    """
    between = re.compile(rf'(?:[\s,\[\]}}]|\xef\xbb\xbf|\{{\s*"{wrapper}"\s*:\s*\[)*+', re.ASCII)
    buffer = memoryview(bytearray(max(chunk_bytes, 2 * MAX_LINE_BYTES)))
    # In Latin-1 a character is a byte, so places in the text are places in the file.
    text, base, at, line, counted, is_last = "", 0, 0, 1, 0, False
    opening, is_lost = "", False
    while not is_last or at < len(text):
        if not is_last and len(text) - at <= MAX_LINE_BYTES:
            size = opened.fill(buffer)
            line, counted = line + text.count("\n", counted, at), 0
            text, base, at = text[at:] + str(buffer[:size], "latin-1"), base + at, 0
            is_last = size < len(buffer)
        if is_lost:
            found = re.compile(rf"(?<=\n)\{{|{opening or '(?!)'}").search(text, at)
            at, is_lost = found.start() if found else len(text), not found
            continue
        if (start := between.match(text, at).end()) > at:  # type: ignore[union-attr]
            at = start
            continue
        if at == len(text):
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = _decoded(text, at)
        except (ValueError, RecursionError):
            opened.tally.skip(1, line, f"line {line:,}: not a valid JSON object")
            opening = opening or _opening(text, at)
            at, is_lost = at + 1, True
            continue
        opening = _opening(text, at) or opening
        yield value, base + at, line
        at = end


def _opening(text: str, at: int) -> str:
    """A pattern for objects with the same first key."""
    return re.escape(found[0]) if (found := _FIRST_KEY.match(text, at)) else ""


def _decoded(text: str, at: int) -> tuple[dict[str, Any], int]:
    if text[at] != "{":
        raise ValueError
    try:  # an error costs as much as the text before it, so try a short piece first
        value, size = _DECODER.raw_decode(piece := text[at : at + 8192])
    except ValueError:
        value, size = _DECODER.raw_decode(piece := text[at : at + MAX_LINE_BYTES])
    if not (piece := piece[:size]).isascii():
        value = json.loads(piece.encode("latin-1").decode(errors="replace"))
    return value, at + size
