"""Rendering the console's pages, and the links between them."""

from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from vedette.case.investigation import Investigation
from vedette.case.query import term
from vedette.console.subjects import own_fields
from vedette.outputs.pages import rendering, samples, text

_LONGEST_PIVOT = 300


class Views:
    def __init__(self, case: Investigation, root: str) -> None:
        self._root = root
        self._pages = rendering.environment(text.visible, __package__)
        self._pages.globals.update(
            case_name=case.folder.name,
            revision="",
            url=self.url,
            pivot=self.pivot,
            term=term,
            party_url=lambda role, name: self.url(role, name=name),
            finding_url=lambda id: self.url("findings", id),
            own_fields=own_fields,
            telling_columns=samples.telling_columns,
            headings=samples.HEADINGS,
        )
        for name in self._pages.list_templates(["html"]):  # compiled before anyone waits for them
            self._pages.get_template(name)

    def page(self, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        return HTMLResponse(self._pages.get_template(f"{template}.html").render(values), status)

    def url(self, *path: str, **query: Any) -> Markup:
        """Always within the console, whatever the evidence in it says."""
        given = {name: value for name, value in query.items() if value}
        asked = urlencode(given, doseq=True, errors="replace")
        steps = "/".join(quote(step, safe="", errors="replace") for step in path)
        return escape(f"{self._root}/{steps}{'?' * bool(asked)}{asked}")

    def pivot(self, search: str, field: str, value: object, sign: str = "") -> Markup | None:
        """The same search, narrowed to this value or, with the sign "-", to all others."""
        if isinstance(value, list | float) or not 0 < len(str(value)) <= _LONGEST_PIVOT:
            return None
        return self.url("search", q=f"{search} {sign}{term(field, value)}".strip())
