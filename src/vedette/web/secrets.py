"""Withholds passwords, keys and sessions from a request's text, which is then safe to keep.

Each of their characters becomes an asterisk. They are known by their field's name, and stay only
where they are plainly code, since login forms and cookies are injected into like any other field.
"""

import re

from vedette.web.decoding import decoded

_PASSWORDS = "pass|pwd|psw|kennwort|senha|contrase"
_OTHERS = "secret|token|sess|auth|credential|signature|assertion|saml|card|jwt|nonce|csrf|xsrf"
_SHORT = "pw|pin|otp|cvv|cvc|sid|key|code"
# Polars finds the few texts that need a closer look with these.
PASSWORD_IN_URL = rf"(?i)(?:{_PASSWORDS}|[?&_]pw)[a-z0-9_%\]]{{0,20}}="
SECRET_IN_BODY = f"(?i){_PASSWORDS}|{_OTHERS}|{_SHORT}|<methodcall"

_PASSWORD = rf"(?:{_PASSWORDS})(?!enger|age|ive|port|thru)|pw(?<![a-z]pw)(?![a-z])"
_SECRET = rf"{_PASSWORD}|(?:{_OTHERS})(?!or(?!iz))|(?:{_SHORT})(?![a-z])"
_BLANK = r"(?:\s|\\x0[9ad]){0,40}"
_VALUES = (
    r"=([^&]*)",  # password=x
    r"%3d((?:(?!%26)[^&])*)",  # the same within a parameter
    rf'"{_BLANK}:{_BLANK}(?:"((?:\\x5c(?:\\x5c|.)|[^"])*)|([0-9]+))',  # "password": "x"
    r'\\x5c"\s?:\s?\\x5c"((?:(?!\\x5c").)*)',  # the same within a string
    r"%22(?::|%3a)(?:\+|%20)?%22((?:%5c%22|(?!%22)[^&])*)",  # or within a parameter
    r'"(?:\\x0d\\x0a[\w-]+:[^\\]*){0,4}(?:\\x0d\\x0a){2}((?:(?!\\x0d\\x0a--).)*)',  # multipart
    r"(?: [^<>]{0,200})?>(?:<!\[cdata\[((?:(?!\]\]>).)*)|([^<]*))",  # <password>x
    r"'?: ?((?:(?!\\x0a).)*)",  # password: x
)
# These are matched against text in lower case, which is several times quicker than ignoring case.
_IN_BODY = re.compile(rf"(?:{_SECRET})(?:[\w.\[\]-]|%5[bd]){{0,40}}+(?:{'|'.join(_VALUES)})")
_IN_URL = re.compile(rf"(?:{_PASSWORD})(?:[\w\]]|%5d){{0,20}}+=([^&]*)")
_IN_CALL = re.compile(r"<(?:string|value)>([^<]+)")  # XML-RPC does not name its arguments
_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_CODE = re.compile(
    r"""['")] ?(?:or|and|\|\|)[ ('"]+[\w'" ]{0,20}(?:=|like )|union(?: all)? select|<script"""
    r"|(?:\.\.[/\\]){2}|(?:sleep|benchmark|alert)\([0-9]|waitfor delay|\$\{jndi:|\(\) \{ "
)
_TOKEN = re.compile(r"(?=[\w+=-]{0,40}[0-9])(?<!%)(?<!%[0-9a-fA-F])[A-Za-z0-9_-]{16,}")
_COOKIE_SYNTAX = re.compile(r"['<`]|\$[({]|\.\.[/\\]|[ +](?:or|and|select)[ +(]|[;|&] ?[a-z]+ ")
_is_secret = re.compile(rf"{_SECRET}|login|remember|logged").search


def is_secret(name: str) -> bool:
    return bool(_is_secret(name.lower()))


def url_without_passwords(url: str) -> str:
    return _without(_IN_URL, url)


def body_without_secrets(body: str) -> str:
    return _without(_IN_BODY, _without(_IN_CALL, body) if "<methodCall" in body else body)


def headers_without_secrets(lines: str) -> str | None:
    """Any cookie may be a session, so only those that hold syntax stay, less their tokens."""
    kept = []
    for line in lines.split("\n"):
        name, _, value = line.partition(":")
        if name.lower() == "cookie":
            value = "; ".join(filter(_is_telling, value.strip().split("; ")))
        elif is_secret(name) and not _is_code(value):
            continue
        if value := value.strip():
            kept.append(f"{name}: {without_tokens(url_without_passwords(value))}")
    return "\n".join(kept) or None


def without_tokens(text: str) -> str:
    return _TOKEN.sub(lambda token: "*" * len(token[0]), text)


def _is_telling(cookie: str) -> bool:
    name, _, value = cookie.partition("=")
    if value.isalnum():
        return False
    if is_secret(name) or is_secret(value):
        return _is_code(value)
    return bool(_COOKIE_SYNTAX.search(decoded(value).lower()))


def _is_code(value: str) -> bool:
    return not value.isalnum() and bool(_CODE.search(decoded(value.replace("+", " ")).lower()))


def _without(pattern: re.Pattern[str], text: str) -> str:
    pieces, done = [], 0
    for match in pattern.finditer(text.translate(_LOWER)):
        start, end = match.span(match.lastindex or 0)
        if not _is_code(text[start:end]):
            pieces += [text[done:start], "*" * (end - start)]
            done = end
    return "".join([*pieces, text[done:]])
