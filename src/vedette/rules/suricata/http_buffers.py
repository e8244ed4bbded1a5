"""The buffers of an HTTP message, normalised as Suricata's defaults have them."""

import re
import zlib
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from vedette.rules.suricata.buffers import Message
from vedette.rules.suricata.http import BODY_BYTES, HttpMessage

_OF_EITHER = {
    b"connection": "http.connection",
    b"content-type": "http.content_type",
    b"content-length": "http.content_len",
}
_OF_A_REQUEST = _OF_EITHER | {
    b"user-agent": "http.user_agent",
    b"referer": "http.referer",
    b"cookie": "http.cookie",
    b"accept": "http.accept",
    b"accept-encoding": "http.accept_enc",
    b"accept-language": "http.accept_lang",
}
_OF_A_RESPONSE = _OF_EITHER | {
    b"server": "http.server",
    b"location": "http.location",
    b"set-cookie": "http.cookie",
}
_TARGET = re.compile(rb"(?:[A-Za-z][\w+.-]*://(?:[^/?#@]*@)?([^/?#]*))?([^?#]*)(.*)", re.S)
_PORT = re.compile(rb":\d*$")
_WIDE_ESCAPE = re.compile(rb"%[uU]([0-9a-fA-F]{4})")
_BOUNDARY = re.compile(rb'boundary\s*+=\s*+"?([^";,\s]+)', re.I)
_MOST_FILES, _MOST_LAYERS, _CHECKSUM_BYTES = 64, 2, 8


def request_buffers(request: HttpMessage) -> Message:
    method, target, protocol = _parts(request.line)
    buffers = _shared(request, _OF_A_REQUEST, b"cookie", "request")
    buffers |= host_buffers(request.header(b"host")) | target_buffers(target)
    buffers |= {"http.method": [method], "http.protocol": [protocol]}
    if body := _unpacked(request):
        buffers["http.request_body"] = [body]
        boundary = _BOUNDARY.search(request.header(b"content-type"))
        buffers["file.data"] = _files(body, boundary[1]) if boundary else [body]
    return buffers


def response_buffers(response: HttpMessage) -> Message:
    buffers: dict[str, list[bytes]] = {}
    if response.line:
        protocol, code, reason, *_ = *response.line.split(None, 2), b"", b""
        buffers = _shared(response, _OF_A_RESPONSE, b"set-cookie", "response")
        buffers |= {
            "http.protocol": [protocol],
            "http.stat_code": [code],
            "http.stat_msg": [reason],
        }
    if body := _unpacked(response):
        buffers["http.response_body"] = buffers["file.data"] = [body]
    return buffers


def target_buffers(target: bytes) -> dict[str, list[bytes]]:
    parts = _TARGET.fullmatch(target)
    assert parts  # every part is optional
    uri = _without_dots(_decoded(parts[2]).replace(b"\\", b"/")) + _decoded(parts[3])
    return {"http.uri.raw": [target], "http.uri": [uri]} | host_buffers(parts[1])


def host_buffers(host: bytes | None) -> dict[str, list[bytes]]:
    if not host:
        return {}
    return {"http.host.raw": [host], "http.host": [_PORT.sub(b"", host).lower()]}


def _parts(line: bytes) -> tuple[bytes, bytes, bytes]:
    method, rest, *_ = *line.split(None, 1), b""
    *target, protocol = rest.rsplit(None, 1) or [b""]
    return (method, target[0], protocol) if target else (method, protocol, b"")


def _shared(
    message: HttpMessage, named: dict[bytes, str], cookie: bytes, role: str
) -> dict[str, list[bytes]]:
    headers = message.headers
    lines = {key: b": ".join(header) for key, header in headers.items()}
    return {named[key]: [headers[key][1]] for key in named.keys() & headers.keys()} | {
        f"http.{role}_line": [message.line],
        f"http.{role}_header": list(lines.values()),
        "http.header": [b"".join(line + b"\r\n" for key, line in lines.items() if key != cookie)],
        "http.header.raw": [message.raw_headers],
        "http.header_names": [
            b"\r\n".join([b"", *(name for name, _ in headers.values()), b"\r\n"])
        ],
        "http.start": [b"\r\n".join([message.line, *lines.values(), b"\r\n"])],
    }


def _decoded(text: bytes) -> bytes:
    return unquote_to_bytes(_WIDE_ESCAPE.sub(_narrowed, text)) if b"%" in text else text


def _narrowed(escape: re.Match[bytes]) -> bytes:
    code = int(escape[1], 16)
    is_full_width = 0xFF01 <= code <= 0xFF5E
    return b"%%%02x" % (code - 0xFEE0 if is_full_width else code if code < 256 else ord("?"))


def _without_dots(path: bytes) -> bytes:
    if b"/." not in path and b"//" not in path and not path.startswith(b"."):
        return path
    kept: list[bytes] = []
    parts = path.split(b"/")
    for part in parts:
        if part == b"..":
            del kept[-1:]
        elif part not in (b"", b"."):
            kept.append(part)
    ends_in_slash = bool(kept) and parts[-1] in (b"", b".", b"..")
    return b"/" * path.startswith(b"/") + b"/".join(kept) + b"/" * ends_in_slash


def _files(body: bytes, boundary: bytes) -> list[bytes]:
    parts = (part.partition(b"\r\n\r\n") for part in body.split(b"--" + boundary))
    files = [data.removesuffix(b"\r\n") for head, _, data in parts if b"filename=" in head.lower()]
    return files[:_MOST_FILES]


def _unpacked(message: HttpMessage) -> bytes:
    body, encoding = bytes(message.body), message.header(b"content-encoding").lower()
    for _ in range(min(encoding.count(b"gzip") + encoding.count(b"deflate"), _MOST_LAYERS)):
        # With a header of either kind, or bare.
        body = _inflated(body, zlib.MAX_WBITS | 32) or _inflated(body, -zlib.MAX_WBITS) or body
    return body


def _inflated(packed: bytes, framing: int) -> bytes:
    """As far as it goes: browsers show a page whose checksum is wrong."""
    inflater, plain = zlib.decompressobj(framing), b""
    with suppress(zlib.error):
        for part in (packed[:-_CHECKSUM_BYTES], packed[-_CHECKSUM_BYTES:]):
            if len(plain) < BODY_BYTES:
                plain += inflater.decompress(part, BODY_BYTES - len(plain))
    return plain
