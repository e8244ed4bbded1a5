"""What Sigma's values, modifiers and conditions match."""

import base64
import random
import re

import pytest
from sigma_files import application_log, loaded, matched, rule, text_of

from vedette.rules.sigma import matching, values


def coded(text, encoding="ascii"):
    return base64.b64encode(text.encode(encoding)).decode()


GUID = "0CCE9210-69AE-11D9-BED3-505054503030"
SHIFTED = [coded(f"{'x' * n} whoami /all;", "utf-16-le") for n in range(3)]
CASES = [
    ("", "Élan.exe", ["élan.EXE"], ["elan.exe", "Élanxexe", " Élan.exe", None]),
    ("", "a*c?e", ["acde", "A\nbbC-e"], ["ace", "xacde"]),
    ("", r"C:\\*\a\*b\?", [r"c:\x\a*b?"], [r"c:\x\axb?", r"c:x\a*b?"]),
    ("", "*", ["", "x"], [None]),
    ("", "", [""], [None, " "]),
    ("", None, [None], ["", "null"]),
    ("", [None, "x"], [None, "X"], [""]),
    ("", 4112, ["4112", "0x1010"], ["41120"]),
    ("", 1.5, ["1.50"], ["15"]),
    ("", True, ["True"], ["false", None]),
    ("", f"{{{GUID}}}", [GUID, f"{{{GUID.lower()}}}"], [GUID[1:]]),
    ("|contains", ["(a+", "b.$"], ["x(A+x", "b.$"], ["aa", "bx"]),
    ("|contains", 123, ["01234"], ["12"]),
    ("|contains|all", ["one", "two"], ["two one"], ["one", "two"]),
    ("|startswith", list("abcdef"), ["Fx"], ["xf"]),
    ("|endswith", ["\\cmd.exe", "\\sh"], ["C:\\CMD.exe"], ["C:\\cmd.exe\n", "xcmd.exe"]),
    ("|cased", "Ab*", ["Abc"], ["abc"]),
    ("|windash|contains|cased", " -Enc", ["a /Enc", "a \u2013Enc"], ["a -enc", "a Enc"]),
    ("|windash|contains|all", [" -a", " -b"], [" /a -b"], [" /a /a"]),
    ("|base64", "secret", [coded("secret")], ["secret"]),
    ("|base64offset|contains", "whoami", [coded(f"{'x' * n}whoami;") for n in range(3)], ["x"]),
    ("|wide|base64offset|contains", "whoami", SHIFTED, [coded("whoami")]),
    ("|utf16le|base64", "id", [coded("id", "utf-16-le")], [coded("id", "utf-16-be")]),
    ("|utf16be|base64", "id", [coded("id", "utf-16-be")], [coded("id", "utf-16-le")]),
    ("|utf16|base64", "id", [coded("\ufeffid", "utf-16-le")], [coded("id", "utf-16-le")]),
    ("|re", r"^a\d{2}\b", ["a12 b"], ["A12", "a123", "a\u0661\u0662"]),
    ("|re", r'"{0}{x}\<[[&&a\w]\/', ['{x}<&/', '{x}<[/'], ["{x}<-/"]),
    ("|re|i|m|s", "^b.c$", ["a\nB\nc\nd"], ["ab\nc"]),
    ("|re", r"a\hb\Z", ["a\tb", "a b\n"], ["a\nb", "a bc"]),
    (" | contains", True, ["is true"], ["1"]),
    ("|re", "b.c", ["abxc"], ["b\nc"]),
    ("|cidr", ["10.0.0.0/9", "fe80::/10"], ["10.127.0.1", "FE80::1%3"], ["10.128.0.1", "::1"]),
    ("|cidr", "10.0.0.0/8", ["::ffff:10.0.0.1"], ["-", "10.x", None]),
    ("|cidr", [f"10.{n}.0.0/17" for n in range(256)], ["10.255.0.1"], ["10.255.128.1"]),
    ("|exists", True, [""], [None]),
    ("|exists", False, [None], [""]),
    ("|gt", 10, ["11", "0xb", "10.5"], ["10", "many", "nan", None]),
    ("|lte", 10, ["10", "-1"], ["11", None]),
    ("|neq", ["a", "b"], ["c", None], ["A", "b"]),
    ("|hour", 3, ["2024-05-01 03:59:00.1"], ["2024-05-03 04:03:00", "3"]),
    ("|month|gte", 11, ["2024-11-01T00:00:00Z"], ["2024-10-11T00:00:00Z"]),
    ("|fieldref", "Other", ["OTHER"], ["others", None]),
    ("|fieldref|startswith", "Other", ["others"], ["another"]),
    ("|fieldref|contains", "Other", ["mothers"], ["othe"]),
    ("|expand", "%admins%@corp", ["ADA@corp", "adm-bob@corp"], ["eve@corp", "%admins%@corp"]),
]  # fmt: skip


