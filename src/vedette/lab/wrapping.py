"""`wrap`: a user's own ONNX model as a model file."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vedette.errors import InputError, ModelError, SettingsError
from vedette.lab.destinations import check_destinations, check_unread
from vedette.lab.model_input import read_for
from vedette.learning.card import Card, Feature
from vedette.learning.datasets import values
from vedette.learning.datasets.dataset import Data, arguments_of
from vedette.learning.datasets.layout import ATTACK, NORMAL
from vedette.learning.encoding import Matrix
from vedette.learning.methods.thresholds import LIKELIER_CLASS, threshold_for
from vedette.learning.model import Model
from vedette.learning.model_file import MOST_BYTES
from vedette.learning.options import Options
from vedette.learning.parts.algebra import affine
from vedette.learning.parts.combinations import Chain
from vedette.learning.parts.graph import Graph
from vedette.learning.parts.part import Part
from vedette.learning.parts.views import Filled
from vedette.learning.training import with_typical
from vedette.paths import Destination
from vedette.phrases import listing, printable
from vedette.progress import Progress

_SILENT = Progress()
_PROBES = (0, 1, 100, 1e5)  # a graph that gives log-odds soon leaves the range of probabilities


def wrap(
    graph: str | os.PathLike[str],
    output: Destination = None,
    *,
    features: str | Iterable[str],
    classes: str | Iterable[str] = (NORMAL, ATTACK),
    threshold: float | None = None,
    data: Data | None = None,
    label: str | None = None,
    normal: str | Iterable[str] = (),
    false_alarm_rate: float | None = None,
    own_network: bool = False,
    progress: Progress = _SILENT,
) -> Model:
    """Give a card to a graph that takes one matrix of `features` and gives probabilities.

    The normal rows of `data` say what is typical, and with `false_alarm_rate` set the threshold.
    """
    names, classes, path = values.column_list(features), values.listed(classes), Path(graph)
    rate = Options.checked({"false_alarm_rate": false_alarm_rate}).false_alarm_rate
    if not names or len(set(classes)) < max(len(classes), 2):
        raise SettingsError(
            "name the graph's features, and two classes or more, the normal one first"
        )
    if rate and (data is None or threshold is not None):
        raise SettingsError("--false-alarm-rate needs --data, and takes the place of --threshold")
    if threshold is not None and not 0 < threshold <= 1:
        raise SettingsError("the threshold must be above 0 and at most 1")
    data = None if data is None else arguments_of(data)
    check_destinations([output], path, data)
    card = Card(
        name=path.stem,
        description=f"The ONNX graph {path.name}.",
        features=[Feature(name=name, words=name, typical=0) for name in names],
        preprocessing="What is missing gets its typical value.",
        classes=classes,
        threshold=threshold or LIKELIER_CLASS,
        false_alarm_budget=rate,
        training_data=[],
        measured={},
        weaknesses="Not known.",
        level="categories",
        label_column=label and values.column_name(label),
        normal_labels=values.listed(normal),
        is_from_own_network=own_network,
    )
    scorer = _scorer(path, len(names), len(classes))
    clean = np.zeros((1, len(names)), np.float32)
    if data is not None:
        clean = _normal_rows(Model(card, scorer), data, output, progress)
    card = card.model_copy(update={"features": with_typical(card.features, clean)})
    typical = np.array([feature.typical for feature in card.features], np.float32)
    model = Model(card, Chain([Filled(typical), scorer]))
    model.scores(np.vstack([np.eye(len(names), dtype=np.float32) * size for size in _PROBES]))
    if rate:
        if (threshold := threshold_for(model.scores(clean), rate)) > 1:
            raise ModelError(f"it gives more than {rate:g} of the normal rows a score of 1", path)
        model = Model(card.model_copy(update={"threshold": threshold}), model.part)
    if output is not None:
        model.save(output)
    return model


def _normal_rows(model: Model, data: Data, output: Destination, progress: Progress) -> Matrix:
    dataset, notes = read_for(model, data, progress, needs_labels=bool(model.card.label_column))
    check_unread([output], dataset)
    if texts := [
        column.name
        for column in dataset.features
        if not values.is_numeric(column) and column.count()
    ]:
        raise InputError(f"a wrapped graph takes numbers, and {listing(texts)} holds text")
    rows, labels = dataset.features, dataset.rows["label"].cast(str)
    if labels.count():
        rows = rows.filter(labels == NORMAL)
    else:
        notes.append("The data has no labels, so every row is taken for normal; see --label.")
    if rows.is_empty():
        raise InputError("the data has no normal row; --normal names their label")
    for note in notes:
        progress.note(printable(note))
    return model.matrix(rows)


def _scorer(path: Path, features: int, classes: int) -> Part:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES >> 30} GiB")
        graph = Graph(path.read_bytes())
        columns = graph(np.zeros((3, features), np.float32)).shape[1]
    except OSError as error:
        raise ModelError(error.strerror or str(error), path) from error
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(
            f"not one ONNX graph that takes any number of rows of {features} floats:"
            f" {' '.join(str(error).split())}",
            path,
        ) from error
    if columns == 1 and classes == 2:
        return Chain([graph, affine(np.array([[-1, 1]]), np.array([1, 0]))])
    if columns != classes:
        raise ModelError(f"it gives {columns} values a row, but {classes} classes are named", path)
    return graph
