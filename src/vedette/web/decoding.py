"""Undoes the layers of encoding in which a value reaches an application."""

import html
import re
import unicodedata
from urllib.parse import unquote

_ROUNDS = 4  # a server, a framework and an application decode once each; this is one more
_BYTE = re.compile(r"\\x([0-9a-fA-F]{2})")
_WIDE = re.compile(r"[%\\]u([0-9a-fA-F]{4})")
# Overlong UTF-8, which old servers take for ASCII: %c0%ae is a dot.
_OVERLONG = re.compile(r"(?:%e0%8([01])|%c([01]))%([0-9a-f]{2})", re.I)
# A name needs its semicolon, or "&copy=1" in a URL would turn into a sign.
_ENTITY = re.compile(r"&(?:#(x?)0*([0-9a-f]{1,6});?|[a-z]{2,8};)", re.I)
_ESCAPES = {byte: f"\\x{byte:02x}" for byte in range(256) if not 32 <= byte < 127 or byte == 92}


def escaped(raw: bytes) -> str:
    """Bytes as the event tables hold them."""
    return raw.decode("latin-1").translate(_ESCAPES)


def decoded(text: str) -> str:
    r"""Percent signs, `%u`, `\x`, `\u`, HTML entities and full-width look-alikes, repeatedly."""
    for _ in range(_ROUNDS):
        before = text
        if "\\x" in text:
            text = _BYTE.sub(r"%\1", text)
        if "%u" in text or "\\u" in text:
            text = _WIDE.sub(_wide, text)
        if "%" in text:
            text = unquote(_OVERLONG.sub(_overlong, text))
        if "&" in text:
            text = _ENTITY.sub(_entity, text)
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
        if text == before:
            break
    return text


def _wide(match: re.Match[str]) -> str:
    code = int(match[1], 16)
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)


def _overlong(match: re.Match[str]) -> str:
    return f"%{int(match[1] or match[2]) << 6 | int(match[3], 16) & 63:02x}"


def _entity(match: re.Match[str]) -> str:
    return html.unescape(
        f"&#{match[1]}{match[2]}{';' * match[0].endswith(';')}" if match[2] else match[0]
    )
