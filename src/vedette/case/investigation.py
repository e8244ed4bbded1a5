"""Working on a case: its queue, verdicts, notes, suppressions, hosts, accounts and events."""

import json
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TypeVar

import polars as pl

from vedette.case import behind, folder, likeness, packets, profiles, query, queue, search
from vedette.case.account import Account
from vedette.case.held import Held
from vedette.case.journal import Journal, KeptSuppression
from vedette.case.queue import Filter, Queue
from vedette.case.remembered import Remembered
from vedette.case.standing import Standings, covering
from vedette.errors import CaseError, NotFoundError, SettingsError
from vedette.events.store import Events, scan_parts
from vedette.events.tables import Table
from vedette.paths import Paths, listed
from vedette.readers.formats import CAPTURES
from vedette.results import Finding, Incident, Note, Report, Severity, Verdict
from vedette.settings import Suppression

MOST_NOTE_CHARACTERS = 10_000
_EVERYTHING = Filter()
_T = TypeVar("_T")


class Investigation:
    """A case as it stands at each call, whatever other processes do to it meanwhile.

    Keep one for as long as you work on the case, as it remembers what has not changed. It holds no
    file open, and threads may share it.
    """

    def __init__(self, case: str | os.PathLike[str]) -> None:
        self.folder = Path(case).absolute()
        self._journal = Journal(self.folder)
        self._remembered = Remembered(self._journal)
        self._held: Held | None = None
        self.revision()

    def warm(self) -> None:
        """Keep the commonest columns in memory from now on, which pays on a large case."""
        self._held = self._held or Held()
        self._on_events(lambda events, held: None)
        self.queue()

    def revision(self) -> str:
        """A short text that differs after any scan, verdict, note or suppression. It is cheap."""
        with folder.opened(self.folder) as case:
            return f"{case.revision()}.{self._journal.revision()}"

    def about(self) -> Report:
        """The inputs, what was passed over, the notes and the provenance, with no incidents."""
        with folder.opened(self.folder) as case:
            return case.account().report(case.inputs(), [])

    def queue(
        self, filter: Filter = _EVERYTHING, *, order: str = "rank", page: int = 1, size: int = 50
    ) -> Queue:
        """A page of incidents with their verdicts. `order` is "rank", "newest" or "oldest"."""
        with folder.opened(self.folder) as case:
            standings = self._remembered.standings(case)
            ids, counts = queue.passing(standings, filter, order)
            page, pages = queue.paged(len(ids), page, size)
            shown = ids[(page - 1) * size : page * size]
            incidents = sorted(case.incidents(shown), key=lambda each: shown.index(each.id))
        return Queue(standings.applied(incidents), len(ids), page, pages, *counts)

    def incident(self, id: str) -> Incident:
        """The incident with this id, or the one that holds the finding with this id."""
        with folder.opened(self.folder) as case:
            standings = self._remembered.standings(case)
            return standings.applied(case.incidents([_rows_of(id, standings)["incident"][0]]))[0]

    def finding(self, id: str) -> Finding:
        if not (found := self.findings([id])):
            raise NotFoundError(f"this case has no finding {id}")
        return found[0]

    def mark(
        self,
        incident: str,
        verdict: Verdict | str | None,
        *,
        seen: Collection[str] | None = None,
        seen_severity: Severity | None = None,
    ) -> Incident:
        """Mark an incident "real" or "false"; None takes that back.

        `seen` are the ids of the findings that the person had before them, and `seen_severity` is
        the incident's as it was shown. With these, what a scan added meanwhile stays unjudged.
        """
        if verdict is not None and verdict not in list(Verdict):
            raise SettingsError(f"a verdict is real or false, not {verdict}")
        rows = self._rows(incident)
        if seen is not None and verdict is not None:
            rows = rows.filter(pl.col("finding").is_in(list(seen)))
        if seen_severity is not None:
            rows = rows.with_columns(pl.col("severity").clip(None, Severity(seen_severity).rank))
        if rows.is_empty():
            raise CaseError("the incident has changed since it was shown; look at it again")
        self._journal.add("verdict", verdict or "", rows)
        return self.incident(rows["finding"][0])

    def add_note(self, incident: str, text: str) -> Note:
        text = text.replace("\r\n", "\n").strip().encode(errors="replace").decode()
        if not 0 < len(text) <= MOST_NOTE_CHARACTERS:
            raise SettingsError(f"a note has from 1 to {MOST_NOTE_CHARACTERS:,} characters")
        id, time = self._journal.add("note", text, self._rows(incident))
        return Note(id=id, time=time, text=text)

    def remove_note(self, id: int) -> None:
        self._journal.remove("note", id)

    def rules_like(
        self, incident: str, reason: str, expires: date | None = None
    ) -> list[Suppression]:
        """What `suppress_like` would add: a rule for each alarm's detector and parties."""
        return likeness.rules_like(self.incident(incident), reason, expires, self._account().tied)

    def suppress_like(
        self, incident: str, reason: str, expires: date | None = None
    ) -> list[KeptSuppression]:
        return [self.suppress(rule) for rule in self.rules_like(incident, reason, expires)]

    def suppress(self, rule: Suppression) -> KeptSuppression:
        """Keep a rule in the case. It holds at once, and in later scans."""
        covering([rule], [], {})
        if same := [each for each in self.suppressions() if each.rule == rule]:
            return same[0]
        text = json.dumps({name: str(value) for name, value in rule if value is not None})
        return KeptSuppression(*self._journal.add("suppression", text), rule)

    def suppressions(self) -> list[KeptSuppression]:
        return self._journal.suppressions()

    def unsuppress(self, id: int) -> None:
        self._journal.remove("suppression", id)

    def events_behind(self, finding: Finding, most: int = behind.MOST_ROWS) -> behind.Behind:
        """The events that a finding is about: at most so many of each table, spread over time."""
        tied = self._account().tied

        def work(events: Events, held: Events) -> behind.Behind:
            return behind.events_behind(
                finding, {**events, Table.FLOW: held[Table.FLOW]}, tied, most
            )

        return self._on_events(work)

    def search(
        self, text: str, *, page: int = 1, size: int = 50, newest_first: bool = False
    ) -> search.Found:
        """Events of all tables, in order of time. No text finds them all."""
        parsed = query.parse(text)
        return self._on_events(
            lambda events, held: search.search(events, held, parsed, page, size, newest_first)
        )

    def host(self, name: str) -> profiles.Profile:
        """By its address or name. One that the case does not know has an empty profile."""
        tied = self._account().tied

        def work(events: Events, held: Events) -> profiles.Profile:
            names, leased = profiles.aliases(name.strip(), events, tied)
            profile = profiles.host_profile(held, names)
            others = [each for each in dict.fromkeys(names + leased) if each != names[0]]
            return self._with_incidents(replace(profile, names=others), names)

        return self._on_events(work)

    def account(self, name: str) -> profiles.Profile:
        name = name.strip()
        profile = self._on_events(lambda events, _: profiles.account_profile(events, name))
        return self._with_incidents(profile, [name])

    def has_packets(self, finding: Finding) -> bool:
        """Whether the finding comes from a capture. That file may be gone all the same."""
        captures = {each.path for each in self.about().inputs if each.format in CAPTURES}
        return any(record.file in captures for record in finding.records)

    def packets(
        self, finding: Finding, *, most: int = packets.MOST_PACKETS, elsewhere: Paths = ()
    ) -> packets.Cut:
        """The packets of a finding's flows, cut from the original files, which must be unchanged.

        `elsewhere` are more files or folders to look in, if the evidence has been moved.
        """
        inputs = {each.path: each for each in self.about().inputs if each.format in CAPTURES}
        account = self._account()
        captures = packets.Captures(inputs, account.files, listed(elsewhere))
        return self._on_events(
            lambda events, _: packets.cut(finding, events, account.tied, captures, most)
        )

    def findings_with_marks(self) -> pl.DataFrame:
        """The outline, with each finding's own `mark`, and whether it `is_covered`."""
        with folder.opened(self.folder) as case:
            return self._remembered.standings(case).findings

    def findings(self, ids: Collection[str]) -> list[Finding]:
        with folder.opened(self.folder) as case:
            return case.findings(list(ids))

    def with_events(self, work: Callable[[Events], _T]) -> _T:
        """What `work` makes of the event tables. It starts over if a scan replaces them."""
        return self._on_events(lambda events, _: work(events))

    def _with_incidents(self, profile: profiles.Profile, names: list[str]) -> profiles.Profile:
        found = self.queue(Filter(party=names))
        return replace(profile, incidents=found.incidents, incident_count=found.total)

    def _account(self) -> Account:
        with folder.opened(self.folder) as case:
            return case.account()

    def _on_events(self, work: Callable[[Events, Events], _T]) -> _T:
        """A scan that ends meanwhile removes the parts that it replaced: then it starts over."""
        while True:
            with folder.opened(self.folder) as case:
                parts, revision = case.parts(), case.revision()
            events = {table: scan_parts(table, paths) for table, paths in parts.items()}
            try:
                return work(events, self._held.tables(parts) if self._held else events)
            except (OSError, pl.exceptions.ComputeError) as error:
                with folder.opened(self.folder) as case:
                    if case.revision() == revision:
                        raise CaseError(
                            f"its events cannot be read: {error}", self.folder
                        ) from error

    def _rows(self, incident: str) -> pl.DataFrame:
        with folder.opened(self.folder) as case:
            return _rows_of(incident, self._remembered.standings(case))


def _rows_of(id: str, standings: Standings) -> pl.DataFrame:
    found = standings.findings.filter((pl.col("incident") == id) | (pl.col("finding") == id))
    if found.is_empty():
        raise NotFoundError(f"this case has no incident {id}")
    return standings.findings.filter(incident=found["incident"][0])
