"""`predict` and `evaluate`."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vedette.errors import SettingsError
from vedette.lab import sequences
from vedette.lab.destinations import check_destinations, check_unread
from vedette.lab.model_input import read_for
from vedette.learning.datasets import values
from vedette.learning.datasets.dataset import (
    Data,
    arguments_of,
)
from vedette.learning.datasets.table import COPY
from vedette.learning.evaluation.results import Evaluation, Families
from vedette.learning.evaluation.testing import Trial, evaluation_of
from vedette.learning.model import Model, ModelOrPath, model_of_rows
from vedette.learning.row_sketch import share_seen
from vedette.outputs import table_file
from vedette.paths import Destination
from vedette.progress import Progress

if TYPE_CHECKING:
    from vedette.learning.evaluation.families import Clustering

_SILENT = Progress()
_NOTABLY_SEEN = 0.1


@dataclass(frozen=True)
class Prediction:
    """A row for each input row, what was read, and the families if they were asked for."""

    rows: pl.DataFrame
    reading: Evaluation
    families: Families | None


def predict(
    model: ModelOrPath,
    data: Data,
    *,
    explain: bool = False,
    families: "Clustering | None" = None,
    copy: str | Iterable[str] = (),
    label: str | None = None,
    progress: Progress = _SILENT,
) -> pl.DataFrame:
    """`attack`, `score`, `category`, `file` and `line` for each row. Damage causes warnings."""
    found = write_predictions(
        model,
        data,
        None,
        explain=explain,
        families=families,
        copy=copy,
        label=label,
        progress=progress,
    )
    problems = [f"{each.path}: {each.problem}" for each in found.reading.inputs if each.problem]
    problems += [f"{each.path}: passed over: {each.reason}" for each in found.reading.passed_over]
    for problem in problems + found.reading.notes:
        warnings.warn(problem, stacklevel=2)
    return found.rows


def write_predictions(
    model: ModelOrPath,
    data: Data,
    output: Destination,
    *,
    explain: bool = False,
    families: "Clustering | None" = None,
    copy: str | Iterable[str] = (),
    label: str | None = None,
    progress: Progress = _SILENT,
) -> Prediction:
    """As `predict`, also written as .csv or .parquet."""
    data = arguments_of(data)
    check_destinations([output], data, None if isinstance(model, Model) else model)
    if output is not None:
        table_file.writer_for(Path(output))
    model, summary = model_of_rows(model), None
    if model.card.sequences:
        _refuse_for_sequences(families=families, copy=copy)
        rows, reading = sequences.predicted(model, data, explain, label, progress)
        check_destinations([output], [each.path for each in reading.inputs])
        _write(rows, output)
        return Prediction(rows, reading, None)
    dataset, notes = read_for(model, data, progress, label, copied=values.column_list(copy))
    check_unread([output], dataset)
    progress.stage("Scoring", len(dataset))
    matrix = model.matrix(dataset.features)
    paths = pl.Series([each.path for each in dataset.inputs])
    rows = model.verdicts(matrix, progress).with_columns(
        file=paths.gather(dataset.rows["file"]), line=dataset.rows["line"]
    )
    if explain:
        progress.stage("Explaining", matrix.size)
        reasons = [
            "; ".join(f"{driver.in_words()} {driver.weight:+.2f}" for driver in drivers)
            for drivers in model.explain(dataset.features, progress=progress)
        ]
        rows = rows.with_columns(explanation=pl.Series(reasons))
    if families:
        from vedette.learning.evaluation.families import families_of

        progress.stage("Grouping", 0)
        family, summary = families_of(model, matrix[rows["attack"].to_numpy()], families)
        rows = rows.with_columns(family.clear(len(rows)).scatter(rows["attack"].arg_true(), family))
    for column in dataset.rows.select(pl.selectors.starts_with(COPY)):
        name = column.name.removeprefix(COPY)
        rows = rows.with_columns(
            column.cast(pl.String).alias("input_" * (name in rows.columns) + name)
        )
    _write(rows, output)
    return Prediction(rows, evaluation_of(dataset, model.card.level, None, [], notes), summary)


def _write(rows: pl.DataFrame, output: Destination) -> None:
    if output is not None:
        with table_file.writing(Path(output)) as write:
            write(rows.lazy().cast({"attack": pl.UInt8}))


def _refuse_for_sequences(**options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise SettingsError(f"--{given[0]} is for tables, not sequences")


def evaluate(
    model: ModelOrPath,
    data: Data,
    *,
    attacks: Data | None = None,
    label: str | None = None,
    normal: str | Iterable[str] = (),
    families: "Clustering | None" = None,
    report: Destination = None,
    progress: Progress = _SILENT,
) -> Evaluation:
    """Score a trained model on labelled data."""
    data = arguments_of(data)
    check_destinations([report], data, None if isinstance(model, Model) else model)
    model = model_of_rows(model)
    if model.card.sequences:
        _refuse_for_sequences(families=families)
        evaluation = sequences.evaluated(model, data, attacks, label, normal, progress)
        check_destinations([report], [each.path for each in evaluation.inputs])
        return _reported(evaluation, report, pl.DataFrame())
    if attacks is not None:
        raise SettingsError("--attacks is for the models of sequences")
    dataset, notes = read_for(model, data, progress, label=label, normal=normal, needs_labels=True)
    check_unread([report], dataset)
    trial = Trial(model.card.name)
    matrix = trial.test(
        model, dataset, "test", np.arange(len(dataset)), report is not None, progress
    )
    scores, split = trial.scores(), "all rows for testing"
    if (seen := share_seen(model.card.row_sketch, matrix)) > _NOTABLY_SEEN:
        split += f", but about {seen:.0%} of them were training rows, which flatters the model"
    if families:
        from vedette.learning.evaluation.families import families_of

        progress.stage("Grouping", 0)
        is_flagged, truth = trial.verdicts["test"].select("attack", "truth")
        _, summary = families_of(
            model, matrix[is_flagged.to_numpy()], families, truth.filter(is_flagged)
        )
        scores = scores.model_copy(update={"families": summary})
    evaluation = evaluation_of(dataset, model.card.level, split, [scores], notes)
    return _reported(evaluation, report, dataset.features)


def _reported(evaluation: Evaluation, report: Destination, features: pl.DataFrame) -> Evaluation:
    if report is not None:
        from vedette.outputs.lab_page import write_page

        write_page(Path(report), evaluation, features)
    return evaluation
