"""Score each attack case amid a day of clean traffic from other hosts.

python benchmarks/merged.py DATA
"""

import statistics
import sys
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import add
from pathlib import Path

from recordings import Recording, attacks, busiest_host

import vedette
from vedette.incidents.analysis import Analysis
from vedette.incidents.parties import is_alarm

START, DAY = datetime(2024, 5, 1, tzinfo=UTC), timedelta(days=1)
CLEAN = (
    *("ctu-normal-40-exposed", "ctu-normal-42-exposed", "iot23-hue", "iot23-somfy"),
    "ctu-normal-binetflow/CTU-Normal-7-2013-13-07.binetflow.xz",
    "ctu-normal-binetflow/2015-03-24_capture1-only-dns.binetflow.xz",
    "graphtunnel-dns/normal_00000_20230805150331.pcap.xz",
    *("apps/wechat.pcap.xz", "apps/teams.pcap.xz", "apps/alexa-app.pcapng.xz"),
)


def clean_site(data: Path) -> Recording:
    """Each recording's main host gets an address of its own; short ones start later in the day."""
    parts = []
    for number, name in enumerate(CLEAN, 1):
        clean = Recording.read(data, f"benign/{name}")
        first, last = clean.span()
        start = START if last - first > DAY / 2 else START + timedelta(hours=number + 3)
        clean = clean.readdressed({busiest_host(clean): f"10.200.0.{number}"}).starting(start)
        parts.append(clean.between(START, START + DAY))
    return reduce(add, parts)


def alarms(recording: Recording) -> list[vedette.Incident]:
    report = Analysis(vedette.Settings(), vedette.Progress())(recording.events())
    return [each for each in report.incidents if each.severity >= vedette.Severity.MEDIUM]


def scored(attack: Recording, site: Recording, background: set[str]) -> tuple[bool, int]:
    """Whether it is caught, and the incidents that hold anything which the site alone has not."""
    incidents = alarms(site + attack.starting(START + DAY / 2))
    is_caught = any(attack.is_named_by(f) for each in incidents for f in each.findings)
    return is_caught, sum(
        any(is_alarm(f) and f.id not in background for f in i.findings) for i in incidents
    )


def main(data: Path) -> None:
    site = clean_site(data)
    alone = alarms(site)
    print(f"The clean site alone: {[each.title for each in alone]}")
    background = {finding.id for each in alone for finding in each.findings}
    outcomes = {attack.name: scored(attack, site, background) for attack in attacks(data)}
    for name, (is_caught, incidents) in outcomes.items():
        if not is_caught or incidents != 1:
            print(f"{name}: {'caught' if is_caught else 'MISSED'}, {incidents} incidents")
    counts = [incidents for is_caught, incidents in outcomes.values() if is_caught]
    print(
        f"caught {len(counts)}/{len(outcomes)} (incidents each: median"
        f" {statistics.median(counts):g}, most {max(counts)})"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
