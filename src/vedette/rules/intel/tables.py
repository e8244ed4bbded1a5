"""Lists with columns: CSV as feeds and spreadsheets write it, and Zeek's intel files."""

import csv
import io
import re
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from vedette.rules.intel import columns, lists
from vedette.rules.intel.entries import conformed

_SEPARATORS = "\t,;|"
_HEAD_LINES, _SAMPLE_LINES = 60, 40
_MOST_CELL_LINES, _MOST_COLUMNS = 50, 200
# A cell with an address, name, URL or hash, which no title or header has. `meta.desc` is Zeek's.
_RECORD = re.compile(r'(?:^|[\t,;|]) ?"?(?!meta\.)(?:[\w*-]{1,63}\[?[.:]\]?[\w/]|[0-9a-fA-F]{32})')


class _Layout(NamedTuple):
    separator: str
    names: list[str]
    after_line: int


def entries_of(lines: pl.DataFrame) -> pl.DataFrame | None:
    """None unless the lines are a table."""
    layout = _headed(lines) or _headless(lines)
    if not layout:
        return None
    lines = lists.without_comments(lines.filter(pl.col("line") > layout.after_line))
    cells, damaged = _split(lines, layout)
    damaged = damaged.with_columns(cause=pl.lit("stray quote"))
    return pl.concat([columns.entries_of(cells), conformed(damaged)])


def _cells(text: str, separator: str) -> list[str]:
    row = next(csv.reader([text[:20_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row[:_MOST_COLUMNS]]


def _headed(lines: pl.DataFrame) -> _Layout | None:
    """The header may follow a title, or be the last of some comments, as abuse.ch writes it."""
    head, commented = lines.head(_HEAD_LINES).rows(), None
    for at, (line, text) in enumerate(head):
        is_comment = text.startswith(lists.COMMENT_MARKS)
        if not is_comment and _RECORD.search(text):
            break
        text = re.sub(r'^"?(?:#fields\W|[#;]+ *)', "", text)
        for separator in (each for each in _SEPARATORS if each in text):
            if not columns.value_columns(names := _cells(text, separator)):
                continue
            if not is_comment:
                return _Layout(separator, names, line)
            # A comment may also be a sentence with a comma in it.
            rows = (row for _, row in head[at + 1 :] if not row.startswith(lists.COMMENT_MARKS))
            if any(len(_cells(row, separator)) >= max(len(names) - 1, 2) for row in rows):
                commented = _Layout(separator, names, line)
    return commented


def _headless(lines: pl.DataFrame) -> _Layout | None:
    sample = lists.without_comments(lines.head(1000)).head(_SAMPLE_LINES)["text"]
    if sample.str.contains(f"{lists.HOSTS_LINE}|{lists.RANGE}|{lists.ALLOWING}").any():
        return None
    for separator in _SEPARATORS:
        is_common = sample.str.contains(separator, literal=True).sum() > 0.8 * len(sample)
        if is_common and (names := columns.guessed_names([_cells(t, separator) for t in sample])):
            return _Layout(separator, names, 0)
    return None


def _split(lines: pl.DataFrame, layout: _Layout) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells that are used, and the lines whose quotes make no sense."""
    text, separator = pl.col("text"), layout.separator
    mark = re.escape(separator) if separator != "\t" else r"\t"
    opening = f'(?:^|{mark}) *"'
    is_quoted = any(each["text"].str.contains(opening).any() for each in (lines.head(), lines))
    damaged = lines.clear()
    if is_quoted:
        quoted = '"(?:[^"]|"")*"'
        cell = f'(?:{quoted}|[^"{mark}]*)'
        row = f"^{cell}(?:{mark}(?:{cell}| {quoted}))*$"
        if not (is_sound := lines["text"].str.contains(row)).all():
            lines = _with_cells_joined(lines)
            is_sound = lines["text"].str.contains(row)
        lines, damaged = lines.filter(is_sound), lines.filter(~is_sound)
        lines = lines.with_columns(
            text.str.replace_all(f'{separator} "', f'{separator}"', literal=True)
        )
    used = columns.used(layout.names)
    header = separator.join(map(str, range(len(layout.names))))
    content = io.BytesIO()
    lines.select(text.alias(header)).write_csv(content, quote_style="never")
    cells = pl.read_csv(
        content.getvalue(),
        separator=separator,
        quote_char='"' if is_quoted else None,
        columns=[str(at) for at in used.values()],
        infer_schema=False,
        truncate_ragged_lines=True,
    ).rename({str(at): name for name, at in used.items()})
    return cells.with_columns(line=lines["line"]), damaged


def _with_cells_joined(lines: pl.DataFrame) -> pl.DataFrame:
    """A quoted cell may run over some lines."""
    text = lines["text"]
    odd = (text.str.count_matches('"', literal=True) % 2 == 1).arg_true()
    opens = text.gather(odd).str.contains(r'(?:^|[\t,;|]) *"(?:[^"]|"")*$')
    closes = text.gather(odd).str.contains(r'^(?:[^"]|"")*"(?:[\t,;|]|$)')
    continued: list[int] = []
    for (first, is_open, _), (last, _, is_closed) in pairwise(zip(odd, opens, closes, strict=True)):
        is_free = not continued or continued[-1] < first
        if is_free and is_open and is_closed and last - first < _MOST_CELL_LINES:
            continued += range(first + 1, last + 1)
    if not continued:
        return lines
    start = pl.when(~pl.int_range(pl.len()).is_in(continued)).then("line").forward_fill()
    return lines.group_by(line=start, maintain_order=True).agg(pl.col("text").str.join(" "))
