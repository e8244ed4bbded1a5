"""Fits the domain model: language models and word lists give features to boosted trees."""

import math
import random
import unicodedata
from dataclasses import dataclass
from functools import cache

import lightgbm
import numpy as np
import polars as pl
import synthetic_labels
import wordfreq
from labelled_domains import TOP, drawn

from vedette.learning.methods.thresholds import threshold_for
from vedette.learning.methods.tree_graphs import from_lightgbm
from vedette.learning.name_features import CHARACTERS, SHAPE, characters, name_matrix
from vedette.learning.parts import spelling
from vedette.learning.parts.algebra import Softmax
from vedette.learning.parts.combinations import Chain, SideBySide
from vedette.learning.parts.part import Part
from vedette.learning.parts.views import Columns

SEED, FOLDS, FALSE_ALARM_BUDGET = 1, 5, 0.01
LANGUAGES = "de fr es it pt nl pl cs tr fi sv hu id ro sh vi lt".split()  # besides English
SYNTHETIC_CHARACTERS, SYNTHETIC_WORDS = 6000, 2000
TREES = 200
SETTINGS = {
    **{"objective": "binary", "num_leaves": 15, "learning_rate": 0.06, "min_data_in_leaf": 40},
    **{"feature_fraction": 0.5, "max_bin": 63, "lambda_l2": 10},
    **{"seed": SEED, "num_threads": 1, "deterministic": True, "verbose": -1},
}
# Against 1 for all the ordinary names together.
_WEIGHTS = {"families": 0.2, "characters": 0.2, "words": 0.04}
_ORDER, _MOST_OF_A_VARIANT, _SMALL_FAMILY = 4, 300, 30


@cache
def vocabulary(language: str, most: int) -> dict[str, float]:
    """The commonest words as a domain would spell them, each with its surprise in nats."""
    frequencies, costs = wordfreq.get_frequency_dict(language), {}
    for word in wordfreq.top_n_list(language, most):
        bare = word.replace("\N{LATIN SMALL LETTER L WITH STROKE}", "l")
        bare = bare.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
        bare = unicodedata.normalize("NFKD", bare).encode("ascii", "ignore").decode().lower()
        if bare.isalpha() and len(bare) > 2:
            costs.setdefault(bare, -math.log(frequencies[word]))
    return costs


def _spelling(labels: pl.Series) -> spelling.Spelling:
    rows, shape = characters(labels), (spelling.SYMBOLS,) * _ORDER
    runs = spelling.grams(rows, _ORDER)[spelling.is_written(rows)]
    counts = np.bincount(runs, minlength=math.prod(shape)).clip(max=np.iinfo(np.uint16).max)
    return spelling.Spelling(counts.astype(np.uint16).reshape(shape), smoothing=3)


def _wording(costs: dict[str, float]) -> spelling.Wording:
    words = sorted(word for word in costs if len(word) <= spelling.LONGEST_WORD)
    rounded = np.array([round(costs[word]) for word in words], np.uint8)
    return spelling.Wording(np.array(words, f"S{spelling.LONGEST_WORD}"), rounded, stray_cost=4)


@cache
def _readers_of_words() -> list[Part]:
    words = [
        *vocabulary("en", 60_000),
        *(w for each in LANGUAGES for w in vocabulary(each, 12_000)),
    ]
    pick = random.Random(SEED)
    joined = ["".join(pick.choices(words, k=2)) for _ in range(50_000)]
    english = vocabulary("en", 40_000)
    everywhere = dict(english)
    for language in LANGUAGES:
        for word, cost in vocabulary(language, 3000).items():
            everywhere[word] = min(cost + 2, everywhere.get(word, math.inf))
    return [_spelling(pl.Series(words + joined)), _wording(english), _wording(everywhere)]


