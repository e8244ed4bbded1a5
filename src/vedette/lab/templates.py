"""`templates`: the kinds of message in some logs."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vedette.learning.sequences.log_lines import read_lines
from vedette.outputs import table_file
from vedette.paths import Destination, Paths, check_outputs, listed
from vedette.progress import Progress
from vedette.results import Report
from vedette.settings import Settings
from vedette.templates.drain import mined
from vedette.templates.masking import shapes_of

_DEFAULTS, _SILENT = Settings(), Progress()


@dataclass(frozen=True)
class Templates:
    """`templates` has the commonest first. `lines` names each line's by its `id`."""

    templates: pl.DataFrame
    lines: pl.DataFrame
    report: Report


def mine_templates(
    paths: Paths,
    output: Destination = None,
    *,
    settings: Settings = _DEFAULTS,
    progress: Progress = _SILENT,
) -> Templates:
    """Mine the templates of any text logs. `output` gets the lines, as .csv or .parquet."""
    names = listed(paths)
    check_outputs([output], names)
    if output is not None:
        table_file.writer_for(Path(output))
    lines, reading = read_lines(names, settings, progress)
    check_outputs([output], [each.path for each in reading.inputs])
    progress.stage("Mining", 0)
    shapes, places = shapes_of(lines["message"], lines["program"])
    found, numbers = mined(shapes.to_list())
    lines = lines.with_columns(number=pl.Series(numbers, dtype=pl.UInt32).gather(places))
    templates = (
        lines.group_by("number")
        .agg(
            pl.first("program"),
            count=pl.col("repeats").cast(pl.Int64).sum(),
            example=pl.first("message"),
        )
        .sort(-pl.col("count"), "number")
        .with_row_index("id", 1)
    )
    wording = pl.Series(found).str.replace(r"^[^\t]*\t", "")
    templates = templates.with_columns(template=wording.gather(templates["number"]))
    own = templates.sort("number").select("id", "template")[lines["number"]]
    lines = lines.select("file", "offset", "time", "host", "program", *own, "message")
    if output is not None:
        with table_file.writing(Path(output)) as write:
            write(lines.lazy())
    return Templates(
        templates.select("id", "count", "program", "template", "example"),
        lines,
        Report(reading.inputs, reading.passed_over, reading.notes if output else [], []),
    )
