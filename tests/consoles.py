"""A console on a free port of loopback, and a case in which every text is hostile."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from vedette.case import folder as cases
from vedette.case.account import Account
from vedette.console.serving import Console
from vedette.events.store import EventStore
from vedette.events.tables import SCHEMAS, conform
from vedette.readers.digests import Digests
from vedette.results import Finding, Incident, Input, PassedOver, Provenance, Suppressed, Used

START = datetime(2024, 5, 1, 10, tzinfo=UTC)
# Whatever of this a page took for markup would make an element or attribute called `planted`.
HOSTILE = (
    "javascript:planted()//\"' planted=1 ></title></textarea></text></svg></style></script>"
    "<planted><img src=x onerror=planted()>{{7*7}}\u202e\x1b[2J\x00\r\nx: ../%2e?a=b&c#\\"
)


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


@contextmanager
def running(case):
    console = Console(case, 0)
    thread = threading.Thread(target=console.run)
    thread.start()
    try:
        yield console
    finally:
        console.stop()
        thread.join()


def ask(console, path, method="GET", body=None, **headers):
    """With the token, unless `Authorization` is given. A header of None is left out."""
    headers = {
        "Authorization": f"Bearer {console.token}",
        "Content_Type": "application/json",
    } | headers
    headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
    body = json.dumps(body) if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection(console.url.removeprefix("http://"))) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def finding(id="f1", **changes):
    fields = {
        **{"id": id, "kind": "novel", "detector": "novel", "severity": "medium", "tactic": ""},
        **{"title": "A title", "reason": "A reason.", "techniques": [], "records": []},
        **{"sources": ["10.0.0.1"], "targets": ["10.0.0.2"], "start": START},
        **{"end": START + timedelta(minutes=1), "evidence": {"source_count": 1, "target_count": 1}},
    }
    return Finding(**fields | changes)


def incident(findings, id="i1", **changes):
    fields = {"id": id, "title": findings[0].title, "advice": "Look.", "host_names": {}}
    fields |= {"severity": findings[0].severity, "start": START, "end": findings[0].end}
    return Incident(**fields | changes, findings=findings)


def events_of(text):
    """Three rows of each table, with this in every column of text."""

    def value(kind):
        plain = {pl.String: text, pl.Boolean: True}
        return (
            [text]
            if kind == pl.List(pl.String)
            else plain.get(kind, 1 if kind.is_numeric() else None)
        )

    times = [START + timedelta(seconds=10 * n) for n in range(3)]
    return {
        table: conform(
            table,
            pl.DataFrame([{n: value(k) for n, k in schema.items()} | {"time": t} for t in times]),
        )
        for table, schema in SCHEMAS.items()
    }


def write_hostile_case(folder, card):
    text = HOSTILE
    lists = dict.fromkeys(("accounts", "users", "entered", "reached", "signs"), (text,))
    evidence = {
        "source_count": 1,
        "target_count": 1,
        text: {text: [text]},
        "rule_id": text,
        **lists,
    }
    told = {"title": text, "reason": text, "tactic": text, "techniques": [text, "T1046"]}
    told |= {"sources": [text], "targets": [text], "records": [{"file": text, "offset": 1}]}
    driver = {"name": text, "words": text, "value": text, "typical": text, "weight": 1.0}
    extras = [
        {"samples": [{text: text}]},
        {"features": [driver]},
        {"departures": [{"measure": text, "value": 9, "usual": 1}]},
    ]
    findings = [
        finding(f"f{n}", kind=text, detector=text, evidence=evidence | extra, **told)
        for n, extra in enumerate(extras)
    ]
    told["targets"] = [f"{text}2"]
    findings.append(finding("f3", evidence=evidence, **told))
    named = {"advice": text, "stages": [text] * 4, "host_names": {text: text}}
    card = card | dict.fromkeys(("name", "description", "preprocessing", "weaknesses"), text)
    card |= {"measured": {text: [{text: text}], "a": {text: 1}}, "classes": [text, text]}
    used = Used(path=text, summary=text, card=card)
    provenance = Provenance(
        **{"time": START, "versions": {text: text}, "settings": {text: text}},
        **{"changed_settings": [text], "models": [used], "baseline": used},
        **{"rules": [used], "intel": [used]},
    )
    with cases.opened(folder, to_write=True) as case:
        store, digests = EventStore(1 << 20, case.events_folder), Digests(())
        for table, rows in events_of(text).items():
            store.add(table, rows)
        read = Input(path=text, format=text, records=1, problem=text, bytes=0, sha256=digests.whole)
        case.add(store, [read], {text: digests})
        case.record([incident(findings, **named)])
        case.keep(
            Account(
                passed_over=[PassedOver(path=text, reason=text)],
                notes=[text],
                suppressed=[Suppressed(reason=text, findings=1)],
                provenance=provenance,
            )
        )
