"""Files of Suricata rules: what loads, what is left out, and what is kept between runs."""

import gzip
import json
from collections import deque
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import vedette
from vedette.cli.app import app
from vedette.rules.suricata import handshakes
from vedette.rules.suricata.classes import USUAL_CLASSES
from vedette.rules.suricata.http import HttpReader
from vedette.rules.suricata.http_buffers import request_buffers, response_buffers
from vedette.rules.suricata.parsing import parse
from vedette.rules.suricata.ranges import Variables
from vedette.rules.suricata.steps import Walk
from vedette.rules.suricata.syntax import Unusable

HEAD = "alert tcp any any -> any any"
GOOD = f'{HEAD} (msg:"a \\"b\\"\\; c"; content:"needle"; sid:1;)'


@pytest.fixture
def load(tmp_path):
    def load(content, **settings):
        (tmp_path / "own.rules").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return vedette.load_rules(tmp_path / "own.rules", settings=vedette.Settings(**settings))

    return load


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (f'{HEAD} (content:"a"; lua:x.lua; sid:2;)', "keyword lua"),
        (f"{HEAD} (byte_test:1,=,1,0,dce; sid:2;)", "byte_test dce"),
        ("alert modbus any any -> any any (sid:2;)", "protocol modbus"),
        ("alert tcp $NOWHERE any -> any any (sid:2;)", "variable $NOWHERE"),
        ("alert tcp !any any -> any any (sid:2;)", "empty variable"),
        (f"alert tcp {'[' * 99}any{']' * 99} any -> any any (sid:2;)", "too large"),
        ("alert tcp 10.0.0.300 any -> any 70000 (sid:2;)", "faulty"),
        (f'{HEAD} (content:"|4|"; sid:2;)', "faulty"),
        (f'{HEAD} (content:"a" sid:2;)', "faulty"),
        (f'{HEAD} (pcre:"/(/"; sid:2;)', "faulty"),
        (f'{HEAD} (content:"long"; depth:2; sid:2;)', "faulty"),
        (f'{HEAD} (flow:to_client; http.uri; content:"a"; sid:2;)', "faulty"),
        (f'{HEAD} (content:"a";)', "faulty"),
        (f"{HEAD} (sid:2;", "faulty"),
        (f'{HEAD} (msg:"a" content:"b"; sid:2;)', "faulty"),
        (f"{HEAD} (classtype:a flags:S; sid:2;)", "faulty"),
        (f"{HEAD} (isdataat:1,relativ; sid:2;)", "faulty"),
        (f"{HEAD} (xbits:set,a,track ip_src,expire {'9' * 400}; sid:2;)", "faulty"),
        (f"{HEAD} (sid:1;)", "repeated sid"),
    ],
)
def test_a_rule_that_is_not_understood_is_left_out_whole(load, rule, cause):
    rulebook = load(f"{GOOD}\n\n{rule}\n{GOOD.replace('sid:1', 'sid:3')}")
    assert rulebook.loaded == {"Suricata": 2}
    assert [(each.line, each.cause) for each in rulebook.refusals] == [(3, cause)]


def test_a_rule_is_left_out_with_the_one_that_makes_its_exception(load):
    setter = f"{HEAD} (lua:x; flowbits:set,fine; sid:2;)"
    rulebook = load(f"{GOOD}\n{setter}\n{HEAD} (flowbits:isnotset,fine; sid:3;)")
    assert [each.rule for each in rulebook.refusals] == ["2", "3"]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + GOOD.encode(),
        f"# note\r\n  {GOOD}  \r\n\r\n".encode(),
        f"# note\r{GOOD}\r".encode(),
        GOOD.replace("; ", "; \\\n    ").replace("\\; \\\n    ", "\\; ").encode(),
        f'{HEAD}\n(\n  msg:"x";\n  content:"needle";\n  sid:1;\n)\n'.encode(),
        b"# caf\xe9\n" + GOOD.encode().replace(b"a ", b"\xe9 "),
        b"portvar OWN [1,2]\n" + GOOD.encode().replace(b"any (", b"$OWN ("),
        f'{HEAD} (\n reference:url,a.example/(b);\n content:"a",\n nocase;\n sid:1; )'.encode(),
        f"portvar OWN 1 # note\n{GOOD.replace('any (', '$OWN (')} # note".encode(),
        gzip.compress(GOOD.encode()),
    ],
)
def test_files_as_people_save_them(load, saved):
    rulebook = load(saved)
    assert (rulebook.loaded, rulebook.refusals) == ({"Suricata": 1}, [])


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"# " + GOOD.encode(), "no active rule"), (GOOD.encode("utf-16"), "UTF-16")],
)
def test_no_rule_at_all_is_an_error(load, content, words):
    with pytest.raises(vedette.VedetteError, match=words):
        load(content)


