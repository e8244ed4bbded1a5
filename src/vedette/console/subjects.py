"""What pages work out about their subject: parties, a search, an event's fields, activity."""

import json
from contextlib import suppress
from datetime import timedelta

import polars as pl

from vedette.case.behind import Behind
from vedette.case.profiles import Profile
from vedette.case.query import term
from vedette.case.search import Event
from vedette.outputs.pages import charts
from vedette.results import Incident

_FEW = 4  # of a finding's sources or targets; more are a crowd
_ACCOUNT_KEYS = ("user", "entered_as", "accounts", "by")
_NARROWING = ("src", "dst", "dst_port", "host", "user")


def parties(incident: Incident) -> tuple[list[str], list[str]]:
    """Its hosts and its accounts, those of the worst findings first."""
    hosts: list[str] = []
    accounts: list[str] = []
    for finding in sorted(incident.findings, key=lambda each: -each.severity.rank):
        for side in (finding.sources, finding.targets):
            hosts += side if len(side) <= _FEW else []
        for named in (finding.evidence.get(key) for key in _ACCOUNT_KEYS):
            names = named if isinstance(named, list) else [named]
            # Linking adds the place to a local account's name; events have the name alone.
            places = [f"@{target}" for target in finding.targets[:1]] or [""]
            accounts += [each.removesuffix(places[0]) for each in names if isinstance(each, str)]
    users = dict.fromkeys(filter(None, accounts))
    return [each for each in dict.fromkeys(hosts) if each and each not in users], [*users]


def search_around(behind: Behind, table: str) -> str:
    """A search for a finding's events by what they share. It may find their neighbours too."""
    rows = behind.rows[table]
    shared = [n for n in _NARROWING if n in rows and rows[n].n_unique() == 1 and rows[n].count()]
    since, until = rows["time"][0], rows["time"][-1] + timedelta(seconds=1)
    terms = [term(name, rows[name][0]) for name in shared if len(str(rows[name][0])) < 200]
    times = f"since:{since:%Y-%m-%dT%H:%M:%S} until:{until:%Y-%m-%dT%H:%M:%S}"
    return " ".join([f"table:{table}", *terms, times])


def own_fields(event: Event) -> list[tuple[str, str]]:
    """Those of a Windows or cloud event, which are kept as a JSON object, or else that text."""
    if not (written := event.fields.get("fields")):
        return []
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(written), dict):
            return [(n, v if isinstance(v, str) else json.dumps(v)) for n, v in fields.items()]
    return [("fields", written)]


def activity(profile: Profile) -> charts.Plot | None:
    if not (counted := profile.activity):
        return None
    start, counts = counted.start.timestamp(), counted.counts
    times = [start + counted.step_seconds * (at + 0.5) for at in range(len(counts))]
    rows = pl.DataFrame({"time": times, "value": counts, "group": "events"})
    return charts.bars("Events", rows, {"events": "main"}, step=counted.step_seconds)
