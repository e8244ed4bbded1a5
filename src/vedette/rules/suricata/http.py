"""Cuts one side of an HTTP/1 stream into whole messages."""

import re
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, field, replace

BODY_BYTES, HEAD_BYTES = 100 << 10, 64 << 10
_REQUEST = re.compile(rb"\s*+[A-Za-z_-]{3,20}+[ \t]")
_RESPONSE = re.compile(rb"\s*+HTTP/\d", re.I)
_MAY_START = re.compile(rb"\s*+[A-Za-z_/-]{0,20}")
_EMPTY_LINE = re.compile(rb"\n\r?\n")
_CHUNK_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,15})")
_MOST_UNANSWERED = 512

Place = tuple[int, str, int]  # time, file and offset
Reading = Generator[None, None, None]


@dataclass
class HttpMessage:
    place: Place
    line: bytes  # empty for a body whose head was not seen
    raw_headers: bytes
    headers: dict[bytes, tuple[bytes, bytes]]  # by lower-case name; repeats are joined
    body: bytearray = field(default_factory=bytearray)
    is_told: bool = False

    def header(self, name: bytes) -> bytes:
        return self.headers.get(name, (b"", b""))[1]


def _head(place: Place, head: bytes) -> HttpMessage:
    line, _, raw = head.partition(b"\n")
    headers: dict[bytes, tuple[bytes, bytes]] = {}
    for each in re.sub(rb"\r?\n(?=[ \t]+\S)", b"", raw).split(b"\n"):
        name, colon, value = each.partition(b":")
        name, value = (name.strip(), value.strip()) if colon else (b"", name.strip())
        if (key := name.lower()) in headers and key != b"content-length":
            headers[key] = headers[key][0], headers[key][1] + b", " + value
        elif name or value:
            headers.setdefault(key, (name, value))
    return HttpMessage(place, line.rstrip(b"\r"), raw, headers)


class HttpReader:
    """A message is handed on when it ends, or when its body is as long as rules may see."""

    def __init__(self, is_client: bool, methods: deque[bytes]) -> None:
        self._is_client, self._methods = is_client, methods  # of requests without an answer
        self._waiting = bytearray()
        self._place: Place = 0, "", 0
        self._message: HttpMessage | None = None
        self._done: list[HttpMessage] = []
        self._left = 0  # of the body or chunk
        self._is_tunnel = False
        self._steps = self._read()

    @property
    def held_bytes(self) -> int:
        return len(self._waiting) + (len(self._message.body) if self._message else 0)

    def add(self, data: bytes, place: Place) -> list[HttpMessage]:
        self._waiting += data
        self._place = place
        next(self._steps)
        done, self._done = self._done, []
        return done

    def lose(self, size: int) -> list[HttpMessage]:
        """Step over lost bytes if they lie within a body, or else end the message there."""
        if 0 < size <= self._left:
            self._left -= size
            return self.add(b"", self._place)
        if not self._message and self._starts() and b"\n" in self._waiting:
            self._message = _head(self._place, bytes(self._waiting).lstrip())
        unfinished = [self._message] if self._message and not self._message.is_told else []
        self._message, self._waiting, self._left, self._steps = None, bytearray(), 0, self._read()
        return unfinished

    def _starts(self) -> bool:
        return bool((_REQUEST if self._is_client else _RESPONSE).match(self._waiting))

    def _read(self) -> Reading:
        waiting = self._waiting
        while True:
            if not self._starts():
                if len(waiting) > HEAD_BYTES or not _MAY_START.fullmatch(waiting):
                    if not (self._is_client or self._is_tunnel):
                        self._tell(HttpMessage(self._place, b"", b"", {}, waiting[:BODY_BYTES]))
                    waiting.clear()
                yield
                continue
            place = self._place
            if waiting[:1].isspace():
                waiting[:] = waiting.lstrip()
            while not (end := _EMPTY_LINE.search(waiting, 3)) and len(waiting) < HEAD_BYTES:
                yield
            size = end.end() if end else len(waiting)
            self._message = message = _head(place, bytes(waiting[:size]))
            del waiting[:size]
            yield from self._body(message)
            self._tell(message)
            self._message = None

    def _body(self, message: HttpMessage) -> Reading:
        first, second, *_ = *message.line.split(None, 2), b""
        if self._is_client:
            if len(self._methods) < _MOST_UNANSWERED:
                self._methods.append(first)
            if message.header(b"expect"):
                while not self._waiting:
                    yield
                if not self._methods and self._starts():  # it was refused, so no body comes
                    return
        elif second.startswith(b"1"):
            self._is_tunnel = second == b"101"
            message.is_told = not self._is_tunnel  # the real answer is still to come
            return
        else:
            method = self._methods.popleft() if self._methods else b""
            self._is_tunnel = method == b"CONNECT" and second.startswith(b"2")
            if method == b"HEAD" or self._is_tunnel or second in (b"204", b"304"):
                return
        if b"chunked" in message.header(b"transfer-encoding").lower():
            yield from self._chunks(message)
        elif length := re.search(rb"\d{1,18}", message.header(b"content-length")):
            yield from self._take(message, int(length[0]))
        elif not self._is_client:
            yield from self._take(message, 1 << 62)
        elif first in (b"POST", b"PUT") and not self._starts():
            yield from self._take(message, len(self._waiting))

    def _chunks(self, message: HttpMessage) -> Reading:
        waiting, is_last = self._waiting, False
        while True:
            while (end := waiting.find(b"\n")) < 0 and len(waiting) < HEAD_BYTES:
                yield
            line = bytes(waiting[: end + 1])
            del waiting[: end + 1]
            if end < 0 or (is_last and not line.strip()):
                return
            if is_last:  # a trailer
                for key, header in _head(message.place, b"-\n" + line).headers.items():
                    if len(message.raw_headers) < HEAD_BYTES:
                        message.headers.setdefault(key, header)
                        message.raw_headers += line
            elif size := _CHUNK_SIZE.match(line):
                is_last = not int(size[1], 16)
                yield from self._take(message, int(size[1], 16))
            elif line.strip():
                return

    def _take(self, message: HttpMessage, size: int) -> Reading:
        self._left = size
        while self._left:
            if not self._waiting:
                yield
                continue
            taken = min(self._left, len(self._waiting))
            if not message.is_told:
                message.body += self._waiting[: min(taken, BODY_BYTES - len(message.body))]
            del self._waiting[:taken]
            self._left -= taken
            if len(message.body) == BODY_BYTES:
                self._tell(message)

    def _tell(self, message: HttpMessage) -> None:
        if not message.is_told:
            self._done.append(replace(message))
            message.is_told, message.body = True, bytearray()
