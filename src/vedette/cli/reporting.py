"""The `report` and `serve` commands, and the choice of output shared with `scan` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vedette
from vedette.cli.talking import Format, emit, say, show, warn
from vedette.outputs.formats import ReportFormat, written
from vedette.results import Report

if TYPE_CHECKING:
    from vedette.pipeline.scanning import ScanResult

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
Page = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Also write a page to send, with proof."),
]
Case = Annotated[Path, typer.Argument(metavar="CASE", help="A folder that `scan --case` wrote.")]


def report(
    case: Case,
    format: ReportFormatOption = ReportFormat.TEXT,
    show_all: ShowAll = False,
    page: Page = None,
) -> None:
    """Write the incidents of a stored case, in any format."""
    result = vedette.open_case(case)
    present(result, format, show_all)
    write_page(result, page)


def serve(
    case: Case,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, metavar="NUMBER", help="On loopback; 0 is any free one."),
    ] = 8765,
) -> None:
    """Investigate a case in your browser: triage, search, and give verdicts."""

    def announce(link: str) -> None:
        say(f"Serving {case} to this machine only; Ctrl+C stops. The link's token is its key:")
        emit(f"{link}\n")

    vedette.serve(case, port=port, on_ready=announce)


def write_page(result: "ScanResult", page: Path | None) -> None:
    if page is not None:
        vedette.write_report(result, page)
        say(f"Wrote the report to {page}.")


def present(result: Report, format: ReportFormat, show_all: bool) -> None:
    from vedette.outputs.terminal import show_report

    if format == ReportFormat.TEXT:
        show(Format.TEXT, lambda console: show_report(result, console, show_all), str)
    else:
        emit(written(result, format))
    warn(result, show_all)