def _features(ordinary: pl.Series) -> Part:
    """The shape as it is, then the spelling of these names, then what the words give."""
    text = Columns(len(SHAPE) + np.arange(len(CHARACTERS)))
    readers = SideBySide([_spelling(ordinary), *_readers_of_words()])
    return SideBySide([Columns(np.arange(len(SHAPE))), Chain([text, readers])])


def _examples(names: pl.DataFrame) -> pl.DataFrame:
    turn = pl.int_range(pl.len()).shuffle(SEED).over("family", "variant")
    names = names.filter(pl.col("family").is_null() | (turn < _MOST_OF_A_VARIANT))
    common = list(vocabulary("en", 5000))[100:]
    synthetic = {
        "characters": synthetic_labels.of_characters(SYNTHETIC_CHARACTERS, SEED),
        "words": synthetic_labels.of_words(SYNTHETIC_WORDS, common, SEED),
    }
    added = [
        pl.DataFrame({"label": labels, "variant": kind, "source": "synthetic"})
        for kind, labels in synthetic.items()
    ]
    rows = pl.concat([names, *added], how="diagonal")
    families = sorted(
        names["family"].drop_nulls().unique(), key=lambda f: drawn(f, 1 << 30, "fold")
    )
    folds = [
        families.index(family) % FOLDS if family else drawn(label, FOLDS, "fold")
        for family, label in rows.select("family", "label").iter_rows()
    ]
    is_ordinary = pl.col("family").is_null() & (pl.col("source") != "synthetic")
    return rows.with_columns(fold=pl.Series(folds), is_ordinary=is_ordinary)


def _trees(rows: pl.DataFrame, matrix: np.ndarray) -> Part:
    # Infected clients put generated names on the top list. Learning those as ordinary would
    # teach the model to pass short random names, so it skips what random symbols explain better.
    beyond_random = matrix[:, len(SHAPE) + _ORDER + 2]
    is_kept = ~((rows["source"] == TOP).to_numpy() & (beyond_random > 0))
    rows, ordinary = rows.filter(is_kept), rows["is_ordinary"].sum()
    is_listed = pl.col("family").is_not_null()
    share = is_listed / pl.len().over("family").clip(_SMALL_FAMILY)
    synthetic = pl.col("variant").replace_strict(_WEIGHTS, default=0) / pl.len().over("variant")
    generated = ordinary * (_WEIGHTS["families"] * share / share.sum() + synthetic)
    weights = rows.select(pl.when("is_ordinary").then(1).otherwise(generated)).to_numpy().ravel()
    data = lightgbm.Dataset(matrix[is_kept], ~rows["is_ordinary"].to_numpy(), weight=weights)
    return Chain([from_lightgbm(lightgbm.train(SETTINGS, data, TREES)), Softmax()])


@dataclass(frozen=True)
class Fitted:
    part: Part
    threshold: float
    validation: pl.DataFrame  # each listed name's `score` while its fold was left out


def fitted(names: pl.DataFrame) -> Fitted:
    rows = _examples(names)
    folds = [(rows["fold"] == fold).to_numpy() for fold in range(FOLDS)]
    raw, ordinary = name_matrix(rows["label"]), rows.filter("is_ordinary")
    # A language model flatters the names that it was counted from, so each is read by another.
    pieces = [
        _features(ordinary.remove(fold=fold)["label"])(raw[is_in])
        for fold, is_in in enumerate(folds)
    ]
    matrix, scores = np.empty((len(rows), pieces[0].shape[1]), np.float32), np.empty(len(rows))
    for is_in, piece in zip(folds, pieces, strict=True):
        matrix[is_in] = piece
    for is_in in folds:
        scores[is_in] = _trees(rows.filter(~is_in), matrix[~is_in])(matrix[is_in])[:, 1]
    validation = rows.with_columns(score=scores).remove(source="synthetic")
    sound = validation.filter("is_ordinary").remove(source=TOP)
    return Fitted(
        Chain([_features(ordinary["label"]), _trees(rows, matrix)]),
        threshold_for(sound["score"].to_numpy(), FALSE_ALARM_BUDGET),
        validation,
    )
