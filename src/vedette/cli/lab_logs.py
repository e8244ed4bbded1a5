"""The commands that only logs and traces have."""

from pathlib import Path
from typing import Annotated

import typer

import vedette
from vedette.cli.lab import ModelFile, NewModel
from vedette.cli.talking import Format, FormatOption, say, show, warn, working
from vedette.phrases import count


def templates(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG",
            help="Text logs: files, folders, archives, or - for standard input.",
            show_default=False,
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Also write each line with its template, as .csv or .parquet.",
        ),
    ] = None,
    format: FormatOption = Format.TEXT,
    show_all: Annotated[
        bool, typer.Option("--all", metavar="", help="List every template, not the commonest 50.")
    ] = False,
    year: Annotated[
        int | None, typer.Option("--year", metavar="YEAR", help="As for scan; only -o has times.")
    ] = None,
    zone: Annotated[str | None, typer.Option("--zone", metavar="NAME", help="Likewise.")] = None,
) -> None:
    """List the kinds of message in some logs, the commonest first."""
    from vedette.outputs.lab_templates import show_templates, templates_as_json

    settings = vedette.Settings().changed(log_year=year, log_zone=zone)
    with working() as progress:
        found = vedette.mine_templates(paths, output, settings=settings, progress=progress)
    show(
        format,
        lambda console: show_templates(found.templates, found.report, console, show_all),
        lambda: templates_as_json(found.templates, found.report),
    )
    warn(found.report)
    if output:
        say(f"Wrote {count(len(found.lines), 'line')} to {output}.")


def harmless(
    model: ModelFile,
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA", help="Logs or traces, as in training.", show_default=False),
    ],
    output: NewModel,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Only the sequence with this line, key or offset in `predict`; repeatable.",
        ),
    ] = None,
) -> None:
    """Teach a model of sequences that some are harmless, without training it again."""
    with working() as progress:
        taught = vedette.mark_harmless(model, data, output, only=only or (), progress=progress)
    marked = taught.card.sequences.harmless if taught.card.sequences else 0
    say(f"Wrote {output}, which passes {count(marked, 'sequence')} marked harmless so far.")
