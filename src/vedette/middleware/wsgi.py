"""The guard for WSGI applications, such as Flask's and Django's."""

import io
from collections.abc import Iterable
from typing import Any
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from vedette.middleware.inspection import BODY_BYTES, REFUSAL, Inspector, Request


class WsgiGuard:
    """Logs injections to the logger `vedette.middleware` and, with `refuse`, answers them 403.

    It looks at the first `body_bytes` of a body, and not at requests under the `exempt` paths.
    The application finds the `Injection`, or None, under `vedette.injection` in its environment.
    """

    def __init__(
        self,
        application: WSGIApplication,
        *,
        refuse: bool = False,
        threshold: float | None = None,
        body_bytes: int = BODY_BYTES,
        exempt: Iterable[str] = (),
    ) -> None:
        self._application = application
        self._inspect = Inspector(refuse, threshold, body_bytes, exempt)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path, found = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", ""), None
        if not self._inspect.is_exempt(path):
            headers = (
                (_raw(name[5:].replace("_", "-")), _raw(value))
                for name, value in environ.items()
                if name.startswith("HTTP_")
            )
            client, method = environ.get("REMOTE_ADDR", ""), environ.get("REQUEST_METHOD", "")
            query, body = _raw(environ.get("QUERY_STRING", "")), self._start_of_body(environ)
            found = self._inspect(Request(client, method, _raw(path), query, headers, body))
        environ["vedette.injection"] = found
        if found and self._inspect.refuses:
            length = str(len(REFUSAL))
            start_response(
                "403 Forbidden", [("Content-Type", "text/plain"), ("Content-Length", length)]
            )
            return [REFUSAL]
        return self._application(environ, start_response)

    def _start_of_body(self, environ: WSGIEnvironment) -> bytes:
        """Reading past the declared length would wait for ever, unless the server ends it."""
        declared = environ.get("CONTENT_LENGTH") or ""
        length = int(declared) if declared.isdecimal() and len(declared) < 20 else None
        wanted = self._inspect.wanted_bytes(environ.get("CONTENT_TYPE") or "")
        if length is not None or not environ.get("wsgi.input_terminated"):
            wanted = min(wanted, length or 0)
        start, stream = b"", environ["wsgi.input"]
        while len(start) < wanted and (piece := stream.read(wanted - len(start))):
            start += piece
        if start:
            rest = None if length is None else length - len(start)
            environ["wsgi.input"] = io.BufferedReader(_Rewound(start, stream, rest))
        return start


class _Rewound(io.RawIOBase):
    """What was read ahead, then the `rest` of the server's stream."""

    def __init__(self, start: bytes, stream: InputStream, rest: int | None) -> None:
        self._start, self._stream, self._rest = io.BytesIO(start), stream, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (size := self._start.readinto(buffer)) or self._rest == 0:
            return size
        piece = self._stream.read(min(len(buffer), self._rest or len(buffer)))
        buffer[: len(piece)] = piece
        if self._rest:
            self._rest -= len(piece)
        return len(piece)


def _raw(text: str) -> bytes:
    return text.encode("latin-1", "replace")
