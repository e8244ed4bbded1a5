"""The settings that a command runs with: a file's, and options in their place."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vedette
from vedette.cli.talking import say

if TYPE_CHECKING:
    from vedette.settings import Settings

_SETTINGS_FILE = Path("vedette.toml")

Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Settings. The default is ./vedette.toml, if there is one."),
]
HomeNet = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CIDR", help="Your own network; repeatable. The default is the private ones."
    ),
]


def settings_from(config: Path | None, **options: object) -> "Settings":
    if config is None and _SETTINGS_FILE.is_file():
        config = _SETTINGS_FILE
        say(f"Using the settings in ./{config}.", "dim")
    settings = vedette.Settings.load(config) if config else vedette.Settings()
    return settings.changed(**{name: value for name, value in options.items() if value is not None})
