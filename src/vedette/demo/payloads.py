"""Builds the protocol messages that synthetic hosts exchange."""

import struct

from vedette.demo.packets import mac_of, packed

_BEFORE_NAME = {2: 0, 5: 0, 12: 0, 15: 2, 33: 6}  # bytes, in the DNS records that hold a name


def sized(data: bytes, width: int) -> bytes:
    return len(data).to_bytes(width) + data


def _dns_name(name: str) -> bytes:
    return b"".join(sized(label.encode("latin-1"), 1) for label in name.split(".")) + b"\0"


def _dns_data(kind: int, answer: str) -> bytes:
    if kind in (1, 28):
        return packed(answer)
    if kind in _BEFORE_NAME:
        return bytes(_BEFORE_NAME[kind]) + _dns_name(answer)
    data = answer.encode("latin-1")
    texts = (sized(data[at : at + 255], 1) for at in range(0, len(data), 255))
    return b"".join(texts) if kind == 16 else data


def dns(
    name: str, number: int = 1, answer: str | None = None, kind: int = 1, code: int | None = None
) -> bytes:
    """A query for a record of this type or, with an `answer` or a response `code`, its response."""
    question = _dns_name(name) + struct.pack(">HH", kind, 1)
    if answer is None:
        flags = 0x0100 if code is None else 0x8180 | code
        return struct.pack(">6H", number, flags, 1, 0, 0, 0) + question
    record = struct.pack(">HHHI", 0xC00C, kind, 1, 300) + sized(_dns_data(kind, answer), 2)
    return struct.pack(">6H", number, 0x8180 | (code or 0), 1, 1, 0, 0) + question + record


def dhcp_request(address: str, host_name: str) -> bytes:
    fixed = b"\1\1\6\0".ljust(28, b"\0") + mac_of(address).ljust(208, b"\0") + b"\x63\x82\x53\x63"
    name = b"\x0c" + sized(host_name.encode(), 1)
    return fixed + b"\x35\1\3" + b"\x32" + sized(packed(address), 1) + name + b"\xff"


def http_request(host: str, path: str, headers: str = "") -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: demo/1.0\r\n{headers}\r\n".encode()


def http_response(body: bytes, status: str = "200 OK") -> bytes:
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def tls_record(kind: int, content: bytes) -> bytes:
    return bytes([kind, 3, 3]) + sized(content, 2)


def _hello(kind: int, choices: bytes, extensions: dict[int, bytes]) -> bytes:
    listed = b"".join(number.to_bytes(2) + sized(body, 2) for number, body in extensions.items())
    return tls_record(
        22, bytes([kind]) + sized(b"\3\3" + bytes(33) + choices + sized(listed, 2), 3)
    )


def client_hello(
    server_name: str,
    ciphers: bytes = b"\x13\x01\x13\x02\xc0\x2b",
    extensions: dict[int, bytes] | None = None,
) -> bytes:
    usual = {10: sized(b"\0\x1d", 2), 13: sized(b"\4\3", 2), 43: sized(b"\3\4\3\3", 1)}
    name = sized(b"\0" + sized(server_name.encode(), 2), 2)
    return _hello(1, sized(ciphers, 2) + b"\1\0", {0: name} | (extensions or usual))


def server_hello() -> bytes:
    return _hello(2, b"\x13\x01\0", {43: b"\3\4"})


def ssh_packet(kind: int, size: int) -> bytes:
    """One of the packets before encryption starts, with nothing in it."""
    return sized(bytes([4, kind]) + bytes(size - 6), 4)
