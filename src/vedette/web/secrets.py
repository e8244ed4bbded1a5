"""Withholds passwords, keys and sessions from a request's text, which is then safe to keep.

Each of their characters becomes an asterisk. They are known by their field's name, and stay only
where they are plainly code, since login forms and cookies are injected into like any other field.
A name such as `code` or `sort_key` may hold anything, so its value goes only if it is like a token.
"""

import re
from functools import lru_cache
from string import ascii_letters, digits

from vedette.web.decoding import decoded

_PASSWORDS = "pass|pwd|psw|kennwort|senha|contrase"
_OTHERS = "secret|token|sess|auth|credential|signature|assertion|saml|card|jwt|nonce|csrf|xsrf"
_SHORT = "pw|pin|otp|cvv|cvc|sid|key|code"
# Polars finds the few texts that need a closer look with these.
PASSWORD_IN_URL = rf"(?i)(?:{_PASSWORDS}|[?&_]pw)[a-z0-9_%\]]{{0,20}}="
SECRET_IN_BODY = f"(?i){_PASSWORDS}|{_OTHERS}|{_SHORT}|<methodcall"

# A pattern for Polars alone, as some logs have a token on each line. It stops where a token would,
# so that a payload after or instead of one stays.
_IN_TOKEN = r"(?:[a-z0-9_~/-]|%2[bf]|%3d)"
_TOKEN_NAME = (
    r"(?:token|secret|signature|credential|jwt|sess(?:ion)?_?id|(?:api|access|app|auth)[_-]?key"
    r"|[?&;](?:key|code|sig|sid|auth|session))="
)
NAMES_TOKEN = f"(?i-u){_TOKEN_NAME}"
TOKEN_IN_URL = (
    rf"(?i-u)({_TOKEN_NAME})[a-z0-9_-]{_IN_TOKEN}{{7,}}(?:\.{_IN_TOKEN}+|\+{_IN_TOKEN}{{10,}})*=*"
)

_PASSWORD = (
    rf"(?<!by)(?<!com)(?:{_PASSWORDS})(?!enger|age|ive|port|thr|ion|ed\b)|pw(?<![a-z]pw)(?![a-z])"
)
# These two are matched against a name's words, with a space between them.
_SURE = re.compile(
    rf"{_PASSWORD}|(?:secret(?: ?(?:answer|word|phrase))?|token|credential|signature|assertion|jwt"
    r"|nonce|csrf|xsrf|\b(?:php|j|asp|user)?sess(?:ion)?|auth(?:orization)?|\bsaml ?[a-z]*"
    r"|\b(?:pin|t?otp|cv[vc]|sid)|(?:credit|debit) ?card|\bcard ?(?:number|num|no)"
    r"|(?:api|access|secret|private|app|auth|licen[cs]e|session|signing|encryption) ?key"
    r"|(?:auth[a-z]*|access|verif[a-z]*|security|reset|recovery|otp|pin) ?code"
    r")s?(?: ?(?:id|value|hash|confirm[a-z]*))?$"
)
_POSSIBLE = re.compile(rf"\b(?:{_OTHERS})(?!or(?!iz))|(?:{_SHORT}|secret|token)\b|sess(?:ion)?id")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}|\\x[0-9a-f]{2}")
_IN_NAME, _LONGEST_NAME, _GLANCE = ascii_letters + digits + "_-%\\", 40, 400
_BLANK = r"(?:\s|\\x0[9ad]){0,40}"


def _values(assigned: str, labelled: str) -> re.Pattern[str]:
    """What follows a name, given a character of a value after `=`, and of one after `:`."""
    forms = (
        rf"=((?:{assigned})*)",  # password=x
        rf"%3d((?:(?!%26)(?:{assigned}))*)",  # the same within a parameter
        rf'"{_BLANK}:{_BLANK}(?:"((?:\\x5c(?:\\x5c|.)|[^"])*)|([0-9]+))',  # "password": "x"
        r'(?:\\x5c")?\s?:\s?\\x5c"((?:(?!\\x5c").)*)',  # the same within a string
        r"%22(?::|%3a)(?:\+|%20)?%22((?:%5c%22|(?!%22)[^&])*)",  # or within a parameter
        r'"(?:\\x0d\\x0a[\w-]+:[^\\]*){0,4}(?:\\x0d\\x0a){2}((?:(?!\\x0d\\x0a--).)*)',  # multipart
        r"(?: [^<>]{0,200})?>(?:<!\[cdata\[((?:(?!\]\]>).)*)|([^<]*))",  # <password>x
        r"': ?'((?:\\x5c.|[^'])*)",  # 'password': 'x'
        rf"'?: ?((?:(?!\\x0a)(?:{labelled}))*)",  # password: x
    )
    return re.compile("|".join(forms))


