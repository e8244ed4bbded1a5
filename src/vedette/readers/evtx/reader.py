"""Reads an EVTX file into the `log`, `auth`, `ticket` and `action` tables."""

from collections import defaultdict
from itertools import islice
from typing import Any

import polars as pl
from pydantic_core import to_json

from vedette.events.logins import NO_HOST
from vedette.events.store import Sink
from vedette.events.tables import SCHEMAS, Columns, Table, conform
from vedette.readers import values
from vedette.readers.command_secrets import without_passwords
from vedette.readers.evtx.actions import action_of
from vedette.readers.evtx.logins import login_of, ticket_of
from vedette.readers.evtx.records import Event, events_in
from vedette.readers.opened import Opened

_BATCH = 20_000
_MOST_FIELDS, _MOST_LETTERS = 6, 100
_EXTRAS: Columns = {"index": pl.UInt32, **dict.fromkeys(("host", "src", "port"), pl.String)}


def read_evtx(opened: Opened, sink: Sink) -> None:
    events = events_in(opened)
    while batch := list(islice(events, _BATCH)):
        times = values.time(pl.Series([each.written for each in batch]))
        rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        for index, (event, is_timed) in enumerate(zip(batch, times.is_not_null(), strict=True)):
            if not is_timed:
                opened.tally.skip(1, event.offset, f"byte {event.offset:,}: an event with no time")
                continue
            opened.tally.records += 1
            host = event.host or NO_HOST
            place = {"index": index, "offset": event.offset, "host": host, "dst": host}
            for table, row in _rows(event).items():
                if row:
                    rows[table].append(row | place)
        for table, own in rows.items():
            frame = pl.DataFrame(own, pl.Schema({**SCHEMAS[table], **_EXTRAS}))
            frame = frame.with_columns(
                time=times.gather(frame["index"]),
                file=pl.lit(opened.name),
                src=values.party(pl.col("src")),
                src_port=values.short(pl.col("port")).replace(0, None),
            ).with_columns(uid=pl.struct("host", "time", "offset").hash().cast(pl.String))
            if table == Table.ACTION:  # findings quote these
                frame = frame.with_columns(without_passwords(frame["detail"]))
            sink(table, conform(table, frame))


def _rows(event: Event) -> dict[Table, dict[str, Any] | None]:
    login, action = login_of(event), action_of(event)
    log = {
        "program": event.provider,
        "process": event.process,
        "message": _message(event, login, action),
        "repeats": 1,
        "channel": event.channel,
        "event_id": event.id,
        "fields": to_json(
            {"Level": event.level, "Keywords": event.keywords} | event.fields
        ).decode(),
    }
    return {Table.LOG: log, Table.AUTH: login, Table.ACTION: action, Table.TICKET: ticket_of(event)}


def _message(event: Event, login: dict[str, Any] | None, action: dict[str, Any] | None) -> str:
    """Windows keeps its sentences in the programs that log, so the file has only their values."""
    if login:
        what = " login accepted" if login["success"] else " login failed"
        shown = {key: login.get(key) or "-" for key in ("service", "user", "src")}
    elif action:
        what = f" {action['action']}"
        shown = {key: action.get(key) or "-" for key in ("user", "program", "subject")}
    else:
        what, shown = "", {k: v for k, v in event.fields.items() if k != "Binary"}
    pairs = (
        f" {key}={' '.join(value[:_MOST_LETTERS].split()) or '-'}"
        for key, value in islice(shown.items(), _MOST_FIELDS)
    )
    return f"{event.provider.removeprefix('Microsoft-Windows-')}/{event.id}{what}:{''.join(pairs)}"
