"""All methods, by name, with the settings that a user gives."""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, fields
from difflib import get_close_matches
from typing import Any

from pydantic import TypeAdapter, ValidationError

from vedette.errors import SettingsError
from vedette.learning.methods import classic, deep, novelty, trees
from vedette.learning.methods.bayes_net import BayesNet
from vedette.learning.methods.boosting import GradientBoosting
from vedette.learning.methods.c45 import C45
from vedette.learning.methods.examples import Examples
from vedette.learning.methods.hybrid import Hybrid
from vedette.learning.methods.method import Method, Run
from vedette.learning.methods.seagull_ensemble import SeagullEnsemble
from vedette.learning.parts.combinations import Mean
from vedette.learning.parts.part import Part


@dataclass(frozen=True)
class Voting(Method):
    """The mean of its members' probabilities. Name them as in `voting:c45+mlp+knn`."""

    name = "voting"
    weaknesses = "A weak member counts as much as a strong one."

    members: str = "gradient-boosting+random-forest+mlp"

    def __post_init__(self) -> None:
        for member in self._members():
            if member.learns_from_normal or member.sets_own_threshold:
                raise SettingsError(f"{member.name} cannot vote: only classifiers can")

    def _members(self) -> list[Method]:
        kinds = [_kind(name) for name in self.members.split("+")]
        if Voting in kinds:
            raise SettingsError("voting cannot be one of its own members")
        return [kind() for kind in kinds]

    def fit(self, rows: Examples, run: Run) -> Part:
        return Mean([member.fitted(rows, run) for member in self._members()])


METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        *(Hybrid, GradientBoosting, trees.RandomForest, trees.Bagging, trees.AdaBoost),
        *(trees.DecisionTree, C45, BayesNet, classic.LogisticRegression, classic.NaiveBayes),
        *(classic.Svm, classic.Knn, classic.Mlp, Voting, SeagullEnsemble),
        *(novelty.IsolationForest, novelty.OneClassSvm, novelty.Pca, novelty.KMeans),
        *(novelty.SelfOrganisingMap, novelty.Dbscan, novelty.Autoencoder, novelty.GaussianMixture),
        *(deep.Cnn, deep.Rnn, deep.Lstm, deep.CnnLstm),
    )
}
_ALIASES = {"j48": "c45", "c4.5": "c45", "lightgbm": "gradient-boosting", "k-nn": "knn"}
# Quick ones of every family.
COMPARED_BY_DEFAULT = (
    *("hybrid", "gradient-boosting", "random-forest", "decision-tree", "c45", "bayes-net"),
    *("logistic-regression", "naive-bayes", "knn", "mlp", "isolation-forest", "autoencoder"),
)


def spelled(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _kind(name: str) -> type[Method]:
    name = spelled(name)
    if kind := METHODS.get(_ALIASES.get(name, name)):
        return kind
    guess = "".join(f" Is it {close}?" for close in get_close_matches(name, METHODS, 1))
    raise SettingsError(f"no model is called {name}.{guess} `vedette models` lists them")


def available() -> list[str]:
    return [
        n for n, kind in METHODS.items() if deep.has_pytorch() or not issubclass(kind, deep.Deep)
    ]


def configured(names: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Method]:
    """A setting goes to each of the methods that has it, and one of them must."""
    settings = {name.replace("-", "_"): value for name, value in settings.items()}
    methods, known = {}, set()
    for name in names:
        kind, _, members = name.partition(":")
        own = {each.name: each for each in fields(_kind(kind))}
        values = {key: checked(own[key], settings[key]) for key in own if key in settings}
        if members and "members" not in own:
            raise SettingsError(f"{kind} has no members; voting has, as in voting:c45+mlp+knn")
        if members:
            values["members"] = members
        method = _kind(kind)(**values)
        methods[name if members else method.name] = method
        known |= set(own)
    if unknown := sorted(set(settings) - known):
        raise SettingsError(
            f"there is no setting {unknown[0]}; there are {', '.join(sorted(known))}"
        )
    return methods


def checked(setting: Field[Any], value: Any) -> Any:
    try:
        value = TypeAdapter(type(setting.default)).validate_python(value)
    except ValidationError as error:
        raise SettingsError(f"{setting.name}: {error.errors()[0]['msg']}") from None
    if (limits := setting.metadata.get("range")) and not limits[0] <= value <= limits[1]:
        raise SettingsError(f"{setting.name} must be from {limits[0]:,} to {limits[1]:,}")
    return value


def summary(kind: type) -> str:
    return " ".join((kind.__doc__ or "").split())


def entries() -> list[dict[str, Any]]:
    """The catalogue, for people to read."""

    def family(kind: type[Method]) -> str:
        if issubclass(kind, deep.Deep):
            return "Deep networks"
        return "Trained on normal rows" if kind.learns_from_normal else "Trained on labelled rows"

    return [
        {
            "name": name,
            "family": family(kind),
            "summary": summary(kind),
            "weaknesses": kind.weaknesses,
            "settings": {f.name: f.default for f in fields(kind) if f.default != Method.most_rows},
        }
        for name, kind in METHODS.items()
    ]
