"""Time whole commands beside their peers, and print Markdown tables.

    python benchmarks/speed.py DATA GROW_CAPTURE

Captures, 4.3 GB of them, are made once in benchmarks/work, or in $VEDETTE_BENCH_DIR. NFStream is
installed there. Peers that are not on the PATH are left out: Debian has argus-server, nfdump and
suricata.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import captures
from timing import VEDETTE, WORK, Command, Timing, once, python_with, table, timed

NFSTREAM = """
import sys, nfstream
for flow in nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0): pass
"""


def main(data: Path, grow_capture: Path) -> None:
    inputs = captures.for_timing(data, grow_capture)
    small = data / "benign/misc/wikipedia.pcap"
    shutil.rmtree(cache := WORK / "cache", ignore_errors=True)
    first = once([VEDETTE, "scan", small], VEDETTE_CACHE_DIR=str(cache))
    once([VEDETTE, "scan", small])
    once([VEDETTE, "flows", small, "--features=cic", "-o", "f.parquet"])  # its kernel is its own
    python = python_with("nfstream")

    times: dict[str, dict[str, Timing]] = {}
    for name, path in inputs.items():
        commands: dict[str, Command] = {
            "`flows`": [VEDETTE, "flows", path, "-o", "flows.parquet"],
            "`flows --features cic`": [VEDETTE, "flows", path, "--features=cic", "-o", "f.parquet"],
            "`scan`": [VEDETTE, "scan", path],
            "NFStream": [python, "-c", NFSTREAM, path],
            "Argus": ["argus", "-r", path, "-w", "flows.argus"],
            "nfpcapd": ["nfpcapd", "-r", path, "-w", "."],
            "Suricata": ["suricata", "-r", path, "-S", os.devnull, "-k", "none", "-l", "."],
        }
        subprocess.run(["cksum", path], check=True, stdout=subprocess.DEVNULL)  # into memory
        for tool, command in commands.items():
            if shutil.which(command[0]):
                times.setdefault(tool, {})[name] = timing = timed(command)
                print(f"{name}, {tool}: {timing}", file=sys.stderr)

    print(table([["", *inputs], *([tool, *row.values()] for tool, row in times.items())]))
    pairs = [("`flows`", peer) for peer in ("NFStream", "Argus", "nfpcapd")] + [
        ("`scan`", "Suricata")
    ]
    ratios = [
        [f"{ours} against {peer}"]
        + [f"{times[peer][name].seconds / times[ours][name].seconds:.1f}" for name in inputs]
        for ours, peer in pairs
        if peer in times
    ]
    print(table([["Times as fast", *inputs], *ratios]))
    again = timed([VEDETTE, "scan", small])
    print(
        table(
            [["`scan` of a small capture", ""], ["First, compiling", first], ["After that", again]]
        )
    )


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
