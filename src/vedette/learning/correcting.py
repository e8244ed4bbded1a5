"""Trees that correct a flow model where a site's own flows show it to be wrong.

They start from its log-odds and keep its threshold, since a model fitted afresh would know only the
few attacks that this site has had. A harmless flow is pushed only to a little under the threshold:
pushing all of them towards zero drags the attacks that no verdict speaks of down too.
"""

import numpy as np
import polars as pl

from vedette.learning.card import Feature
from vedette.learning.encoding import encoded
from vedette.learning.flow_features import FEATURES
from vedette.learning.methods.tree_graphs import from_lightgbm
from vedette.learning.model import Model
from vedette.learning.parts.algebra import Softmax, affine, log_odds
from vedette.learning.parts.combinations import Chain, SideBySide
from vedette.learning.parts.views import Columns
from vedette.learning.training import with_typical

_ROUNDS = 100
_MARGIN = 3  # in log-odds
_PARAMETERS = {
    "objective": "cross_entropy",
    "learning_rate": 0.1,
    "num_leaves": 12,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.5,
    "lambda_l2": 10,
    "max_delta_step": 2,
    "seed": 0,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def corrected(base: Model, flows: pl.DataFrame) -> Model:
    """`base` ends in a softmax of log-odds. `flows` have features, `is_attack` and `weight`."""
    import lightgbm

    features = [Feature(name=name, words=name, typical=0) for name in FEATURES]
    matrix, start = encoded(flows, features), log_odds(base.score(flows))
    is_real, weight = flows["is_attack"].to_numpy(), pl.col("weight")
    low_enough = start.clip(max=log_odds(np.array(base.card.threshold)) - _MARGIN)
    aims = np.where(is_real, 1, 1 / (1 + np.exp(-low_enough)))
    weights = flows.select(weight / weight.sum().over("is_attack") * pl.len() / 2).to_series()
    rows = lightgbm.Dataset(matrix, aims, weight=weights.to_numpy(), init_score=start)
    corrections = from_lightgbm(lightgbm.train(_PARAMETERS, rows, _ROUNDS))
    assert isinstance(base.part, Chain)
    own = Columns(np.array([list(FEATURES).index(name) for name in base.feature_names]))
    both = SideBySide([Chain([own, *base.part.steps[:-1]]), corrections])
    card = base.card.model_copy(update={"features": with_typical(features, matrix[~is_real])})
    return Model(card, Chain([both, affine(np.ones((2, 1))), Softmax()]))
