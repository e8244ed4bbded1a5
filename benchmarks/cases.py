"""Score the labelled cases with and without the flow model, which was trained on some of them.

python benchmarks/cases.py SCORE_CASES VEDETTE
"""

import subprocess
import sys
import tempfile
from pathlib import Path


def main(score_cases: Path, vedette: Path) -> int:
    command = [score_cases, "--vedette", vedette]
    status = 0
    for title, settings in (
        ("Defaults", ""),
        ("Without the flow model", 'disabled = ["flow-model"]'),
    ):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "vedette.toml").write_text(settings)
            print(f"{title}:", flush=True)
            status |= subprocess.run(command, cwd=folder, check=False).returncode
    return status


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).absolute() for argument in sys.argv[1:])))
