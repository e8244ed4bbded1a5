"""Which Sigma rules load, why others do not, and the cache."""

import copy
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from sigma_files import PROCESSES, application_log, correlation, loaded, rule, text_of

import vedette
from vedette.detectors.detector import Context
from vedette.detectors.sigma import Sigma
from vedette.events.site import Site
from vedette.rules.files import RuleFile
from vedette.rules.rulebook import Rulebook, load_rules
from vedette.rules.sigma import values
from vedette.rules.sigma.loading import load

HEAD = "title: T\nlogsource: {product: windows, category: file_event}\ndetection:\n"
BOMB = "".join(f"  s{n + 1}: &s{n + 1} [{f'*s{n}, ' * 9}*s{n}]\n" for n in range(12))


def selecting(selection, condition="s"):
    return f"{HEAD}  s:\n    {selection}\n  condition: {condition}\n"


REFUSED = {
    "unknown modifier": (selecting("Image|sounds: x"), 5, "modifier"),
    "repeated modifier": (selecting("Image" + "|base64offset" * 30 + ": x"), 5, "modifier"),
    "look-ahead": (selecting("Image|re: a(?=b)"), 5, "regular expression"),
    "nested repeats": (selecting("Image|re: ((a{100}){100}){100}"), 5, "too large"),
    "long value": (selecting(f"Image: {'a' * 5000}"), 5, "too large"),
    "wildcards": (selecting(f"Image: a{'?' * 200}"), 5, "too large"),
    "many dashes": (selecting(f"Image|windash: [{'a -b -c -d, ' * 900}]"), 5, "too large"),
    "network": (selecting("Image|cidr: 10.0.0.1/33"), 5, "invalid rule"),
    "placeholder": (selecting("Image|expand: '%tools%'"), 5, "placeholder"),
    "field": (selecting("ParentImage: x", "not s"), 5, "missing field"),
    "selection": (selecting("Image: x", "s and t"), 6, "invalid rule"),
    "pattern": (selecting("Image: x", "s and not 1 of t*"), 6, "invalid rule"),
    "syntax": (selecting("Image: x", "s and"), 6, "invalid rule"),
    "aggregation": (selecting("Image: x", "s | count() > 5"), 6, "old aggregation"),
    "brackets": (selecting("Image: x", "(" * 99 + "s" + ")" * 99), 6, "too deep"),
    "negations": (selecting("Image: x", "not " * 450 + "s"), 6, "too deep"),
    "words": (selecting("Image: x", "s or " * 9999 + "s"), 6, "too large"),
    "nesting": (selecting("Image: " + "[" * 99 + "]" * 99), 5, "too deep"),
    "aliases": (f"{HEAD}  s0: &s0 [a]\n{BOMB}  condition: s12\n", 8, "too large"),
    "cycle": (f"{HEAD}  s: &s [*s]\n  condition: s\n", 4, "invalid YAML"),
    "key twice": (selecting("Image: x\n    Image: y"), 6, "invalid YAML"),
    "tab": (selecting("Image: x\n\tUser: y"), 6, "invalid YAML"),
    "collection": (f"action: global\n{HEAD}---\n{selecting('Image: x')}", 1, "old collection"),
    "deprecated": (selecting("Image: x") + "status: deprecated\n", 7, "deprecated"),
    "level": (selecting("Image: x") + "level: severe\n", 7, "invalid rule"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_rule_that_cannot_be_applied_whole_is_refused_at_its_line(name):
    text, line, cause = REFUSED[name]
    rules = loaded(text)
    assert (rules.loaded, [each[:3] for each in rules.refusals]) == (
        0,
        [("rules.yml", line, cause)],
    )


def test_a_refusal_spares_the_other_rules_of_its_file():
    rules = loaded(rule({"A": 1}, "a"), rule({"A|re": "("}, "b"), rule({"A": 2}, "a"), rule("x"))
    assert [each.about.id for each in rules.rules] == ["a", "rule"]
    assert [(each.rule, each.cause) for each in rules.refusals] == [
        ("b", "regular expression"),
        ("a", "duplicate"),
    ]


def test_a_set_has_a_limit_of_its_own(monkeypatch):
    monkeypatch.setattr(values, "MOST_IN_ALL", 1000)
    rules = loaded(*(rule({"A|windash": "a -b -c -d"}, f"r{n}") for n in range(9)))
    assert (rules.loaded, {each.cause for each in rules.refusals}) == (3, {"too large"})


def test_a_rule_for_a_log_that_is_not_read_is_counted_apart():
    rules = loaded(rule("x", logsource={"product": "okta", "service": "okta"}), rule("x", "b"))
    assert (rules.loaded, rules.idle) == (2, {"rule": "okta okta"})
    assert "1 is for logs that Vedette does not read (okta)" in rules.notes()[0]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# Ours\n---\n\n{text}\n---\n".encode(),
    ],
)
def test_a_file_may_be_saved_in_any_usual_way(saved, tmp_path):
    (tmp_path / "rule.yml").write_bytes(saved(text := text_of(rule({"A": "é"}, date="soon"))))
    assert load_rules(tmp_path).sigma.rules == loaded(text).rules


