"""The `report` command, and the choice of output that it shares with `scan` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer

import vedette
from vedette.cli.talking import Format, emit, show, warn
from vedette.outputs.formats import ReportFormat, written
from vedette.results import Report

ReportFormatOption = Annotated[
    ReportFormat,
    typer.Option(
        "--format",
        case_sensitive=False,
        metavar="FORMAT",
        help="text, json, eve or ocsf (for a SIEM), or csv (for a spreadsheet).",
    ),
]
ShowAll = Annotated[
    bool,
    typer.Option("--all", metavar="", help="List every incident and finding, the low ones too."),
]


def report(
    case: Annotated[
        Path, typer.Argument(metavar="CASE", help="A folder that `scan --case` wrote.")
    ],
    format: ReportFormatOption = ReportFormat.TEXT,
    show_all: ShowAll = False,
) -> None:
    """Write the incidents of a stored case, in any format."""
    present(vedette.open_case(case), format, show_all)


def present(result: Report, format: ReportFormat, show_all: bool) -> None:
    from vedette.outputs.terminal import show_report

    if format == ReportFormat.TEXT:
        show(Format.TEXT, lambda console: show_report(result, console, show_all), str)
    else:
        emit(written(result, format))
    warn(result, show_all)
