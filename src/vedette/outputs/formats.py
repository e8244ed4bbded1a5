"""The formats in which a report can be written. Each writer is imported when it is asked for."""

import io
from enum import StrEnum

from vedette.results import Report


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    EVE = "eve"
    OCSF = "ocsf"
    CSV = "csv"


def written(report: Report, format: ReportFormat, show_all: bool = False) -> str:
    """Whole lines. Only text leaves anything out, and not with `show_all`."""
    match format:
        case ReportFormat.TEXT:
            from rich.console import Console

            from vedette.outputs.terminal import MOST_WIDTH, show_report

            text = io.StringIO()
            console = Console(file=text, width=MOST_WIDTH, color_system=None, force_jupyter=False)
            show_report(report, console, show_all)
            return text.getvalue()
        case ReportFormat.JSON:
            from vedette.outputs.json_document import to_json

            return to_json(report) + "\n"
        case ReportFormat.EVE:
            from vedette.outputs.eve import to_eve

            return to_eve(report)
        case ReportFormat.OCSF:
            from vedette.outputs.ocsf import to_ocsf

            return to_ocsf(report)
        case ReportFormat.CSV:
            from vedette.outputs.findings_csv import to_csv

            return to_csv(report)
