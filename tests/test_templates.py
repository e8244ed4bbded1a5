import json
import random
import string
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean

import logs as benchmark
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import day, line, saved

import vedette
from vedette.errors import InputError, OutputError
from vedette.templates.drain import mined
from vedette.templates.masking import shapes_of
from vedette.templates.matching import matched

VEDETTE = Path(sys.executable).with_name("vedette")
NAMES = ["ada", "bob", "cy", "dee", "eve"]


def shapes(messages):
    found, places = shapes_of(pl.Series(messages, dtype=pl.String))
    return found.gather(places).to_list()


@pytest.mark.parametrize(
    ("message", "shape"),
    [
        ("Deleting block blk_-667 file /mnt/data/x", "Deleting block <*> file <*>"),
        ("Invalid user oracle from 192.0.2.1", "Invalid user <*> from <*>"),
        ("Invalid user  from 2001:db8::1", "Invalid user <*> from <*>"),
        ("sent 12 KB to mail.example.org", "sent <*> to <*>"),
        ("blocks  1, 22, 333 moved", "blocks <*> moved"),
        ("ada : user NOT in sudoers", "ada : user NOT in sudoers"),
    ],
)
def test_values_are_masked(message, shape):
    assert shapes([message]) == [shape]


def test_many_words_in_one_place_are_values_and_a_few_are_wording():
    messages = [f"the session of {name} has now been opened" for name in NAMES]
    messages += [f"link state of the bridge is {state}" for state in ("up", "down")]
    assert mined(messages)[0] == ["the session of <*> has now been opened", *messages[-2:]]


def test_another_name_fits_a_known_template_but_a_failure_does_not():
    known = ["nightly backup of alpha to tape finished"]
    others = [known[0].replace("alpha", "beta"), known[0].replace("finished", "failed")]
    assert matched(others, known) == ([*known, others[1]], [0, 1])


@given(st.lists(st.text("ab 01\n\t<*>/é\0", max_size=12) | st.text(max_size=8) | st.none()))
def test_every_message_gets_a_template_that_it_fits_again(messages):
    found = shapes(messages)
    assert len(found) == len(messages)
    templates, _ = mined(list(dict.fromkeys(found)))
    assert matched(found, templates)[0] == templates


def test_text_without_templates_takes_linear_time():
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(60_000)]
    started = time.process_time()
    templates, _ = mined([f"got {' '.join(words[at : at + 6])}" for at in range(0, 60_000, 6)])
    assert len(templates) == 10_000
    assert time.process_time() - started < 5


def test_each_line_has_its_template_and_programs_share_none(tmp_path):
    log = saved(tmp_path, [*day(0, hours=1), line(4000, "Finished with job-1", "other")])
    found = vedette.mine_templates(log, tmp_path / "lines.parquet")
    assert found.templates["count"].to_list() == [12, 12, 12, 12, 1]
    assert found.lines["template"][0] == "Accepted <*> for user <*> from <*>"
    assert found.lines["id"].to_list() == [1, 2, 3, 4] * 12 + [5]
    assert pl.read_parquet(tmp_path / "lines.parquet").equals(found.lines)


def test_the_command_takes_text_without_times_and_keeps_it_text(tmp_path):
    def run(*options):
        text = "=cmd [red]\x1b[2J now 1\n=cmd [red]\x1b[2J now 2\n"
        command = [VEDETTE, "templates", "-", *options]
        return subprocess.run(
            command, input=text, capture_output=True, text=True, check=True
        ).stdout

    assert "2  =cmd [red]\\x1b[<*> now <*>" in run("-o", tmp_path / "lines.csv")
    assert pl.read_csv(tmp_path / "lines.csv")["template"][0].startswith("'=")
    assert json.loads(run("--format", "json"))["templates"][0]["count"] == 2


def test_what_has_no_messages_is_refused(tmp_path):
    with pytest.raises(InputError, match="empty"):
        vedette.mine_templates(saved(tmp_path, []))
    with pytest.raises(OutputError, match="also an input"):
        vedette.mine_templates(log := saved(tmp_path, day(0, 1), "log.csv"), log)
    zeek = ["#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tconn_state\n"]
    with pytest.raises(InputError, match="no messages"):
        vedette.mine_templates(
            saved(tmp_path, [*zeek, "1.0\tC1\t10.0.0.1\t1\t10.0.0.2\t2\ttcp\tSF\n"])
        )


def test_loghub_is_grouped_well(public_data):
    assert mean(benchmark.content_accuracy(t) for _, t, _ in benchmark.loghub(public_data)) >= 0.85
