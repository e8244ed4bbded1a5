import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import traffic_table

import vedette
from vedette.errors import ModelError
from vedette.learning.name_features import CHARACTERS, SHAPE, characters, name_matrix
from vedette.learning.parts import spelling
from vedette.pretrained import DOMAIN_MODEL

MODEL = vedette.Model.load(DOMAIN_MODEL)
WORDS = {"ab": 5, "aba": 3, "bab": 6, "bbbbbbbbbbbb": 2}


def scores(*labels):
    return MODEL.scores(name_matrix(pl.Series(labels)))


def test_the_card_fits_the_features_and_credits_its_data():
    assert MODEL.feature_names == SHAPE + CHARACTERS
    assert all(data.credit and data.terms for data in MODEL.card.training_data)
    assert DOMAIN_MODEL.stat().st_size < 1 << 20


def test_chosen_and_generated_labels():
    assert (scores("riverbakery", "stadtwerke-ulm", "shop24") < MODEL.card.threshold).all()
    assert (scores("xkqjwvhtzpfd", "9f3ac07be14d52") >= MODEL.card.threshold).all()


@given(st.text(max_size=70))
def test_any_text_scores_the_same_alone_as_among_others(label):
    assert scores(label)[0] == scores("a", label, "x" * 63)[1]


@given(st.lists(st.text("ab1", max_size=16), min_size=1, max_size=5))
def test_the_cut_into_words_is_the_cheapest(texts):
    def cheapest(text):
        cuts = [(word, cost) for word, cost in WORDS.items() if text.startswith(word)]
        return text and min(c + (cheapest(text[len(w) :]) or 0) for w, c in [(text[0], 4), *cuts])

    part = spelling.Wording(np.array(list(WORDS), "S12"), np.array(list(WORDS.values())), 4)
    savings = part(characters(pl.Series(texts)))[:, 1]
    assert savings.tolist() == [4 * len(text) - (cheapest(text) or 0) for text in texts]


def test_commands_for_flows_and_tables_refuse_it(demo_files):
    for command in (vedette.predict, vedette.evaluate):
        with pytest.raises(ModelError, match="scores domain names"):
            command(DOMAIN_MODEL, traffic_table())
    with pytest.raises(ModelError, match="scores domain names"):
        vedette.scan(demo_files, models=DOMAIN_MODEL)
