"""The paths that a caller gives, and checking outputs before the long work that makes them."""

import os
from collections.abc import Iterable
from pathlib import Path

from vedette.errors import OutputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Destination = str | os.PathLike[str] | None


def listed(paths: Paths) -> list[str]:
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(path) for path in given]


def check_outputs(outputs: Iterable[Destination], inputs: Paths) -> None:
    taken = {Path(each).resolve() for each in listed(inputs)}
    taken |= {archive for path in taken for archive in path.parents if archive.is_file()}
    for output in (Path(each) for each in outputs if each is not None):
        if output.resolve() in taken:
            raise OutputError("it is also an input, or another output", output)
        if output.is_dir():
            raise OutputError("it is a folder", output)
        if not os.access(output.parent, os.W_OK) or not output.parent.is_dir():
            raise OutputError("cannot be written: its folder is missing or read-only", output)
        taken.add(output.resolve())


def check_report(output: Destination, inputs: Paths) -> None:
    """Asking for the suffix keeps `--report a.pcap b.pcap` from writing over evidence."""
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise OutputError("a report's name must end in .html", output)
    check_outputs([output], inputs)
