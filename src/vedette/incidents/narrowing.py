"""Narrows a result to a range of time, or to the incidents of some hosts."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from ipaddress import ip_address

import polars as pl

from vedette.errors import InputError, SettingsError
from vedette.events.logins import tied
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.results import Finding, Incident

Time = datetime | str | None
_TABLES_WITH_PARTIES = (Table.FLOW, Table.ARP, Table.AUTH, Table.HTTP)


class Narrowing:
    """Checks its arguments at once, before any evidence is read."""

    def __init__(self, since: Time, until: Time, hosts: str | Iterable[str]) -> None:
        self._since, self._until = in_utc("since", since), in_utc("until", until)
        self._hosts = {_host(host) for host in ([hosts] if isinstance(hosts, str) else hosts)}
        if self._since and self._until and self._since > self._until:
            raise SettingsError("since is later than until")

    @property
    def has_range(self) -> bool:
        return bool(self._since or self._until)

    def events(self, events: Events) -> Events:
        """A flow is in the range if any of it is."""
        if not self.has_range:
            return events
        narrowed = {
            table: rows.filter(_overlaps(table, self._since, self._until))
            for table, rows in events.items()
        }
        if all(rows.select("time").head(1).collect().is_empty() for rows in narrowed.values()):
            time = pl.col("time").dt.strftime("%Y-%m-%d %H:%M:%S")
            times = pl.concat(rows.select("time") for rows in events.values())
            first, last = times.select(time.min(), last=time.max()).collect().row(0)
            raise InputError(f"no event is in that range; the evidence is of {first} to {last} UTC")
        return narrowed

    def findings(self, findings: list[Finding]) -> list[Finding]:
        since, until = self._since, self._until
        return [f for f in findings if f.end >= (since or f.end) and f.start <= (until or f.start)]

    def incidents(self, incidents: list[Incident], events: Events) -> list[Incident]:
        if not self._hosts:
            return incidents
        # Findings speak of a named host by its address, where the evidence ties the two.
        _, addresses = tied(events, lambda each: each.is_not_null())
        self._hosts |= {address for name, address in addresses.items() if name in self._hosts}
        return [i for i in incidents if any(self._involves(f, events) for f in i.findings)]

    def _involves(self, finding: Finding, events: Events) -> bool:
        if not self._hosts.isdisjoint(finding.sources + finding.targets):
            return True
        # Long lists of parties are cut, so look for the host among the events themselves.
        sources, targets, hosts = finding.sources, finding.targets, sorted(self._hosts)
        if finding.evidence["target_count"] > len(targets):
            targets = hosts
        elif finding.evidence["source_count"] > len(sources):
            sources = hosts
        else:
            return False
        is_between = pl.col("src").is_in(sources) & pl.col("dst").is_in(targets)
        found = (
            events[table].filter(is_between, _overlaps(table, finding.start, finding.end))
            for table in _TABLES_WITH_PARTIES
        )
        return any(len(rows.select("time").head(1).collect()) for rows in found)


def _overlaps(table: Table, since: datetime | None, until: datetime | None) -> pl.Expr:
    first, last = pl.col("time"), end_time() if table == Table.FLOW else pl.col("time")
    bounds = [last.dt.cast_time_unit("us") >= since] if since else []
    return pl.all_horizontal(bounds + ([first.dt.cast_time_unit("us") <= until] if until else []))


def in_utc(name: str, time: Time) -> datetime | None:
    if time is None:
        return None
    try:
        time = datetime.fromisoformat(str(time))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise SettingsError(
            f"{name}: {time!r} is not like 2024-05-01 or 2024-05-01T10:30"
        ) from None


def _host(text: str) -> str:
    if re.fullmatch(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}", text, re.IGNORECASE):
        return text.lower().replace("-", ":")
    try:
        return str(ip_address(text))
    except ValueError:
        if re.fullmatch(r"(?=.*[a-z])\w[\w.-]*", text, re.IGNORECASE):  # as logs name their hosts
            return text.lower()
        raise SettingsError(f"host: {text!r} is not an IP or hardware address, or a name") from None
