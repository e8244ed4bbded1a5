"""Files of any format to one table of keys."""

import codecs
import re

import polars as pl

from vedette.paths import Paths
from vedette.readers.content import HEAD_BYTES
from vedette.readers.formats import is_text, why_unknown
from vedette.results import PassedOver
from vedette.rules.files import RuleFile, read_files
from vedette.rules.intel import documents, lists, networks, ordinary, tables, values
from vedette.rules.intel.entries import REVOKED, Kind, NotAListError, framed
from vedette.rules.intel.indicators import Indicators, Listed, Summary

_JSON = re.compile(rb'\s*(?:\{|\[\s*[\[\]{"])')
_MOST_LETTERS = 200  # of a description, or of a refused entry


def compiled(paths: Paths) -> Indicators:
    files: list[Listed] = []
    passed_over: list[PassedOver] = []
    parts = [framed([]).with_columns(file=pl.lit(0, pl.UInt32))]
    for file in read_files(paths):
        if isinstance(file, PassedOver):
            passed_over.append(file)
            continue
        try:
            entries, title = _entries(file)
        except NotAListError as error:
            passed_over.append(PassedOver(path=file.name, reason=str(error)))
            continue
        parts.append(entries.with_columns(file=pl.lit(len(files), pl.UInt32)))
        files.append(Listed(path=file.name, title=title and title[:_MOST_LETTERS]))
    entries = _with_revocations(ordinary.with_causes(values.keyed(pl.concat(parts))))
    refused = entries.drop_nulls("cause").sort("file", "line")
    refused = refused.select("file", "line", "cause", pl.col("text").str.head(_MOST_LETTERS), "id")
    kept = entries.filter(pl.col("cause").is_null()).select(
        "key", "kind", "port", "until", "file", "line", pl.col("about").str.head(_MOST_LETTERS)
    )
    summary = Summary(
        files=files,
        passed_over=passed_over,
        loaded=dict(kept["kind"].value_counts().sort("kind").iter_rows()),
        causes=refused.group_by("cause", maintain_order=True)
        .agg(pl.len(), pl.first("file", "line"))
        .sort("len", descending=True, maintain_order=True)
        .rows(),
    )
    ranges = networks.measured(kept.filter(kind=Kind.NETWORK)["key"].unique()).drop("first")
    return Indicators(summary, kept.lazy(), ranges, refused.lazy())


def _entries(file: RuleFile) -> tuple[pl.DataFrame, str | None]:
    head = file.content[:HEAD_BYTES]
    if not head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NotAListError(why_unknown(head))
    if not is_text(head):
        raise NotAListError("it is not text")
    content = file.content if file.content.isascii() else file.text.replace("\ufeff", "").encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = pl.read_lines(content or b"\n", name="text", row_index_name="line", row_index_offset=1)
    # A tab may stand for an empty cell, and a spreadsheet saves an empty row as separators.
    lines = lines.with_columns(pl.col("text").str.strip_chars(" "))
    lines = lines.filter(pl.col("text").str.contains(r'[^\s,;"]'))
    if _JSON.match(content):
        entries, title = documents.entries_of(file.text, lines), None
    else:
        found, title = tables.entries_of(lines), lists.title_of(lines)
        entries = lists.entries_of(lines) if found is None else found
    if entries.is_empty():
        raise NotAListError("it holds no indicator")
    return entries, title


def _with_revocations(entries: pl.DataFrame) -> pl.DataFrame:
    """A later file may revoke what an earlier one gave."""
    revoked = entries.filter(cause=REVOKED)["id"].drop_nulls().implode()
    cause = pl.when(pl.col("id").is_in(revoked)).then(pl.lit(REVOKED)).otherwise("cause")
    return entries.with_columns(cause=cause)
