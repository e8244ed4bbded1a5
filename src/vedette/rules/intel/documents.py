"""Lists in JSON: STIX bundles, MISP events, and feeds of flat records."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import polars as pl

from vedette.rules.intel import columns
from vedette.rules.intel.entries import (
    KINDS_BY_WORD,
    NOT_FOR_DETECTION,
    REVOKED,
    Entry,
    NotAListError,
    framed,
    word,
)
from vedette.rules.intel.stix_patterns import terms_of

Object = dict[str, Any]
_SPACE = re.compile(r"\s*")
_WRAPPERS = ("objects", "response", "Event", "data", "results", "indicators", "iocs")
_PORTS = ("dst-port", "port")


def entries_of(text: str, lines: pl.DataFrame) -> pl.DataFrame:
    stix, flat = [], []
    misp: list[Entry] = []
    try:
        for line, each in _objects(text):
            if "Attribute" in each or "Object" in each:
                misp += _misp(each)
            elif "--" in _text(each, "id"):
                stix.append(each)
            elif "to_ids" in each:
                misp += _misp({"Attribute": [each]})
            else:
                flat.append((line, each))
    except json.JSONDecodeError as error:
        raise NotAListError(f"line {error.lineno:,}: damaged JSON") from None
    except (RecursionError, ValueError):
        raise NotAListError("its JSON is nested too deeply, or has too long a number") from None
    return pl.concat([_located(framed([*_stix(stix), *misp]), lines), *_records(flat)])


def _objects(text: str) -> Iterator[tuple[int, Object]]:
    """Of one document or of several in a row, each with the line on which its document starts."""
    decoder, at, line, counted = json.JSONDecoder(), 0, 1, 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        document, at = decoder.raw_decode(text, at)
        yield from ((line, each) for each in _unwrapped(document))


def _unwrapped(value: object) -> Iterator[Object]:
    if isinstance(value, list):
        for each in value:
            yield from _unwrapped(each)
    elif isinstance(value, str):
        yield {"value": value}
    elif isinstance(value, dict):
        inner = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list | dict)]
        if inner and "to_ids" not in value:
            yield from _unwrapped(inner)
        elif all(key.isdecimal() for key in value):  # ThreatFox files records under their ids
            yield from _unwrapped([*value.values()])
        elif names := _lists_in(value):  # {"domains": ["a.example"]}
            yield from ({name: each} for name in names for each in value[name])
        else:
            yield value


def _lists_in(record: Object) -> list[str]:
    """The keys that hold lists of indicators, unless the record is itself one."""
    if "id" in record or list not in map(type, record.values()):
        return []
    names = [name for name in record if columns.value_columns([name])]
    return names if all(isinstance(record[name], list) for name in names) else []


def _text(each: Object, key: str) -> str:
    value = each.get(key)
    if not isinstance(value, str | int):
        return ""
    return str(value).encode(errors="replace").decode()  # JSON can spell half a character


def _children(parent: Object, key: str) -> list[Object]:
    found = parent.get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _is_set(each: Object, key: str) -> bool:
    return each.get(key) in (True, "1", "true")


def _stix(objects: list[Object]) -> Iterator[Entry]:
    """The latest version of each indicator counts."""
    oldest = datetime.min.replace(tzinfo=UTC)
    objects.sort(key=lambda each: _time(each, "modified") or oldest)
    latest = {each["id"]: each for each in objects}
    threats = {
        _text(each, "source_ref"): _text(latest.get(_text(each, "target_ref"), {}), "name")
        for each in objects
        if each.get("relationship_type") == "indicates"
    }
    for each in (each for each in latest.values() if each.get("type") == "indicator"):
        id, pattern = _text(each, "id"), _text(each, "pattern")
        language = _text(each, "pattern_type") or "stix"
        if _is_set(each, "revoked"):
            yield Entry(1, pattern, id=id, cause=REVOKED)
        elif each.get("indicator_types", each.get("labels")) == ["benign"]:  # labels in STIX 2.0
            yield Entry(1, pattern, id=id, cause=NOT_FOR_DETECTION)
        elif language != "stix":
            yield Entry(1, pattern, id=id, cause=f"type {language[:40]}")
        else:
            until = _time(each, "valid_until")
            for term in terms_of(pattern):
                words = (threats.get(id), _text(each, "name"), _text(each, "description"))
                about = _joined(*(said for said in words if said != term.text))
                yield Entry(1, term.text, term.type, term.port, about, until, id, term.cause)


def _time(each: Object, key: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(_text(each, key))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _joined(*words: str | None) -> str | None:
    return ", ".join(dict.fromkeys(filter(None, words))) or None


def _misp(event: Object) -> Iterator[Entry]:
    """An object's port narrows its addresses."""
    for group in (event, *_children(event, "Object")):
        attributes = [a for a in _children(group, "Attribute") if not _is_set(a, "deleted")]
        ports = [a for a in attributes if group is not event and a.get("object_relation") in _PORTS]
        for each in (each for each in attributes if each.get("object_relation") not in _PORTS):
            type, cause = _text(each, "type"), None
            if _is_set(group, "deleted"):
                cause = REVOKED
            elif not _is_set(each, "to_ids"):
                cause = NOT_FOR_DETECTION
            elif word(type) not in KINDS_BY_WORD:
                cause = f"type {type[:40]}"
            own = each["Event"] if isinstance(each.get("Event"), dict) else event
            about = _joined(_text(own, "info"), _text(each, "comment"))
            narrowed = [_text(port, "value") for port in ports[:100] if type == "ip-dst"]
            for port in narrowed or [""]:
                id = _text(each, "uuid") or None
                yield Entry(1, _text(each, "value"), type, port or None, about, None, id, cause)


def _located(entries: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """An entry is on the line of its id, or else of its value."""
    pattern = r'"(?:id|uuid|value)"\s*:\s*"[^"]*"'
    if len(lines) < 2 or entries.is_empty():
        return entries
    places = (
        lines.select(found="line", mark=pl.col("text").str.extract_all(pattern))
        .explode("mark")
        .drop_nulls()
        .with_columns(pl.col("mark").str.extract(r'"([^"]*)"$'))
        .unique("mark", keep="first")
    )
    marked = entries.with_columns(mark=pl.coalesce("id", "text"))
    found = marked.join(places, "mark", "left", maintain_order="left")
    return found.with_columns(line=pl.coalesce("found", "line")).select(entries.columns)


def _records(records: list[tuple[int, Object]]) -> Iterator[pl.DataFrame]:
    names = [*dict.fromkeys(name for _, each in records for name in each)]
    if columns.value_columns(names):
        cells = {
            role: [_text(each, names[at]) for _, each in records]
            for role, at in columns.used(names).items()
        }
        yield columns.entries_of(pl.DataFrame(cells | {"line": [line for line, _ in records]}))
