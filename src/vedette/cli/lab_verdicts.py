"""`train`, when it is given a case."""

from pathlib import Path

import vedette
from vedette.cli.talking import Format, show, working
from vedette.errors import SettingsError


def train(
    data: list[str], output: Path, own_network: bool, format: Format, others: dict[str, object]
) -> None:
    from vedette.outputs.switching import show_learning, to_json

    if len(data) > 1:
        raise SettingsError("train takes a case alone, with no other data")
    if given := [name for name, value in others.items() if value]:
        option = {"settings": "set"}.get(given[0], given[0]).replace("_", "-")
        raise SettingsError(f"--{option} is for training on data, not on a case")
    with working() as progress:
        learning = vedette.learn_from_verdicts(
            data[0], output, own_network=own_network, progress=progress
        )
    outcome = learning.comparison
    show(format, lambda console: show_learning(outcome, output, console), lambda: to_json(outcome))
