"""The lab's commands for logs and traces, and `mark_harmless`."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vedette.errors import InputError, SettingsError
from vedette.lab.destinations import check_destinations
from vedette.learning.datasets import labels, values
from vedette.learning.datasets.dataset import UNLABELLED, Data, arguments_of
from vedette.learning.datasets.layout import NORMAL
from vedette.learning.evaluation.metrics import scores_of
from vedette.learning.evaluation.results import Evaluation, Scores
from vedette.learning.methods import catalogue
from vedette.learning.model import Model, ModelOrPath, model_of_rows
from vedette.learning.options import Options
from vedette.learning.parts.part import Array
from vedette.learning.sequences import grouping, reading
from vedette.learning.sequences.corpus import Corpus
from vedette.learning.sequences.judging import Judged, parts_of
from vedette.learning.sequences.methods import (
    METHODS,
    EventCounts,
    GramClassifier,
    SequenceMethod,
    available,
    configured,
)
from vedette.learning.sequences.reading import Wanted
from vedette.learning.sequences.trace_files import FIRST_FIELD
from vedette.learning.sequences.training import accepting, trained
from vedette.paths import Destination
from vedette.phrases import count, listing
from vedette.progress import Progress

_SILENT = Progress()
_ALL_NORMAL = (
    "Every sequence was taken as normal. If some are attacks, give their files with --attacks, or"
    " their labels with --label."
)
_OPTIONS = {
    *("label", "normal", "key", "window", "split", "test_share", "allow_repeats"),
    *("false_alarm_rate", "settings", "seed"),
}


def is_asked_for(names: Sequence[str], data: Data, options: Mapping[str, Any]) -> bool:
    """By a method's name, by an option that only sequences have, or else by the data."""
    if names and list(names) != ["all"]:
        return any(catalogue.spelled(name) in METHODS for name in names)
    if any(options.get(name) is not None for name in ("key", "window", "attacks")):
        return True
    given = arguments_of(data)
    if any(isinstance(each, pl.DataFrame) for each in given):
        return False
    return reading.kind_of(_paths(given), is_sure=False) is not None


def _paths(data: Data | None) -> list[str]:
    given = [] if data is None else arguments_of(data)
    if any(isinstance(each, pl.DataFrame) for each in given):
        raise InputError("sequences are read from files, not from frames")
    return [os.fspath(each) for each in given if not isinstance(each, pl.DataFrame)]


