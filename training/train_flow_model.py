"""Train the shipped flow model: `python training/train_flow_model.py DATA`, or `make models`.

Every score on the card is for networks that the model had not seen, at a threshold that was also
set without them.
"""

import csv
import json
import sys
from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
import polars as pl
from labelled_flows import labelled_flows
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.metrics import roc_auc_score

from vedette.learning.card import Card, Feature, TrainingData
from vedette.learning.flow_features import FEATURES
from vedette.learning.model import Model, feature_matrix
from vedette.pretrained import FLOW_MODEL

SEED = 1
FALSE_ALARM_BUDGET = 0.01
MOST_ROWS = 2000  # of one class from one case, so that a flood does not drown the rest
NAMES = list(FEATURES)


def fit(rows: pl.DataFrame) -> lightgbm.LGBMClassifier:
    """Small and shallow: a larger model learns the networks instead of the attacks."""
    weight = 1 / pl.len().over("case", "is_attack").sqrt()
    weight = rows.select(weight=weight, is_attack="is_attack").select(
        pl.col("weight") / pl.col("weight").sum().over("is_attack") * pl.len() / 2
    )
    classifier = lightgbm.LGBMClassifier(
        n_estimators=60,
        learning_rate=0.12,
        max_depth=4,
        num_leaves=12,
        min_child_samples=100,
        colsample_bytree=0.5,
        reg_lambda=10,
        random_state=SEED,
        deterministic=True,
        force_col_wise=True,
        n_jobs=1,
        verbose=-1,
    )
    labels = rows["is_attack"].cast(pl.Int64).to_numpy()
    return classifier.fit(feature_matrix(rows, NAMES), labels, sample_weight=weight["weight"])


def scores(classifier: lightgbm.LGBMClassifier, rows: pl.DataFrame) -> np.ndarray:
    return classifier.booster_.predict(feature_matrix(rows, NAMES))


def networks(rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame, pl.DataFrame]]:
    """Each network's name, the rows of all others, and its own."""
    return [
        (name, rows.filter(pl.col("network") != name), rows.filter(network=name))
        for name in sorted(rows["network"].unique())
    ]


def threshold(rows: pl.DataFrame) -> float:
    """The score that clean flows exceed no more often than the budget, on networks left out."""
    clean = [
        scores(fit(others), own.filter(~pl.col("is_attack")))
        for _, others, own in networks(rows)
        if not own["is_attack"].all()
    ]
    return float(np.quantile(np.concatenate(clean), 1 - FALSE_ALARM_BUDGET, method="higher")) + 1e-4


def measure(rows: pl.DataFrame) -> dict[str, object]:
    tested = []
    for _, others, own in networks(rows):
        score = pl.Series(scores(fit(others), own))
        tested.append(own.with_columns(score=score, is_flagged=score >= threshold(others)))

    def figures(part: pl.DataFrame) -> dict[str, float | None]:
        attack, clean = (part.filter(is_attack=value)["is_flagged"] for value in (True, False))
        both = len(attack) and len(clean)
        shares = {
            "auc": roc_auc_score(part["is_attack"], part["score"]) if both else None,
            "recall": attack.mean(),
            "false_alarm_rate": clean.mean(),
        }
        rounded = {name: share and round(float(share), 4) for name, share in shares.items()}
        return {"attack_rows": len(attack), "clean_rows": len(clean), **rounded}

    return {
        "method": "Each network is left out in turn, of training and of setting the threshold.",
        "pooled": figures(pl.concat(tested)),
        "by_network": {part["network"][0]: figures(part) for part in tested},
    }


def credits(rows: pl.DataFrame, data: Path) -> list[TrainingData]:
    with (data / "SOURCES.tsv").open(newline="") as file:
        sources = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    credited = []
    for name, _, own in networks(rows):
        cases = tuple(own["case"].unique())
        used = [source for source in sources if source[0].startswith(cases)]
        share = own["is_by_publisher"].mean()
        credited.append(
            TrainingData(
                name=name,
                credit=", ".join(sorted({f"github.com/{source[1]}" for source in used})),
                terms="; ".join(sorted({source[4] or "none stated" for source in used})),
                labels=f"{share:.0%} by the publisher, flow by flow; the rest model-labelled"
                " from each recording's description and parties",
                rows=len(own),
                attack_rows=own["is_attack"].sum(),
            )
        )
    return credited


def main(data: Path) -> None:
    drawn = pl.int_range(pl.len()).shuffle(SEED).over("case", "is_attack")
    rows = labelled_flows(data).filter(drawn < MOST_ROWS)
    classifier = fit(rows)
    typical = np.median(feature_matrix(rows.filter(is_attack=False), NAMES), axis=0)
    card = Card(
        name="flows",
        description="LightGBM: tells scans, floods, guessing and bot traffic from clean flows.",
        features=[
            Feature(name=name, words=FEATURES[name], typical=round(float(value), 4))
            for name, value in zip(NAMES, typical, strict=True)
        ],
        preprocessing="None: features are given as float32, as docs/models.md defines them.",
        classes=["clean", "malicious"],
        threshold=round(threshold(rows), 4),
        false_alarm_budget=FALSE_ALARM_BUDGET,
        training_data=credits(rows, data),
        measured=measure(rows),
        weaknesses="Its clean rows are mostly short recordings of one device. A busy server, a"
        " resolver or a one-way capture can look malicious to it, and a quiet attack clean.",
    )
    graph = onnxmltools.convert_lightgbm(
        classifier,
        name="flows",
        initial_types=[("features", FloatTensorType([None, len(NAMES)]))],
        zipmap=False,
    )
    model = Model(card, graph.SerializeToString())
    np.testing.assert_allclose(model.score(rows), scores(classifier, rows), atol=1e-3)
    model.save(FLOW_MODEL)
    print(json.dumps({"threshold": card.threshold, **card.measured}, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
