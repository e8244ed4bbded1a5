"""`train` and `compare`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vedette.case.database import is_case
from vedette.errors import SettingsError
from vedette.lab import sequences
from vedette.lab.destinations import check_destinations, check_unread
from vedette.learning.datasets.dataset import Data, arguments_of
from vedette.learning.datasets.screening import giveaways
from vedette.learning.datasets.values import listed
from vedette.learning.encoding import encoded
from vedette.learning.evaluation.results import Evaluation
from vedette.learning.evaluation.testing import Trial, evaluation_of
from vedette.learning.methods import catalogue
from vedette.learning.methods.method import Method
from vedette.learning.model import Model
from vedette.learning.options import Options
from vedette.learning.parts.part import Array
from vedette.learning.row_sketch import sketch_of
from vedette.learning.study import Sources, Study, prepared
from vedette.learning.training import Lesson, lesson_of, narrowed, trained
from vedette.outputs.lab_page import write_page
from vedette.paths import Destination
from vedette.progress import Progress

_SILENT = Progress()
_ON_THE_CARD = {"rows", "accuracy", "precision", "recall", "f1", "false_positive_rate", "roc_auc"}


@dataclass(frozen=True)
class Training:
    """A model, and how its method did on rows that it had not seen."""

    model: Model
    evaluation: Evaluation


def train(
    data: Data,
    output: Destination = None,
    *,
    model: str | None = None,
    test: Data | None = None,
    clean: Data | None = None,
    attacks: Data | None = None,
    own_network: bool | None = None,
    report: Destination = None,
    progress: Progress = _SILENT,
    **options: Any,
) -> Training:
    """Measure a method on a split of the data, then train it on all of it but a given test set.

    The default `model` is "hybrid" for tables, and "event-counts" for logs and traces, or
    "ngram-classifier" where those have labelled attacks.
    """
    data, names = arguments_of(data), [model] if model else []
    if any(map(is_case, data)):
        raise SettingsError("a case is learned from with `vedette.learn_from_verdicts`")
    if sequences.is_asked_for(names, data, options | {"attacks": attacks}):
        sources = data, clean, attacks, test
        training = _of_sequences(
            sequences.Study(names, sources, options, [output, report], progress), own_network
        )
        return _written(training, output, report, pl.DataFrame())
    bench = _Bench(names or ["hybrid"], options, progress, attacks)
    study = bench.read(Sources(data, test, clean), [output, report])
    trials = bench.trials(study, weighs=report is not None)
    ((name, method),) = bench.methods.items()
    if study.split and study.has_own_test and (tested := trials[0].model):
        final = tested
        matrix = encoded(study.data.features, final.card.features, study.split.folds[0].training)
    else:
        lesson = bench.lesson(study, np.arange(len(study.data)))
        final, matrix = bench.model(name, method, lesson), lesson.examples.matrix
    evaluation = bench.evaluation(study, trials)
    if own_network is None:
        own_network = not any(layout.is_public for layout in study.data.layouts)
    changes = {
        "measured": _measured(evaluation),
        "layouts": evaluation.layouts,
        "row_sketch": sketch_of(matrix),
        "is_from_own_network": own_network,
    }
    final = Model(final.card.model_copy(update=changes), final.part)
    return _written(Training(final, evaluation), output, report, study.data.features)


def _of_sequences(study: sequences.Study, own_network: bool | None) -> Training:
    if len(study.methods) > 1:
        raise SettingsError("train takes one model; compare takes all")
    trials, (method,) = study.trials(), study.methods.values()
    final = trials[0][0] if trials and study.has_own_test else study.model(method, is_final=True)
    evaluation = study.evaluation([scores for _, scores in trials])
    changes = {"measured": _measured(evaluation), "is_from_own_network": own_network is not False}
    return Training(Model(final.card.model_copy(update=changes), final.part), evaluation)


def _measured(evaluation: Evaluation) -> dict[str, Any]:
    if not evaluation.models:
        return {}
    figures = evaluation.models[-1].model_dump(include={*_ON_THE_CARD, "macro_f1"})
    return {"split": evaluation.split} | figures


def _written(
    training: Training, output: Destination, report: Destination, features: pl.DataFrame
) -> Training:
    if output is not None:
        training.model.save(output)
    if report is not None:
        write_page(Path(report), training.evaluation, features)
    return training


def compare(
    data: Data,
    *,
    models: str | Sequence[str] = (),
    test: Data | None = None,
    clean: Data | None = None,
    attacks: Data | None = None,
    report: Destination = None,
    progress: Progress = _SILENT,
    **options: Any,
) -> Evaluation:
    """Train and test some methods, or "all", on the same split. The most accurate comes first."""
    data, names = arguments_of(data), list(listed(models))
    if options.get("split") == "none":
        raise SettingsError("a comparison needs test rows, so its split cannot be none")
    if sequences.is_asked_for(names, data, options | {"attacks": attacks}):
        sources = data, clean, attacks, test
        trials = sequences.Study(names or ["all"], sources, options, [report], progress)
        evaluation = trials.evaluation([scores for _, scores in trials.trials()])
        if report is not None:
            write_page(Path(report), evaluation, pl.DataFrame())
        return evaluation
    names = names or list(catalogue.COMPARED_BY_DEFAULT)
    bench = _Bench(catalogue.available() if names == ["all"] else names, options, progress, attacks)
    study = bench.read(Sources(data, test, clean), [report])
    if len(bench.methods) > 1:
        for library in ("lightgbm", "sklearn.ensemble"):  # or the first method is timed with them
            import_module(library)
    evaluation = bench.evaluation(study, bench.trials(study, weighs=report is not None))
    if report is not None:
        write_page(Path(report), evaluation, study.data.features)
    return evaluation


class _Bench:
    """Gives some methods the same rows, and gathers what there is to say about them."""

    def __init__(
        self,
        names: Sequence[str],
        options: dict[str, Any],
        progress: Progress,
        attacks: Data | None,
    ) -> None:
        self.options = Options.checked(options)
        self.methods = catalogue.configured(names, self.options.settings)
        if attacks is not None or self.options.key or self.options.window:
            raise SettingsError("--attacks, --key and --window are for the models of sequences")
        self._progress = progress
        self._notes: list[str] = []
        self._giveaways: dict[str, float] | None = None

    def read(self, sources: Sources, outputs: list[Destination]) -> Study:
        sources = Sources(*(None if each is None else arguments_of(each) for each in sources))  # type: ignore[arg-type]
        check_destinations(outputs, *sources)
        needs_no_labels = all(method.learns_from_normal for method in self.methods.values())
        study = prepared(sources, self.options, needs_no_labels, self._progress)
        check_unread(outputs, study.data)
        return study

    def lesson(self, study: Study, rows: Array) -> Lesson:
        self._progress.stage("Preparing", 0)
        lesson = lesson_of(study, rows, self.options)
        if self._giveaways is None:
            self._giveaways = giveaways(lesson.examples, lesson.features, self.options.seed)
            self._notes += lesson.notes
        return narrowed(lesson, self.options, self._progress)

    def model(self, name: str, method: Method, lesson: Lesson) -> Model:
        model, notes = trained(name, method, lesson, self.options, self._progress)
        self._notes += notes
        return model

    def trials(self, study: Study, weighs: bool) -> list[Trial]:
        if study.split is None:
            return []
        trials = [Trial(name) for name in self.methods]
        for fold in study.split.folds:
            lesson = self.lesson(study, fold.training)
            for trial, method in zip(trials, self.methods.values(), strict=True):
                started = time.perf_counter()
                model = self.model(trial.name, method, lesson)
                trial.training_seconds = (
                    (trial.training_seconds or 0) + time.perf_counter() - started
                )
                is_weighed = weighs and fold is study.split.folds[-1]
                trial.test(model, study.data, fold.name, fold.test, is_weighed, self._progress)
        return trials

    def evaluation(self, study: Study, trials: list[Trial]) -> Evaluation:
        scores = [trial.scores() for trial in trials]
        scores.sort(key=lambda each: -each.accuracy.value if each.accuracy else 0)
        features = set(study.data.features.columns)
        cautions = [
            layout.caution
            for layout in study.data.layouts
            if features & set(layout.suspect_columns)
        ]
        split = study.split.description if study.split else None
        is_random = not study.has_own_test and self.options.split in (None, "random", "k-fold")
        if is_random and any(
            c.name.startswith("recent_") and c.count() for c in study.data.features
        ):
            cautions.append(
                "Flows close in time share their host's recent behaviour, so a random split"
                " flatters. --split time or --test is harder."
            )
        found = evaluation_of(
            study.data, self.options.classes, split, scores, cautions + self._notes
        )
        return found.model_copy(update={"giveaways": self._giveaways})
