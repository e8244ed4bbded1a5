"""The buffers of what a TLS server says before it encrypts, and of an SSH banner."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from vedette.readers.capture.fingerprints import ja3
from vedette.rules.suricata.buffers import Message

_HANDSHAKE, _SERVER_HELLO, _CERTIFICATES, _VERSIONS = 22, 2, 11, 43
_MOST_BYTES, _MOST_PARTS, _MOST_CERTIFICATES = 64 << 10, 64, 16
_NAME_PARTS = {
    **{bytes([0x55, 4, n]): name for n, name in {3: b"CN", 6: b"C", 7: b"L", 8: b"ST"}.items()},
    **{bytes([0x55, 4, n]): name for n, name in {10: b"O", 11: b"OU", 5: b"serialNumber"}.items()},
    bytes.fromhex("2a864886f70d010901"): b"Email",
    bytes.fromhex("0992268993f22c640119"): b"DC",
}
_BANNER = re.compile(rb"^SSH-([^-\r\n]*)-([^\r\n]*)", re.M)


def banner_buffers(data: bytes) -> Message:
    banner = _BANNER.search(data)
    return {"ssh.proto": [banner[1]], "ssh.software": [banner[2]]} if banner else {}


def server_buffers(stream: bytes) -> tuple[Message, bool]:
    """From the start of a server's stream. Also says whether more of it could add anything."""
    handshake, at = bytearray(), 0
    for _ in range(_MOST_PARTS):
        if stream[at : at + 1] != bytes([_HANDSHAKE]):
            break
        record, at = _sized(stream, at + 3, 2)
        handshake += record
    is_over = at < len(stream) or len(stream) > _MOST_BYTES
    buffers: dict[str, list[bytes]] = {}
    at = 0
    for _ in range(_MOST_PARTS):
        if at + 4 > len(handshake):
            break
        kind, (body, at) = handshake[at], _sized(handshake, at + 1, 3)
        if kind == _SERVER_HELLO and at <= len(handshake):
            buffers |= _hello(body)
        elif kind == _CERTIFICATES and at <= len(handshake):
            return buffers | _certificates(body), False
    return buffers, not is_over


def _sized(data: bytes | bytearray, at: int, width: int) -> tuple[bytes, int]:
    """What follows its own length, and where that ends."""
    end = at + width + int.from_bytes(data[at : at + width])
    return bytes(data[at + width : end]), end


def _hello(body: bytes) -> dict[str, list[bytes]]:
    version, at = body[:2], _sized(body, 34, 1)[1]
    fields = [str(int.from_bytes(each)) for each in (version, body[at : at + 2])]
    extensions, at, kinds = _sized(body, at + 3, 2)[0], 0, []
    while at + 4 <= len(extensions):
        kind, (value, at) = int.from_bytes(extensions[at : at + 2]), _sized(extensions, at + 2, 2)
        kinds.append(str(kind))
        version = value if kind == _VERSIONS else version
    text = ",".join([*fields, "-".join(kinds)])
    return {
        "ja3s.string": [text.encode()],
        "ja3s.hash": [ja3(text).encode()],
        "tls.version": [version],
    }


@lru_cache(maxsize=512)  # a popular server shows the same chain to everyone
def _certificates(body: bytes) -> dict[str, list[bytes]]:
    chain: list[bytes] = []
    at = 3
    while at + 3 < len(body) and len(chain) < _MOST_CERTIFICATES:
        certificate, at = _sized(body, at, 3)
        chain.append(certificate)
    if not chain:
        return {}
    digest = hashlib.sha1(chain[0], usedforsecurity=False).digest()
    buffers = {"tls.certs": chain, "tls.cert_fingerprint": [digest.hex(":").encode()]}
    # By hand, since a strict parser refuses the very certificates that malware makes.
    signed = next(_elements(next(_elements(chain[0]), (0, b""))[1]), (0, b""))[1]
    fields = [value for tag, value in islice(_elements(signed), 6) if tag != 0xA0]
    if len(fields) >= 5:
        buffers["tls.cert_serial"] = [fields[0].hex(":").upper().encode()]
        buffers["tls.cert_issuer"] = [_name(fields[2])]
        buffers["tls.cert_subject"] = [_name(fields[4])]
    return buffers


def _elements(der: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 2 <= len(der):
        tag, size = der[at], der[at + 1]
        value, at = _sized(der, at + 2, size & 0x7F) if size > 0x7F else _sized(der, at + 1, 1)
        yield tag, value


def _name(der: bytes) -> bytes:
    """C=US, O=Example, CN=example.com"""
    return b", ".join(
        b" + ".join(_attribute(pair) for _, pair in _elements(part)) for _, part in _elements(der)
    )


def _attribute(pair: bytes) -> bytes:
    kind, value, *_ = *(value for _, value in islice(_elements(pair), 2)), b"", b""
    return _NAME_PARTS.get(kind, b"OID") + b"=" + value
