"""The model file: a zip of `card.json` and an ONNX graph. Nothing in it is unpickled.

The graph takes one float32 matrix with a column for each feature. Its last output holds a column
of probabilities for each class.
"""

import json
import os
import zipfile
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from vedette.atomic import replacing
from vedette.errors import ModelError
from vedette.learning.card import FORMAT_VERSION, Card

_CARD, _GRAPH = "card.json", "model.onnx"
_MOST_BYTES = {_CARD: 16 << 20, _GRAPH: 1 << 30}
_ROWS_AT_ONCE = 1 << 15
_SUREST = 1e-6


class Driver(BaseModel, defer_build=True):
    """A feature that raised a score, by `weight` in log-odds."""

    name: str
    words: str
    value: float
    typical: float
    weight: float

    def in_words(self) -> str:
        if self.name.startswith("is_"):
            return self.words if self.value else f"lack of {self.words}"
        value, typical = (
            f"{n:.0%}" if self.name.endswith("_share") else f"{n:,.0f}" if n >= 10 else f"{n:.2g}"
            for n in (self.value, self.typical)
        )
        return f"{value} {self.words} (usually {typical})"


class Model:
    def __init__(self, card: Card, graph: bytes) -> None:
        import onnxruntime  # slow to import, and many scans score nothing

        self.card, self._graph = card, graph
        self.feature_names = [feature.name for feature in card.features]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Weights kept in other files are looked for where there can be none.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                for name, most in _MOST_BYTES.items():
                    if archive.getinfo(name).file_size > most:
                        raise ModelError(f"its {name} is larger than {most >> 20} MiB", path)
                card, graph = json.loads(archive.read(_CARD)), archive.read(_GRAPH)
            if card["format_version"] > FORMAT_VERSION:
                raise ModelError("it was written by a later release of Vedette", path)
            model = cls(Card.model_validate(card), graph)
            model._scores(model._typical()[None])
        except ModelError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"not a usable model file: {error}", path) from error
        return model

    def save(self, path: Path) -> None:
        """The same model always gives the same bytes."""
        members = {_CARD: self.card.model_dump_json(indent=1).encode(), _GRAPH: self._graph}
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    def score(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        """For each row, the probability that it is not clean."""
        scores = [self._scores(self._matrix(part)) for part in rows.iter_slices(_ROWS_AT_ONCE)]
        return np.concatenate([np.empty(0, np.float32), *scores])

    def explain(self, rows: pl.DataFrame, most: int = 3) -> list[list[Driver]]:
        """For each row, the features that raise its score most above that of a typical clean row.

        A feature's weight is the mean of two effects: of taking it alone back to its typical
        value, and of giving it alone to the typical row. The second sees features that stand in
        for one another.
        """
        matrix, typical = self._matrix(rows), self._typical()
        alone = np.vstack([np.zeros(len(typical), np.bool_), np.eye(len(typical), dtype=np.bool_)])
        own = np.vstack([alone, ~alone])
        blends = np.where(own, matrix[:, None], typical).reshape(-1, len(typical))
        scores = np.clip(self._scores(blends).astype(np.float64), _SUREST, 1 - _SUREST)
        odds = np.log(scores / (1 - scores)).reshape(len(rows), 2, -1)
        effects = odds[:, :, 1:] - odds[:, :, :1]
        weights = (effects[:, 0] - effects[:, 1]) / 2
        return [
            [
                Driver(
                    **self.card.features[at].model_dump(),
                    value=round(float(values[at]), 4),
                    weight=round(row[at], 2),
                )
                for at in np.argsort(-row, kind="stable")[:most]
                if row[at] > 0
            ]
            for values, row in zip(matrix, weights, strict=True)
        ]

    def _typical(self) -> NDArray[np.float32]:
        return np.array([feature.typical for feature in self.card.features], np.float32)

    def _matrix(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        return feature_matrix(rows, self.feature_names)

    def _scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        name, output = self._session.get_inputs()[0].name, self._session.get_outputs()[-1].name
        probabilities: NDArray[np.float32] = self._session.run([output], {name: matrix})[0]
        return np.asarray(probabilities[:, 1:].sum(axis=1))


def feature_matrix(rows: pl.DataFrame, names: list[str]) -> NDArray[np.float32]:
    return rows.select(pl.col(names).cast(pl.Float32)).to_numpy(order="c")
