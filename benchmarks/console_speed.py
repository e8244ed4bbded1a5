"""Time the console over HTTP, and the report: `console_speed.py [LARGE_CASE]`.

Without a folder, it writes the synthetic case of `large_case.py` first. Verdicts go to a copy. A
row is of several addresses, each asked for once, so none is answered from an earlier visit.
"""

import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.parse import quote

import large_case
from case_queries import PAGE_SECONDS, SEARCH_SECONDS, SEARCHES
from timing import VEDETTE, WORK, table


class Client:
    def __init__(self, server):
        address, token = server.stdout.readline().strip().removeprefix("http://").split("/?token=")
        self._connection, self._pid = http.client.HTTPConnection(address), server.pid
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def ask(self, path, method="GET", body=None):
        self._connection.request(method, path, body and json.dumps(body), self._headers)
        response = self._connection.getresponse()
        content = response.read()
        if response.status >= 300:
            sys.exit(f"{path}: {response.status} {content[:300]}")
        return content

    def timed(self, *request):
        """Seconds until the last byte, and seconds of the server's CPU."""
        wall, cpu = time.perf_counter(), self._cpu()
        self.ask(*request)
        return time.perf_counter() - wall, self._cpu() - cpu

    def _cpu(self):
        ticks = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def timings(client):
    def visits(form, values):
        return [client.timed(form.format(each)) for each in values]

    yield "Queue", visits("/?page={}", [1, 50, 150]), PAGE_SECONDS
    filters = ["text=beacon+10.0.0", "party=10.0.0.0/22", "severity=high&kind=scan&order=newest"]
    yield "Queue, filtered", visits("/?{}", filters), PAGE_SECONDS
    incidents = json.loads(client.ask("/api/incidents?size=1000"))["incidents"]
    ids = [each["id"] for each in incidents[::100]]
    findings = [finding for each in incidents for finding in each["findings"]]
    busiest = [each["id"] for each in findings if "10.0.0.2" in each["sources"] + each["targets"]]
    yield "Incident", visits("/incidents/{}", ids), PAGE_SECONDS
    proven = [each["id"] for each in findings[::300]] + busiest[:5]
    yield "A finding's proof", visits("/findings/{}/proof", proven), PAGE_SECONDS
    yield "Host", visits("/host?name={}", ["10.0.3.77", "198.18.4.4", "server77"]), PAGE_SECONDS
    yield "The busiest hosts", visits("/host?name=10.0.0.{}", [2, 3, 4]), PAGE_SECONDS
    yield "Account", visits("/account?name={}", ["root", "admin", "user77"]), PAGE_SECONDS
    yield "Other pages", visits("/{}", ["models", "evidence", "suppressions", "docs"]), PAGE_SECONDS
    marked, after = [], []
    for id in ids[:5]:
        marked.append(client.timed(f"/api/incidents/{id}/verdict", "PUT", {"verdict": "real"}))
        after.append(client.timed("/"))
    yield "A verdict", marked, PAGE_SECONDS
    yield "The queue after it", after, PAGE_SECONDS
    yield "Search", visits("/search?q={}", map(quote, SEARCHES)), SEARCH_SECONDS


def main(original):
    if not original.exists():
        large_case.write(original)
    rows, is_met = [["Page", "Asked", "Median ms", "Slowest ms", "Its CPU ms", "Goal ms"]], True
    with tempfile.TemporaryDirectory() as scratch:
        folder, began = Path(scratch), time.perf_counter()
        shutil.copy(original / "case.sqlite", folder)
        (folder / "events").symlink_to(original / "events")
        command = [VEDETTE, "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                client, starting = Client(server), time.perf_counter() - began
                for name, times, goal in timings(client):
                    figures = median(wall for wall, _ in times), *max(times), goal
                    rows.append([name, len(times), *(f"{1000 * each:,.0f}" for each in figures)])
                    is_met &= max(times)[0] <= goal
            finally:
                server.send_signal(signal.SIGINT)
        began, page = time.perf_counter(), folder / "report.html"
        subprocess.run(
            [VEDETTE, "report", folder, "--report", page], capture_output=True, check=True
        )
        reporting, kilobytes = time.perf_counter() - began, page.stat().st_size / 1e3
    print(f"{table(rows)}\nThe console started in {starting:.1f} s.", end=" ")
    print(f"The report took {reporting:.1f} s, and has {kilobytes:,.0f} kB.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute() if sys.argv[1:] else WORK / "large-case"))
