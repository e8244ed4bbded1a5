"""Everything under some paths as one table of features, with a label for each row."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.errors import InputError
from vedette.learning.datasets import labels, traffic, values
from vedette.learning.datasets.files import read_file, read_frame
from vedette.learning.datasets.layout import ATTACK, NORMAL, Layout
from vedette.learning.datasets.roles import File, Wanted
from vedette.phrases import count, listing
from vedette.progress import Progress
from vedette.readers.sources import find_sources
from vedette.results import Input, PassedOver

Datum = str | os.PathLike[str] | pl.DataFrame
Data = Datum | Iterable[Datum]
UNLABELLED = "Left out {} without a label."


def arguments_of(data: Data) -> list[Datum]:
    arguments = list(data) if isinstance(data, list | tuple | set | Iterator) else [data]
    for each in arguments:
        if not isinstance(each, str | os.PathLike | pl.DataFrame):
            raise InputError(f"data must be paths or Polars DataFrames, not {type(each).__name__}")
    return cast(list[Datum], arguments)


@dataclass
class Found:
    """The files that could be read, each with the argument that led to it."""

    files: list[tuple[str, File]] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)

    def without(self, reasons: Sequence[str | None], is_strict: bool = True) -> "Found":
        """Pass over the files that have a reason. One that was named, or the last, is an error."""
        found = Found([], list(self.passed_over))
        for (argument, file), reason in zip(self.files, reasons, strict=True):
            if reason is None:
                found.files.append((argument, file))
            elif is_strict and (file.account.path == argument or all(reasons)):
                raise InputError(reason, file.account.path)
            else:
                found.passed_over.append(PassedOver(path=file.account.path, reason=reason))
        return found

    def __add__(self, other: "Found") -> "Found":
        return Found(self.files + other.files, self.passed_over + other.passed_over)

    def changed(self, change: Callable[[File], File]) -> "Found":
        return Found([(argument, change(file)) for argument, file in self.files], self.passed_over)


@dataclass(frozen=True)
class Dataset:
    features: pl.DataFrame  # float32 or categorical
    rows: pl.DataFrame  # file (its number), line, label, category, time and origin
    inputs: list[Input]
    layouts: list[Layout]  # of each input
    passed_over: list[PassedOver]
    left_out: dict[str, str]  # columns, each with the reason
    nominal: set[str]
    label_columns: list[str | None]  # of each input
    notes: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, is_kept: pl.Series, note: str) -> "Dataset":
        """`note` tells of the other rows; `{}` in it stands for their count."""
        if not (others := len(self) - int(is_kept.sum())):
            return self
        return replace(
            self,
            features=self.features.filter(is_kept),
            rows=self.rows.filter(is_kept),
            notes=[*self.notes, note.format(count(others, "row"))],
        )

    def classes(self, level: str) -> pl.Series:
        """Each row's class, as an Enum that starts with `NORMAL` if any row is normal."""
        if level != "binary":
            return self.rows["category" if level == "categories" else "label"]
        is_attack = (self.rows["label"].cast(pl.String) != NORMAL).cast(pl.UInt8)
        return pl.Series("label", [NORMAL, ATTACK], pl.Enum([NORMAL, ATTACK])).gather(is_attack)

    def groups(self) -> NDArray[np.int64]:
        """Rows with equal features share a number: that of the first of them."""
        hashes = np.zeros(len(self), np.uint64)
        for column in self.features:
            plain = values.numbers(column) if values.is_numeric(column) else values.folded(column)
            hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + plain.hash(1).to_numpy()
        numbered = pl.DataFrame({"hash": hashes}).with_row_index()
        return numbered.select(pl.first("index").over("hash").cast(pl.Int64))["index"].to_numpy()


def find_files(data: Data, wanted: Wanted, progress: Progress) -> Found:
    """A file that is named must be readable; one in a folder or archive may be passed over."""
    found = Found()
    for number, argument in enumerate(arguments_of(data), 1):
        if isinstance(argument, pl.DataFrame):
            name = f"frame {number}"
            found.files.append((name, read_frame(argument, name, wanted)))
            continue
        for each in _files_under(os.fspath(argument), wanted, progress):
            if isinstance(each, PassedOver):
                found.passed_over.append(each)
            else:
                found.files.append((os.fspath(argument), each))
    if not found.files:
        reasons = [f"{each.path}: {each.reason}" for each in found.passed_over]
        raise InputError(f"no row was read. {listing(reasons) or 'No file was found'}.")
    return found


def _files_under(path: str, wanted: Wanted, progress: Progress) -> Iterator[File | PassedOver]:
    with ExitStack() as cleanup:
        everything = list(find_sources([path], cleanup))
        sources = [each for each in everything if not isinstance(each, PassedOver)]
        yield from (each for each in everything if isinstance(each, PassedOver))
        progress.stage("Reading", sum(source.stored_bytes for source, _ in sources))
        for source, head in sources:
            try:
                yield read_file(source, head, wanted, progress)
            except InputError as error:
                if source.name == path:
                    raise
                yield PassedOver(path=source.name, reason=error.reason)


def with_labels(found: Found, wanted: Wanted) -> Found:
    def why_unlabelled(file: File) -> str | None:
        if file.rows["label"].count():
            return None
        if file.label_column:
            return f"its column {file.label_column} labels no row"
        if file.layout.name == traffic.FLOWS.name and not wanted.label:
            return "it has no labels; give it as --clean if it is all normal"
        names = listing([*file.left_out, *file.features.columns][::-1], 6)
        hint = "" if wanted.label else "; for a log or traces, give --model event-counts"
        return (
            f"it has no column called {wanted.label or 'label'}; give --label one of {names}{hint}"
        )

    return found.without([why_unlabelled(file) for _, file in found.files])


def combined(found: Found) -> Dataset:
    """Keeps the columns that all files have."""
    files = [file for _, file in found.files]
    first = files[0]
    shared = [n for n in first.features.columns if all(n in f.features.columns for f in files)]
    left_out = {name: why for file in files for name, why in file.left_out.items()}
    are_all_flows = all(file.layout.name == traffic.FLOWS.name for file in files)
    for file in files:
        if 2 * len(shared) < file.features.width and not are_all_flows:
            odd = min(
                files, key=lambda f: len(set(f.features.columns) & set(file.features.columns))
            )
            raise InputError(
                f"{file.account.path} and {odd.account.path} have few columns in common;"
                " --features portable gives flows of different layouts the same ones"
            )
        left_out |= {n: "not in every file" for n in file.features.columns if n not in shared}
    is_by_file = len({argument for argument, _ in found.files}) == 1
    rows = pl.concat(
        _rows(file, number, file.account.path if is_by_file else argument)
        for number, (argument, file) in enumerate(found.files)
    )
    return Dataset(
        pl.DataFrame(values.stacked([file.features[name] for file in files]) for name in shared),
        rows.with_columns(labels.unified(rows[name]) for name in ("label", "category")),
        [file.account for file in files],
        [file.layout for file in files],
        found.passed_over,
        left_out,
        set().union(*(file.nominal for file in files)),
        [file.label_column for file in files],
        [],
    )


def _rows(file: File, number: int, origin: str) -> pl.DataFrame:
    label = pl.col("label")
    return file.rows.with_columns(
        pl.col("time").cast(pl.Float64),
        pl.col("origin").cast(pl.String).fill_null(origin).cast(pl.Categorical),
        category=label.cast(pl.String).replace(file.layout.categories).cast(pl.Categorical),
        file=pl.lit(number, pl.UInt32),
    )
