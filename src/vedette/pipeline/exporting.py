"""Writing a scan's result, or a stored case, in any format."""

import os

from vedette.errors import SettingsError
from vedette.outputs.formats import ReportFormat, written
from vedette.pipeline.scanning import open_case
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
