"""The parts of a message that a rule can name, and what it can do to one before looking."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

PAYLOAD = "pkt_data"
Message = Mapping[str, Sequence[bytes]]  # a buffer may be there several times, or not at all

_FROM_CLIENT = """http.uri http.uri.raw http.method http.request_line http.request_body http.host
http.host.raw http.user_agent http.referer http.accept http.accept_enc http.accept_lang
http.request_header dns.query tls.sni ja3.hash ja3.string""".split()
_FROM_SERVER = """http.stat_code http.stat_msg http.response_line http.response_body http.server
http.location http.response_header ja3s.hash ja3s.string tls.version""".split()
_FROM_EITHER = """http.header http.header.raw http.header_names http.cookie http.start http.protocol
http.connection http.content_type http.content_len file.data tls.certs tls.cert_subject
tls.cert_issuer tls.cert_serial tls.cert_fingerprint ssh.proto ssh.software""".split()
# Whether the client sends each buffer, the server, or either.
SENDERS = {
    **dict.fromkeys(_FROM_CLIENT, (True,)),
    **dict.fromkeys(_FROM_SERVER, (False,)),
    **dict.fromkeys((*_FROM_EITHER, PAYLOAD), (True, False)),
}
# The older spellings that follow their content, where the others come before it.
MODIFIERS = {
    **{
        f"http_{name}": f"http.{name}"
        for name in "uri method header cookie user_agent host stat_code stat_msg".split()
    },
    **{f"http_raw_{name}": f"http.{name}.raw" for name in ("uri", "header", "host")},
    "http_raw_cookie": "http.cookie",
    "http_client_body": "http.request_body",
    "http_server_body": "http.response_body",
}
STICKY = {
    spelling: name
    for name in SENDERS.keys() - {"tls.version"}
    for spelling in (name, name.replace(".", "_"))
    if spelling not in MODIFIERS
} | {"raw_data": PAYLOAD, "dns.query.name": "dns.query", "dns.queries.rrname": "dns.query"}
REPEATED = ("dns.query", "http.request_header", "http.response_header", "tls.certs", "file.data")
_ESCAPED = re.compile(rb"\\x([0-9a-fA-F]{2})")
_SERVICES = {"file": ("http", "smtp"), "ja3": ("tls",), "ja3s": ("tls",)}

TRANSFORMS: dict[str, Callable[[bytes], bytes]] = {
    "dotprefix": lambda data: b"." + data,
    "to_lowercase": bytes.lower,
    "to_uppercase": bytes.upper,
    "strip_whitespace": lambda data: b"".join(data.split()),
    "compress_whitespace": lambda data: re.sub(rb"(\s)\s+", rb"\1", data),
    "url_decode": lambda data: unquote_to_bytes(data.replace(b"+", b" ")),
    "header_lowercase": lambda data: re.sub(rb"(?m)^[^:\n]*", lambda name: name[0].lower(), data),
    "strip_pseudo_headers": lambda data: re.sub(rb"(?m)^:.*\n?", b"", data),
    "to_md5": lambda data: hashlib.md5(data, usedforsecurity=False).digest(),
    "to_sha1": lambda data: hashlib.sha1(data, usedforsecurity=False).digest(),
    "to_sha256": lambda data: hashlib.sha256(data).digest(),
}


def unescaped(text: bytes) -> bytes:
    """Readers and Zeek write a byte that is not printable as \\xNN."""
    return _ESCAPED.sub(lambda escape: bytes([int(escape[1], 16)]), text) if b"\\" in text else text


class Buffer(NamedTuple):
    name: str
    transforms: tuple[str, ...] = ()
    mention: int = 0  # each mention of a repeated buffer may be met by another of its values

    @property
    def services(self) -> tuple[str, ...]:
        family = self.name.partition(".")[0]
        return _SERVICES.get(family, (family,))

    def values(self, message: Message) -> Sequence[bytes]:
        values = message.get(self.name, ())
        return list(map(self.transformed, values)) if self.transforms else values

    def transformed(self, value: bytes) -> bytes:
        for name in self.transforms:
            value = TRANSFORMS[name](value)
        return value