class Study:
    """Some methods on one split of some sequences."""

    def __init__(
        self,
        names: Sequence[str],
        sources: Sequence[Data | None],
        options: dict[str, Any],
        outputs: list[Destination],
        progress: Progress,
    ) -> None:
        """`sources` are the data, the clean data, the attacks and the test data."""
        self._options, self._progress = Options.checked(options), progress
        self._check_options(has_test=sources[reading.TEST] is not None)
        is_all = list(names) == ["all"]
        named = available() if is_all else names or [EventCounts.name]
        self.methods = configured(named, self._options.settings)
        groups = [_paths(each) for each in sources]
        check_destinations(outputs, *groups)
        self._wanted = self._wanted_of(groups[reading.DATA])
        self.corpus = _labelled(reading.read(groups, self._wanted, progress))
        check_destinations(outputs, [each.path for each in self.corpus.inputs])
        self._is_attack = (self.corpus.rows["label"] != NORMAL).to_numpy()
        if self._options.label:
            labels.require_normal(self.corpus.rows["label"])
        self._notes: list[str] = []
        self.has_own_test = bool(groups[reading.TEST])
        self._is_test, self._split = self._test_rows()
        if is_all and not self._is_attack[~self._is_test].any():
            del self.methods[GramClassifier.name]
        is_in_data = (self.corpus.rows["group"] == reading.DATA).to_numpy() & ~self._is_test
        if not names and not self._options.settings and self._is_attack[is_in_data].any():
            self.methods = configured([GramClassifier.name], {})  # or the labels would go unused

    def _check_options(self, has_test: bool) -> None:
        options = self._options
        given = {
            n for n, field in Options.model_fields.items() if getattr(options, n) != field.default
        }
        if foreign := sorted(given - _OPTIONS):
            raise SettingsError(f"--{foreign[0].replace('_', '-')} is for tables, not sequences")
        if options.split in ("k-fold", "dataset") or (has_test and options.split):
            raise SettingsError("sequences take --test, or else --split random, time or none")
        grouping.check(options.key, options.window)

    def _wanted_of(self, paths: list[str]) -> Wanted:
        key, window = self._options.key, self._options.window
        kind = "logs" if key or window else reading.kind_of(paths, is_sure=True) or "traces"
        if kind == "logs" and not key:
            window = window or grouping.DEFAULT_WINDOW
        return Wanted(kind, key, window, self._options.label, self._options.normal)

    def _test_rows(self) -> tuple[Array, str | None]:
        rows, share = self.corpus.rows, self._options.test_share
        group, is_log = rows["group"].to_numpy(), self._wanted.kind == "logs"
        split = self._options.split or ("time" if is_log else "random")
        if self.has_own_test:
            return np.isin(group, (reading.TEST, reading.ATTACKS)), "the given test data"
        if split == "none":
            return np.zeros(len(rows), bool), None
        sizes = f"{100 * (1 - share):.0f}/{100 * share:.0f}"
        if split == "time":  # rows are in order of time, or of their files
            place = pl.int_range(pl.len()).over("group") / pl.len().over("group")
            return rows.select(place >= 1 - share).to_series().to_numpy(), f"by time, {sizes}"
        is_apart = self._options.allow_repeats
        units = np.arange(len(rows)) if is_apart else self.corpus.trace_numbers
        order = np.random.default_rng(self._options.seed).permutation(units.max() + 1)[units]
        rank = pl.col("order").rank("min").over("label") - 1
        is_test = (
            rows.with_columns(order=order)
            .with_columns(is_test=rank >= (1 - share) * pl.len().over("label"))
            .select(pl.col("is_test").first().over("order"))
        )
        how = "equal sequences may straddle it" if is_apart else "equal sequences kept together"
        if not is_test.to_series().any():
            self._notes.append("Too few sequences differ to test on some; see --allow-repeats.")
            return np.zeros(len(rows), bool), None
        return is_test.to_series().to_numpy(), f"random {sizes}, {how}"

    def model(self, method: SequenceMethod, is_final: bool = False) -> Model:
        corpus = self.corpus if is_final else self.corpus.where(~self._is_test)
        rate, seed = self._options.false_alarm_rate, self._options.seed
        model = trained(method, corpus, self._wanted, rate, seed, self._progress)
        normal = int((corpus.rows["label"] == NORMAL).sum())
        if (budget := model.card.false_alarm_budget) and budget * normal < 1 and is_final:
            self._notes.append(
                f"Still learning: {count(normal, 'normal sequence')} are too few to hold false"
                f" alarms to {budget:g}."
            )
        if method.learns_from_normal and normal < len(corpus) and len(self.methods) == 1:
            self._notes.append(
                f"{method.name} learns from normal sequences alone; {GramClassifier.name} would"
                " use the attacks too."
            )
        return model

    def trials(self) -> list[tuple[Model, Scores]]:
        if not self._is_test.any():
            return []
        found, test = [], self.corpus.where(self._is_test)
        for method in self.methods.values():
            started = time.perf_counter()
            model = self.model(method)
            seconds = {"training_seconds": round(time.perf_counter() - started, 3)}
            found.append((model, _scores(model, test, self._progress).model_copy(update=seconds)))
        return found

    def evaluation(self, scores: list[Scores]) -> Evaluation:
        scores = sorted(scores, key=lambda each: -each.accuracy.value if each.accuracy else 0)
        split = self._split if scores else None
        return evaluation_of(self.corpus, self._wanted, split, scores, self._notes)


def _labelled(corpus: Corpus) -> Corpus:
    is_labelled = corpus.rows["label"].is_not_null().to_numpy()
    if not is_labelled.any():
        raise InputError("no sequence has a label")
    if not (left_out := int((~is_labelled).sum())):
        return corpus
    notes = [*corpus.notes, UNLABELLED.format(count(left_out, "sequence"))]
    return replace(corpus.where(is_labelled), notes=notes)


def _scores(model: Model, corpus: Corpus, progress: Progress) -> Scores:
    progress.stage(f"Testing {model.card.name}", 0)
    started = time.perf_counter()
    verdicts = Judged(model, corpus).verdicts.with_columns(truth=corpus.rows["label"])
    facts = {
        "scoring_seconds": round(time.perf_counter() - started, 3),
        "false_alarm_budget": model.card.false_alarm_budget,
    }
    return scores_of(model.card.name, verdicts, names_attacks=False).model_copy(update=facts)


