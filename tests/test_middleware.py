"""Both guards, in front of an application that echoes the body, on real servers on loopback."""

import asyncio
import json
import socket
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import quote_plus
from wsgiref.simple_server import make_server

import pytest
import uvicorn

from vedette.errors import SettingsError
from vedette.middleware import AsgiGuard, WsgiGuard

ATTACK = quote_plus("1' union select user, hash from accounts-- -")


def wsgi_echo(environ, start_response):
    stream, length = environ["wsgi.input"], int(environ.get("CONTENT_LENGTH") or 0)
    first = stream.readline(min(length, 10))
    start_response("200 OK", [])
    return [first, stream.read(length - len(first))]


async def asgi_echo(scope, receive, send):
    body, message = b"", {"more_body": True}
    while message.get("more_body"):
        message = await receive()
        body += message["body"]
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})


@contextmanager
def wsgi_server(**options):
    with make_server("127.0.0.1", 0, WsgiGuard(wsgi_echo, **options)) as server:
        (thread := threading.Thread(target=server.serve_forever, args=[0.01])).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def asgi_server(**options):
    config = uvicorn.Config(AsgiGuard(asgi_echo, **options), lifespan="off", log_config=None)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(params=[wsgi_server, asgi_server])
def server(request):
    return request.param


def ask(port, target="/", body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("POST" if body else "GET", target, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def logged(caplog):
    return [each.getMessage() for each in caplog.records if each.name == "vedette.middleware"]


def test_it_logs_by_default_and_the_body_arrives_whole(server, caplog):
    body = f"id={ATTACK}&rest=".encode() + bytes(range(256)) * 2000
    with server() as port:
        assert ask(port, "/shop", body) == (200, body)
        assert ask(port, "/find?q=it%27s+fine") == (200, b"")
    (record,) = map(json.loads, logged(caplog))
    assert (record["action"], record["attack"]) == ("logged", "SQL injection")
    assert (record["client"], record["place"]) == ("127.0.0.1", "body field id")


def test_it_refuses_when_asked_but_not_under_exempt_paths_or_beyond_its_bound(server):
    with server(refuse=True, exempt=["/forum"], body_bytes=100) as port:
        assert ask(port, f"/?id={ATTACK}")[0] == 403
        assert ask(port, body=f"id={ATTACK}")[0] == 403
        assert ask(port, Referer="<script>alert(1)</script>")[0] == 403
        assert ask(port, f"/forum/new?id={ATTACK}")[0] == 200
        assert ask(port, f"/forums?id={ATTACK}")[0] == 403
        assert ask(port, f"/forum/%2e%2e/a?id={ATTACK}")[0] == 403
        assert ask(port, body=f"a={'b' * 100}&id={ATTACK}")[0] == 200
        assert ask(port, body="user=a&password=" + quote_plus("';|<x>`id`--"))[0] == 200


def test_no_secret_or_control_character_is_logged(server, caplog):
    with server() as port:
        ask(port, f"/a%0d%0a%1b?token=hunter2&id={ATTACK}%0a%1b%7f%c2%9b", Cookie="sid=hunter2")
        ask(port, body=f"password=hunter2{ATTACK}")
        ask(port, Cookie=f"sid=hunter2{ATTACK}")
        ask(port, body='{"password": "hunter2", broken <script>alert(1)</script><script>alert(2)')
    assert len(logged(caplog)) >= 3
    assert all(text.isprintable() and "hunter2" not in text for text in logged(caplog))


def test_a_body_in_chunks_is_judged_as_one_and_passed_on(caplog):
    chunks = [b"id=", ATTACK[:9].encode(), ATTACK[9:].encode()]
    with asgi_server() as port:
        assert ask(port, body=iter(chunks)) == (200, b"".join(chunks))
    assert len(logged(caplog)) == 1


def test_other_events_pass_and_a_websocket_can_be_refused():
    seen = []

    async def note(message, *_):
        seen.append(message["type"])

    guard = AsgiGuard(note, refuse=True)
    asyncio.run(guard({"type": "lifespan"}, None, note))
    opening = {"type": "websocket", "path": "/", "headers": [], "query_string": ATTACK.encode()}
    asyncio.run(guard(opening, None, note))
    assert seen == ["lifespan", "websocket.close"]


def test_senseless_options_are_refused():
    with pytest.raises(SettingsError):
        WsgiGuard(wsgi_echo, threshold=90)


def test_a_field_that_only_sounds_secret_is_judged_and_shown(caplog):
    with wsgi_server() as port:
        ask(port, body="country_code=" + quote_plus("<img src=x onerror=prompt(1)>"))
    assert "onerror" in json.loads(logged(caplog)[0])["part"]
