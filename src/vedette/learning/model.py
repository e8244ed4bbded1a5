"""The one interface through which every model is scored and explained."""

import math
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from vedette.errors import ModelError
from vedette.learning import model_file
from vedette.learning.card import Card, Feature
from vedette.learning.encoding import Matrix, encoded
from vedette.learning.flow_features import FEATURES
from vedette.learning.parts.algebra import log_odds
from vedette.learning.parts.part import Array, Part
from vedette.progress import Progress

_ROWS_AT_ONCE = 1 << 13
_SILENT = Progress()


class Driver(NamedTuple):
    """A feature that moved a score, by `weight` in log-odds."""

    name: str
    words: str
    value: float | str | None
    typical: float | str | None
    weight: float

    def in_words(self) -> str:
        is_worded = self.words != self.name
        if is_worded and self.name.startswith("is_"):
            return self.words if self.value else f"lack of {self.words}"
        value, typical = map(self._spelled, (self.value, self.typical))
        return (f"{value} {self.words}" if is_worded else f"{self.name} {value}") + (
            f" (usually {typical})"
        )

    def _spelled(self, value: float | str | None) -> str:
        if not isinstance(value, float):
            return value or "missing"
        if self.name.endswith("_share"):
            return f"{value:.0%}"
        return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


@dataclass(frozen=True)
class Model:
    """`part` turns the matrix of the card's features into a probability for each of its classes."""

    card: Card
    part: Part

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            model = cls(*model_file.read(Path(path)))
            model.check()
        except ModelError as error:
            raise ModelError(error.reason, path) from error
        except OSError as error:
            raise ModelError(error.strerror or str(error), path) from error
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"not a usable model file: {_first_line(error)}", path) from error
        return model

    def check(self) -> None:
        self.probabilities(np.tile(self._typical(), (2, 1)))

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.write(Path(path), self.card, self.part)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.card.features]

    @property
    def is_portable(self) -> bool:
        return set(self.feature_names) <= set(FEATURES)

    def matrix(self, rows: pl.DataFrame) -> Matrix:
        return encoded(rows, self.card.features)

    def probabilities(self, matrix: Matrix, progress: Progress = _SILENT) -> Array:
        return _checked(self.part, matrix, len(self.card.classes), progress)

    def scores(self, matrix: Matrix, progress: Progress = _SILENT) -> Array:
        """For each row, from 0 to 1, how much it looks like an attack."""
        if quicker := self.part.without_kinds():
            return attack_scores(_checked(quicker, matrix, 2, progress))
        return attack_scores(self.probabilities(matrix, progress))

    def score(self, rows: pl.DataFrame) -> Array:
        return self.scores(self.matrix(rows))

    def verdicts(self, matrix: Matrix, progress: Progress = _SILENT) -> pl.DataFrame:
        """For each row: `attack`, `score` and `category`."""
        if self.part.without_kinds():
            scores = self.scores(matrix, progress)
            is_attack = scores >= self.card.threshold
            flagged = self.probabilities(matrix[is_attack])
        else:
            scores = attack_scores(probabilities := self.probabilities(matrix, progress))
            is_attack = scores >= self.card.threshold
            flagged = probabilities[is_attack]
        classes = np.zeros(len(matrix), int)
        classes[is_attack] = flagged[:, 1:].argmax(axis=1) + 1
        category = pl.Series(self.card.classes).gather(classes)
        return pl.DataFrame({"attack": is_attack, "score": scores, "category": category})

    def weights(self, matrix: Matrix, progress: Progress = _SILENT) -> Array:
        """How far each feature moves each row's log-odds from those of a typical clean row.

        It is the mean of two effects: of taking it alone back to its typical value, and of giving
        it alone to the typical row. The second sees features that stand in for one another.
        """

        def odds(rows: Matrix) -> Array:
            return log_odds(self.scores(rows))

        typical, own, weights = self._typical(), odds(matrix), np.zeros(matrix.shape)
        base = odds(typical[None])
        for at in range(len(typical)):
            unusual = np.flatnonzero(matrix[:, at] != typical[at])
            if len(unusual):
                without = matrix[unusual]
                distinct, places = np.unique(without[:, at], return_inverse=True)
                alone = np.tile(typical, (len(distinct), 1))
                without[:, at], alone[:, at] = typical[at], distinct
                weights[unusual, at] = (
                    own[unusual] - odds(without) + odds(alone)[places] - base
                ) / 2
            progress.advance(len(matrix))
        return weights

    def explain(
        self, rows: pl.DataFrame, most: int = 3, progress: Progress = _SILENT
    ) -> list[list[Driver]]:
        """For each row, the features that most raise its score or, if it is normal, move it."""
        matrix, features = self.matrix(rows), self.card.features
        weights = self.weights(matrix, progress).round(2)
        is_attack = self.scores(matrix) >= self.card.threshold
        pushes = np.where(is_attack[:, None], weights, np.abs(weights))
        heaviest = np.argsort(-pushes, axis=1, kind="stable")[:, :most].tolist()
        columns = [rows[feature.name] for feature in features]
        typical = [_decoded(feature.typical, feature) for feature in features]
        return [
            [
                Driver(
                    features[at].name,
                    features[at].words,
                    _decoded(float(matrix[row, at]), features[at], columns[at], row),
                    typical[at],
                    float(weights[row, at]),
                )
                for at in places
                if pushes[row, at] > 0
            ]
            for row, places in enumerate(heaviest)
        ]

    def _typical(self) -> Matrix:
        return np.array([feature.typical for feature in self.card.features], np.float32)