@pytest.mark.parametrize(("modifiers", "values", "fitting", "others"), CASES)
def test_a_value_matches_what_it_should(modifiers, values, fitting, others):
    events = [{"Other": "other"} | ({} if v is None else {"F": v}) for v in fitting + others]
    found = matched(rule({f"F{modifiers}": values}), events, admins=["ada", "adm-*"])
    assert found == list(range(len(fitting)))


def test_keywords_are_sought_in_values_and_not_in_names():
    events = [{"A": 'say "C:\\Tools" now'}, {"Tools": "x"}, {"A": "c:\\tools", "B": "now"}]
    assert matched(rule(["tools"]), events) == [0, 2]
    assert matched(rule(['"c:\\tools"']), events) == [0]
    assert matched(rule({"|all": ["c:\\t*s", "NOW"]}), events) == [0, 2]


def test_clues_that_end_one_another_are_all_heeded():
    documents = (rule({"F|contains": "a" * n}, f"r{n}") for n in range(3, 40))
    found = matching.hits(loaded(*documents).rules, application_log([{"F": "a" * 20}]))
    assert found["rule"].to_list() == list(range(18))


def test_yaml_leaves_words_and_times_as_text():
    text = "title: T\nlogsource: {product: windows}\ndetection:\n  s:\n    F: [no, 010, 12:30]\n"
    events = [{"F": each} for each in ("No", "010", "12:30", "false", "8")]
    assert matched(f"{text}  condition: s\n", events) == [0, 1, 2]


def test_aliases_and_merges_are_followed():
    text = "title: T\nlogsource: {product: windows}\ndetection:\n  _a: &a {A: x, B: x}\n"
    events = [{"A": "x", "B": "y"}, {"A": "x", "B": "x"}]
    assert matched(text + "  s: {<<: *a, B: y}\n  condition: all of them\n", events) == [0]


def test_a_field_with_a_space_or_an_odd_name_is_found():
    events = [{"New Value": "x", "^.*$": "y", "*": "z"}, {"NewValue": "x"}]
    assert matched(rule({"NewValue": "x"}), events) == [0, 1]
    assert matched(rule({"^.*$": "y", "*": "z"}), events) == [0]


def test_random_rules_agree_with_a_plain_reading(monkeypatch):
    monkeypatch.setattr(matching, "BATCH", 64)
    chance = random.Random(1)

    def word(letters, most):
        return "".join(chance.choices(letters, k=chance.randint(1, most)))

    def fits(value, patterns):
        regexes = (each.replace("*", ".*").replace("?", ".") for each in patterns)
        return value is not None and any(re.fullmatch(each, value, re.I) for each in regexes)

    def condition(depth):
        if not depth:
            return chance.choice(["s0", "s1", "s2", "1 of s*", "all of s*"])
        parts = condition(depth - 1), condition(chance.randrange(depth))
        return chance.choice(["({} and {})", "({} or {})", "not {}", "{} and not {}"]).format(
            *parts
        )

    events = [{name: word("abB", 7) for name in "FG" if chance.random() < 0.9} for _ in range(150)]
    documents, expected = [], set()
    for number in range(80):
        tests = {
            f"s{n}": {chance.choice("FG"): [word("aAbb*?*", 6), word("ab*", 6)]} for n in range(3)
        }
        documents.append(rule("x", f"r{number}", detection=tests | {"condition": condition(2)}))
        del documents[-1]["detection"]["selection"]
        written = documents[-1]["detection"]["condition"]
        python = written.replace("1 of s*", "any((s0,s1,s2))").replace(
            "all of s*", "all((s0,s1,s2))"
        )
        for row, event in enumerate(events):
            truths = {k: all(fits(event.get(f), p) for f, p in v.items()) for k, v in tests.items()}
            expected |= {(number, row)} if eval(python, truths) else set()
    found = matching.hits(loaded(*documents).rules, application_log(events))
    assert set(found.select("rule", "row").iter_rows()) == expected
    assert 0.1 < len(expected) / (80 * 150) < 0.9


@pytest.mark.parametrize(
    ("selection", "right", "wrong"),
    [
        ("{A|endswith: 0x10}", "0x10", "0x116"),
        ("{A|contains: 2.10}", "v2.10", "v2.1"),
        ("{A: 0x00000001}", "0x00000001", "0x10"),
        ("[0xdead]", "at 0xDEAD", "57005"),
    ],
)
def test_a_number_is_sought_as_it_was_written(selection, right, wrong):
    text = text_of(rule("SELECTION")).replace("SELECTION", selection)
    assert matched(text, [{"A": right}, {"A": wrong}]) == [0]


def test_literal_values_are_read_as_pysigma_reads_them(monkeypatch):
    chance = random.Random(1)
    texts = ["".join(chance.choices("aÉ\\ %'{*", k=chance.randint(0, 5))) for _ in range(200)]
    keys = ("A", "A|contains", "A|startswith", "A|endswith")
    document = rule([{key: text} for key in keys for text in texts])
    (quick,) = loaded(document).rules
    monkeypatch.setattr(values, "_is_literal", lambda value: False)
    assert loaded(document).rules == [quick]
