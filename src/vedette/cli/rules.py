"""The `rules` commands."""

from typing import Annotated

import typer

import vedette
from vedette.cli.settings_file import Config, HomeNet, settings_from
from vedette.cli.talking import Format, FormatOption, show, working
from vedette.errors import RuleError

app = typer.Typer(help="Look after rules and indicators.", no_args_is_help=True)


@app.command()
def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Suricata, Snort or Sigma rules: files, folders or archives.",
            show_default=False,
        ),
    ] = None,
    intel: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Lists of indicators; repeatable.")
    ] = None,
    format: FormatOption = Format.TEXT,
    show_all: Annotated[bool, typer.Option("--all", help="List all that is left out.")] = False,
    home_net: HomeNet = None,
    config: Config = None,
) -> None:
    """Say what loads, and why the rest does not. Without a path, check those in the settings."""
    from vedette.outputs.rule_check import RuleCheck, check_as_json, show_check

    settings = settings_from(config, home_networks=home_net)
    rules, lists = (paths, intel) if paths or intel else (settings.rules, settings.intel)
    if not (rules or lists):
        raise RuleError("name some rules, as in `vedette rules check rules/`")
    found = RuleCheck({}, [], [], [])
    with working() as progress:
        rulebook = (
            vedette.load_rules(rules, settings=settings, progress=progress) if rules else None
        )
        for each in (rulebook, vedette.load_intel(lists) if lists else None):
            if each:
                found.loaded.update(each.loaded)
                found.refusals.extend(each.refusals)
                found.passed_over.extend(each.passed_over)
    found.notes.extend(rulebook.sigma.notes() if rulebook and rulebook.sigma else ())
    show(format, lambda console: show_check(found, console, show_all), lambda: check_as_json(found))
    if not any(found.loaded.values()):
        raise RuleError("no rule can be used")
