"""What `vedette rules check` says: what loads, and why the rest does not."""

import json
from collections import Counter
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from vedette.phrases import count, listing, printable
from vedette.results import PassedOver
from vedette.rules.files import Refusal

FORMAT_VERSION = 1
_MOST_LINES = 50


class RuleCheck(NamedTuple):
    loaded: dict[str, int]  # by the language of rules, or the kind of indicators
    refusals: list[Refusal]
    passed_over: list[PassedOver]
    notes: list[str]

    @property
    def causes(self) -> dict[str, int]:
        return dict(Counter(each.cause for each in self.refusals).most_common())


def show_check(check: RuleCheck, console: Console, show_all: bool) -> None:
    def say(line: str, style: str = "") -> None:
        console.print(Text(printable(line), style), soft_wrap=True)

    amounts = [f"{name}: {number:,}" for name, number in check.loaded.items()]
    total = sum(check.loaded.values())
    say(f"Loaded {total:,} of {total + len(check.refusals):,} ({'; '.join(amounts)}).", "bold")
    for note in check.notes:
        say(note)
    if check.refusals:
        say("")
        say("Left out, by cause", "bold")
        for cause, number in check.causes.items():
            say(f"{number:>8,}  {cause}")
        say("")
    shown = check.refusals if show_all else check.refusals[:_MOST_LINES]
    for each in shown:
        say(f"{each.file}:{each.line}: {f'{each.rule}: ' * bool(each.rule)}{each.reason}")
    if hidden := len(check.refusals) - len(shown):
        say(f"and {hidden:,} more; --all lists everything.", "dim")
    for reason, number in Counter(each.reason for each in check.passed_over).items():
        paths = [each.path for each in check.passed_over if each.reason == reason]
        named = listing(paths, number if show_all else 3)
        say(f"Passed over {count(number, 'file')} ({reason}): {named}.", "dim")


def check_as_json(check: RuleCheck) -> str:
    document = {
        "format_version": FORMAT_VERSION,
        "loaded": check.loaded,
        "causes": check.causes,
        "left_out": [each._asdict() for each in check.refusals],
        "passed_over": [each.model_dump() for each in check.passed_over],
        "notes": check.notes,
    }
    return json.dumps(document, indent=2)
