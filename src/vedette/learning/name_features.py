"""What the domain model sees of a label, the same in training and in a scan."""

import numpy as np
import polars as pl

from vedette.learning.encoding import Matrix
from vedette.learning.parts.part import Array
from vedette.learning.parts.spelling import symbols

_WIDTH = 40  # the start of a longer label says enough
_LABEL = pl.col("label")
_LENGTH = _LABEL.str.len_bytes().clip(1)


def _share(pattern: str) -> pl.Expr:
    return _LABEL.str.count_matches(pattern) / _LENGTH


def _longest(pattern: str) -> pl.Expr:
    runs = _LABEL.str.extract_all(pattern).list.eval(pl.element().str.len_bytes())
    return runs.list.max().fill_null(0)


def _shape() -> dict[str, pl.Expr]:
    return {
        "length": _LENGTH,
        "digit_share": _share("[0-9]"),
        "vowel_share": _share("[aeiouy]"),
        "hexadecimal_share": _share("[0-9a-f]"),
        "rare_letter_share": _share("[jqvwxyz]"),
        "syllable_share": _share("[aeiouy]+"),
        "distinct_share": _LABEL.str.split("").list.n_unique() / _LENGTH,
        "hyphens": _LABEL.str.count_matches("-", literal=True),
        "digit_runs": _LABEL.str.count_matches("[0-9]+"),
        "longest_digit_run": _longest("[0-9]+"),
        "longest_consonant_run": _longest("[b-df-hj-np-tv-xz]+"),
        "is_punycode": _LABEL.str.starts_with("xn--"),
    }


SHAPE = list(_shape())
CHARACTERS = [f"character_{at + 1}" for at in range(_WIDTH)]


def characters(labels: pl.Series) -> Array:
    cut = np.array(labels.cast(pl.Binary).to_list(), f"S{_WIDTH - 1}")
    return symbols(cut.astype(f"S{_WIDTH}"))


def name_matrix(labels: pl.Series) -> Matrix:
    """The columns of `SHAPE`, then those of `CHARACTERS`."""
    shape = pl.DataFrame({"label": labels}).select(**_shape()).cast(pl.Float32)
    return np.hstack([shape.to_numpy(), characters(labels)], dtype=np.float32)
