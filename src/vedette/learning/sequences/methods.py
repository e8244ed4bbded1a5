"""The methods that learn from sequences. As for tables, a method's fields are its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

from vedette.errors import InputError, SettingsError
from vedette.learning.methods.catalogue import checked, spelled, summary
from vedette.learning.methods.deep import has_pytorch
from vedette.learning.methods.method import setting
from vedette.learning.methods.thresholds import threshold_for
from vedette.learning.parts.combinations import Mean
from vedette.learning.parts.part import Array, Part
from vedette.learning.parts.sequences import (
    SHORT_STEPS,
    NextEvent,
    SequenceJudge,
    TellingGrams,
    UsualSequences,
    bag_hashes,
    count_table,
    grams_in,
)
from vedette.learning.parts.traces import Traces, hashed
from vedette.progress import Progress
from vedette.templates.values import MARGIN

_HELD_OUT = 0.2
_ORDER_MARGIN = 3  # beyond the most seen, for interleaved events keep making new n-grams
_MOST_COUNT_CELLS = 20_000_000
_NONE_ACCEPTED = np.empty(0, np.uint64)


@dataclass(frozen=True)
class Examples:
    """Each training row's place among some distinct traces."""

    traces: Traces
    rows: Array
    is_attack: Array
    events: int  # how many there are, with the edge
    seed: int
    progress: Progress

    def copies(self, chosen: Array) -> Array:
        """How many of the chosen rows each trace has."""
        return np.bincount(self.rows[chosen], minlength=len(self.traces))

    def held_out(self) -> Array:
        """Some of the normal rows, and never all."""
        normal = np.random.default_rng(self.seed).permutation(np.flatnonzero(~self.is_attack))
        return np.isin(np.arange(len(self.rows)), normal[: max(int(_HELD_OUT * len(normal)), 1)])


@dataclass(frozen=True)
class SequenceMethod:
    name: ClassVar[str]
    weaknesses: ClassVar[str]
    learns_from_normal: ClassVar[bool] = True
    false_alarm_rate: ClassVar[float | None] = 0.001  # unless the user gives one

    def fit(self, examples: Examples, rate: float | None) -> SequenceJudge:
        raise NotImplementedError


def _limits(normal: Array, rate: float) -> Array:
    """The measures of held-out normal rows share the budget evenly."""
    return np.array([threshold_for(column, rate / normal.shape[1]) for column in normal.T])


