"""An auth log of any length, grown from the public one."""

import lzma
import re
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

_LINE = re.compile(r"(\w+ +\d+ \S+) \S+ (.*)")
_ADDRESS = re.compile(r"\b(\d+)\.(\d+)(\.\d+\.\d+)\b")
_HOSTS = 20


def auth_log(path: Path, data: Path, rows: int) -> None:
    """Copies of it, as from a fleet: each has its own addresses, on one of some hosts."""
    text = lzma.decompress((data / "logs/sshd/elastic_auth.log.xz").read_bytes()).decode()
    said = [
        (datetime.strptime(f"2017 {stamp}", "%Y %b %d %H:%M:%S").replace(tzinfo=UTC), rest)
        for stamp, rest in _LINE.findall(text)
    ]

    def lines(copy: int) -> list[tuple[datetime, str]]:
        def moved(found: re.Match[str]) -> str:
            return f"{found[1]}.{(int(found[2]) + copy) % 256}{found[3]}"

        later = timedelta(days=copy // _HOSTS * 25, seconds=copy * 37)
        return [(t + later, f"web-{copy % _HOSTS} {_ADDRESS.sub(moved, rest)}") for t, rest in said]

    grown = islice((line for copy in count() for line in lines(copy)), rows)
    with path.open("w") as file:
        for time, rest in sorted(grown, key=lambda line: line[0]):
            file.write(f"{time:%b} {time.day:2} {time:%H:%M:%S} {rest}\n")
