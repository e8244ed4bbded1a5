"""The flow model's training rows: public evidence, read by Vedette's own readers.

A publisher's label for each flow is used where there is one. Otherwise a flow of an attack case is
an attack if it involves the case's parties in their role, and the case's other flows are left out.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import xopen

import vedette
from vedette.learning.flow_features import flow_features

# Kinds that show in flows' sizes and counts, and where their parties stand.
_ROLES = {
    "scan": ["src"],
    "brute-force": ["src"],
    "flood": ["dst"],
    "beacon": ["src", "dst"],
    "beacon|scan|flood|malicious-flow": ["src"],
}
_LABEL = re.compile(rb"\s(malicious|benign)\s", re.IGNORECASE)
# The first word of a case's name says who recorded it. These were recorded by the same people.
_NETWORKS = {"slips": "ctu", "ndpi": "apps"}


def labelled_flows(data: Path) -> pl.DataFrame:
    """Features with `is_attack`, `case`, `network` and `is_by_publisher`."""
    return pl.concat(_cases(data))


def _cases(data: Path) -> Iterator[pl.DataFrame]:
    with (data / "CASES.tsv").open(newline="") as file:
        cases = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for case in cases:
        if case["path"].startswith("logs/") or case["expect"] not in ("none", *_ROLES):
            continue
        try:
            flows = vedette.flows(data / case["path"])
        except vedette.VedetteError:  # a format without a reader
            continue
        if flows.is_empty():
            continue
        is_by_publisher = "labeled" in flows["file"][0]
        rows = flow_features(flows).sort("time", "offset")
        yield rows.with_columns(
            is_attack=_publishers_labels(rows) if is_by_publisher else _by_parties(case),
            is_by_publisher=is_by_publisher,
            case=pl.lit(case["path"]),
            network=pl.lit(_network(case["path"])),
        ).drop_nulls("is_attack")


def _network(path: str) -> str:
    top, group, *rest = path.split("/")
    name = (rest[0] if top == "attacks" else group).split("-")[0]
    return _NETWORKS.get(name, name)


def _by_parties(case: dict[str, str]) -> pl.Expr:
    if case["expect"] == "none":
        return pl.lit(False)
    parties = case["parties"].split(",")
    return pl.when(pl.any_horizontal(pl.col(_ROLES[case["expect"]]).is_in(parties))).then(True)


def _publishers_labels(rows: pl.DataFrame) -> pl.Series:
    """Scanning never reads labels, so go back to each flow's line."""
    with xopen.xopen(rows["file"][0], "rb") as file:
        text = file.read()
    found = (_LABEL.search(text, at, text.index(b"\n", at) + 1) for at in rows["offset"])
    return pl.Series(
        [label and label[1].lower() == b"malicious" for label in found], dtype=pl.Boolean
    )
