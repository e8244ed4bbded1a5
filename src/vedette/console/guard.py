"""Who may talk to the console, and how much.

A browser sends a host's cookies to all of its ports. So the cookie is not the token, and it holds
only under a random path, which a server on another port never learns and so is never sent it for.
"""

import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES, MOST_ADDRESS_BYTES = 1 << 20, 32 << 10
_COOKIE = "vedette"
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")  # a tunnel has its own port
_PUBLIC = re.compile(r"/static/[a-z]+\.[a-z]+")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Keys:
    """New at each start."""

    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    cookie: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    root: str = field(default_factory=lambda: f"/{secrets.token_hex(8)}", repr=False)


class Guard:
    """Wraps the whole application, so that no answer goes out without the headers."""

    def __init__(self, app: ASGIApp, keys: Keys, locked_page: Response) -> None:
        self._app, self._keys, self._locked_page = app, keys, locked_page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = list(message["headers"])
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if f"{scope['path']}/".startswith(f"{self._keys.root}/"):
            scope["path"] = scope["path"].removeprefix(self._keys.root) or "/"
        request = Request(scope)
        answer = _refusal(request) or self._entry(request) or self._app
        await answer(scope, receive, send_guarded)

    def _entry(self, request: Request) -> Response | None:
        """None lets the request through."""
        path, keys = request.scope["path"], self._keys
        is_api = path.startswith("/api/")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if _PUBLIC.fullmatch(path) or (scheme.lower() == "bearer" and _same(bearer, keys.token)):
            return None
        if request.method == "GET" and _same(request.query_params.get("token", ""), keys.token):
            if is_api:
                return None
            rest = urlencode(
                [each for each in request.query_params.multi_items() if each[0] != "token"]
            )
            response = RedirectResponse(f"{keys.root}{quote(path)}{'?' * bool(rest)}{rest}", 303)
            response.set_cookie(_COOKIE, keys.cookie, path=keys.root, httponly=True, samesite="lax")
            return response
        # Another port may have set a cookie of the same name, so each is tried.
        cookies = request.headers.get("cookie", "").split(";")
        if not any(_same(each.strip(), f"{_COOKIE}={keys.cookie}") for each in cookies):
            reason = "send the token that `vedette serve` printed, as `Authorization: Bearer TOKEN`"
            return _refused(401, reason) if is_api else self._locked_page
        if request.method not in ("GET", "HEAD") and "origin" not in request.headers:
            return _refused(403, "a browser's change must name its origin")
        return None


def _refusal(request: Request) -> Response | None:
    headers, scope = request.headers, request.scope
    host = headers.get("host", "").lower()
    if not _LOOPBACK.fullmatch(host):
        return _refused(400, "the console answers only as 127.0.0.1 or localhost")
    is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (
        is_foreign and headers.get("sec-fetch-dest") != "document"
    ):
        return _refused(403, "another site may not use the console")
    if len(scope["raw_path"]) + len(scope["query_string"]) > MOST_ADDRESS_BYTES:
        return _refused(414, f"an address may have {MOST_ADDRESS_BYTES:,} bytes at most")
    if "transfer-encoding" in headers:
        return _refused(411, "a request with a body must give its Content-Length")
    if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
        return _refused(413, f"a request may have {MOST_BODY_BYTES:,} bytes at most")
    return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refused(status: int, reason: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": reason}, status, headers)
