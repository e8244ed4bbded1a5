"""Results on standard output; progress and warnings on standard error."""

import os
import signal
import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from vedette.cli.progress_bars import ProgressBars
from vedette.phrases import printable
from vedette.results import Report

_errors = Console(stderr=True, highlight=False)


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="For a person or for a program.")]


def working() -> ProgressBars:
    """Ready the process for long work that may be stopped."""
    import polars  # noqa: F401

    if sys.platform != "win32":  # Polars' own handler would keep a read from a pipe waiting
        signal.siginterrupt(signal.SIGINT, True)
    # Leave by an exception, so that drafts and temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    return ProgressBars(_errors)


def show(format: Format, as_text: Callable[[Console], None], as_json: Callable[[], str]) -> None:
    console = Console(highlight=False)
    with console.capture() as text:
        if format == Format.TEXT:
            as_text(console)
    emit(text.get() or as_json() + "\n")


def emit(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # as under `| head`, which changes nothing about the verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(report: Report, show_all: bool = False) -> None:
    from vedette.outputs.terminal import warnings

    for line in warnings(report, show_all):
        say(f"Warning: {line}", "yellow")


def say(message: str, style: str = "") -> None:
    text = printable(message.removesuffix("\n")) + "\n" * message.endswith("\n")
    _errors.print(Text(text, style), soft_wrap=True)
