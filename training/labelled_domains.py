"""The public lists of generated and ordinary names, as one table that is safe to split."""

import hashlib
import lzma
import re
from pathlib import Path

import polars as pl

from vedette.events.domains import chosen_label, owned

BADER, SAMPLE = "dga-baderj", "dga_domains_sample.csv.xz"
TOP, RANDOM, ALEXA = "opendns-top", "opendns-random", "alexa"
# Later versions of one program, listed under another name.
SAME_FAMILY = {"nymaim2": "nymaim", "newgoz": "murofet"}
_NAME = re.compile(r"^\s*([\w-]+(?:\.[\w-]+)+)", re.MULTILINE)  # some lists have notes beside them


def drawn(text: str, sides: int, purpose: str) -> int:
    """A throw of a die that never changes for this text."""
    return int.from_bytes(hashlib.sha256(f"{purpose} {text}".encode()).digest()[:4]) % sides


def _text(path: Path) -> str:
    content = path.read_bytes()
    return (lzma.decompress(content) if path.suffix == ".xz" else content).decode().lower()


def labelled_domains(folder: Path) -> pl.DataFrame:
    """`source`, `family` (null for an ordinary name), `variant` and `label`, once for each name.

    The model sees the label alone, so that neither a suffix nor a `www` can give a list away.
    """
    rows = []
    for path in sorted((folder / BADER).iterdir()):
        family = path.name.partition("__")[0]
        rows += [(BADER, family, path.name, name) for name in _NAME.findall(_text(path))]
    for line in _text(folder / SAMPLE).split():
        kind, family, name = line.split(",")
        rows.append((SAMPLE, family, SAMPLE, name) if kind == "dga" else (ALEXA, None, None, name))
    for source in (TOP, RANDOM):
        names = _text(folder / f"{source}-domains.txt.xz").split()
        rows += [(source, None, None, name) for name in names]
    schema = dict.fromkeys(("source", "family", "variant", "name"), pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    family = pl.col("family")
    table = table.with_columns(family.replace(SAME_FAMILY), domain=owned(table["name"]))
    table = table.with_columns(label=chosen_label(pl.col("domain"))).drop("name")
    # google.com and google.de must not fall on two sides of a split, nor count twice.
    ordinary = table.filter(family.is_null()).sort(pl.col("source") != TOP, maintain_order=True)
    generated = table.filter(family.is_not_null())
    return pl.concat(
        [
            ordinary.unique("label", keep="first", maintain_order=True),
            generated.unique(["family", "label"], keep="first", maintain_order=True),
        ]
    ).drop("domain")
