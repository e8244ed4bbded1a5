"""The figures of Suricata rules: what loads, agreement with Suricata, and speed against it.

    python benchmarks/rules.py DATA GROW_CAPTURE [SECTION...]

It needs suricata and editcap on the path.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import captures
from rule_agreement import agreement, joined_rules
from rule_cases import differences
from timing import VEDETTE, WORK, once, table, timed

import vedette


def loading(data: Path) -> None:
    rulebook = vedette.load_rules(data / "rules/et-open")
    loaded, left_out = rulebook.loaded["Suricata"], len(rulebook.refusals)
    print(f"{loaded:,} of {loaded + left_out:,} rules load: {loaded / (loaded + left_out):.2%}.")
    cases = {case.name: differences(case) for case in (data / "rules/suricata-verify").iterdir()}
    wrong = {name: found for name, found in cases.items() if found}
    print(f"{len(cases) - len(wrong)} of {len(cases)} cases give their alerts.", wrong or "", "\n")


def speed(data: Path, grow_capture: Path) -> None:
    inputs = captures.for_timing(data, grow_capture)
    rules, cache = joined_rules(data), WORK / "rule-cache"
    rows = [["", "Suricata", "Vedette", "Times as fast", "Vedette, compiling", "Times as fast"]]
    for name, path in inputs.items():
        subprocess.run(["cksum", path], check=True, stdout=subprocess.DEVNULL)  # into memory
        scan = [VEDETTE, "scan", path, "--rules", rules]
        once(scan, VEDETTE_CACHE_DIR=str(cache))
        for compiled in cache.glob("suricata-*"):
            shutil.rmtree(compiled)
        first = once(scan, VEDETTE_CACHE_DIR=str(cache))
        ours = timed(["env", f"VEDETTE_CACHE_DIR={cache}", *scan])
        theirs = timed(["suricata", "-r", path, "-S", rules, "-k", "none", "-l", "."])
        ratios = [f"{theirs.seconds / each.seconds:.1f}" for each in (ours, first)]
        rows.append([name, theirs, ours, ratios[0], first, ratios[1]])
    print(table(rows))


if __name__ == "__main__":
    data, grow_capture = (Path(argument).absolute() for argument in sys.argv[1:3])
    sections = {
        "loading": loading,
        "agreement": agreement,
        "speed": lambda data: speed(data, grow_capture),
    }
    for section in sys.argv[3:] or sections:
        sections[section](data)
