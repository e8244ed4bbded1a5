import os
import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "fuzz_captures.py"


def fuzz(checks, rounds):
    return subprocess.run(
        [sys.executable, SCRIPT, "--rounds", str(rounds)],
        env=os.environ | {"NUMBA_BOUNDSCHECK": checks},
        capture_output=True,
        text=True,
        check=False,
    )


def test_mutated_captures_cause_no_crash_hang_or_read_out_of_bounds():
    run = fuzz(checks="1", rounds=150)
    assert run.returncode == 0, run.stderr
    assert int(re.fullmatch(r"bounds checks were on; (\d+) packets .*\n", run.stdout)[1]) > 200_000


def test_the_fuzzer_notices_when_bounds_checks_are_off():
    assert fuzz(checks="0", rounds=1).stderr == "bounds checks are off\n"
