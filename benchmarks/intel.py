"""What a million indicators add to a scan: python benchmarks/intel.py CAPTURE...

The lists are synthetic. Each also has some of the capture's own addresses and names, so that the
time includes making findings. Runs with and without a list take turns, and medians are given.
"""

import os
import random
import sys
import time
from collections.abc import Iterator
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from statistics import median

from timing import VEDETTE, Command, made, once, table

import vedette

INDICATORS, PLANTED = 1_000_000, 10
ROUNDS = int(os.environ.get("ROUNDS", "7"))
SHARES = {"ip": 35, "domain": 30, "sha256": 10, "md5": 8, "url": 10, "cidr": 5, "ipv6": 2}


def indicators(capture: Path) -> Iterator[tuple[str, str]]:
    pick, result = random.Random(1), vedette.scan(capture)
    for type, name, column in (("ip", "flow", "dst"), ("domain", "tls", "server_name")):
        values = result.events(name)[column].drop_nulls().unique().sort().to_list()
        yield from ((type, each) for each in pick.sample(values, min(PLANTED, len(values))))

    def address() -> str:
        return str(IPv4Address(pick.randrange(11 << 24, 100 << 24)))

    def domain() -> str:
        return f"x{pick.randbytes(pick.randint(3, 8)).hex()}.{pick.choice(['com', 'net', 'co.uk'])}"

    makers = {
        "ip": address,
        "domain": domain,
        "sha256": lambda: pick.randbytes(32).hex(),
        "md5": lambda: pick.randbytes(16).hex(),
        "url": lambda: f"http://{domain()}/{pick.randbytes(6).hex()}/a.exe",
        "cidr": lambda: f"{address()}/{pick.randint(24, 30)}",
        "ipv6": lambda: str(IPv6Address(0x2A << 120 | pick.getrandbits(112))),
    }
    for type in pick.choices(list(SHARES), list(SHARES.values()), k=INDICATORS):
        yield type, makers[type]()


def plain(path: Path, capture: Path) -> None:
    path.write_text("".join(f"{value}\n" for _, value in indicators(capture)))


def with_columns(path: Path, capture: Path) -> None:
    rows = (
        f'"2024-05-01 10:00:00", "{n}", "{value}", "{type}", "botnet_cc", "Family {n % 500}"\n'
        for n, (type, value) in enumerate(indicators(capture))
    )
    header = '# "first_seen_utc","ioc_id","ioc_value","ioc_type","threat_type","malware"\n'
    path.write_text(header + "".join(rows))


def seconds(command: Command) -> tuple[float, float]:
    """On the clock, and of the processors."""
    before, wall, after = os.times(), once(command).seconds, os.times()
    return wall, sum(after[2:4]) - sum(before[2:4])


def rows_for(capture: Path, listed: Path) -> Iterator[list[object]]:
    scan = [VEDETTE, "scan", capture]
    runs = []
    for _ in range(ROUNDS):
        listed.touch()  # which outdates what was compiled
        time.sleep(0.1)
        runs.append([seconds(scan), *(seconds([*scan, "--intel", listed]) for _ in range(2))])
    for at, clock in enumerate(("wall", "CPU")):
        bare, first, later = (median(run[at] for run in each) for each in zip(*runs, strict=True))
        added = (f"{each:.2f} s ({each / bare - 1:+.0%})" for each in (later, first))
        yield [capture.name, listed.suffix, clock, f"{bare:.2f} s", *added]


if __name__ == "__main__":
    captures = [Path(each).absolute() for each in sys.argv[1:]]
    lists = [
        made(f"indicators-{captures[0].stem}.{suffix}", partial(make, capture=captures[0]))
        for suffix, make in (("txt", plain), ("csv", with_columns))
    ]
    rows = [row for each in captures for listed in lists for row in rows_for(each, listed)]
    print(table([["Capture", "List", "Time", "No list", "Compiled before", "First run"], *rows]))
