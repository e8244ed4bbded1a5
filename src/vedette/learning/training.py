"""From some rows of a dataset to a model. Everything here is fitted on those rows alone."""

from dataclasses import asdict, dataclass, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from vedette.errors import InputError
from vedette.events.tables import SCHEMAS, Table
from vedette.learning.card import Card, Feature, TrainingData
from vedette.learning.datasets import values
from vedette.learning.datasets.dataset import Dataset
from vedette.learning.datasets.labels import ATTACK_WORDS
from vedette.learning.datasets.layout import ATTACK, NORMAL
from vedette.learning.encoding import encoded, sizes_of
from vedette.learning.flow_features import FEATURES
from vedette.learning.methods.balancing import balanced
from vedette.learning.methods.catalogue import summary
from vedette.learning.methods.examples import Examples
from vedette.learning.methods.method import DEFAULT_FALSE_ALARM_RATE, Method, Run
from vedette.learning.methods.preparation import medians
from vedette.learning.methods.selection import selected
from vedette.learning.methods.thresholds import LIKELIER_CLASS, threshold_for, validation_rows
from vedette.learning.model import Model, attack_scores, in_batches
from vedette.learning.options import Options
from vedette.learning.parts.part import Array
from vedette.learning.study import Study
from vedette.phrases import count
from vedette.progress import Progress

_MOST_CATEGORIES = 255
_LEAST_NORMAL = 10
_ROWS_FOR_TYPICAL = 100_000


@dataclass(frozen=True)
class Lesson:
    """Training rows, encoded once for all the methods that learn from them."""

    examples: Examples
    features: list[Feature]
    classes: list[str]
    sources: list[TrainingData]
    notes: list[str]


def lesson_of(study: Study, rows: Array, options: Options) -> Lesson:
    data, notes = study.data, []
    names = data.classes(options.classes).gather(rows)
    present, labels = np.unique(names.to_physical().to_numpy(), return_inverse=True)
    classes = [str(name) for name in names.dtype.categories.gather(present)]  # type: ignore[attr-defined]
    if classes[0] != NORMAL:
        raise InputError("the training rows of this split hold no normal row")
    if len(classes) == 2 and classes[1].lower() in ATTACK_WORDS:
        classes[1] = ATTACK
    features, is_chosen = [], pl.zeros(len(data), pl.Boolean, eager=True).scatter(rows, True)
    for whole in data.features:
        if feature := feature_of(column := whole.filter(is_chosen), whole.name in data.nominal):
            features.append(feature)
            if feature.categories is None and (note := values.note_on_strays(column)):
                notes.append(note)
    if not features:
        raise InputError("no column has a value to learn from")
    matrix = encoded(data.features, features, rows)
    examples = Examples(matrix, labels, study.groups[rows], sizes_of(features), len(classes))
    normal = examples.sample(labels == 0, _ROWS_FOR_TYPICAL, options.seed).matrix
    return Lesson(examples, with_typical(features, normal), classes, _sources(data, rows), notes)


def feature_of(column: pl.Series, is_nominal: bool) -> Feature | None:
    feature = Feature(name=column.name, words=column.name, typical=0)
    if not is_nominal and values.is_numeric(column):
        return feature if values.numbers(column).count() else None
    counts = values.folded(column).alias("text").drop_nulls().value_counts()
    commonest = counts.sort("count", "text", descending=[True, False])["text"][:_MOST_CATEGORIES]
    return feature.model_copy(update={"categories": commonest.to_list()}) if len(counts) else None


def with_typical(features: list[Feature], normal: Array) -> list[Feature]:
    """Also gives the portable features their wording."""
    is_portable = {feature.name for feature in features} <= {*FEATURES, *SCHEMAS[Table.FLOW]}
    described = []
    for feature, column, typical in zip(features, normal.T, medians(normal), strict=True):
        if feature.categories is not None:
            typical = np.bincount(column[~np.isnan(column)].astype(int), minlength=1).argmax()
        words = FEATURES.get(feature.name, feature.name) if is_portable else feature.words
        described.append(feature.model_copy(update={"typical": float(typical), "words": words}))
    return described


def _sources(data: Dataset, rows: Array) -> list[TrainingData]:
    is_attack = pl.col("label").cast(pl.String) != NORMAL
    counts = data.rows.select("file", "label")[rows].group_by("file").agg(pl.len(), is_attack.sum())
    return [
        TrainingData(
            name=PurePath(data.inputs[file].path).name,
            credit=data.layouts[file].credit,
            terms=data.layouts[file].terms,
            labels="as in the file"
            if data.label_columns[file]
            else "none; all rows are taken for normal",
            rows=total,
            attack_rows=attacks,
        )
        for file, total, attacks in counts.sort("file").iter_rows()
    ]