def test_a_value_of_the_wrong_type_anywhere_is_a_refusal_at_worst():
    sound = [
        rule({"A|contains": ["x"], "B|gt": 1}, "a", tags=["attack.t1059"], author="Ada"),
        {"title": "F", "logsource": PROCESSES, "filter": rule({"User": "x"})["detection"]},
        correlation("value_count", ["a"], condition={"gte": 1, "field": "B"}, aliases={}),
    ]
    sound[1]["filter"]["rules"] = ["a"]
    chance, events = random.Random(1), application_log([{"A": "x", "B": 2, "User": "ada"}])
    odd = [None, [], {}, 5, -1.5, True, "", "x", [[None]], {"x": {"y": 1}}, [{"x": 1}], 10**400]
    outcomes = set()
    for _ in range(300):
        holder = chance.choice(documents := copy.deepcopy(sound))
        while isinstance(inner := holder[key := chance.choice(list(holder))], dict) and inner:
            if chance.random() < 0.2:
                break
            holder = inner
        holder[key] = chance.choice(odd)
        rules = loaded(*documents)
        assert rules.loaded + len(rules.refusals) == 3
        outcomes.add(rules.loaded)
        if holder is not documents[1] and chance.random() < 0.15:
            list(Sigma().detect(events, Context(Site(events, (), False), rules=Rulebook(rules))))
    assert outcomes >= {1, 2, 3}


def test_a_second_run_takes_the_cache_and_a_damaged_one_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE_DIR", str(tmp_path / "cache"))
    text = text_of(rule({"A": "a*é"}), rule({"A|re": "("}, "b"), correlation("temporal", ["rule"]))
    (path := tmp_path / "rules.yml").write_text(text)
    first = load(files := [RuleFile(str(path), text.encode())])
    script = (
        "import sys, vedette; from vedette.rules.rulebook import load_rules;"
        "rules = load_rules(sys.argv[1]).sigma;"
        "print(rules.loaded, rules.refusals[0].line, {'yaml', 'sigma'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.split() == ["2", str(first.refusals[0].line), "set()"]
    (kept,) = (tmp_path / "cache").glob("sigma-*/rules.json")
    kept.write_text("[1,")
    assert load(files) == first
    assert load([RuleFile(str(path), text_of(rule({"A": "b"})).encode())]).loaded == 1


def test_nearly_all_of_sigmahqs_rules_load_and_match_their_cases(public_data):
    folder = public_data / "logs/sigma"
    book = load_rules(folder / "sigma_rules.tar.xz")
    assert book.sigma.loaded / (book.sigma.loaded + len(book.refusals)) >= 0.98
    findings = vedette.scan(folder / "sigma_regression_data.tar.xz", rules=book).findings
    # Each case is named for its rule.
    with tarfile.open(folder / "sigma_regression_data.tar.xz") as archive:
        cases = {Path(name).stem for name in archive.getnames() if name.endswith(".evtx")}
    cases &= {each.about.id for each in book.sigma.rules}
    assert len(cases) > 180
    assert cases <= {each.evidence.get("rule_id") for each in findings}
