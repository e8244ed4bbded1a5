"""Telling sequences from tables, and reading them with their labels."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

import polars as pl

from vedette.errors import InputError, SettingsError
from vedette.learning.datasets import labels
from vedette.learning.datasets.layout import ATTACK, NORMAL
from vedette.learning.sequences.corpus import Corpus
from vedette.learning.sequences.grouping import grouped
from vedette.learning.sequences.log_lines import read_lines, with_first_fields
from vedette.learning.sequences.trace_files import FIRST_FIELD, is_traces, read_traces, steps_in
from vedette.progress import Progress
from vedette.readers import formats
from vedette.readers.lines import first_lines
from vedette.readers.sources import find_sources
from vedette.results import PassedOver
from vedette.settings import Settings

Kind = Literal["logs", "traces"]
DATA, CLEAN, ATTACKS, TEST = range(4)  # a row's `group`
_FILES_SAMPLED = 5
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Wanted:
    kind: Kind
    key: str | None = None
    window: str | None = None
    label: str | None = None
    normal: tuple[str, ...] = ()


def kind_of(paths: Sequence[str], is_sure: bool) -> Kind | None:
    """What most of the first files are. Unless it `is_sure`, what may be a table is one."""
    files = [path for path in paths if Path(path).is_file() or Path(path).is_dir()]
    with ExitStack() as cleanup:
        found = (each for each in find_sources(files, cleanup) if not isinstance(each, PassedOver))
        kinds = [_kind(head, is_sure) for _, head in islice(found, _FILES_SAMPLED)]
    kinds = [kind for kind in kinds if kind or not is_sure]
    return max(kinds, key=lambda kind: (kinds.count(kind), not kind), default=None)


def _kind(head: bytes, is_sure: bool) -> Kind | None:
    format, lines = formats.recognise(head), [line for line in first_lines(head) if line.strip()]
    if format not in (None, *formats.MESSAGES) or not lines or not formats.is_text(head):
        return None
    if format not in (None, formats.TEXT):
        return "logs"
    if table := steps_in(lines[0]):
        cells = [line.split(",")[table[1].start :][:1] for line in lines[1:]]
        has_words = all(re.match(r'"?[A-Za-z_]', "".join(cell)) for cell in cells[:-1] or cells)
        return "traces" if is_sure or (has_words and table[1].start) else None
    if not is_sure and _is_table(lines[:-1] or lines, is_dated=format is not None):
        return None
    if format:
        return "logs"
    if is_traces(head):
        words = " ".join(lines).split()
        return "traces" if is_sure or len(set(words)) <= len(words) / 2 else None
    return "logs" if is_sure else None


def _is_table(lines: list[str], is_dated: bool) -> bool:
    """Half of its lines have one number of fields. Logs can too, but they start with no header."""
    if is_dated and re.search(r"[0-9]:[0-9]{2}|[0-9]{6}", lines[0]) and " " in lines[0]:
        separators = ",;\t"
        least = 4
    else:
        separators, least = _SEPARATORS, 1
    for separator in separators:
        counts = [line.count(separator) for line in lines]
        usual = max(set(counts), key=counts.count)
        if usual >= least and counts.count(usual) > len(lines) / 2:
            return True
    widths = [len(line.split()) for line in lines[1:]]
    return least == 1 and len(set(widths)) == 1


def read(groups: Sequence[Sequence[str]], wanted: Wanted, progress: Progress) -> Corpus:
    """`groups` are the paths of `DATA`, `CLEAN`, `ATTACKS` and `TEST`. No label means normal."""
    if wanted.kind == "traces":
        corpus = read_traces(groups, wanted.label, progress)
        written = corpus.rows["label"]
        label = _marked(written, wanted).zip_with(written.is_not_null(), pl.Series([NORMAL]))
        corpus = replace(corpus, rows=corpus.rows.with_columns(label=label))
    else:
        corpus = _of_logs(groups, wanted, progress)
    group, label_now = pl.col("group"), pl.col("label")
    rows = corpus.rows.with_columns(
        label=pl.when(group == CLEAN)
        .then(pl.lit(NORMAL))
        .when((group == ATTACKS) & (label_now == NORMAL))
        .then(pl.lit(ATTACK))
        .otherwise(label_now)
    )
    return replace(corpus, rows=rows.with_columns(label=labels.unified(rows["label"])))


def _marked(written: pl.Series, wanted: Wanted) -> pl.Series:
    """In a first field a dash is no alert, as in the logs of BGL and Thunderbird."""
    if wanted.label == FIRST_FIELD and not wanted.normal:
        written = written.replace("-", NORMAL)
    return labels.marked(written, wanted.normal)


def _of_logs(groups: Sequence[Sequence[str]], wanted: Wanted, progress: Progress) -> Corpus:
    frames, inputs, passed_over = [], [], []
    for group, paths in enumerate(groups):
        if paths:
            lines, reading = read_lines(paths, Settings(), progress)
            if wanted.label == FIRST_FIELD and group in (DATA, TEST):
                lines = with_first_fields(lines, paths)
                lines = lines.with_columns(label=_marked(lines["label"], wanted))
            frames.append(lines.with_columns(group=group))
            inputs += reading.inputs
            passed_over += reading.passed_over
    progress.stage("Grouping", 0)
    corpus = grouped(pl.concat(frames, how="diagonal"), wanted.key, wanted.window)
    if not len(corpus):
        raise InputError(f"no line has the key {wanted.key}")
    if wanted.label not in (None, FIRST_FIELD):
        corpus = replace(corpus, rows=_labelled_by_key(corpus.rows, wanted))
    return replace(corpus, inputs=inputs, passed_over=passed_over)


def _labelled_by_key(rows: pl.DataFrame, wanted: Wanted) -> pl.DataFrame:
    """From a table of keys and their labels, such as Loghub's for HDFS."""
    if not wanted.key or not os.path.isfile(wanted.label or ""):  # noqa: PTH113 - any text
        raise SettingsError(
            f"for logs, --label takes {FIRST_FIELD} or, with --key, a CSV file of keys and labels"
        )
    try:
        table = pl.read_csv(Path(wanted.label or "").read_bytes(), infer_schema=False)
        table = table.select(key=pl.nth(0), label=pl.nth(1)).unique("key", keep="first")
    except pl.exceptions.PolarsError as error:
        raise InputError("not a CSV file of keys and labels", wanted.label) from error
    table = table.with_columns(label=_marked(table["label"], wanted))
    return rows.drop("label").join(table, "key", "left", maintain_order="left")