def test_the_compiled_set_is_kept_renewed_and_mended(load, tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE_DIR", str(tmp_path / "cache"))
    first = load(GOOD).suricata
    (kept,) = (tmp_path / "cache").glob("suricata-*/*")
    written = kept.stat().st_ino
    assert (load(GOOD).suricata.sources, kept.stat().st_ino) == (first.sources, written)
    kept.write_bytes(kept.read_bytes()[:500])
    assert load(GOOD).suricata.sources == first.sources
    assert "hay" in load(GOOD.replace("needle", "hay")).suricata.sources[0].text
    assert load(GOOD, home_networks=["192.0.2.0/24"]).suricata.variables != first.variables


def test_rules_loaded_for_other_networks_are_refused(load, demo_files):
    elsewhere = vedette.Settings(home_networks=["192.0.2.0/24"])
    with pytest.raises(vedette.VedetteError, match="other networks"):
        vedette.scan(demo_files, rules=load(GOOD), settings=elsewhere)


def test_check_names_the_file_and_line(tmp_path):
    (path := tmp_path / "own.rules").write_text(f"{GOOD}\n{HEAD} (lua:\x1b[2J; sid:2;)\n")
    (tmp_path / "bad.txt").write_text("203.0.113.9\nbad.example\n")
    text = CliRunner().invoke(app, ["rules", "check", str(path)]).stdout
    assert "Loaded 1 of 2" in text
    assert f"{path}:2: 2: the keyword lua is not supported" in text
    arguments = ["rules", "check", str(path), "--intel", str(tmp_path / "bad.txt"), "--format=json"]
    document = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert (sum(document["loaded"].values()), document["causes"]) == (3, {"keyword lua": 1})


OPTIONS = """content:"ab" content:!"|00|" nocase depth:3 offset:-1 distance:n within:n endswith
http.uri http_uri file_data dotprefix pcre:"/a+/R" pcre:!"/^/" byte_extract:1,0,n byte_test:n,>,n,n
byte_jump:1,-2,relative,align byte_jump:0,0,from_end isdataat:!n,relative bsize:<>3 base64_decode
base64_data flags:S,  flowbits:set xbits:set,a threshold:type dsize: urilen:1<>9,raw : ; " ( \\"""


@settings(max_examples=400)
@given(st.lists(st.sampled_from(OPTIONS.split()), max_size=6), st.binary(max_size=8))
def test_any_options_are_refused_or_run(options, data):
    with suppress(Unusable):
        rule = parse(f"{HEAD} ({';'.join([*options, 'sid:1'])})", Variables({}), USUAL_CLASSES)
        message = dict.fromkeys(("pkt_data", "http.uri", "file.data"), (b"ab" + data,))
        assert rule.finds(message, Walk(), False) in (True, False)


HTTP_PARTS = [b"GET /%u0041%", b"HTTP/1.1 200", b" ", b"\r\n", b"\n", b"2\r\n", b"0\r\n", b"ab"]
HTTP_PARTS += [b"Transfer-Encoding: chunked\r\n", b"Content-Length: 3\r\n", b"\r\n\r\n", b"\xff"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(HTTP_PARTS), max_size=14), st.booleans())
def test_any_stream_gives_messages_with_buffers(parts, is_client):
    reader = HttpReader(is_client, deque())
    messages = [message for part in parts for message in reader.add(part, (0, "", 0))]
    for message in [*messages, *reader.lose(-1)]:
        buffers = (request_buffers if is_client else response_buffers)(message)
        assert ("http.start" in buffers) == bool(message.line)
    assert reader.held_bytes == 0


@given(st.sampled_from([2, 11]), st.binary(max_size=90))
def test_any_handshake_gives_buffers_of_bytes(kind, body):
    body = (len(body) + 3).to_bytes(3) + len(body).to_bytes(3) + body
    message = bytes([kind]) + len(body).to_bytes(3) + body
    buffers, _ = handshakes.server_buffers(b"\x16\3\3" + len(message).to_bytes(2) + message)
    assert all(isinstance(value, bytes) for values in buffers.values() for value in values)


def test_nearly_all_public_rules_load(public_data):
    rulebook = vedette.load_rules(public_data / "rules/et-open")
    assert len(rulebook.refusals) < 0.01 * rulebook.loaded["Suricata"]
