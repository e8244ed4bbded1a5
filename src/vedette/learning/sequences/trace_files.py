"""Files of one sequence a line: words between spaces or commas, or a table with a column a step."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

import polars as pl

from vedette.errors import InputError
from vedette.learning.datasets.labels import USUAL_COLUMNS
from vedette.learning.parts.traces import Traces
from vedette.learning.sequences.corpus import Corpus
from vedette.progress import Progress
from vedette.readers import formats
from vedette.readers.lines import first_lines
from vedette.readers.opened import Opened
from vedette.readers.sources import find_sources
from vedette.results import Input, PassedOver
from vedette.templates.masking import distinct

FORMAT, FIRST_FIELD = "sequences", "first-field"
_BLOCK_BYTES, _MOST_LINE_BYTES = 1 << 22, 1 << 24
_EVENT = r'[^\s,"]+'
_PLAIN = re.compile(r'[\w\s,".:@$+-]*')
_MOST_HEADER = 100_000


def steps_in(header: str) -> tuple[list[str], range] | None:
    """The columns of `sha256,labels,0,1,2,…` or `hash,t_0,t_1,…`, and which are the steps."""
    names = header[:_MOST_HEADER].strip().replace('"', "").lower().split(",")
    for start, name in enumerate(names[:20]):
        stem, end = name[:-1], start
        while end < len(names) and names[end] == f"{stem}{end - start}":
            end += 1
        if end - start >= 4 and (stem or not names[0].isdigit()):
            return names, range(start, end)
    return None


def is_traces(head: bytes) -> bool:
    lines = first_lines(head)
    return formats.is_text(head) and bool(steps_in(lines[0]) or all(map(_PLAIN.fullmatch, lines)))


def read_traces(groups: Sequence[Sequence[str]], label: str | None, progress: Progress) -> Corpus:
    """Each row has the number of its `group` of paths, and its `label` as written, if any."""
    frames, inputs, passed_over = [], list[Input](), list[PassedOver]()
    progress.stage("Reading", 0)
    for group, paths in enumerate(groups):
        with ExitStack() as cleanup:
            for found in find_sources(paths, cleanup):
                if isinstance(found, PassedOver):
                    passed_over.append(found)
                elif not is_traces(found[1]):
                    reason = "not a file of one sequence a line"
                    passed_over.append(PassedOver(path=found[0].name, reason=reason))
                else:
                    with closing(Opened(found[0].name, FORMAT, found[0], progress, None)) as opened:
                        frames += [(group, opened.name, rows) for rows in _rows(opened, label)]
                        inputs.append(opened.account())
        if paths and not any(own == group and len(rows) for own, _, rows in frames):
            why = "".join(f"; {each.path}: {each.reason}" for each in passed_over[-1:])
            raise InputError(f"no sequence was read from {paths[0]}{why}")
    sizes = pl.Series([len(rows) for _, _, rows in frames])
    owner = pl.select(pl.int_range(len(frames)).repeat_by(sizes)).to_series().explode().drop_nulls()
    rows = pl.concat(rows for _, _, rows in frames).with_columns(
        group=pl.Series([group for group, _, _ in frames]).gather(owner),
        file=pl.Series([name for _, name, _ in frames]).gather(owner),
    )
    texts, numbers = distinct(rows["text"])
    words = texts.str.extract_all(_EVENT)
    symbols, places = distinct(words.explode())
    return Corpus(
        rows.drop("text").with_columns(trace=numbers),
        Traces(*(each.cast(pl.Int64).to_numpy() for each in (places, words.list.len()))),
        symbols.to_list(),
        inputs=inputs,
        passed_over=passed_over,
    )


def _rows(opened: Opened, label: str | None) -> Iterator[pl.DataFrame]:
    table = steps_in(first_lines(opened.head)[0])
    number, text = 1, pl.col("text")
    for lines in _blocks(opened):
        columns = {"line": range(number, number + len(lines)), "label": None, "text": lines}
        rows = pl.DataFrame(columns, {"line": pl.Int64, "label": pl.String, "text": pl.String})
        number += len(lines)
        if table:
            rows = _from_table(rows.filter(pl.col("line") > 1), *table, label, opened.name)
        elif label == FIRST_FIELD:
            rows = rows.with_columns(
                label=text.str.extract(_EVENT, 0), text=text.str.replace(_EVENT, "")
            )
        elif label:
            raise InputError(f"it has no column {label}; try --label {FIRST_FIELD}", opened.name)
        is_sound = rows["text"].str.contains(_EVENT)
        if rows["label"].count() and len(bare := rows.filter(~is_sound).drop_nulls("label")):
            opened.tally.skip(len(bare), bare["line"][0], f"line {bare['line'][0]:,}: no events")
        rows = rows.filter(is_sound)
        opened.tally.records += len(rows)
        yield rows


def _from_table(
    rows: pl.DataFrame, names: list[str], steps: range, label: str | None, file: str
) -> pl.DataFrame:
    if label and label.lower() not in names:
        raise InputError(f"it has no column {label}", file)
    wanted = [label.lower()] if label else (*USUAL_COLUMNS, "malware")
    at = next((names.index(name) for name in wanted if name in names), None)
    cells = pl.col("text").str.split(",")
    if at is not None:
        written = cells.list.get(at, null_on_oob=True).str.strip_chars('" \r')
        rows = rows.with_columns(label=written)
    return rows.with_columns(text=cells.list.slice(steps.start, len(steps)).list.join(" "))


def _blocks(opened: Opened) -> Iterator[list[str]]:
    """Unlike a log's, a line of one character counts, and so does one of megabytes."""
    buffer, rest, is_last = memoryview(bytearray(_block_size(opened))), b"", False
    while not is_last:
        size = opened.fill(buffer)
        block, is_last = rest + buffer[:size], size < len(buffer)
        whole, newline, rest = (block, b"\n", b"") if is_last else block.rpartition(b"\n")
        if len(rest) > _MOST_LINE_BYTES:
            raise InputError(f"a line is longer than {_MOST_LINE_BYTES >> 20} MiB", opened.name)
        if newline:
            yield whole.decode("utf-8-sig", errors="replace").split("\n")


def _block_size(opened: Opened) -> int:
    """Traces often come as thousands of small files."""
    return min(_BLOCK_BYTES, 16 * len(opened.head) + 1)
