"""Runs the rules on names and URLs over the logs of sensors and web servers."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import takewhile
from operator import itemgetter
from typing import Any

import polars as pl

from vedette.events.tables import Table
from vedette.rules.suricata.buffers import Message, unescaped
from vedette.rules.suricata.http_buffers import host_buffers, target_buffers
from vedette.rules.suricata.judge import Judge
from vedette.rules.suricata.ranges import address_number
from vedette.rules.suricata.rule import TCP, UDP, Rule, Sighting
from vedette.rules.suricata.syntax import Unusable

_COLUMNS = {
    Table.DNS: {"query": "dns.query"},
    Table.TLS: {"server_name": "tls.sni", "ja3": "ja3.hash"},
    Table.HTTP: {
        **{"method": "http.method", "host": "http.host", "uri": "http.uri"},
        **{"user_agent": "http.user_agent", "referrer": "http.referer"},
    },
}
_HELD = {name for columns in _COLUMNS.values() for name in columns.values()}
_HELD |= {"http.uri.raw", "http.host.raw"}
_TOLD = ("uid", "src", "dst", "file", "offset")
_OUTSIDE = 0  # an address that is in no home network
_REMEMBERED = 1 << 16


def _buffers(name: str, text: str) -> Message:
    value = unescaped(text.encode())
    if name == "http.uri":
        return target_buffers(value)
    return host_buffers(value) if name == "http.host" else {name: [value]}


def _fits(rule: Rule) -> bool:
    """Whether a log holds all that the rule asks about."""
    return all(each.name in _HELD for each in rule.inspections) and not (
        rule.tests or rule.conditions
    )


class LogMatcher:
    """Matches wait for `close`, since thresholds count in order of time and logs are unsorted."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._fits: Callable[[int], bool] = cache(lambda number: _fits(judge.rule(number)))
        self._hopeful = lru_cache(_REMEMBERED)(self._find_hopeful)
        self._matched = lru_cache(_REMEMBERED)(self._find_matched)
        self._matches: list[tuple[int, int, Sighting, dict[str, Any], Message]] = []
        # A server's own log is about one of our servers, whatever it calls itself.
        self._server = _OUTSIDE
        for name in ("$HOME_NET", "$HTTP_SERVERS"):
            with suppress(Unusable):  # then the rules that name it are left out
                self._server = judge.variables.addresses(name).edges[0]

    def add(self, table: Table, rows: pl.DataFrame) -> None:
        if not (columns := _COLUMNS.get(table)):
            return
        is_hopeful = pl.lit(False)
        for column, name in columns.items():
            values = [
                each for each in rows[column].drop_nulls().unique() if self._hopeful(name, each)
            ]
            is_hopeful |= pl.col(column).is_in(values) if values else False
        rows = rows.filter(is_hopeful).with_columns(pl.col("time").dt.epoch("ns"))
        for index, texts in enumerate(rows.select(*columns).iter_rows()):
            numbers, message = self._matched(table, texts)
            if numbers:
                seen = self._sighting(row := rows.row(index, named=True))
                views = [seen]
                if row.get("is_from_server"):  # behind a proxy, every visitor has a home address
                    views.append(seen._replace(src=_OUTSIDE))
                admitted = [n for n in numbers if any(map(self._judge.rule(n).admits, views))]
                row = {name: row[name] for name in _TOLD}
                self._matches += [(seen.time, each, seen, row, message) for each in admitted]

    def close(self) -> None:
        judge = self._judge
        passing = takewhile(lambda rule: rule.passes, map(judge.rule, range(judge.ruleset.loaded)))
        by_header = [rule for rule in passing if not rule.inspections and _fits(rule)]
        for time, number, seen, row, message in sorted(self._matches, key=itemgetter(0, 1)):
            rule = judge.rule(number)
            if any(
                each.service in (None, rule.service) and each.admits(seen) for each in by_header
            ):
                continue
            if judge.memory.alerts(rule, seen):
                ends = row["src"], seen.src_port, row["dst"], seen.dst_port
                parties = time, row["uid"], seen.protocol, *ends
                judge.tell(number, parties, message, row["file"], row["offset"])
        self._matches = []

    def _find_hopeful(self, name: str, text: str) -> list[int]:
        return list(filter(self._fits, self._judge.candidates(_buffers(name, text))))

    def _find_matched(
        self, table: Table, values: tuple[str | None, ...]
    ) -> tuple[list[int], Message]:
        message: dict[str, Any] = {}
        numbers: set[int] = set()
        for name, text in zip(_COLUMNS[table].values(), values, strict=True):
            if text is not None:
                message |= _buffers(name, text)
                numbers.update(self._hopeful(name, text))
        judge = self._judge
        return [each for each in numbers if judge.finds(judge.rule(each), message)], message

    def _sighting(self, row: dict[str, Any]) -> Sighting:
        is_udp = row["protocol"] == "udp"
        return Sighting(
            *(row["time"], row["uid"] or f"{row['file']}:{row['offset']}", UDP if is_udp else TCP),
            *(_number(row["src"]), -1 if row["src_port"] is None else row["src_port"]),
            self._server if row.get("is_from_server") else _number(row["dst"]),
            -1 if row["dst_port"] is None else row["dst_port"],
            from_client=True,
            is_established=not is_udp,
        )


def _number(party: str | None) -> int:
    try:
        return address_number(party or "")
    except (ValueError, OSError):  # a visitor's host name
        return _OUTSIDE
