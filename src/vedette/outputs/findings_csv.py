"""Findings as a table for a spreadsheet: a row each, in the order of their incidents."""

import json

import polars as pl

from vedette.outputs.table_file import as_plain_text
from vedette.phrases import printable
from vedette.results import Report

_OF_INCIDENT = ("id", "severity", "verdict", "title")
_OF_FINDING = (
    *("id", "severity", "start", "end", "kind", "detector", "title", "reason"),
    *("sources", "targets", "tactic", "techniques", "evidence", "records"),
)
_COLUMNS = (*(f"incident_{name}" for name in _OF_INCIDENT), *_OF_FINDING)


def to_csv(report: Report) -> str:
    rows = []
    for incident in report.incidents:
        for finding in incident.findings:
            fields = finding.model_dump(mode="json")
            fields["records"] = [f"{each.file}:{each.offset}" for each in finding.records]
            cells = [getattr(incident, name) or "" for name in _OF_INCIDENT]
            rows.append([*map(_cell, cells + [fields[name] for name in _OF_FINDING])])
    table = pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
    # Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
    after_semicolons = pl.all().str.replace_all(r';([ "]*[=+\-@])', ";'${1}")
    return table.select(as_plain_text()).select(after_semicolons).write_csv()


def _cell(value: str | list[str] | dict[str, object]) -> str | None:
    if isinstance(value, dict):
        return json.dumps(value)
    return printable(", ".join(value) if isinstance(value, list) else str(value)) or None
