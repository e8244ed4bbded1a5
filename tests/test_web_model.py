import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from visits import asking

import vedette
from vedette.learning.model import shipped
from vedette.learning.web_values import SURE, text_matrix, verdicts
from vedette.pretrained import WEB_MODEL
from vedette.web import fields, syntax
from vedette.web.decoding import decoded

ATTACKS = {
    '"><svg onload=confirm(document.domain)>': "cross-site scripting",
    "x' AND (SELECT COUNT(*) FROM staff)>0 -- ": "SQL injection",
    r"..\..\..\..\windows\win.ini": "path traversal",
    "10.0.0.1 && cat /etc/shadow": "command injection",
}
HARMLESS = [
    "I'd say it's the Joneses' dog, or O'Neil's; isn't it?",
    "Please select one from the list and drop me a line -- thanks!",
    '"credit union" OR "savings bank" -loans (2024)',
    "where is the table of contents in 'War and Peace'",
    '{"filter": {"or": [{"name": "d\'Arc"}, {"age": {"$gt": 30}}]}, "order": "id desc"}',
    "https://id.example/auth?client_id=7&scope=openid|email&next=/a/b?c=(d)&state=x;y",
    "5' 11\" & 160 lbs",
]


def test_each_kind_is_named():
    found = verdicts(shipped(WEB_MODEL), list(ATTACKS), SURE)
    assert [verdict.attack for verdict in found] == list(ATTACKS.values())


@pytest.mark.parametrize("value", HARMLESS)
def test_prose_searches_json_and_redirects_pass(scan, value):
    assert not scan(asking(value)).findings


@given(st.lists(st.text(min_size=1, max_size=40), min_size=1, max_size=5))
def test_a_score_does_not_depend_on_its_neighbours(texts):
    together = shipped(WEB_MODEL).scores(text_matrix(texts))
    assert together[0] == pytest.approx(
        shipped(WEB_MODEL).scores(text_matrix(texts[:1]))[0], abs=1e-5
    )


@given(
    st.sampled_from([*ATTACKS, "1 or 1=1", "/etc/passwd", "a & ping -n 9 b", "1 order by 3"]),
    st.data(),
)
def test_no_encoding_gets_a_payload_past_the_first_test(payload, data):
    forms = st.sampled_from(["{c}", "%{n:02x}", "%25{n:02X}", "%u{n:04x}", "%26%23{n};"])
    raw = "".join(data.draw(forms).format(c=c, n=ord(c)) for c in payload)
    assert decoded(raw) == payload
    assert pl.Series([raw]).str.contains(syntax.IN_RAW_TEXT)[0]


def test_the_card_credits_its_data_and_scans_refuse_it_as_a_flow_model(tmp_path):
    assert all(data.credit and data.terms for data in shipped(WEB_MODEL).card.training_data)
    with pytest.raises(vedette.VedetteError, match="values in web requests"):
        vedette.scan(tmp_path, models=WEB_MODEL)
    with pytest.raises(vedette.VedetteError, match="values in web requests"):
        vedette.predict(WEB_MODEL, pl.DataFrame({"a": [1]}))


def test_the_stored_model_gives_the_scores_that_it_gave_when_written():
    model = vedette.Model.load(Path(__file__).parent / "stored/model-3-web.vedette")
    scores = model.scores(text_matrix(model.card.measured["texts"]))
    assert scores == pytest.approx(model.card.measured["scores"], abs=1e-4)


def test_a_scan_that_uses_it_loads_no_training_library(tmp_path):
    (tmp_path / "log").write_text(asking(next(iter(ATTACKS))))
    script = (
        "import sys, vedette; assert vedette.scan(sys.argv[1]).findings;"
        " assert not {'sklearn', 'lightgbm', 'torch', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "log"], check=True)


def test_real_browsing_that_it_was_not_trained_on_passes(public_data):
    rows = vedette.scan(public_data / "formats/zeek-rita-proxy-browsing").events("http")
    values = [field.value for uri in rows["uri"].drop_nulls() for field in fields.of_url(uri)]
    assert not verdicts(shipped(WEB_MODEL), values)
