"""What `train CASE` prints: the comparison with the current model, and whether to switch."""

import shlex
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vedette.learning.evaluation.switching import Comparison
from vedette.outputs.terminal import MOST_WIDTH, print_unpadded
from vedette.phrases import count, listing, printable


def to_json(comparison: Comparison) -> str:
    return comparison.model_dump_json(indent=2)


def show_learning(comparison: Comparison, output: Path, console: Console) -> None:
    def say(text: Text) -> None:
        print_unpadded(text, console, min(console.width, MOST_WIDTH))

    verdicts = [f"{number:,} {state}" for state, number in comparison.verdicts.items() if number]
    flows = [f"{number:,} {label}" for label, number in comparison.flows.items() if number]
    incidents = count(sum(comparison.verdicts.values()), "incident")
    sample = f", and a sample of flows ({listing(flows)})" if flows else ""
    say(Text(f"Learned from {incidents} ({listing(verdicts)}){sample}.\n"))
    if (table := _table(comparison)).row_count:
        print_unpadded(table, console, min(console.width, MOST_WIDTH))
        say(Text(printable(f"The current model is {comparison.current}.") + "\n", "dim"))
    else:
        say(Text("There are too few verdicts to hold any back, so it was not tested.\n", "yellow"))
    advice = ("Switch. ", "bold green") if comparison.should_switch else ("Do not switch. ", "bold")
    say(Text.assemble(advice, comparison.reason))
    path = printable(shlex.quote(str(output)))
    if comparison.should_switch:
        console.print(Text(f"Add this to your scans: --model {path}"), soft_wrap=True)
    else:
        console.print(Text(f"It was written to {path} all the same.", "dim"), soft_wrap=True)


def _table(comparison: Comparison) -> Table:
    table = Table("Held back, the latest of each", box=None, pad_edge=False)
    for heading in ("All", "Current", "New"):
        table.add_column(heading, justify="right")
    trials = {"flows flagged": comparison.flow_trial, "alarms kept": comparison.alarm_trial}
    for name, trial in trials.items():
        for truth in ("harmless", "real"):
            if trial and getattr(trial.held_back, truth):
                models = trial.held_back, trial.current, trial.new
                numbers = (f"{getattr(each, truth):,}" for each in models)
                table.add_row(f"{truth.capitalize()} {name}", *numbers)
    return table
