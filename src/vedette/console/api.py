"""The JSON API. The pages make their changes through it too."""

import json
import re
from datetime import date, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from vedette.case import likeness
from vedette.case.journal import KeptSuppression
from vedette.case.profiles import Profile
from vedette.case.queue import Queue
from vedette.case.search import Event, Found, events_in
from vedette.console.asking import AskedQueue, AskedSearch, Case, Name
from vedette.results import Finding, Incident, Note, Report, Severity, Verdict

# The guard checks the token. This only declares it in the description.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
_PCAPNG = "application/x-pcapng"


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Marking(_Body):
    verdict: Verdict | None = Field(description="Null takes a verdict back.")
    seen: list[str] | None = Field(None, description="If given, only these findings are judged.")
    seen_severity: Severity | None = Field(None, description="The severity that was shown.")


class Writing(_Body):
    text: str


class Why(_Body):
    reason: str = Field(max_length=500)
    expires: date | None = Field(None, description="The last day on which it holds.")


class Rule(Why):
    kind: str | None = Field(None, max_length=300, description="A kind of finding, or a detector.")
    host: str | None = Field(None, max_length=300, description="Covers all who acted.")
    target: str | None = Field(None, max_length=300, description="Covers all that were acted on.")
    domain: str | None = Field(None, max_length=300, description="Covers its subdomains too.")


class KeptRule(Rule):
    id: int
    time: datetime
    reason: str


class Revision(BaseModel):
    revision: str


class Behind(BaseModel):
    events: list[Event]
    totals: dict[str, int] = Field(
        description="By table; more than are given, if those are a sample."
    )


@router.get("/revision", tags=["Case"])
def revision(case: Case) -> Revision:
    """A text that changes whenever the case does. It is cheap to poll."""
    return Revision(revision=case.revision())


@router.get("/case", tags=["Case"], response_model_exclude={"incidents"})
def about(case: Case) -> Report:
    """The inputs, what was left out, and the versions, settings and models of the last scan."""
    return case.about()


@router.get("/incidents", tags=["Incidents"])
def incidents(case: Case, asked: AskedQueue) -> Queue:
    """A page of the queue. Suppressed incidents are left out unless asked for."""
    return asked.answer(case)


@router.get("/incidents/{id}", tags=["Incidents"])
def incident(case: Case, id: str) -> Incident:
    """An incident, by its id or that of one of its findings."""
    return case.incident(id)


@router.put("/incidents/{id}/verdict", tags=["Incidents"])
def mark(case: Case, id: str, marking: Marking) -> Incident:
    """Mark an incident real or false."""
    return case.mark(id, marking.verdict, seen=marking.seen, seen_severity=marking.seen_severity)


@router.post("/incidents/{id}/notes", tags=["Incidents"], status_code=201)
def add_note(case: Case, id: str, writing: Writing) -> Note:
    """Add a note."""
    return case.add_note(id, writing.text)


@router.delete("/notes/{id}", tags=["Incidents"], status_code=204)
def remove_note(case: Case, id: Annotated[int, Field(ge=0, lt=2**63)]) -> None:
    """Remove a note."""
    case.remove_note(id)


@router.get("/findings/{id}", tags=["Findings"])
def finding(case: Case, id: str) -> Finding:
    """A finding."""
    return case.finding(id)


@router.get("/findings/{id}/events", tags=["Findings"])
def events(case: Case, id: str, most: Annotated[int, Query(ge=1, le=5000)] = 100) -> Behind:
    """The events behind a finding: at most so many of each table, spread over its time."""
    behind = case.events_behind(case.finding(id), most)
    found = [event for table, rows in behind.rows.items() for event in events_in(table, rows)]
    return Behind(events=found, totals=behind.totals)


@router.get(
    "/findings/{id}/packets",
    tags=["Findings"],
    response_class=Response,
    responses={200: {"content": {_PCAPNG: {}}}},
)
def packets(case: Case, id: str) -> Response:
    """A finding's packets as pcapng. The header Vedette-Notes lists what was left out."""
    cut = case.packets(case.finding(id))
    name = re.sub(r"[^0-9a-z]", "", id)[:32]
    headers = {
        "Content-Disposition": f'attachment; filename="finding-{name}.pcapng"',
        "Vedette-Notes": json.dumps([note[:300] for note in cut.notes[:5]]).replace("\x7f", ""),
    }
    return Response(cut.content, headers=headers, media_type=_PCAPNG)


@router.get("/search", tags=["Events"])
def search(case: Case, asked: AskedSearch) -> Found:
    """A page of the events that match, with the commonest values among all that do."""
    is_newest = asked.order == "newest"
    return case.search(asked.q, page=asked.page, size=asked.size, newest_first=is_newest)


@router.get("/host", tags=["Events"])
def host(case: Case, name: Name) -> Profile:
    """What the case holds about a host, by its address or name."""
    return case.host(name)


@router.get("/account", tags=["Events"])
def account(case: Case, name: Name) -> Profile:
    """What the case holds about an account."""
    return case.account(name)


@router.get("/suppressions", tags=["Suppressions"])
def suppressions(case: Case) -> list[KeptRule]:
    """The suppressions that the case keeps."""
    return [*map(_kept, case.suppressions())]


@router.post("/suppressions", tags=["Suppressions"], status_code=201)
def suppress(case: Case, rule: Rule) -> KeptRule:
    """Hide the findings that meet every condition given, now and in later scans."""
    return _kept(case.suppress(likeness.suppression(**rule.model_dump())))


@router.post("/incidents/{id}/suppressions", tags=["Suppressions"], status_code=201)
def suppress_like(case: Case, id: str, why: Why) -> list[KeptRule]:
    """Suppress an incident's like: each of its alarms' detectors, between the same parties."""
    return [*map(_kept, case.suppress_like(id, why.reason, why.expires))]


@router.delete("/suppressions/{id}", tags=["Suppressions"], status_code=204)
def unsuppress(case: Case, id: Annotated[int, Field(ge=0, lt=2**63)]) -> None:
    """Remove a suppression."""
    case.unsuppress(id)


def _kept(kept: KeptSuppression) -> KeptRule:
    given = {name: str(value) for name, value in kept.rule if value is not None}
    return KeptRule.model_validate(given | {"id": kept.id, "time": kept.time})