def narrowed(lesson: Lesson, options: Options, progress: Progress) -> Lesson:
    """With only the features that `--select` chooses."""
    if options.select is None:
        return lesson
    rows = _with_attacks(lesson, "--select").examples
    most = options.select_count or max(len(lesson.features) // 2, 1)
    kept = selected(rows, options.select, most, Run(options.seed, progress=progress))
    examples = rows.with_features(rows.matrix[:, kept], rows.sizes[kept])
    return replace(lesson, examples=examples, features=[lesson.features[at] for at in kept])


def _with_attacks(lesson: Lesson, user: str) -> Lesson:
    if len(lesson.classes) < 2:
        raise InputError(
            f"{user} needs attacks among its training rows, and all are normal. gaussian-mixture"
            " and the other novelty detectors learn from normal rows alone"
        )
    return lesson


def trained(
    name: str, method: Method, lesson: Lesson, options: Options, progress: Progress
) -> tuple[Model, list[str]]:
    """The model, and notes on how it was made."""
    rows, classes = lesson.examples, lesson.classes
    notes: list[str] = []
    rate = options.false_alarm_rate
    if method.learns_from_normal or method.sets_own_threshold:
        rate = rate or DEFAULT_FALSE_ALARM_RATE
    if method.learns_from_normal:
        rows, classes = rows[rows.labels == 0].as_binary(), [NORMAL, ATTACK]
    elif len(_with_attacks(lesson, name).classes) > 2 and method.unknown_class:
        classes = [*classes, method.unknown_class + " attack" * (method.unknown_class in classes)]
    clean = None
    if rate:
        is_clean = _validation_normals(rows, name, rate, options.seed, notes)
        if not method.sets_own_threshold:
            rows, clean = rows[~is_clean], rows.matrix[is_clean]
    # Made-up normal rows would be easier than real ones, and lower a threshold set on them.
    rows = balanced(rows, options.balance, options.seed, not method.sets_own_threshold)
    if len(rows) > method.most_rows:
        notes.append(
            f"{name} learned from a sample of {method.most_rows:,} rows (--set most_rows=N)."
        )
    progress.stage(f"Training {name}", 0)
    part = method.fitted(rows, Run(options.seed, rate or DEFAULT_FALSE_ALARM_RATE, progress))
    threshold = 0.5 if method.sets_own_threshold else LIKELIER_CLASS
    if rate and clean is not None:
        scores = attack_scores(in_batches(part, clean))
        if (threshold := threshold_for(scores, rate)) > 1:
            threshold, asked, rate = 1, rate, round(float(np.mean(scores >= 1)), 4)
            notes.append(
                f"{name} cannot keep to {100 * asked:g}% of false alarms: {rate:.1%} of normal rows"
                " get its highest score. It flags only that score."
            )
    card = Card(
        name=name,
        description=summary(type(method)),
        features=lesson.features,
        preprocessing="Categories are numbered as listed, and what is missing is NaN. Filling,"
        " scaling and binning are among the model's parts.",
        classes=classes,
        threshold=threshold,
        false_alarm_budget=rate,
        training_data=lesson.sources,
        measured={},
        weaknesses=method.weaknesses,
        settings=asdict(method)
        | options.model_dump(include={"seed", "balance", "select", "distinct"}),
        level=options.classes,
        label_column=options.wanted.label,
        normal_labels=list(options.normal),
    )
    return Model(card, part), notes


def _validation_normals(
    rows: Examples, name: str, rate: float, seed: int, notes: list[str]
) -> Array:
    if (distinct := len(np.unique(rows.groups[rows.labels == 0]))) < _LEAST_NORMAL:
        raise InputError(
            f"{name} needs {_LEAST_NORMAL} distinct normal rows to set its threshold, and has"
            f" {distinct} to train on"
        )
    is_clean = validation_rows(rows, seed) & (rows.labels == 0)
    if not is_clean.any():
        raise InputError(f"{name} cannot set its threshold: normal rows equal attacks' rows")
    if (clean := int(is_clean.sum())) * rate < 1:
        notes.append(
            f"Only {count(clean, 'normal row')} could be spared for setting thresholds, so false"
            f" alarms may be about {1 / (clean + 1):.1%} rather than {100 * rate:g}%."
        )
    return np.asarray(is_clean)
