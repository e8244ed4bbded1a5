"""The figures of docs/logs.md: `make logs`, or name some sections after the data's folder."""

import io
import lzma
import random
import re
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl
from timing import VEDETTE, WORK, made, once, python_with, table, timed

import vedette
from vedette.templates.drain import mined
from vedette.templates.masking import shapes_of

IN_VIEW = "Android BGL HDFS Linux Mac OpenSSH Spark Zookeeper".split()
DEVELOPMENT = 5  # every fifth test sequence, from the first, was in view during design
MILLION = 1_000_000
# Drain3's defaults, with addresses and numbers masked.
DRAIN3 = r"""
import sys
from drain3 import TemplateMiner
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig
config = TemplateMinerConfig()
if sys.argv[2] == "masks":
    config.masking_instructions = [
        MaskingInstruction(r"\b\d{1,3}(\.\d{1,3}){3}\b", "IP"),
        MaskingInstruction(r"\b(0x[0-9a-fA-F]+|\d+)\b", "NUM"),
    ]
miner = TemplateMiner(config=config)
for line in open(sys.argv[1], errors="replace"):
    miner.add_log_message(line.rstrip())
"""


def members(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        return dict(sorted((m.name, archive.extractfile(m).read()) for m in archive if m.isfile()))


def written(name: str, lines: list[str]) -> Path:
    return made(name, lambda path: path.write_text("".join(f"{line}\n" for line in lines)))


def lines_of(path: Path) -> list[str]:
    return lzma.decompress(path.read_bytes()).decode().splitlines()


def grouping_accuracy(truth: pl.Series, found: pl.Series) -> float:
    """The share of lines whose group holds exactly the lines of their true template."""
    is_right = (pl.n_unique("truth").over("found") == 1) & (pl.n_unique("found").over("truth") == 1)
    return pl.DataFrame({"truth": truth, "found": found}).select(is_right.mean()).item()


def loghub(data: Path) -> Iterator[tuple[str, pl.DataFrame, bytes]]:
    files = members(data / "logs/loghub-2k/loghub_2k.tar.xz")
    for name in (name for name in files if name.endswith(".log")):
        truth = pl.read_csv(io.BytesIO(files[f"{name}_structured.csv"]), infer_schema=False)
        yield Path(name).parent.name, truth, files[name]


def content_accuracy(truth: pl.DataFrame) -> float:
    shapes, places = shapes_of(truth["Content"])
    return grouping_accuracy(truth["EventId"], pl.Series(mined(shapes.to_list())[1]).gather(places))


def templates(data: Path) -> str:
    scores = {}
    for system, truth, raw in loghub(data):
        found = vedette.mine_templates(made(f"{system}.log", lambda p, raw=raw: p.write_bytes(raw)))
        scores[system] = (
            content_accuracy(truth),
            grouping_accuracy(truth["EventId"], found.lines["id"]),
        )
    for name, systems in {
        "In view": IN_VIEW,
        "Not in view": [system for system in scores if system not in IN_VIEW],
        "All": list(scores),
    }.items():
        scores[name] = tuple(mean(scores[system][at] for system in systems) for at in (0, 1))
    rows = [[name, *(f"{score:.3f}" for score in own)] for name, own in scores.items()]
    return table([["System", "Content", "Raw lines"], *rows])


def varied(data: Path, system: str) -> Path:
    """A million of a system's lines, in which each value of two digits or more is drawn anew."""

    def make(path: Path) -> None:
        ((truth, raw),) = ((truth, raw) for name, truth, raw in loghub(data) if name == system)
        chance, patterns = random.Random(0), []
        for line, content in zip(raw.decode().splitlines(), truth["Content"], strict=True):
            at = line.rfind(content)
            patterns.append((line[:at], re.split(r"([0-9]{2,})", content)))
        with path.open("w") as file:
            for head, parts in chance.choices(patterns, k=MILLION):
                drawn = parts.copy()
                drawn[1::2] = [str(chance.randrange(10 ** len(old))) for old in parts[1::2]]
                file.write(f"{head}{''.join(drawn)}\n")

    return made(f"{system}-million.log", make)


def speed(data: Path) -> str:
    python, rows = python_with("drain3"), []
    for system in ("HDFS", "OpenSSH"):
        log = varied(data, system)
        ours = timed([VEDETTE, "templates", log])
        theirs = [once([python, "-c", DRAIN3, log, how]) for how in ("masks", "bare")]
        rows.append(
            [system, ours, *(f"{t} ({t.seconds / ours.seconds:.1f} times)" for t in theirs)]
        )
    return table([["A million lines", "Vedette", "Drain3 with masks", "Drain3 without"], *rows])


def row(name: str, evaluation: vedette.Evaluation) -> list[str]:
    scores = evaluation.models[0]
    figures = scores.precision, scores.recall, scores.f1, scores.false_positive_rate, scores.roc_auc
    return [name, scores.model, *(f"{each.value:.4f}" if each else "-" for each in figures)]


def scores_table(rows: list[list[str]]) -> str:
    return table(
        [["Test", "Model", "Precision", "Recall", "F1", "False alarms", "ROC area"], *rows]
    )


def parts(name: str, lines: list[str]) -> dict[str, Path]:
    rest = [line for at, line in enumerate(lines) if at % DEVELOPMENT]
    chosen = {"whole": lines, "development": lines[::DEVELOPMENT], "rest": rest}
    return {part: written(f"{name}-{part}", own) for part, own in chosen.items()}


def hdfs(data: Path) -> str:
    folder, rows = data / "logs/hdfs-deeplog", []
    normal = parts("hdfs-normal", lines_of(folder / "hdfs_test_normal.rebuilt.xz"))
    attacks = parts("hdfs-abnormal", lines_of(folder / "hdfs_test_abnormal.xz"))
    long = [line for line in attacks["whole"].read_text().splitlines() if len(line.split()) > 10]
    for name in ("event-counts", "deeplog"):
        model = vedette.train(folder / "hdfs_train.xz", model=name, split="none").model
        for part in ("whole", "rest"):
            rows.append(row(part, vedette.evaluate(model, normal[part], attacks=attacks[part])))
        longer = vedette.evaluate(model, normal["whole"], attacks=written("hdfs-long", long))
        rows.append(row("abnormal ones longer than ten", longer))
        alarms = vedette.predict(model, normal["development"]).filter("attack")["line"]
        taught = vedette.mark_harmless(model, normal["development"], only=alarms)
        after = vedette.evaluate(taught, normal["rest"], attacks=attacks["rest"])
        rows.append(row(f"rest, after {len(alarms)} marked harmless", after))
    # What --set candidates=9 gives, without training the same networks again.
    nine = vedette.Model(model.card, replace(model.part, limits=np.array([9.5, 1000, 10])))
    papers = vedette.evaluate(nine, normal["whole"], attacks=attacks["whole"])
    return scores_table([*rows, row("whole, 9 candidates", papers)])


def adfa(data: Path) -> str:
    files, rows = members(data / "logs/adfa-ld/ADFA-LD.tar.xz"), []
    training, normal, attacks = (
        parts(f"adfa-{kind}", [c.decode().strip() for n, c in files.items() if f"{kind}_Data" in n])
        for kind in ("Training", "Validation", "Attack")
    )
    for name in ("event-counts", "deeplog"):
        model = vedette.train(
            training["whole"], model=name, split="none", false_alarm_rate=0.1
        ).model
        # Only event-counts was designed with some of these in view.
        for part in ("whole", "rest") if name == "event-counts" else ("whole",):
            rows.append(row(part, vedette.evaluate(model, normal[part], attacks=attacks[part])))
    return scores_table(rows)


def compared(path: Path, name: str, **options: object) -> list[list[str]]:
    found = vedette.compare(path, models="all", **options)
    print(name, found.classes, found.split, file=sys.stderr)
    return [row(name, found.model_copy(update={"models": [each]})) for each in found.models]


def bgl(data: Path) -> str:
    options = {"label": "first-field", "window": "100", "test_share": 0.5}
    path = data / "logs/bgl/bgl2_100k.xz"
    looser = vedette.compare(path, models="event-counts", false_alarm_rate=0.05, **options)
    return scores_table([*compared(path, "later half", **options), row("budget 0.05", looser)])


def malbehavd(data: Path) -> str:
    path = data / "malware-features/malbehavd-v1/MalBehavD-V1-dataset.csv.xz"
    return scores_table(compared(path, "a fifth", false_alarm_rate=0.05))


SECTIONS = {each.__name__: each for each in (templates, speed, hdfs, adfa, bgl, malbehavd)}

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for section in sys.argv[2:] or SECTIONS:
        print(f"## {section}\n\n{SECTIONS[section](Path(sys.argv[1]))}", flush=True)
