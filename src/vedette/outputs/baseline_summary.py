"""What `vedette baseline` learned, for a person."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from rich.console import Console
from rich.text import Text

from vedette.baseline.accounts import PREFIX
from vedette.baseline.limits import LEAST_HOURS
from vedette.baseline.profile import Learned
from vedette.outputs.terminal import MOST_WIDTH, print_unpadded, what_was_read
from vedette.phrases import count, listing, printable, span

_MOST_LEFT_OUT = 10


def show_learned(learned: Learned, output: Path, console: Console) -> None:
    for line, style in _lines(learned, output):
        print_unpadded(Text(printable(line), style), console, min(console.width, MOST_WIDTH))


def _lines(learned: Learned, output: Path) -> Iterator[tuple[str, str]]:
    baseline = learned.baseline
    young = baseline.hosts.filter(pl.col("hours") < LEAST_HOURS)["host"].to_list()
    length = span((baseline.end - baseline.start).total_seconds())
    if ready := len(baseline.hosts) - len(young):
        peers = baseline.known.filter(kind="peer")["value"].n_unique()
        hosts = f"{count(ready, 'host')} and {count(peers, 'peer')}"
        yield f"Learned what is normal for {hosts} from {length} of evidence.", "bold green"
    names = pl.concat([baseline.known["host"], baseline.ceilings["host"]]).unique()
    if people := len(names.filter(names.str.starts_with(PREFIX))):
        yield (
            f"Learned the habits of {count(people, 'account')} from {length} of logs.",
            "bold green",
        )
    if young:
        needs = f"a host needs {LEAST_HOURS} h, and the evidence holds less of"
        yield f"Still learning: {needs} {listing(young, 5)}.", "bold yellow"
    if logs := baseline.logs:
        kinds, lines = len(logs.templates), logs.templates["lines"].sum()
        amounts = f"{count(kinds, 'kind')} of message from {count(float(lines), 'log line')}"
        yield f"Learned {amounts}.", "bold green"
        if logs.hours < LEAST_HOURS:
            needs = f"logs need {LEAST_HOURS} h, and the evidence holds less"
            yield f"Still learning: {needs}, so departures from them stay low.", "bold yellow"
    if learned.habits:
        yield "These would be alarms, and now count as normal. Make sure that they are:", "yellow"
        yield from ((f"  {title}", "") for title in dict.fromkeys(f.title for f in learned.habits))
    if attacks := learned.left_out:
        yield (
            f"Left out the traffic of {count(len(attacks), 'attack')}; `vedette scan` tells more:",
            "",
        )
        yield from ((f"  {each.title}", "") for each in attacks[:_MOST_LEFT_OUT])
    yield f"{what_was_read(learned.report)} Wrote {output}, for `vedette scan --baseline`.", "dim"
