"""Mined templates, for a person or a program."""

import json

import polars as pl
from rich.console import Console
from rich.text import Text

from vedette.outputs.terminal import what_was_read
from vedette.phrases import count, printable
from vedette.results import Report

_VERSION = 1
_MOST_SHOWN, _MOST_CHARACTERS = 50, 300


def show_templates(
    templates: pl.DataFrame, report: Report, console: Console, show_all: bool
) -> None:
    shown = templates if show_all else templates.head(_MOST_SHOWN)
    width = max(len(f"{templates['count'][0]:,}"), len("Lines"))
    console.print(Text(f"{'Lines':>{width}}  Template", "bold"))
    for lines, program, template in shown.select("count", "program", "template").iter_rows():
        if len(template) > _MOST_CHARACTERS and not show_all:
            template = f"{template[:_MOST_CHARACTERS]}…"
        name = (printable(f"{program}: "), "cyan") if program else ""
        text = Text.assemble(f"{lines:>{width},}  ", name, printable(template))
        text.highlight_words(["<*>"], "dim")
        console.print(text, soft_wrap=True)
    closing = f"\n{what_was_read(report)} Found {count(len(templates), 'template')}."
    if hidden := len(templates) - len(shown):
        closing += f" Not shown: the rarest {hidden:,}; --all lists them."
    console.print(Text(closing, "dim"), soft_wrap=True)


def templates_as_json(templates: pl.DataFrame, report: Report) -> str:
    document = {
        "version": _VERSION,
        "inputs": [each.model_dump() for each in report.inputs],
        "passed_over": [each.model_dump() for each in report.passed_over],
        "templates": templates.to_dicts(),
    }
    return json.dumps(document, indent=2)
