"""Sigma rules and events, for tests."""

import json

import polars as pl
import yaml

from vedette.demo.traffic import START
from vedette.events.tables import SCHEMAS, TIME, Table, conform
from vedette.rules.files import RuleFile
from vedette.rules.sigma.compiling import compiled
from vedette.rules.sigma.matching import hits

PROCESSES = {"product": "windows", "category": "process_creation"}
APPLICATION = {"product": "windows", "service": "application"}


def rule(selection, name="rule", logsource=APPLICATION, level="high", detection=None, **more):
    detection = {"selection": selection, "condition": "selection"} | (detection or {})
    about = {"title": name.title(), "name": name, "level": level, "logsource": logsource}
    return about | {"detection": detection} | more


def correlation(kind, rules, name="together", timespan="60s", **more):
    stated = {"type": kind, "rules": rules, "timespan": timespan, "group-by": ["User"]} | more
    return {"title": name.title(), "name": name, "level": "high", "correlation": stated}


def text_of(*documents):
    return "---\n".join(
        each if isinstance(each, str) else yaml.dump(each, Dumper=yaml.CSafeDumper, sort_keys=False)
        for each in documents
    )


def loaded(*documents, **placeholders):
    return compiled([RuleFile("rules.yml", text_of(*documents).encode())], placeholders)


def application_log(events):
    """Each event is its fields, and may have the seconds `at` which it came."""
    rows = [
        {
            "time": int(START + each.get("at", 0)) * 10**9,
            "offset": n,
            "fields": json.dumps(
                {key: str(value) for key, value in each.items() if key != "at"},
                ensure_ascii=False,
                separators=(",", ":"),
            ),
        }
        for n, each in enumerate(events)
    ]
    same = {"host": "ws-01", "channel": "Application", "file": "log", "event_id": 1, "repeats": 1}
    log = pl.DataFrame([each | same for each in rows]).cast({"time": TIME})
    empty = {table: schema.to_frame().lazy() for table, schema in SCHEMAS.items()}
    return empty | {Table.LOG: conform(Table.LOG, log).lazy()}


def matched(document, events, **placeholders):
    """The numbers of the events that the rule matches."""
    rules = loaded(document, **placeholders)
    assert not rules.refusals
    return hits(rules.rules, application_log(events))["row"].to_list()
