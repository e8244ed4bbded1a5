"""Sigma's correlations and filters."""

import random

import pytest
from sigma_files import APPLICATION, PROCESSES, application_log, correlation, loaded, rule

from vedette.detectors.detector import Context
from vedette.detectors.sigma import Sigma
from vedette.events.site import Site
from vedette.rules.rulebook import Rulebook
from vedette.rules.sigma import matching, windowing

STEPS = [rule({"Step": name}, name) for name in "abc"]


def did(steps, apart=10, start=0, **fields):
    return [
        {"at": start + n * apart, "Step": s, "User": "ada"} | fields for n, s in enumerate(steps)
    ]


def found(documents, events):
    rules, events = loaded(*documents), application_log(events)
    assert not rules.refusals
    findings = Sigma().detect(events, Context(Site(events, (), False), rules=Rulebook(sigma=rules)))
    return list(findings)


def counts(document, events):
    findings = found([*STEPS, document], events)
    return [f.evidence["count"] for f in findings if f.evidence["rule_id"] == document["name"]]


def test_a_count_is_of_one_group_in_any_window_and_silences_its_rule():
    many = correlation("event_count", ["a"], condition={"gte": 3})
    events = did("aaa", 30, 45) + did("aaa", 31, User="bob") + did("aa", start=900)
    (finding,) = found([many, *STEPS], events)
    assert (finding.evidence["count"], finding.evidence["grouped_by"]) == (3, {"User": "ada"})
    assert finding.reason.startswith("3 events within 60 s, with User ada.")
    many["correlation"]["generate"] = True
    assert {each.evidence["rule_id"] for each in found([many, *STEPS], events)} == {"a", "together"}


@pytest.mark.parametrize(
    ("kind", "more", "steps", "expected"),
    [
        ("temporal", {}, "cab", [3]),
        ("temporal", {}, "caxxxxxb", []),
        ("temporal", {"condition": {"gte": 2}}, "ca", [2]),
        ("temporal_ordered", {}, "baxbc", [4]),
        ("temporal_ordered", {}, "acb", []),
        ("temporal_ordered", {}, "axxxbxxc", []),
        ("temporal", {"condition": "(a or c) and not b"}, "axxxxxxb", [1]),
        ("temporal", {"condition": "(a or c) and not b"}, "axxb", []),
        ("temporal", {"condition": "(a or c) and not b"}, "bxxc", []),
        ("event_count", {"condition": {"lte": 2}}, "aaaa", []),
        ("event_count", {"condition": {"lte": 2}}, "aaaaxxxxxab", [2]),
        ("event_count", {"condition": {"gt": 2, "lt": 5}}, "aaaa", [4]),
        ("event_count", {"condition": {"gt": 2, "lt": 5}}, "aaaaa", []),
    ],
)
def test_rules_come_together_in_time(kind, more, steps, expected):
    assert counts(correlation(kind, list("abc"), **more), did(steps)) == expected


@pytest.mark.parametrize(
    ("kind", "measure"),
    [("count", 3), ("sum", 20), ("avg", 5), ("median", 3.5), ("percentile", 1)],
)
def test_values_are_measured(kind, measure):
    events = [event | {"N": n} for event, n in zip(did("aaaa"), (1, 1, 6, 12), strict=True)]
    for least, expected in ((measure, [4]), (measure + 0.5, [])):
        condition = {"field": "N", "gte": least, "percentile": 25}
        assert counts(correlation(f"value_{kind}", ["a"], condition=condition), events) == expected


def test_correlations_chain_through_aliases_in_any_order_of_writing():
    many = correlation("event_count", ["a"], "many", condition={"gte": 3})
    aliases = {"Who": {"many": "User", "b": "Target"}}
    then = correlation("temporal_ordered", ["many", "b"], aliases=aliases, **{"group-by": ["Who"]})
    for steps, target, expected in (("aaab", "ada", 1), ("aaba", "ada", 0), ("aaab", "bob", 0)):
        findings = found([then, many, *STEPS], did(steps, Target=target))
        assert [each.evidence["rule_id"] for each in findings] == ["together"] * expected


def test_sliding_counts_agree_with_counting_each_window():
    chance = random.Random(1)
    times = chance.sample(range(3000), 300)
    events = [
        {"at": at, "Step": "a", "User": chance.choice("xy"), "N": chance.randrange(6)}
        for at in times
    ]
    rules = loaded(STEPS[0], correlation("value_count", ["a"], condition={"field": "N", "gt": 3}))
    log = application_log(events)
    fired = windowing.correlated(rules.correlations[0], {"a": matching.hits(rules.rules, log)}, log)
    expected = {
        row
        for row, last in enumerate(events)
        if len(
            {
                e["N"]
                for e in events
                if e["User"] == last["User"] and 0 <= last["at"] - e["at"] <= 60
            }
        )
        > 3
    }
    assert set(fired.filter("fires")["row"]) == expected != set()


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (correlation("temporal", ["a", "absent"]), "missing rule"),
        (correlation("temporal", ["a", "together"]), "missing rule"),
        (correlation("temporal", ["a", "process"], **{"group-by": ["Hue"]}), "missing field"),
        (correlation("temporal", ["a"], timespan="999999y"), "invalid correlation"),
        (correlation("temporal_ordered", ["a", "b"], condition="a or b"), "invalid correlation"),
        (correlation("value_count", ["a"], condition={"gte": 1}), "invalid rule"),
    ],
)
def test_a_correlation_that_cannot_run_is_refused(document, cause):
    rules = loaded(*STEPS, rule({"Image": "x"}, "process", PROCESSES), document)
    assert ([each.cause for each in rules.refusals], rules.silent) == ([cause], [])


@pytest.mark.parametrize(
    ("logsource", "names", "left"),
    [(APPLICATION, ["a"], "b"), ({"product": "windows"}, "any", ""), (PROCESSES, "any", "ab")],
)
def test_a_filter_narrows_the_rules_that_it_names(logsource, names, left):
    stated = {"rules": names, "selection": {"User|startswith": "ad"}, "condition": "not selection"}
    documents = [*STEPS, {"title": "Ours", "logsource": logsource, "filter": stated}]
    findings = found(documents, did("ab") + did("c", User="eve"))
    assert sorted(each.evidence["rule_id"] for each in findings) == [*left, "c"]


@pytest.mark.parametrize(
    ("logsource", "names", "cause"),
    [(APPLICATION, ["misspelt"], "missing rule"), (PROCESSES, "any", "missing field")],
)
def test_a_filter_that_could_never_apply_is_refused(logsource, names, cause):
    stated = {"rules": names, "selection": {"Step": "a"}, "condition": "not selection"}
    rules = loaded(*STEPS, {"title": "Ours", "logsource": logsource, "filter": stated})
    assert ([each.cause for each in rules.refusals], rules.loaded) == ([cause], len(STEPS))


def test_a_secret_in_a_group_is_masked():
    document = correlation("event_count", ["a"], condition={"gte": 2})
    document["correlation"]["group-by"].append("Password")
    (finding,) = found([STEPS[0], document], did("aa", User="tool --token=hush", Password="hush"))
    assert finding.evidence["grouped_by"] == {"User": "tool --token=***", "Password": "***"}
    assert "hush" not in finding.model_dump_json()
