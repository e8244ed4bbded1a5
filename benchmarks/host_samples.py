"""What a scan with no rules finds in each folder of the public Windows and CloudTrail samples.

python benchmarks/host_samples.py DATA [--each]
"""

import sys
import tarfile
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from timing import table

import vedette

SETS = ("evtx-attack", "evtx-ordinary", "cloudtrail-invictus")


def samples(data: Path, scratch: Path) -> dict[str, list[Path]]:
    """Each EVTX file is a sample of its own; a trail is one as a whole."""
    folders = defaultdict(list)
    for name in SETS:
        with tarfile.open(next((data / "logs" / name).glob("*.tar.xz"))) as archive:
            archive.extractall(scratch / name, filter="data")
        for path in sorted((scratch / name).rglob("*.evtx")) or [scratch / name / "CloudTrail"]:
            folders[str(path.parent.relative_to(scratch))].append(path)
    return folders


def main(data: Path, shows_each: bool) -> None:
    rows = [["Folder", "Samples", "With an alarm", "Low only", "Cleared log only", "Nothing"]]
    with tempfile.TemporaryDirectory() as scratch:
        for folder, paths in samples(data, Path(scratch)).items():
            counts = Counter()
            for path in paths:
                findings = vedette.scan(path).findings
                # Whoever recorded a sample often cleared the log first, which is no credit to us.
                own = [each.severity for each in findings if each.detector != "cleared-log"]
                counts[(0 if max(own) >= "medium" else 1) if own else 2 if findings else 3] += 1
                if shows_each:
                    print(path.name, *(f"  {f.severity}: {f.title}" for f in findings), sep="\n")
            rows.append([folder, len(paths), *(counts[column] for column in range(4))])
    print(table(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), "--each" in sys.argv)
