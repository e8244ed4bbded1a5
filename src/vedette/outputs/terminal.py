"""A report for a person: the verdict first, then each incident as a short story."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from vedette.phrases import count, listing, one_or_count, printable, span
from vedette.readers.formats import CAPTURES
from vedette.results import FLOW_MODEL_ID, Finding, Incident, Report, Severity, Verdict

_MOST_INCIDENTS, _MOST_FINDINGS, _MOST_WARNINGS = 20, 8, 5
MOST_WIDTH = 110
_BADGES = {
    Severity.CRITICAL: "bold white on red",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "bold yellow",
    Severity.LOW: "cyan",
    Severity.INFO: "dim",
}


def show_report(report: Report, console: Console, show_all: bool = False) -> None:
    alarming = [each for each in report.incidents if each.asks_at(Severity.MEDIUM)]
    shown = report.incidents if show_all else alarming[:_MOST_INCIDENTS]
    width = min(console.width, MOST_WIDTH)
    console.print(_verdict(alarming), width=width)
    for incident in shown:
        console.print()
        print_unpadded(_incident(incident, show_all), console, width)
    console.print()
    closing = what_was_read(report)
    ids = {each.id for each in shown}
    if hidden := [each for each in report.incidents if each.id not in ids]:
        closing += f" Not shown: {_by_severity(hidden)}; --all lists everything."
    for line in (closing, *reservations(report)):
        print_unpadded(Text(printable(line), "dim"), console, width)


def reservations(report: Report) -> Iterator[str]:
    if report.suppressed:
        total = sum(each.findings for each in report.suppressed)
        reasons = "; ".join(f"{each.reason} ({each.findings:,})" for each in report.suppressed)
        yield f"Suppressed {count(total, 'finding')}: {reasons}."
    if (learning := report.still_learning) and learning.accounts:
        accounts = one_or_count(learning.accounts, "account", learning.account_count)
        yield f"Still learning the logins of {accounts}: too few days of them are in view."
    if learning and learning.hosts:
        hosts = one_or_count(learning.hosts, "host", learning.host_count)
        yield f"Still learning what is normal for {hosts}: {learning.reason}."


def print_unpadded(table: RenderableType, console: Console, width: int) -> None:
    """A table pads its lines, which shows when they are pasted."""
    for line in console.render_lines(table, console.options.update_width(width)):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text, soft_wrap=True)


def what_was_read(report: Report) -> str:
    records: Counter[str] = Counter()
    for each in report.inputs:
        records["packet" if each.format in CAPTURES else "log record"] += each.records
    amounts = listing([count(number, noun) for noun, number in records.items()])
    skipped = sum(each.skipped for each in report.inputs)
    return (
        f"Read {amounts} from {count(len(report.inputs), 'file')}"
        f"{f', and skipped {skipped:,}' if skipped else ''}."
    )


def warnings(report: Report, show_all: bool = False) -> Iterator[str]:
    """Everything that was left out, a line each."""
    damaged = [
        f"{each.path}: {f'skipped {each.skipped:,}, first at ' * (each.skipped > 0)}{each.problem}"
        for each in report.inputs
        if each.problem
    ]
    passed_over = [f"{each.path}: passed over: {each.reason}" for each in report.passed_over]
    for lines, what in ((damaged, "with problems"), (passed_over, "passed over")):
        most = len(lines) if show_all else _MOST_WARNINGS
        yield from lines[:most]
        if len(lines) > most:
            yield f"{count(len(lines) - most, 'more file')} {what}"
    yield from report.notes


def _by_severity(incidents: list[Incident]) -> str:
    counts = Counter(
        "marked false" if i.verdict == Verdict.FALSE else i.severity for i in incidents
    )
    return listing([f"{number:,} {severity}" for severity, number in counts.items()], len(counts))


def _verdict(alarming: list[Incident]) -> Text:
    if not alarming:
        return Text("No incident needs attention.", "bold green")
    needs = f"{count(len(alarming), 'incident needs', 'incidents need')} attention"
    return Text.assemble((needs, "bold"), f": {_by_severity(alarming)}.")


def _incident(incident: Incident, show_all: bool) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", width=len(" CRITICAL "), no_wrap=True)
    grid.add_column(overflow="fold")
    unnamed = dict(incident.host_names)
    badge = incident.severity.upper()
    badge = f" {badge} " if incident.severity == Severity.CRITICAL else badge
    grid.add_row(
        Text.assemble((badge, _BADGES[incident.severity])), _named(incident.title, unnamed, "bold")
    )
    length = span((incident.end - incident.start).total_seconds())
    when = f"{incident.start:%Y-%m-%d %H:%M:%S} UTC, for {length}"
    marked = f"; marked {incident.verdict}" if incident.verdict else ""
    grid.add_row("", Text(f"{when}; incident {incident.id}{marked}", "dim"))
    if incident.reopened:
        grid.add_row(Text("Reopened", "bold"), Text(printable(incident.reopened)))
    if len(incident.stages) > 1 and incident.stages[0].lower() not in incident.title:
        grid.add_row("", Text(printable(" > ".join(incident.stages)), "dim"))

    opinions = {f.id: f for f in incident.findings if f.detector == FLOW_MODEL_ID}
    backing = {finding.evidence.get("corroborated_by") for finding in incident.findings}
    backing &= set(opinions)  # what the user's own model says is always told
    # A guesser's finding already says that it got in.
    entries = {f.evidence.get("entered_at") for f in incident.findings if f.kind == "brute-force"}
    backing |= {
        f.id
        for f in incident.findings
        if f.kind == "account-compromise" and f.evidence.get("entered_at", "") in entries
    }
    told = [finding for finding in incident.findings if show_all or finding.id not in backing]
    chosen = told if show_all else weightiest(told, _MOST_FINDINGS)
    for finding in chosen:
        clock = Text(_clock(finding.start, incident.start), "dim")
        if len(told) > 1:
            grid.add_row(
                clock, _named(finding.title, unnamed, _BADGES[finding.severity].split()[-1])
            )
        reason = _named(finding.reason, unnamed, "")
        if finding.evidence.get("corroborated_by") in opinions:
            reason.append(" The flow model agrees.")
        grid.add_row("", reason)
    if len(chosen) < len(told):
        grid.add_row("", Text(f"and {count(len(told) - len(chosen), 'more finding')}", "dim"))
    grid.add_row(Text("Next", "bold"), _named(incident.advice, unnamed, ""))
    for note in incident.notes:
        grid.add_row(Text("Note", "bold"), Text("\n".join(map(printable, note.text.splitlines()))))
    return grid


def weightiest(findings: list[Finding], most: int) -> list[Finding]:
    """Alarms first; of those each detector's first, then the most severe. Told in time order."""
    firsts = {(f.detector, f.severity): f.id for f in reversed(findings)}
    ranked = sorted(
        findings,
        key=lambda f: (f.severity < Severity.MEDIUM, f.id not in firsts.values(), -f.severity.rank),
    )
    return sorted(ranked[:most], key=lambda finding: finding.start)


def _clock(time: datetime, start: datetime) -> str:
    return f"{time:%H:%M:%S}" if time.date() == start.date() else f"{time:%m-%d %Hh}"


def _named(sentence: str, unnamed: dict[str, str], style: str) -> Text:
    """Put a machine's name after its address, the first time that an incident mentions it."""

    def with_name(word: re.Match[str]) -> str:
        name = unnamed.pop(word[0], None)
        return f"{word[0]} ({name})" if name else word[0]

    return Text(printable(re.sub(r"[0-9a-f][0-9a-f.:]+[0-9a-f]", with_name, sentence)), style)
