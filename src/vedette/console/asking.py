"""What pages and the API both take from a request."""

from typing import Annotated, Literal

from fastapi import Depends, Query, Request
from pydantic import BaseModel, Field

from vedette.case.investigation import Investigation
from vedette.case.queue import Filter, Queue


async def _case(request: Request) -> Investigation:
    case: Investigation = request.app.state.case
    return case


Case = Annotated[Investigation, Depends(_case)]


class _Paged(BaseModel):
    page: int = Field(1, description="From 1.")
    size: int = Field(50, description="How many a page holds, up to 1,000.")


class QueueQuery(_Paged):
    state: list[str] = Field([], description="open, real, false or suppressed; repeatable.")
    severity: list[str] = Field([], description="info, low, medium, high or critical; repeatable.")
    kind: list[str] = Field([], description="A kind of finding, or a detector; repeatable.")
    party: str = Field("", max_length=500, description="An address, network, name or account.")
    text: str = Field("", max_length=500, description="Words in its titles, reasons or notes.")
    since: str = Field("", max_length=50, description="ISO 8601, in UTC unless it has a zone.")
    until: str = Field("", max_length=50, description="Likewise.")
    order: Literal["rank", "newest", "oldest"] = "rank"

    def answer(self, case: Investigation) -> Queue:
        filter = Filter(
            self.severity, self.kind, self.state, self.party, self.text, self.since, self.until
        )
        return case.queue(filter, order=self.order, page=self.page, size=self.size)


class SearchQuery(_Paged):
    q: str = Field("", description="Such as `10.0.0.5 port:22 -table:flow`. Empty finds all.")
    order: Literal["oldest", "newest"] = "oldest"


AskedQueue = Annotated[QueueQuery, Query()]
AskedSearch = Annotated[SearchQuery, Query()]
Name = Annotated[str, Query(min_length=1, max_length=2000)]