ModelOrPath = Model | str | os.PathLike[str]


@cache
def shipped(path: Path) -> Model:
    """One of the models in `vedette.pretrained`, loaded when first needed."""
    return Model.load(path)


def model_of_rows(given: ModelOrPath) -> Model:
    """A user's model for flows, tables or sequences, loaded if need be."""
    model, path = (given, None) if isinstance(given, Model) else (Model.load(given), given)
    if model.card.subject == "web":
        raise ModelError(
            "it scores the values in web requests, not flows or rows of a table. Every scan runs"
            " the shipped web model by itself, in the web-injection detector",
            path,
        )
    if model.card.subject == "domains":
        raise ModelError(
            "it scores domain names, not flows or rows of a table. Every scan runs the shipped"
            " domain model by itself, in the dga detector",
            path,
        )
    return model


def _decoded(
    value: float, feature: Feature, column: pl.Series | None = None, row: int = 0
) -> float | str | None:
    if math.isnan(value):
        return None
    if feature.categories is None:
        return float(f"{value:.7g}")
    if value < len(feature.categories):
        return feature.categories[int(value)]
    return None if column is None else str(column[row])


def _checked(part: Part, matrix: Matrix, classes: int, progress: Progress) -> Array:
    try:
        result = in_batches(part, matrix, progress)
    except Exception as error:  # a file may hold any graph, and arrays of any shape
        raise ModelError(f"not a usable model: {_first_line(error)}") from error
    if result.shape[1] != classes or not (abs(result - 0.5) < 0.501).all():
        raise ModelError(f"not a usable model: it must give {classes} probabilities a row")
    return result


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def in_batches(part: Part, matrix: Array, progress: Progress = _SILENT) -> Array:
    pieces = []
    for at in range(0, len(matrix), _ROWS_AT_ONCE):
        pieces.append(part(matrix[at : at + _ROWS_AT_ONCE]))
        progress.advance(len(pieces[-1]))
    return np.vstack(pieces) if pieces else part(np.zeros((1, matrix.shape[1]), np.float32))[:0]


def attack_scores(probabilities: Array) -> Array:
    # Rounded, so that a verdict does not hang on the order in which a library adds things up.
    return np.asarray(probabilities[:, 1:].sum(axis=1, dtype=np.float64).clip(0, 1).round(9))
