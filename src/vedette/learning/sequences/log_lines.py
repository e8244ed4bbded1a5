"""Reading any text logs for their messages alone."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import polars as pl

from vedette.errors import InputError
from vedette.events.tables import Table
from vedette.progress import Progress
from vedette.readers import formats
from vedette.readers.evidence import EvidenceReader, Reading
from vedette.readers.lines import blocks_of_lines
from vedette.readers.opened import Opened
from vedette.readers.sources import STANDARD_INPUT, find_sources
from vedette.results import PassedOver
from vedette.settings import Settings

_BLOCK_BYTES = 1 << 22


def read_lines(
    paths: Sequence[str], settings: Settings, progress: Progress
) -> tuple[pl.DataFrame, Reading]:
    """The `log` table, file by file."""
    frames = []

    def keep_messages(table: Table, rows: pl.DataFrame) -> None:
        if table == Table.LOG:
            frames.append(rows)

    reading = EvidenceReader(keep_messages, settings, progress, any_text=True).read(paths)
    if not sum(map(len, frames)):
        first = reading.inputs[0]
        raise InputError(f"it is read as {first.format}, which has no messages", first.path)
    lines = pl.concat(frames)
    if len(reading.inputs) > 1:
        used = set(lines["file"].unique())
        reading.passed_over += [
            PassedOver(path=each.path, reason=f"{each.format} has no messages")
            for each in reading.inputs
            if each.records and each.path not in used
        ]
        reading.inputs = [each for each in reading.inputs if each.path in used or not each.records]
    return lines, reading


def with_first_fields(lines: pl.DataFrame, paths: Sequence[str]) -> pl.DataFrame:
    """Adds each line's first field as `label`. The reader drops what comes before a line's time."""
    if STANDARD_INPUT in paths:
        raise InputError("labels in a log's first field cannot come from standard input")
    names = set(lines["file"].unique())
    frames = [lines.select("file", "offset", label="message", whole="message").clear()]
    with ExitStack() as cleanup:
        for found in find_sources(paths, cleanup):
            if isinstance(found, PassedOver) or found[0].name not in names:
                continue
            name = found[0].name
            with closing(Opened(name, formats.TEXT, found[0], Progress(), None)) as opened:
                for block in filter(len, blocks_of_lines(opened, _BLOCK_BYTES)):
                    rows = block.located(block.texts().to_frame("whole"), name)
                    rows = rows.with_columns(label=pl.col("whole").str.extract(r"\S+", 0))
                    frames.append(rows.select(frames[0].columns).cast(frames[0].schema))
    labels = pl.concat(frames).unique(["file", "offset"])
    message = pl.col("message")
    timeless = message.str.strip_prefix(pl.col("label")).str.strip_chars_start()
    return (
        lines.join(labels, ["file", "offset"], "left", maintain_order="left")
        .with_columns(message=pl.when(message == pl.col("whole")).then(timeless).otherwise(message))
        .drop("whole")
    )
