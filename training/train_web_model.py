"""Train the shipped web model: `python training/train_web_model.py DATA`, or `make models`.

HttpParams' test file and all of DeepXSS are for measuring only. Judge a change by `--develop`,
which prints the cross-validation, scores neither, and leaves the card without their figures.
"""

import json
import sys
from pathlib import Path

import labelled_values as sets
import numpy as np
import polars as pl
from labelled_values import HARMLESS, skeleton
from scipy.stats import binomtest
from synthetic_payloads import KINDS
from web_fitting import FALSE_ALARM_BUDGET, SETTINGS, fitted

from vedette.learning.card import Card, Feature, TrainingData
from vedette.learning.model import Model
from vedette.learning.web_values import SURE, WINDOW, verdicts
from vedette.pretrained import WEB_MODEL
from vedette.web import fields

IS_ATTACK = pl.col("kind") != HARMLESS
CREDITS = {
    sets.HTTP_PARAMS: ("github.com/Morzeux/HttpParamsDataset", "MIT", "By the publisher"),
    sets.SQL_SET: (
        "Kaggle's SQL injection data set, as Rohan Havannavar mirrors it on GitHub",
        "Not stated",
        "By the publisher; only attacks that HttpParams lacks",
    ),
    sets.BROWSING: (
        "Active Countermeasures, the test data of github.com/activecm/rita",
        "GPL-3.0",
        "Model-labelled: all taken as harmless",
    ),
    sets.PROSE: (
        "Verizon, the VERIS Community Database",
        "CC BY-SA 4.0",
        "Model-labelled: English prose, all taken as harmless",
    ),
    sets.SYNTHETIC: (
        "training/synthetic_payloads.py and synthetic_values.py",
        "Apache-2.0",
        "Synthetic: by the grammar that made each",
    ),
}


def share(flagged: int, total: int) -> dict[str, object]:
    """With its exact 95% interval."""
    interval = [round(end, 5) for end in binomtest(flagged, total).proportion_ci()]
    return {"flagged": flagged, "of": total, "share": round(flagged / total, 5), "95%": interval}


def f1(rows: pl.DataFrame) -> dict[str, object]:
    is_flagged = pl.col("said") != HARMLESS
    counts = rows.select(
        caught=(IS_ATTACK & is_flagged).sum(),
        missed=(IS_ATTACK & ~is_flagged).sum(),
        false_alarms=(~IS_ATTACK & is_flagged).sum(),
        named_rightly=(IS_ATTACK & (pl.col("said") == pl.col("kind"))).sum(),
    ).row(0, named=True)
    errors = counts["missed"] + counts["false_alarms"]
    return counts | {"f1": round(2 * counts["caught"] / (2 * counts["caught"] + errors), 4)}


def on_http_params(model: Model, data: Path, training: pl.DataFrame) -> dict[str, object]:
    test = sets.http_params(data, "test")
    said = {each.at: each.attack for each in verdicts(model, test["value"].to_list())}
    test = test.with_columns(said=pl.Series([said.get(at, HARMLESS) for at in range(len(test))]))
    seen = training.select(skeleton(pl.col("value"))).to_series().implode()
    return {
        "all": f1(test),
        "unlike_any_training_value": f1(test.remove(skeleton(pl.col("value")).is_in(seen))),
        "by_kind": {kind: f1(test.filter(kind=kind)) for kind in KINDS},
    }


def on_queries(
    model: Model, queries: list[str], threshold: float | None = None
) -> dict[str, object]:
    """A query string is flagged if any of its values is, as in a scan."""
    cut = [[field.value for field in fields.of_form(query, "parameter")] for query in queries]
    owners = np.repeat(np.arange(len(cut)), [len(values) for values in cut])
    found = verdicts(model, [value for values in cut for value in values], threshold)
    return share(len({owners[each.at] for each in found}), len(queries))


def main(data: Path, is_final: bool) -> None:
    values = sets.training_values(data)
    fit = fitted(values)
    flagged = (pl.col("score") >= fit.threshold).sum()
    validation = fit.validation.group_by("source", "kind").agg(values=pl.len(), flagged=flagged)
    card = Card(
        name="web",
        subject="web",
        description="Logistic regression on TF-IDF of hashed runs of 1 to 5 characters: finds"
        " injections in the values of web requests.",
        features=[Feature(name=f"byte_{at}", words="", typical=0) for at in range(WINDOW)],
        preprocessing="Decoding, the test for syntax and windows, as docs/web.md describes them.",
        classes=[HARMLESS, *KINDS],
        level="categories",
        threshold=fit.threshold,
        false_alarm_budget=FALSE_ALARM_BUDGET,
        training_data=[
            TrainingData(
                name=source,
                credit=credit,
                terms=terms,
                labels=labels,
                rows=len(own := values.filter(source=source)),
                attack_rows=len(own.filter(IS_ATTACK)),
            )
            for source, (credit, terms, labels) in CREDITS.items()
        ],
        measured={"cross_validation": validation.sort("source", "kind").to_dicts()},
        weaknesses="It flags code that is sent on purpose, as to a forum or a database console. It"
        " misses a lone quote, a bare command, and payloads in Base64 or split over parameters.",
        settings=SETTINGS,
    )
    model = Model(card, fit.part)
    if is_final:
        card.measured["http_params_test"] = on_http_params(model, data, values)
        attacks, harmless = (sets.deep_xss(data, name) for name in ("xssed", "dmzo_nomal"))
        card.measured["deep_xss_left_out"] = {
            "attacks": on_queries(model, attacks),
            "harmless": on_queries(model, harmless),
            "attacks_sure": on_queries(model, attacks, SURE),
            "harmless_sure": on_queries(model, harmless, SURE),
            "attacks_with_any_syntax": on_queries(model, attacks, 0),
        }
        card.measured["csic_normal"] = on_queries(model, sets.csic_normal(data))
    model.save(WEB_MODEL)
    print(json.dumps({"threshold": card.threshold, **card.measured}, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--develop" not in sys.argv)
