"""Fits the web model, and sets its threshold by cross-validation on the training values alone."""

import zlib
from random import Random
from typing import NamedTuple

import numpy as np
import polars as pl
from labelled_values import HARMLESS, SYNTHETIC, skeleton
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from synthetic_payloads import KINDS

from vedette.learning.methods.thresholds import threshold_for
from vedette.learning.parts.grams import CharacterRuns, counted_runs
from vedette.learning.web_values import text_matrix, windows

SETTINGS = {"bits": 17, "C": 30, "folds": 3, "harmless_windows": 6, "real_attack_weight": 3}
FALSE_ALARM_BUDGET = 0.001


class Fit(NamedTuple):
    part: CharacterRuns
    threshold: float
    validation: pl.DataFrame  # each value, with its score from the folds that did not see it


def _windows(values: pl.DataFrame) -> pl.DataFrame:
    """An attack is learned from its first window: a later one may hold nothing of it."""
    cut, random = [], Random(1)
    for value, kind in values.select("value", "kind").iter_rows():
        own = windows(value)
        most = min(len(own), SETTINGS["harmless_windows"])
        cut.append(random.sample(own, most) if kind == HARMLESS else own[:1])
    rows = values.with_columns(
        window=pl.Series(cut, dtype=pl.List(pl.String)), is_attack=pl.col("kind") != HARMLESS
    )
    return rows.explode("window").drop_nulls("window")


def _frequencies(texts: pl.Series) -> sparse.csr_matrix:
    blocks = []
    for at in range(0, len(texts), 4096):
        rows = text_matrix(texts[at : at + 4096].to_list())
        owners, buckets, values = counted_runs(rows, SETTINGS["bits"])
        shape = len(rows), 1 << SETTINGS["bits"]
        blocks.append(sparse.csr_matrix((values, (owners, buckets)), shape))
    return sparse.vstack(blocks).tocsr()


def _regression(matrix: sparse.csr_matrix, labels: np.ndarray, weights=None) -> LogisticRegression:
    method = LogisticRegression(C=SETTINGS["C"], solver="liblinear", dual=True, tol=0.01)
    return method.set_params(random_state=1, max_iter=500).fit(matrix, labels, weights)


def fitted(values: pl.DataFrame) -> Fit:
    # Near copies share a fold, or validation would flatter the model.
    shapes = values.select(skeleton(pl.col("value"))).to_series()
    folds = [zlib.crc32(shape.encode()) % SETTINGS["folds"] for shape in shapes]
    values = values.with_columns(fold=pl.Series(folds)).with_row_index("at")
    rows = _windows(values)
    frequencies = _frequencies(rows["window"])
    rarities = np.log((1 + len(rows)) / (1 + frequencies.getnnz(axis=0))) + 1
    rarities = (rarities * 4).round().astype(np.uint8)  # only their ratios matter
    matrix = normalize(frequencies @ sparse.diags(rarities.astype(np.float64))).tocsr()
    is_attack, fold = rows["is_attack"].to_numpy(), rows["fold"].to_numpy()
    is_real_attack = is_attack & (rows["source"] != SYNTHETIC).to_numpy()
    weights = np.where(is_real_attack, SETTINGS["real_attack_weight"], 1.0)

    scores = np.zeros(len(rows))
    for own in (fold == number for number in range(SETTINGS["folds"])):
        others = _regression(matrix[~own], is_attack[~own], weights[~own])
        scores[own] = others.predict_proba(matrix[own])[:, 1]
    worst = rows.with_columns(score=scores).group_by("at").agg(pl.max("score"))
    validation = values.join(worst, "at", "left", maintain_order="left").fill_null(0)
    # The budget is spent on the hard values: those that hold syntax, each shape once.
    hard = validation.filter(pl.col("kind") == HARMLESS, pl.col("score") > 0)
    hard = hard.group_by(skeleton(pl.col("value"))).agg(pl.max("score"))["score"]
    threshold = threshold_for(hard.to_numpy(), FALSE_ALARM_BUDGET)

    kinds = rows["kind"].to_numpy()[is_attack]
    fits = [_regression(matrix, is_attack, weights)]
    fits += [_regression(matrix[is_attack], kinds == kind) for kind in KINDS]
    coefficients = np.vstack([fit.coef_ for fit in fits])
    unit = float(np.abs(coefficients).max() / 127)
    biases = np.concatenate([fit.intercept_ for fit in fits])
    part = CharacterRuns(rarities, (coefficients / unit).round().astype(np.int8), unit, biases)
    return Fit(part, threshold, validation)
