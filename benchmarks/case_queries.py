"""Time the queries behind the console's pages and searches: `case_queries.py [LARGE_CASE]`.

Without a folder, it writes the synthetic case of `large_case.py` first. The case is left as it is:
verdicts go to a copy. Each query runs on three different values, or three times, and the slowest
counts, so that no answer comes from memory that a first visit would not have.
"""

import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import large_case
import polars as pl
from timing import WORK, table

import vedette
from vedette.case import folder as cases
from vedette.case.journal import Journal
from vedette.case.likeness import suppression
from vedette.case.queue import Filter

PAGE_SECONDS, SEARCH_SECONDS = 0.3, 1.0
SEARCHES = [
    "",
    "10.0.3.77",
    "10.0.0.2",
    "10.0.0.0/16",
    "site77.example",
    "firefox",
    "e",
    "nothing-has-this",
    "C123456789012345678",
    '"publickey for root"',
    "port:22,3389 bytes>100k",
    "-port:443 -table:dns",
    "user:user1* success:false",
    "domain:example OR 198.18.0.0/17",
    "src:10.0.0.0/24 since:2024-05-03 until:2024-05-04",
    "uri:*item*77 accepted OR mozilla -root",
    "accepted publickey root from port",
    "mozilla firefox linux item catalogue",
    "evil OR worse OR mimikatz OR nc.exe OR psexec OR whoami",
    "-evil -worse -mimikatz -nc.exe -psexec -whoami",
]


def slowest(work, values):
    timings = []
    for value in values:
        wall, cpu = time.perf_counter(), time.process_time()
        work(value)
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    return max(timings)


def pages(folder, case):
    incidents = case.queue(size=1000).incidents
    longest = sorted((f for i in incidents for f in i.findings), key=lambda f: f.start - f.end)
    busiest = [each for each in longest if "10.0.0.2" in each.sources + each.targets]
    ids, thrice = [each.id for each in incidents[:3]], range(3)
    yield "Queue, just opened", lambda _: vedette.Investigation(folder).queue(), thrice
    yield "Queue, page 150", lambda _: case.queue(page=150), thrice
    chosen = [Filter(text="beacon 10.0.0"), Filter(party="10.0.0.0/22"), Filter(["high"], ["scan"])]
    yield "Queue, filtered", lambda each: case.queue(each, order="newest"), chosen
    yield "Has it changed?", lambda _: case.revision(), thrice
    yield "Incident", case.incident, ids
    yield "Events behind the longest findings", case.events_behind, longest[:3]
    yield "The same, of the busiest host", case.events_behind, busiest[:3]
    yield "Verdict, then queue", lambda id: (case.mark(id, "real"), case.queue()), ids
    yield "Suppress, then queue", lambda id: (case.suppress_like(id, "-"), case.queue()), ids
    yield "Host", case.host, ["10.0.3.77", "198.18.4.4", "server77"]
    yield "Busy host", case.host, ["10.0.0.3", "10.0.0.4", "198.18.0.0"]
    yield "Busiest host", case.host, ["10.0.0.2"]
    yield "Account", case.account, ["root", "admin", "user77"]


def judge(folder, case):
    """As after long use: 3,000 verdicts and 30 suppressions."""
    with cases.opened(folder) as opened:
        incidents = opened.outline().partition_by("incident")
    for number, rows in enumerate(incidents[1000:4000]):
        Journal(folder).add("verdict", "false" if number % 3 else "real", rows)
    for rows in incidents[4000:4030]:
        case.suppress(suppression(reason="-", kind=rows["detector"][0], host=rows["sources"][0][0]))


def main(original):
    if not original.exists():
        large_case.write(original)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(original / "case.sqlite", folder)
        (folder / "events").symlink_to(original / "events")
        case = vedette.Investigation(folder)
        judge(folder, case)
        started = slowest(lambda _: case.warm(), [None])
        queries = [(*each, PAGE_SECONDS) for each in pages(folder, case)]
        queries += [(f"Search `{text}`", case.search, [text], SEARCH_SECONDS) for text in SEARCHES]
        rows, is_met = [["Query", "Wall ms", "CPU ms", "Goal ms"]], True
        for name, work, values, goal in queries:
            wall, cpu = slowest(work, values)
            rows.append([name, *(f"{1000 * each:,.0f}" for each in (wall, cpu, goal))])
            is_met &= wall <= goal
    print(f"Polars has {pl.thread_pool_size()} threads.\n\n{table(rows)}")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"Warming took {started[0]:.1f} s, once. Memory peaked at {megabytes:,.0f} MB.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute() if sys.argv[1:] else WORK / "large-case"))
