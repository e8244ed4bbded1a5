"""SigmaHQ's rules: how many load, its regression cases, the public samples, and speed.

python benchmarks/sigma_rules.py DATA [rules] [samples] [speed] [peer]
"""

import json
import os
import random
import re
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from string import ascii_lowercase

import polars as pl
import yaml
from evtx import PyEvtxParser
from timing import VEDETTE, WORK, made, once, python_with, table

import vedette
from vedette.events.tables import Table
from vedette.rules.rulebook import load_rules
from vedette.rules.sigma import matching

EVENTS, HEADER, CHUNK = 100_000, 4096, 65536
SETS = ("evtx_attack_samples", "evtx_parser_samples", "sigma_regression_data")
VARIED = re.compile("CommandLine|Image|Filename|TargetObject|ScriptBlockText|Name$|Details|Hashes")


def unpacked(data: Path, name: str) -> Path:
    archive = next((data / "logs").glob(f"*/{name}.tar.xz"))
    if not (folder := WORK / name).exists():
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    return folder


def rules(data: Path, book) -> None:
    sigma, total = book.sigma, book.sigma.loaded + len(book.refusals)
    counts = {
        "Load": sigma.loaded,
        "Load, and their log source is read": sigma.loaded - len(sigma.idle),
        **{f"Refused: {c}": n for c, n in Counter(r.cause for r in book.refusals).items()},
    }
    print(
        table(
            [
                ["Rules", f"Of {total:,}"],
                *([k, f"{n:,} ({n / total:.1%})"] for k, n in counts.items()),
            ]
        )
    )
    known = {rule.about.id for rule in sigma.rules} | {each.rule for each in book.refusals}
    outcomes = Counter()
    for path in sorted(unpacked(data, "sigma_regression_data").rglob("info.yml")):
        info = yaml.safe_load(path.read_text())
        id = info["rule_metadata"][0]["id"]
        for case in info.get("regression_tests_info", ()):
            if id not in known:
                outcomes["Its rule is not among these"] += 1
                continue
            findings = vedette.scan(next(path.parent.glob("*.evtx")), rules=book).findings
            found = sum(f.evidence["count"] for f in findings if f.evidence.get("rule_id") == id)
            expected = case.get("match_count", found or 1)
            outcome = (
                "Matches"
                if found == expected
                else "Matches, in another number"
                if found
                else "Missed"
            )
            outcomes[outcome] += 1
            if found != expected:
                print(f"{path.parent.name}: {found} for {expected}", file=sys.stderr)
    print(table([["Regression cases", outcomes.total()], *map(list, outcomes.items())]))


def samples(data: Path, book) -> None:
    rows = [["Set", "Files", "With an alarm, no rules", "With rules", "Of those, high or critical"]]
    for name in SETS[:2]:
        counts, paths = Counter(), sorted(unpacked(data, name).rglob("*.evtx"))
        for path in paths:
            # Whoever recorded a sample often cleared the log first, which is no credit to us.
            own = [f for f in vedette.scan(path, rules=book).findings if not is_clearing(f)]
            plain = [f for f in vedette.scan(path).findings if not is_clearing(f)]
            for column, (found, least) in enumerate(
                [(plain, "medium"), (own, "medium"), (own, "high")]
            ):
                counts[column] += any(each.severity >= least for each in found)
        rows.append([name, len(paths), *(counts[column] for column in range(3))])
    print(table(rows))


def is_clearing(finding) -> bool:
    return finding.detector == "cleared-log" or "Eventlog Cleared" in finding.title


def chunks(data: Path):
    """The sound chunks of all public EVTX files, each with its header and its events' values."""
    for name in SETS:
        for path in sorted(unpacked(data, name).rglob("*.evtx")):
            content = path.read_bytes()
            for start in range(HEADER, len(content) - CHUNK + 1, CHUNK):
                chunk = content[start : start + CHUNK]
                with tempfile.NamedTemporaryFile() as file:
                    file.write(content[:HEADER] + chunk)
                    file.flush()
                    try:
                        records = list(PyEvtxParser(file.name).records_json())
                        events = [json.loads(record["data"])["Event"] for record in records]
                    except (RuntimeError, TypeError):
                        continue
                if events:
                    yield content[:HEADER], chunk, events


def varied(chunk: bytes, events: list[dict], chance: random.Random) -> bytes:
    """Three letters are changed in each command line, path and name, so that hardly any repeats."""
    out, at = bytearray(chunk), 512
    for event in events:
        size = struct.unpack_from("<I", chunk, at + 4)[0]
        for name, value in (event.get("EventData") or {}).items():
            is_text = VARIED.search(name) and isinstance(value, str) and len(value) > 8
            if is_text and (found := chunk.find(value.encode("utf-16-le"), at, at + size)) >= 0:
                found += 2 * chance.randrange(len(value) - 3)
                word = "".join(chance.choices(ascii_lowercase, k=3))
                out[found : found + 6] = word.encode("utf-16-le")
        at = min(at + size, CHUNK - 8)
    return bytes(out)


