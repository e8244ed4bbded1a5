"""The pages. Those that stay current read the revision first, so that no change slips between."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from vedette.case import query
from vedette.case.queue import STATES, Filter
from vedette.console import api, subjects
from vedette.console.asking import AskedQueue, AskedSearch, Case, Name
from vedette.console.views import Views
from vedette.errors import QueryError, SettingsError
from vedette.outputs.pages.proof import MOST_EVENTS, proof_of
from vedette.outputs.pages.report import report_page
from vedette.outputs.pages.story import story_of
from vedette.pipeline.scanning import open_case

router = APIRouter()
_MOST_FINDINGS = 30


async def _views(request: Request) -> Views:
    views: Views = request.app.state.views
    return views


Show = Annotated[Views, Depends(_views)]


@router.get("/")
def queue(case: Case, show: Show, asked: AskedQueue) -> Response:
    revision, found, problem = case.revision(), None, ""
    given = asked.model_dump(exclude_defaults=True, exclude={"page"})
    states = STATES if "all" in asked.state else asked.state or ["open"]
    try:
        found = asked.model_copy(update={"state": states}).answer(case)
    except QueryError as error:
        problem = str(error)
    values = {"asked": asked, "given": given, "queue": found, "problem": problem}
    return show.page("queue", 400 if problem else 200, revision=revision, **values)


@router.get("/incidents/{id}")
def incident(case: Case, show: Show, id: str) -> Response:
    revision, found = case.revision(), case.incident(id)
    hosts, accounts = subjects.parties(found)
    is_suppressed = bool(case.queue(Filter(states=["suppressed"], text=found.id), size=1).total)
    values = {"hosts": hosts, "accounts": accounts, "is_suppressed": is_suppressed}
    return show.page("incident", revision=revision, told=story_of(found, _MOST_FINDINGS), **values)


@router.get("/incidents/{id}/like")
def like(case: Case, show: Show, id: str) -> Response:
    try:
        return show.page("like", rules=case.rules_like(id, "A preview"), problem="")
    except SettingsError as error:
        return show.page("like", rules=[], problem=str(error))


@router.get("/findings/{id}")
def finding(case: Case, show: Show, id: str) -> Response:
    return show.page("finding", finding=case.finding(id), incident=case.incident(id))


@router.get("/findings/{id}/proof")
def proof(case: Case, show: Show, id: str) -> Response:
    found = case.finding(id)
    behind = case.events_behind(found, MOST_EVENTS)
    shown = proof_of(found, behind)
    return show.page(
        "proof",
        finding=found,
        proof=shown,
        search=shown.sample and subjects.search_around(behind, shown.sample.table),
        has_packets=case.has_packets(found),
    )


@router.get("/host")
def host(case: Case, show: Show, name: Name) -> Response:
    revision, profile = case.revision(), case.host(name)
    values = {"profile": profile, "activity": subjects.activity(profile), "field": "host"}
    return show.page("profile", revision=revision, **values)


@router.get("/account")
def account(case: Case, show: Show, name: Name) -> Response:
    revision, profile = case.revision(), case.account(name)
    values = {"profile": profile, "activity": subjects.activity(profile), "field": "user"}
    return show.page("profile", revision=revision, **values)


@router.get("/search")
def search(case: Case, show: Show, asked: AskedSearch) -> Response:
    revision, found, problem = case.revision(), None, ""
    try:
        found = api.search(case, asked)
    except QueryError as error:
        problem = str(error)
    values = {"asked": asked, "found": found, "problem": problem, "fields": query.FIELDS}
    return show.page("search", 400 if problem else 200, revision=revision, **values)


@router.get("/suppressions")
def suppressions(case: Case, show: Show) -> Response:
    revision, today = case.revision(), datetime.now(UTC).date()
    return show.page("suppressions", revision=revision, kept=case.suppressions(), today=today)


@router.get("/models")
def models(case: Case, show: Show) -> Response:
    return show.page("models", revision=case.revision(), record=case.about().provenance)


@router.get("/evidence")
def evidence(case: Case, show: Show) -> Response:
    return show.page("evidence", revision=case.revision(), report=case.about())


@router.get("/report.html")
def report(case: Case) -> Response:
    page = report_page(open_case(case.folder), case.events_behind)
    headers = {"Content-Disposition": 'attachment; filename="report.html"'}
    return Response(page, headers=headers, media_type="text/html")


@router.get("/docs")
def reference(request: Request, show: Show) -> Response:
    return show.page("reference", spec=request.app.openapi(), host=request.headers["host"])