@dataclass(frozen=True)
class EventCounts(SequenceMethod):
    """New events, counts of events unlike any normal sequence's, and unseen n-grams."""

    name = "event-counts"
    weaknesses = (
        "It knows only what training showed: new events count, harmless or not, and an attack among"
        " the training sequences blunts it."
    )

    gram: int = setting(3, 2, 20)
    most_kinds: int = setting(5000, 2, 20_000)

    def fit(self, examples: Examples, rate: float | None) -> SequenceJudge:
        """Each row is measured as if it alone were unseen, which is exact for such tables."""
        traces, copies = examples.traces, examples.copies(~examples.is_attack)
        random = np.random.default_rng(examples.seed)
        windows = traces.windows(self.gram)
        codes, firsts, places = np.unique(hashed(windows), return_index=True, return_inverse=True)
        holders, held = grams_in(traces, self.gram, self.gram)
        rows_with = np.bincount(np.searchsorted(codes, held), copies[holders])
        order = traces.total(rows_with[places] == 1) / (traces.lengths + SHORT_STEPS)
        owners, events, _ = traces.counts()
        new = np.bincount(owners, np.bincount(events, copies[owners])[events] == 1)

        # Traces that differ only in order are one kind, and have one row of counts.
        bags = bag_hashes(traces)
        _, examples_of, kinds = np.unique(bags, return_index=True, return_inverse=True)
        sizes = np.bincount(kinds, copies)
        most = max(min(self.most_kinds, _MOST_COUNT_CELLS // examples.events), 2)
        kept = np.argsort(-sizes - random.random(len(sizes)))[:most]
        part = UsualSequences(
            np.ones(4),
            count_table(traces.take(examples_of[kept]), examples.events),
            windows[firsts[np.argsort(-rows_with, kind="stable")]],
            _NONE_ACCEPTED,
        )
        own = np.full(len(sizes), -1)
        own[kept] = np.where(sizes[kept] == 1, np.arange(len(kept)), -1)
        distances, at = [], 0
        for block in part.distances(traces.take(examples_of)):
            block[own[at : at + len(block), None] == np.arange(len(kept))] = np.inf
            distances.append(block.min(axis=1))
            at += len(block)
        normal = np.column_stack([new, np.concatenate(distances)[kinds], order])[examples.rows]
        limits = _limits(normal, rate or 0)
        if limits[2] > normal[:, 2].max():
            limits[2] *= _ORDER_MARGIN
        # Where normal rows never vary, one event more or one step out of order is still little.
        floors = [0.5, 0.5, 1 / SHORT_STEPS]
        return replace(part, limits=np.append(np.maximum(limits, floors), MARGIN))


@dataclass(frozen=True)
class DeepLog(SequenceMethod):
    """An LSTM predicts each event from the last ten, and one outside its top candidates is
    anomalous (Du, Li, Zheng and Srikumar 2017).
    """

    name = "deeplog"
    weaknesses = "One odd step flags a whole sequence, so long ones raise more false alarms."
    false_alarm_rate = 0.003

    history: int = setting(10, 1, 100)
    candidates: int = setting(0, 0, 10_000)  # 0 leaves them to the false-alarm budget
    layers: int = setting(2, 1, 8)
    units: int = setting(64, 1, 1024)
    folds: int = setting(4, 2, 20)
    steps: int = setting(2500, 1, 10**7)
    learning_rate: float = setting(0.01, 1e-6, 1)

    def __post_init__(self) -> None:
        if not has_pytorch():
            raise SettingsError(f"{self.name} needs PyTorch: pip install 'vedette[deep]'")

    def fit(self, examples: Examples, rate: float | None) -> SequenceJudge:
        """One network for each fold learns from the others, and they predict together.

        So every normal row is held out once: a fifth of them would set too noisy a limit.
        """
        traces, rows = examples.traces, examples.rows
        folds = np.random.default_rng(examples.seed).permutation(len(rows)) % self.folds
        # Rank never exceeds the number of events, and no chance is as small as e to the -1000.
        limits = np.array([(self.candidates or examples.events) + 0.5, 1000, MARGIN])
        examples.progress.stage(f"Training {self.name}", self.steps * min(self.folds, len(rows)))
        networks, surprises = [], []
        for fold in np.unique(folds).tolist():
            networks.append(self._network(examples, folds != fold, fold))
            part = NextEvent(limits, networks[-1], self.history, examples.events, _NONE_ACCEPTED)
            used, places = np.unique(rows[folds == fold], return_inverse=True)
            surprises.append(part.measure(traces.take(used))[places, 1:])
        if not self.candidates:
            limits[1] = max(_limits(np.vstack(surprises), rate or 0)[0], 1)
        return replace(part, limits=limits, network=Mean(networks))

    def _network(self, examples: Examples, chosen: Array, fold: int) -> Part:
        from vedette.learning.sequences.lstm import trained

        windows = examples.traces.windows(self.history + 1)
        _, firsts, places = np.unique(hashed(windows), return_index=True, return_inverse=True)
        times = np.bincount(places, examples.copies(chosen)[examples.traces.step_owners])
        own = replace(examples, seed=examples.seed * self.folds + fold)
        return trained(self, windows[firsts[times > 0]], times[times > 0], own)


@dataclass(frozen=True)
class GramClassifier(SequenceMethod):
    """Logistic regression on the n-grams that a sequence has. It needs labelled attacks."""

    name = "ngram-classifier"
    weaknesses = "It knows only attacks like those that it was trained on."
    learns_from_normal = False
    false_alarm_rate = None

    gram: int = setting(3, 1, 10)
    c: float = setting(100.0, 1e-6, 1e6)

    def fit(self, examples: Examples, rate: float | None) -> SequenceJudge:
        from scipy.sparse import csr_matrix
        from sklearn.linear_model import LogisticRegression

        if not examples.is_attack.any():
            raise InputError(f"{self.name} needs attacks to train on; see --label and --attacks")
        is_held_out = examples.held_out() & bool(rate)
        owners, codes = grams_in(examples.traces, self.gram)
        grams, columns = np.unique(codes, return_inverse=True)
        matrix = csr_matrix((np.bincount(owners)[owners] ** -0.5, (owners, columns)))
        pairs, times = np.unique(
            (2 * examples.rows + examples.is_attack)[~is_held_out], return_counts=True
        )
        fitted = LogisticRegression(C=self.c, solver="liblinear", random_state=examples.seed)
        fitted.fit(matrix[pairs // 2], pairs % 2, times)
        weights, bias = fitted.coef_[0].astype(np.float32), float(fitted.intercept_[0])
        part = TellingGrams(
            np.array([1.0, MARGIN]), self.gram, grams, weights, bias, _NONE_ACCEPTED
        )
        if not rate:
            return part
        normal = part.measure(examples.traces)[examples.rows[is_held_out]]
        return replace(part, limits=np.append(_limits(normal, rate), MARGIN))


METHODS: dict[str, type[SequenceMethod]] = {
    method.name: method for method in (EventCounts, DeepLog, GramClassifier)
}


def available() -> list[str]:
    return [name for name in METHODS if name != DeepLog.name or has_pytorch()]


def configured(names: Sequence[str], settings: Mapping[str, Any]) -> dict[str, SequenceMethod]:
    """A setting goes to each of the methods that has it, and one of them must."""
    if foreign := [name for name in names if spelled(name) not in METHODS]:
        raise SettingsError(f"{foreign[0]} is not for sequences; {', '.join(METHODS)} are")
    kinds = [METHODS[spelled(name)] for name in names]
    given = {name.replace("-", "_"): value for name, value in settings.items()}
    known = sorted({each.name for kind in kinds for each in fields(kind)})
    if unknown := sorted(set(given) - set(known)):
        raise SettingsError(f"there is no setting {unknown[0]}; there are {', '.join(known)}")
    return {
        kind.name: kind(
            **{f.name: checked(f, given[f.name]) for f in fields(kind) if f.name in given}
        )
        for kind in kinds
    }


def entries() -> list[dict[str, Any]]:
    """As the catalogue has them for tables."""
    return [
        {
            "name": name,
            "family": "For logs and traces",
            "summary": summary(kind),
            "weaknesses": kind.weaknesses,
            "settings": {each.name: each.default for each in fields(kind)},
        }
        for name, kind in METHODS.items()
    ]
