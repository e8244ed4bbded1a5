"""The baseline alone: learned on the first half of each day-long clean log, judged on the second.

python benchmarks/baseline.py DATA [--first-halves]

With --first-halves the second halves are not touched, and each first half is divided in its turn.
Use that while working on the measures.
"""

import sys
from datetime import timedelta
from pathlib import Path

import polars as pl
from recordings import Recording, attacks, busiest_host

import vedette
from vedette.baseline.learning import learn
from vedette.detectors.catalogue import DETECTORS
from vedette.events.tables import Table
from vedette.incidents.analysis import Analysis

CLEAN = ("ctu-normal-40-exposed", "ctu-normal-42-exposed", "iot23-hue", "iot23-somfy")
ALONE = vedette.Settings(disabled=tuple(set(DETECTORS) - {"anomaly"}))


def own_addresses(attack: Recording) -> list[str]:
    """A case of beaconing names the controller; every other names the host itself."""
    if attack.kinds != ("beacon",):
        return list(attack.parties)
    flows = attack.tables[Table.FLOW].filter(pl.col("dst").is_in(attack.parties))
    return [flows["src"].mode().min()]


def alarms(recording: Recording, baseline) -> list[vedette.Incident]:
    report = Analysis(ALONE, vedette.Progress(), baseline=baseline)(recording.events())
    return [each for each in report.incidents if each.severity >= vedette.Severity.MEDIUM]


def main(data: Path, first_halves: bool) -> None:
    cases = attacks(data)
    print(
        "| Clean log | Hours judged | False incidents | Attacks caught |\n| --- | --- | --- | --- |"
    )
    for name in CLEAN:
        clean = Recording.read(data, f"benign/{name}")
        host, (start, end) = busiest_host(clean), clean.span()
        middle = start + (end - start) / 2
        if first_halves:
            middle, end = start + (middle - start) * 0.6, middle
        learned, judged = clean.between(start, middle), clean.between(middle, end)
        baseline = learn(Analysis(ALONE, vedette.Progress()).site(learned.events()), (), [])
        false = alarms(judged, baseline)
        known = {finding.id for each in false for finding in each.findings}
        missed = []
        for attack in cases:
            moved = attack.readdressed(dict.fromkeys(own_addresses(attack), host))
            moved = moved.starting(middle + (end - middle) / 3).between(middle, end)
            first, last = moved.span()
            if not any(
                f.severity >= vedette.Severity.MEDIUM
                and (f.evidence["host"], f.id not in known) == (host, True)
                and f.start <= last
                and f.end >= first
                for incident in alarms(judged + moved, baseline)
                for f in incident.findings
            ):
                missed.append(attack.name.removeprefix("attacks/"))
        hours, caught = (end - middle) / timedelta(hours=1), len(cases) - len(missed)
        print(f"| {name} | {hours:.0f} | {len(false)} | {caught} of {len(cases)} |", flush=True)
        print(
            f"missed: {missed}\nfalse: {[f.reason for i in false for f in i.findings]}",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--first-halves" in sys.argv)
