"""Writing a scan's result, or a stored case, in any format."""

import os
from pathlib import Path

from vedette.atomic import replacing
from vedette.errors import SettingsError
from vedette.outputs.formats import ReportFormat, written
from vedette.paths import check_report
from vedette.pipeline.scanning import ScanResult, open_case
from vedette.results import Report


def export(
    source: Report | str | os.PathLike[str], format: str = "json", *, show_all: bool = False
) -> str:
    """What `scan` or `report` prints, of a result or a case's folder.

    `format` is text, json, eve, ocsf or csv. `show_all` makes text list everything, as the rest do.
    """
    if format not in list(ReportFormat):
        raise SettingsError(f"no format is called {format}; there are {', '.join(ReportFormat)}")
    report = source if isinstance(source, Report) else open_case(source)
    return written(report, ReportFormat(format), show_all)


def write_report(
    source: ScanResult | str | os.PathLike[str], output: str | os.PathLike[str]
) -> None:
    """Write a result, or a case's folder, as one HTML file to send.

    It gives each input's SHA-256 if the scan had a case or `digests=True`.
    """
    from vedette.outputs.pages.report import report_page

    result = source if isinstance(source, ScanResult) else open_case(source)
    name = Path(output).name
    check_report(output, [each.path for each in result.inputs if each.path.endswith(name)])
    page = report_page(result, result.events_behind)
    with replacing(Path(output)) as draft:
        draft.write_text(page, encoding="utf-8")
