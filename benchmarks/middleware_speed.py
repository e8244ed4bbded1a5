"""Time what the middleware adds to synthetic requests: `python benchmarks/middleware_speed.py`."""

import asyncio
import io
import json
import logging
from statistics import quantiles
from time import perf_counter

from timing import table

from vedette.middleware import AsgiGuard, WsgiGuard

RUNS = 1000
HEADERS = {
    "host": "shop.example",
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)"
    " Chrome/126.0.0.0 Safari/537.36",
    "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8",
    "accept-language": "en-GB,en;q=0.9",
    "referer": "https://shop.example/items?page=2",
    "cookie": "sessionid=4f9c2d7e8a1b4c6d9e0f1a2b3c4d5e6f; theme=dark; _ga=GA1.2.1234567.7654321",
}
PROSE = "I'd like to change my order, since the parcel hasn't come yet (it was due on Monday). "
ORDER = {"note": PROSE, "lines": [{"item": f"SKU-{n}", "amount": n} for n in range(28)]}
REQUESTS = {
    "A page": ("page=2&sort=newest", b""),
    "A search with an apostrophe": ("q=men%27s+shoes", b""),
    "An injection, logged": ("id=1%27+or+1%3D1--", b""),
    "1 kB of JSON": ("", json.dumps(ORDER).encode()),
    "100 kB of prose": ("", json.dumps({"text": PROSE * 1200}).encode()),
}


def wsgi_seconds(query: str, body: bytes) -> list[float]:
    guard, seconds = WsgiGuard(lambda environ, start: []), []
    fixed = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in HEADERS.items()}
    fixed |= {"PATH_INFO": "/shop/items", "QUERY_STRING": query, "CONTENT_LENGTH": str(len(body))}
    for _ in range(RUNS):
        environ, start = fixed | {"wsgi.input": io.BytesIO(body)}, perf_counter()
        guard(environ, None)
        seconds.append(perf_counter() - start)
    return seconds


async def asgi_seconds(query: str, body: bytes) -> list[float]:
    async def app(*_):
        pass

    async def receive():
        return {"type": "http.request", "body": body}

    guard, seconds = AsgiGuard(app), []
    headers = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
    scope = {"type": "http", "path": "/shop/items", "query_string": query.encode()}
    for _ in range(RUNS):
        start = perf_counter()
        await guard(scope | {"headers": headers}, receive, app)
        seconds.append(perf_counter() - start)
    return seconds


def main() -> None:
    logging.basicConfig(stream=io.StringIO())
    rows = [["Request", "WSGI, median", "95th percentile", "ASGI, median", "95th percentile"]]
    for name, request in REQUESTS.items():
        timings = wsgi_seconds(*request), asyncio.run(asgi_seconds(*request))
        cuts = (quantiles(seconds, n=20)[at] for seconds in timings for at in (9, 18))
        rows.append([name, *(f"{cut * 1000:.2f} ms" for cut in cuts)])
    print(table(rows))


if __name__ == "__main__":
    main()
