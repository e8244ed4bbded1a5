"""Turns the pieces of a capture into the messages that rules know, keeping what is unfinished."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator

from vedette.readers.capture.fingerprints import ja3
from vedette.rules.suricata import handshakes
from vedette.rules.suricata.buffers import PAYLOAD, Message, unescaped
from vedette.rules.suricata.http import HttpMessage, HttpReader, Place
from vedette.rules.suricata.http_buffers import request_buffers, response_buffers
from vedette.rules.suricata.mail import mail_buffers
from vedette.rules.suricata.pieces import Piece
from vedette.rules.suricata.rule import Sighting

_MOST_HELD_BYTES, _MOST_CONVERSATIONS = 256 << 20, 1 << 16


class Conversations:
    def __init__(self) -> None:
        self._http: OrderedDict[object, tuple[HttpReader, HttpReader]] = OrderedDict()
        self._unfinished: dict[object, bytes] = {}  # a TLS server's handshake, or a mail
        self._held_bytes = 0
        self.dropped = 0

    def messages(self, piece: Piece) -> Iterator[tuple[Message, Place]]:
        seen, place, service, names = piece.seen, piece.place, piece.service, piece.names
        data = piece.data[piece.repeated :]
        if service == "http":
            yield from self._http_messages(seen, data, place, piece.gap)
        elif names:
            yield from (
                ({**each, PAYLOAD: [data]}, place) for each in named_messages(service, names)
            )
        elif service == "ssh":
            yield {**handshakes.banner_buffers(data), PAYLOAD: [data]}, place
        elif service == "smtp" or piece.is_first or seen.uid in self._unfinished:
            stream = self._unfinished.pop(seen.uid, b"")
            self._held_bytes -= len(stream)
            read = mail_buffers if service == "smtp" else handshakes.server_buffers
            buffers, wants_more = read(stream := stream + data)
            if wants_more and not piece.gap and self._held_bytes < _MOST_HELD_BYTES:
                self._unfinished[seen.uid] = stream
                self._held_bytes += len(stream)
            else:
                yield {**buffers, PAYLOAD: [stream]}, place

    def forget(self, uids: Iterable[object]) -> None:
        for uid in uids:
            self._held_bytes -= len(self._unfinished.pop(uid, b"")) + _held(self._http.pop(uid, ()))

    def _http_messages(
        self, seen: Sighting, data: bytes, place: Place, gap: int
    ) -> Iterator[tuple[Message, Place]]:
        if not (readers := self._http.pop(seen.uid, None)):
            methods: deque[bytes] = deque()
            readers = HttpReader(False, methods), HttpReader(True, methods)
        self._http[seen.uid], reader = readers, readers[seen.from_client]
        self._held_bytes -= reader.held_bytes
        messages = reader.add(data, place) + (reader.lose(gap) if gap else [])
        self._held_bytes += reader.held_bytes
        while self._http and (
            self._held_bytes > _MOST_HELD_BYTES or len(self._http) > _MOST_CONVERSATIONS
        ):
            held = _held(self._http.popitem(last=False)[1])
            self._held_bytes -= held
            self.dropped += held > 0
        for message in messages:
            buffers = (request_buffers if seen.from_client else response_buffers)(message)
            yield {**buffers, PAYLOAD: _as_sent(message, data)}, message.place


def _held(readers: Iterable[HttpReader]) -> int:
    return sum(reader.held_bytes for reader in readers)


def _as_sent(message: HttpMessage, latest: bytes) -> list[bytes]:
    whole = b"%b\r\n%b%b" % (message.line, message.raw_headers, bytes(message.body))
    return [whole, latest] if message.header(b"transfer-encoding") else [whole]


def named_messages(service: str | None, names: bytes) -> list[Message]:
    """From the parsers' lines on DNS questions or a client hello."""
    if service == "tls":
        return [_client_buffers(names)]
    return [{"dns.query": [unescaped(line.partition(b"\t")[0])]} for line in names.splitlines()]


def _client_buffers(line: bytes) -> Message:
    name, text, *_ = *line.rstrip(b"\n").split(b"\t"), b""
    buffers = {"tls.sni": [unescaped(name)]} if name else {}
    if text:
        buffers |= {"ja3.string": [text], "ja3.hash": [ja3(text.decode()).encode()]}
    return buffers
