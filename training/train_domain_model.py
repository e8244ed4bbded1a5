"""Train the shipped domain model: `python training/train_domain_model.py DATA`, or `make models`.

Half of the families and three tenths of the ordinary names are the test set. They had no part in
choosing features or settings, and must have none: judge a change by `development` alone.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from domain_fitting import (
    FALSE_ALARM_BUDGET,
    SETTINGS,
    SYNTHETIC_CHARACTERS,
    SYNTHETIC_WORDS,
    TREES,
    fitted,
)
from labelled_domains import ALEXA, BADER, RANDOM, SAMPLE, TOP, drawn, labelled_domains
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from vedette.learning.card import Card, Feature, TrainingData
from vedette.learning.methods.thresholds import threshold_for
from vedette.learning.model import Model, in_batches
from vedette.learning.name_features import CHARACTERS, SHAPE, name_matrix
from vedette.learning.training import with_typical
from vedette.pretrained import DOMAIN_MODEL

FAMILY, SCORE = pl.col("family"), pl.col("score")
CREDITS = {
    (BADER,): ("Johannes Bader, github.com/baderj/domain_generation_algorithms", "GPL-2.0"),
    (SAMPLE, ALEXA): ("github.com/chrmor/DGA_domains_dataset", "Research use; cite its paper"),
    (TOP, RANDOM): ("OpenDNS, github.com/opendns/public-domain-lists", "Public domain"),
}
OTHER_DATA = [
    TrainingData(
        name="wordfreq",
        credit="Robyn Speer, github.com/rspeer/wordfreq, from Google Books Ngrams, the Leeds"
        " Internet Corpus, Wikipedia, ParaCrawl, OpenSubtitles, Twitter and the freely available"
        " SUBTLEX lists of Marc Brysbaert and others",
        terms="CC BY-SA 4.0, which covers the two word lists in this file",
        labels="None: common words of 18 languages, with their frequencies",
        rows=0,
        attack_rows=0,
    ),
    TrainingData(
        name="synthetic",
        credit="training/synthetic_labels.py",
        terms="Apache-2.0",
        labels="Synthetic: random characters, syllables and words, all taken as generated",
        rows=SYNTHETIC_CHARACTERS + SYNTHETIC_WORDS,
        attack_rows=SYNTHETIC_CHARACTERS + SYNTHETIC_WORDS,
    ),
]


def split(names: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The names for development, and those for the test."""
    families = names["family"].drop_nulls().unique()
    tested = sorted(families, key=lambda family: drawn(family, 1 << 30, "family"))[1::2]
    is_drawn = pl.Series([drawn(label, 10, "name") < 3 for label in names["label"]])
    is_test = FAMILY.is_in(tested).fill_null(is_drawn)
    return names.remove(is_test), names.filter(is_test)


def caught(scored: pl.DataFrame, threshold: float) -> dict[str, float]:
    by_family = scored.drop_nulls("family").group_by("family").agg((threshold <= SCORE).mean())
    return dict(by_family.sort("family").iter_rows())


def mean_caught(scored: pl.DataFrame, threshold: float) -> float:
    return round(float(np.mean(list(caught(scored, threshold).values()))), 4)


def at_budget(scored: pl.DataFrame) -> dict[str, float]:
    """Points on the curve: for each list, the threshold is the one that flags 1% of it."""
    return {
        source: mean_caught(
            scored,
            threshold_for(scored.filter(source=source)["score"].to_numpy(), FALSE_ALARM_BUDGET),
        )
        for source in (ALEXA, RANDOM, TOP)
    }


def figures(scored: pl.DataFrame, threshold: float) -> dict[str, object]:
    lists = scored.filter(FAMILY.is_null()).group_by("source")
    flagged = lists.agg(names=pl.len(), flagged=(threshold <= SCORE).mean().round(4))
    return {
        "mean_caught": mean_caught(scored, threshold),
        "ordinary": flagged.sort("source").to_dicts(),
        "mean_caught_at_one_percent_of": at_budget(scored),
        "by_family": {name: round(share, 3) for name, share in caught(scored, threshold).items()},
    }


def svm_scores(development: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    """The usual method, for comparison: a linear SVM on character n-grams."""
    turn = pl.int_range(pl.len()).shuffle(1).over("family")
    rows = development.filter(FAMILY.is_null() | (turn < 300))
    grams = TfidfVectorizer(analyzer="char", ngram_range=(1, 4))
    svm = make_pipeline(grams, LinearSVC(random_state=1))
    svm.fit(rows["label"].to_list(), rows["family"].is_not_null().to_numpy())
    return svm.decision_function(test["label"].to_list())


def measured(names: pl.DataFrame) -> dict[str, object]:
    development, test = split(names)
    fit = fitted(development)
    scores = in_batches(fit.part, name_matrix(test["label"]))[:, 1]
    return {
        "method": "A model and its threshold were fitted to the development half of the families"
        " and names, and scored on the rest. The shipped one is the same recipe on all of them.",
        "test": figures(test.with_columns(score=scores), fit.threshold),
        "svm_on_test": at_budget(test.with_columns(score=svm_scores(development, test))),
        "development": figures(fit.validation, fit.threshold),
    }


def credits(names: pl.DataFrame) -> list[TrainingData]:
    return [
        TrainingData(
            name=", ".join(sources),
            credit=credit,
            terms=terms,
            labels="By the publisher",
            rows=len(own := names.filter(pl.col("source").is_in(sources))),
            attack_rows=own["family"].count(),
        )
        for sources, (credit, terms) in CREDITS.items()
    ]


def main(data: Path) -> None:
    names = labelled_domains(data / "domains")
    fit = fitted(names)
    features = [Feature(name=name, words=name, typical=0) for name in SHAPE + CHARACTERS]
    card = Card(
        name="domains",
        subject="domains",
        description="Character language models and word lists under LightGBM: tells generated"
        " domains from chosen ones.",
        features=with_typical(features, name_matrix(names.filter(FAMILY.is_null())["label"])),
        preprocessing="The first label of the registered domain, as docs/models.md defines it.",
        classes=["chosen", "generated"],
        threshold=fit.threshold,
        false_alarm_budget=FALSE_ALARM_BUDGET,
        training_data=credits(fit.validation) + OTHER_DATA,
        measured=measured(names),
        weaknesses="It misses most names that are short, made of two words or a real name with a"
        " few changes. It flags abbreviations, pinyin, and the random names of advertisers.",
        settings=SETTINGS | {"trees": TREES},
    )
    Model(card, fit.part).save(DOMAIN_MODEL)
    print(json.dumps({"threshold": card.threshold, **card.measured}, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
