"""The guard for ASGI applications, such as FastAPI's and Starlette's."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from vedette.middleware.inspection import BODY_BYTES, REFUSAL, Inspector, Request

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]


class AsgiGuard:
    """As `WsgiGuard`, with `vedette.injection` in the scope. Of a WebSocket it sees the opening."""

    def __init__(
        self,
        app: Application,
        *,
        refuse: bool = False,
        threshold: float | None = None,
        body_bytes: int = BODY_BYTES,
        exempt: Iterable[str] = (),
    ) -> None:
        self._app = app
        self._inspect = Inspector(refuse, threshold, body_bytes, exempt)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        held: deque[Message] = deque()
        found = None
        if not self._inspect.is_exempt(scope["path"]):
            headers = scope["headers"] = list(scope["headers"])
            content_type = next((v for name, v in headers if name == b"content-type"), b"")
            wanted = self._inspect.wanted_bytes(content_type.decode("latin-1"))
            body = await _read_ahead(receive, held, wanted) if scope["type"] == "http" else b""
            client, method = (scope.get("client") or [""])[0], scope.get("method", "GET")
            path, query = scope["path"].encode(errors="replace"), scope.get("query_string", b"")
            found = self._inspect(Request(client, method, path, query, headers, body))
        scope["vedette.injection"] = found
        if found and self._inspect.refuses:
            return await _refuse(scope, send)

        async def replay() -> Message:
            return held.popleft() if held else await receive()

        return await self._app(scope, replay, send)


async def _read_ahead(receive: Receive, held: deque[Message], wanted: int) -> bytes:
    body = b""
    while len(body) < wanted and len(held) < wanted:  # empty messages count too
        held.append(message := await receive())
        body += message.get("body", b"")[: wanted - len(body)]
        if not message.get("more_body"):
            break
    return body


async def _refuse(scope: Message, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})  # before it is accepted, this becomes a 403
        return
    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(REFUSAL))]
    await send({"type": "http.response.start", "status": 403, "headers": headers})
    await send({"type": "http.response.body", "body": REFUSAL})