def evaluation_of(
    corpus: Corpus, wanted: Wanted, split: str | None, scores: list[Scores], notes: list[str]
) -> Evaluation:
    by = [f"key {wanted.key}"] * bool(wanted.key) + [f"window {wanted.window}"] * bool(
        wanted.window
    )
    classes = corpus.rows["label"].drop_nulls().value_counts().sort("label")
    if scores and classes["label"].to_list() == [NORMAL]:
        notes = [*notes, _ALL_NORMAL]
    return Evaluation(
        inputs=corpus.inputs,
        passed_over=corpus.passed_over,
        layouts=[f"Logs by {listing(by)}" if by else "Traces"],
        rows=len(corpus),
        classes=dict(classes.iter_rows()),
        features=[],
        left_out={},
        notes=list(dict.fromkeys([*corpus.notes, *notes])),
        split=split,
        models=scores,
    )


def _wanted_by(model: Model, label: str | None = None, normal: str | Iterable[str] = ()) -> Wanted:
    sequencing, _ = parts_of(model)
    grouping.check(sequencing.key, sequencing.window)
    normal = values.listed(normal) or model.card.normal_labels
    return Wanted(sequencing.kind, sequencing.key, sequencing.window, label, tuple(normal))


def _read_for(
    model: Model, groups: list[list[str]], wanted: Wanted, progress: Progress
) -> tuple[Corpus, Wanted]:
    """Traces may come with or without the labels that training's had: a label is no known event."""
    corpus = reading.read(groups, wanted, progress)
    if wanted.kind == "traces" and not wanted.label and model.card.label_column == FIRST_FIELD:
        is_known = np.isin(corpus.symbols, parts_of(model)[0].events)
        lengths = corpus.traces.lengths
        if is_known[corpus.traces.events[np.cumsum(lengths) - lengths]].mean() < 0.5:
            wanted = replace(wanted, label=FIRST_FIELD)
            corpus = reading.read(groups, wanted, progress)
    return corpus, wanted


def evaluated(
    model: Model,
    data: Data,
    attacks: Data | None,
    label: str | None,
    normal: str | Iterable[str],
    progress: Progress,
) -> Evaluation:
    is_told_apart = parts_of(model)[0].kind == "traces" and model.card.label_column == FIRST_FIELD
    wanted = _wanted_by(
        model, label or (None if is_told_apart else model.card.label_column), normal
    )
    corpus, wanted = _read_for(model, [_paths(data), [], _paths(attacks)], wanted, progress)
    corpus = _labelled(corpus)
    scores = _scores(model, corpus, progress)
    return evaluation_of(corpus, wanted, "all sequences for testing", [scores], [])


def predicted(
    model: Model, data: Data, explain: bool, label: str | None, progress: Progress
) -> tuple[pl.DataFrame, Evaluation]:
    corpus, wanted = _read_for(model, [_paths(data)], _wanted_by(model, label), progress)
    progress.stage("Scoring", 0)
    judged = Judged(model, corpus)
    place = ["line"] if corpus.lines is None else ["offset", "host", "key", "start", "end"]
    rows = judged.verdicts.hstack(corpus.rows.select("file", *place))
    rows = rows.with_columns(events=corpus.traces.lengths[corpus.trace_numbers])
    if explain:
        flagged = rows["attack"].arg_true()
        reasons = [judged.reason(row) for row in flagged]
        words = [f"At step {each.step + 1}: {each.in_words()}" for each in reasons]
        column = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        rows = rows.with_columns(explanation=column.scatter(flagged, words) if words else column)
    return rows, evaluation_of(corpus, wanted, None, [], [])


def mark_harmless(
    model: ModelOrPath,
    data: Data,
    output: Destination = None,
    *,
    only: str | int | Iterable[str | int] = (),
    progress: Progress = _SILENT,
) -> Model:
    """A model of sequences that passes those in `data` from now on. It needs no PyTorch.

    `only` picks sequences as `predict` names them: by `line`, by `key`, or else by `offset`.
    `output` may be the model's own file.
    """
    paths = _paths(data)
    check_destinations([output], paths)
    model = model_of_rows(model)
    corpus, _ = _read_for(model, [paths], _wanted_by(model), progress)
    check_destinations([output], [each.path for each in corpus.inputs])
    if chosen := [str(each) for each in ([only] if isinstance(only, str | int) else only)]:
        name = pl.col("line") if corpus.lines is None else pl.coalesce("key", "offset")
        names = corpus.rows.select(name.cast(pl.String)).to_series()
        if missing := sorted(set(chosen) - set(names.unique())):
            raise InputError(f"the data has no sequence {listing(missing)}")
        corpus = corpus.where(names.is_in(chosen).to_numpy())
        is_by_place = corpus.lines is None or corpus.rows["key"].has_nulls()
        if is_by_place and len(corpus) > len(set(chosen)):
            raise InputError(f"several files have a sequence {listing(chosen)}; give one file")
    model = accepting(model, corpus)
    if output is not None:
        model.save(Path(output))
    return model