# These are matched against text in lower case, which is several times quicker than ignoring case.
_NAME = re.compile(
    rf"(?:{_PASSWORDS}|{_OTHERS}|{_SHORT})"
    r"""(?=((?:[\w.\[\]-]|%5[bd]){0,40}+)(?:[=%"':>\\]| [^<>]{0,200}>))"""
)
_IN_STRING = r'\\x5c(?:\\x5c|.)|[^"]'
_BY_OPENING = (
    (
        re.compile(rf'{_BLANK}(?:[{{\[]{_BLANK}){{1,9}}"'),
        _values(f"(?!&)(?:{_IN_STRING})", _IN_STRING),
    ),
    (re.compile(rf"{_BLANK}<"), _values("[^&<]", "[^<]")),
    (re.compile(r"[\w.%\[\]$-]+="), _values(r"(?!\\x0a)[^&]", "[^&]")),
    (re.compile(""), _values(r"(?!\\x0a)[^&]", ".")),
)
_IN_URL = re.compile(rf"(?:{_PASSWORD})(?:[\w\]]|%5d){{0,20}}+=([^&]*)")
_TOKEN_SHAPE = re.compile(r"(?!/|.*\.\.)[\w+/.~%-]+=*|[0-9 -]+|-----BEGIN.*")
_IN_CALL = re.compile(r"<(?:string|value)>([^<]+)")  # XML-RPC does not name its arguments
_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_CODE = re.compile(
    r"""['")] ?(?:or|and|\|\|)[ ('"]+[\w'" ]{0,20}(?:=|like )|union(?: all)? select|<script"""
    r"|(?:\.\.[/\\]){2}|(?:sleep|benchmark|alert)\([0-9]|waitfor delay|\$\{jndi:|\(\) \{ "
    r"|<[a-z]{1,10}[ /][^<>]{0,100}\bon[a-z]{3,20} ?="
)
_TOKEN = re.compile(r"(?=[\w+=-]{0,40}[0-9])(?<!%)(?<!%[0-9a-fA-F])[A-Za-z0-9_-]{16,}")
_COOKIE_SYNTAX = re.compile(r"['<`]|\$[({]|\.\.[/\\]|[ +](?:or|and|select)[ +(]|[;|&] ?[a-z]+ ")
_is_login = re.compile("login|remember|logged").search


def is_secret(name: str) -> bool:
    return bool(_SURE.search(_words(name[-4 * _LONGEST_NAME :])) or _is_login(name.lower()))


def _may_be_secret(text: str) -> bool:
    words = _words(text)
    return bool(_SURE.search(words) or _POSSIBLE.search(words) or _is_login(words))


def _words(name: str) -> str:
    return " ".join(_WORD.findall(_ESCAPE.sub(" ", name))).lower()


@lru_cache(maxsize=1024)
def _secrecy(name: str) -> tuple[bool, bool]:
    """Whether a field surely holds a secret, and whether it may."""
    words = _words(name)
    return bool(_SURE.search(words)), bool(_POSSIBLE.search(words))


def url_without_passwords(url: str) -> str:
    return _without(_IN_URL, url)


def body_without_secrets(body: str) -> str:
    if "<methodCall" in body:
        body = _without(_IN_CALL, body)
    lower = body.translate(_LOWER)
    values = next(values for opening, values in _BY_OPENING if opening.match(lower))
    pieces, done, seen = [], 0, 0
    for name in _NAME.finditer(lower):
        if name.start() < seen:
            continue
        before, after = body[max(done, name.start() - _LONGEST_NAME) : name.start()], name.end(1)
        whole_name = before[len(before.rstrip(_IN_NAME)) :] + body[name.start() : after]
        is_sure, is_possible = _secrecy(whole_name)
        if not is_sure:
            glance = values.match(lower, after, after + _GLANCE) if is_possible else None
            if not (glance and _TOKEN_SHAPE.fullmatch(decoded(body[slice(*_span(glance))]))):
                continue
        if value := values.match(lower, after):
            start, seen = _span(value)
            if not _is_code(body[start:seen]):
                pieces += [body[done:start], "*" * (seen - start)]
                done = seen
    return "".join([*pieces, body[done:]])


def _span(match: re.Match[str]) -> tuple[int, int]:
    return match.span(match.lastindex or 0)


def headers_without_secrets(lines: str) -> str | None:
    """Any cookie may be a session, so only those that hold syntax stay, less their tokens."""
    kept = []
    for line in lines.split("\n"):
        name, _, value = line.partition(":")
        if name.lower() == "cookie":
            value = "; ".join(filter(_is_telling, value.strip().split("; ")))
        elif _may_be_secret(name) and not _is_code(value):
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
    if is_secret(name) or _may_be_secret(value):
        return _is_code(value)
    return bool(_COOKIE_SYNTAX.search(decoded(value).lower()))


def _is_code(value: str) -> bool:
    return not value.isalnum() and bool(_CODE.search(decoded(value.replace("+", " ")).lower()))


def _without(pattern: re.Pattern[str], text: str) -> str:
    pieces, done = [], 0
    for match in pattern.finditer(text.translate(_LOWER)):
        start, end = _span(match)
        if not _is_code(text[start:end]):
            pieces += [text[done:start], "*" * (end - start)]
            done = end
    return "".join([*pieces, text[done:]])