def grown(data: Path, name: str, is_wanted) -> Path:
    """Synthetic: real chunks over and over, varied each time."""

    def make(path: Path) -> None:
        own = [each for each in chunks(data) if is_wanted(each[2])]
        chance, total = random.Random(1), 0
        with path.open("wb") as file:
            file.write(own[0][0])
            while total < EVENTS:
                _, chunk, events = chance.choice(own)
                file.write(varied(chunk, events, chance))
                total += len(events)

    return made(f"{name}.evtx", make)


def workloads(data: Path) -> dict[str, Path]:
    def is_busy(events: list[dict]) -> bool:
        """Two rules in five are for new processes."""
        starts = sum("ParentCommandLine" in (each.get("EventData") or {}) for each in events)
        return len(events) >= 15 and starts >= len(events) / 2

    return {
        "All channels": grown(data, "sigma-mixed", lambda events: len(events) >= 15),
        "Mostly new processes, from attacks": grown(data, "sigma-processes", is_busy),
    }


def with_cpu(run) -> str:
    before = os.times()
    timing, after = run(), os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return f"{timing}; CPU {cpu:.1f} s"


def speed(data: Path, book) -> None:
    rows = [["Events", "Distinct", "No rules", "All rules", "All rules, first run"]]
    for name, path in workloads(data).items():
        fields = vedette.scan(path).events("log")["fields"]
        plain = [VEDETTE, "scan", path]
        ruled = [*plain, "--rules", data / "logs/sigma/sigma_rules.tar.xz"]
        with tempfile.TemporaryDirectory() as empty:
            cold = with_cpu(partial(once, ruled, VEDETTE_CACHE_DIR=empty))
        what = f"{name}, {len(fields):,}"
        rows.append(
            [
                what,
                f"{fields.n_unique():,}",
                *(with_cpu(partial(once, each)) for each in (plain, ruled)),
                cold,
            ]
        )
    print(table(rows))


def new_processes(data: Path, total: int) -> pl.DataFrame:
    """Synthetic: each distinct process of the public files in turn, with letters changed."""
    logs = [vedette.scan(unpacked(data, name)).events("log") for name in SETS]
    rows = pl.concat(logs).filter(pl.col("channel").str.contains("Sysmon"), event_id=1)
    command = pl.col("fields").str.json_path_match("$.CommandLine")
    rows = rows.filter(command.is_first_distinct()).sample(total, with_replacement=True, seed=1)
    chance, texts = random.Random(1), []
    for fields in map(json.loads, rows["fields"]):
        for name in ("CommandLine", "ParentCommandLine", "CurrentDirectory"):
            at = chance.randrange(len(value := fields.get(name, "")) + 1)
            fields[name] = value[:at] + "".join(chance.choices(ascii_lowercase, k=3)) + value[at:]
        texts.append(json.dumps(fields, ensure_ascii=False, separators=(",", ":")))
    return rows.with_columns(fields=pl.Series(texts))


def peer(data: Path, book) -> None:
    """The rules for new processes as SQL, which is how Zircolite runs them; matching alone."""
    python, log = python_with("pysigma-backend-sqlite"), new_processes(data, EVENTS)
    folder = unpacked(data, "sigma_rules") / "rules/windows/process_creation"
    command = [python, Path(__file__).with_name("sigma_peer.py"), folder]
    printed = subprocess.check_output(command, input="\n".join(log["fields"]).encode())
    *seconds, ran, pairs = json.loads(printed)
    own = [rule for rule in book.sigma.rules if rule.about.id in ran]
    began = time.perf_counter(), time.process_time()
    hits = matching.hits(own, {Table.LOG: log.lazy()})
    took = time.perf_counter() - began[0], time.process_time() - began[1]
    ours = {(own[rule].about.id, row) for rule, row in hits.select("rule", "row").iter_rows()}
    theirs = set(map(tuple, pairs))
    rows = [[f"{len(own):,} rules, {len(log):,} events", "Wall", "CPU", "Hits", "Not the other's"]]
    for name, times, one in (("Vedette", took, ours), ("SQLite", seconds, theirs)):
        alone = len(one - (ours & theirs))
        rows.append([name, *(f"{each:.1f} s" for each in times), f"{len(one):,}", f"{alone:,}"])
    print(table(rows))
    titles = {rule.about.id: rule.about.title for rule in own}
    differences = Counter((titles[pair[0]], pair in ours) for pair in ours ^ theirs)
    for (title, is_ours), times in differences.most_common():
        print(f"{title}: {times} only by {'Vedette' if is_ours else 'SQLite'}", file=sys.stderr)


if __name__ == "__main__":
    data = Path(sys.argv[1]).absolute()
    book = load_rules(data / "logs/sigma/sigma_rules.tar.xz")
    for section in (rules, samples, speed, peer):
        if section.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            section(data, book)
