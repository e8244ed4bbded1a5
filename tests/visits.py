"""A synthetic access log in the combined format."""

from datetime import UTC, datetime
from urllib.parse import quote_plus

from sites import BROWSER

from vedette.demo.traffic import START

VISITOR, ATTACKER = "198.51.100.7", "203.0.113.9"


def line(time=0, target="/", status=200, size=512, src=ATTACKER, method="GET", **headers):
    when = datetime.fromtimestamp(START + time, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
    referrer, agent = headers.get("referrer", "-"), headers.get("agent", BROWSER)
    request = f'"{method} {target} HTTP/1.1" {status} {size}'
    return f'{src} - - [{when}] {request} "{referrer}" "{agent}"\n'


def asking(value, **more):
    return line(target=f"/find?q={quote_plus(value)}", **more)


def post(body, content_type="application/x-www-form-urlencoded", path="/form", headers=""):
    head = f"POST {path} HTTP/1.1\r\nHost: shop.example\r\nContent-Type: {content_type}\r\n"
    return f"{head}{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()
