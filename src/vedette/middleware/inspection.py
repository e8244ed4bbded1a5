"""Judges one request, whatever interface it came through, and logs what it finds."""

import json
import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vedette.errors import SettingsError
from vedette.learning import web_values
from vedette.learning.model import shipped
from vedette.pretrained import WEB_MODEL
from vedette.web import fields, secrets
from vedette.web.decoding import escaped

REFUSAL = b"The request was refused.\n"
BODY_BYTES = 4096
_TEXT_TYPES = ("form", "json", "xml", "text/", "graphql")
_MOST_HEADER_BYTES, _SHOWN = 1 << 15, 200
_log = logging.getLogger("vedette.middleware")


class Injection(NamedTuple):
    attack: str
    score: float
    place: str
    part: str  # the offending text, less anything secret


class Request(NamedTuple):
    client: str
    method: str
    path: bytes  # decoded or not
    query: bytes
    headers: Iterable[tuple[bytes, bytes]]
    body: bytes


class Inspector:
    """Loads the model at once, so that no request waits for it."""

    def __init__(
        self, refuse: bool, threshold: float | None, body_bytes: int, exempt: Iterable[str]
    ) -> None:
        if body_bytes < 0 or not (threshold is None or 0 < threshold < 1):
            raise SettingsError("threshold must be between 0 and 1, and body_bytes not negative")
        self.refuses, self._body_bytes = refuse, body_bytes
        self._threshold = web_values.SURE if threshold is None else threshold
        self._exempt = [exempt] if isinstance(exempt, str) else list(exempt)
        self._model = shipped(WEB_MODEL)

    def is_exempt(self, path: str) -> bool:
        """A path that climbs out of an exempt folder is not exempt."""
        is_under = any(f"{path}/".startswith(each.rstrip("/") + "/") for each in self._exempt)
        return is_under and ".." not in path

    def wanted_bytes(self, content_type: str) -> int:
        """How much of a body to read ahead. Streams of other types are not held up."""
        is_text = not content_type or any(each in content_type.lower() for each in _TEXT_TYPES)
        return self._body_bytes if is_text else 0

    def __call__(self, request: Request) -> Injection | None:
        found = list(_fields(request))
        verdicts = web_values.verdicts(self._model, [f.value for f in found], self._threshold)
        if not verdicts:
            return None
        worst = max(verdicts, key=lambda verdict: verdict.score)
        field = found[worst.at]
        is_private = field.place == "cookie" or secrets.is_secret(field.name)
        part = "(withheld)" if is_private else _safe(worst.excerpt)
        injection = Injection(worst.attack, round(worst.score, 3), _safe(field.label), part)
        record = {
            "action": "refused" if self.refuses else "logged",
            **injection._asdict(),
            "client": request.client[:_SHOWN],
            "method": request.method[:_SHOWN],
            "path": _safe(escaped(request.path[:_SHOWN])),
        }
        # JSON in ASCII has no control character, so a request cannot forge a line of the log.
        _log.warning("%s", json.dumps(record).replace("\x7f", r"\u007f"))
        return injection


def _safe(text: str) -> str:
    return secrets.without_tokens(secrets.body_without_secrets(text))


def _fields(request: Request) -> Iterator[fields.Field]:
    """Secrets go first, as in a scan: no strong password is then taken for an attack."""
    path, query = (escaped(each[: fields.LONGEST_PART]) for each in (request.path, request.query))
    yield from fields.of_url(path.replace("?", "%3F"))
    yield from fields.of_form(secrets.url_without_passwords(query), "parameter")
    room = _MOST_HEADER_BYTES
    for name, value in request.headers:
        value = value[:room]
        room -= len(value)
        if fields.is_odd_header(text := escaped(value)):
            line = secrets.headers_without_secrets(f"{escaped(name)}: {text}")
            yield from fields.of_headers(line) if line else ()
    if request.body:
        yield from fields.of_body(secrets.body_without_secrets(escaped(request.body)))
