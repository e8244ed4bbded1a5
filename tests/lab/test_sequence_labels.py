"""Traces with labels in their first field, and without."""

import pytest

import vedette

NORMAL, ATTACK = ["open read read close", "open read close"], ["open write exec exec"]


@pytest.fixture
def files(tmp_path):
    lines = [f"normal {each}" for each in NORMAL * 20] + [f"attack {each}" for each in ATTACK * 9]
    for name, text in (("labelled", lines), ("normal", NORMAL), ("attack", ATTACK)):
        (tmp_path / name).write_text("\n".join(text))
    return tmp_path


def trained(files, **options):
    return vedette.train(files / "labelled", label="first-field", split="none", **options).model


def test_labelled_attacks_are_used_by_default(files):
    assert trained(files).card.name == "ngram-classifier"


def test_a_model_tells_labels_from_events(files):
    model = trained(files, model="event-counts")
    assert vedette.predict(model, files / "labelled")["attack"].sum() == 9
    assert vedette.evaluate(model, files / "labelled").classes == {"attack": 9, "normal": 40}
    scored = vedette.evaluate(model, files / "normal", attacks=files / "attack")
    assert scored.classes == {"attack": 1, "normal": 2}
    assert "taken as normal" in vedette.evaluate(model, files / "attack").notes[0]


def test_a_line_that_several_files_have_is_not_marked_harmless(files):
    model = trained(files, model="event-counts")
    with pytest.raises(vedette.VedetteError, match="several files"):
        vedette.mark_harmless(model, [files / "normal", files / "attack"], only=1)
