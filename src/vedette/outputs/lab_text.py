"""An evaluation as sentences and tables of text, for the terminal and the page alike."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vedette.learning.evaluation.results import Estimate, Evaluation, Families, Scores
from vedette.phrases import count, listing

_NONE = "-"


class Cell(NamedTuple):
    text: str
    interval: str = ""


class Grid(NamedTuple):
    headings: list[str]
    rows: list[list[Cell]]

    def without_empty_columns(self) -> "Grid":
        kept = [
            at for at in range(len(self.headings)) if any(r[at].text != _NONE for r in self.rows)
        ]
        return Grid([self.headings[at] for at in kept], [[r[at] for at in kept] for r in self.rows])


def _percent(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell(_NONE)
    return Cell(f"{estimate.value:.2%}", f"{100 * estimate.low:.2f} to {100 * estimate.high:.2f}")


def _decimal(estimate: Estimate | None, digits: int = 3) -> Cell:
    if estimate is None:
        return Cell(_NONE)
    value, low, high = (f"{each:.{digits}f}" for _, each in estimate)
    return Cell(value, f"{low} to {high}")


def _seconds(seconds: float | None) -> Cell:
    return Cell(_NONE if seconds is None else f"{seconds:.{2 if seconds < 10 else 0}f} s")


FIGURES: dict[str, Callable[[Scores], Cell]] = {
    "Accuracy": lambda scores: _percent(scores.accuracy),
    "Precision": lambda scores: _percent(scores.precision),
    "Recall": lambda scores: _percent(scores.recall),
    "F1": lambda scores: _decimal(scores.f1),
    "False positives": lambda scores: _percent(scores.false_positive_rate),
    "ROC area": lambda scores: _decimal(scores.roc_auc),
    "PR area": lambda scores: _decimal(scores.pr_auc),
    "Right class": lambda scores: _percent(scores.class_accuracy),
    "Macro F1": lambda scores: _decimal(scores.macro_f1),
    "Train time": lambda scores: _seconds(scores.training_seconds),
    "Score time": lambda scores: _seconds(scores.scoring_seconds or None),
}


def score_grid(heading: str, named: dict[str, Scores]) -> Grid:
    rows = [[Cell(name), *(cell(s) for cell in FIGURES.values())] for name, s in named.items()]
    return Grid([heading, *FIGURES], rows).without_empty_columns()


def class_grid(scores: Scores) -> Grid:
    rows = [
        [
            *(Cell(each.name), Cell(f"{each.rows:,}"), _percent(each.flagged)),
            *(_percent(each.precision), _percent(each.recall), _decimal(each.f1)),
        ]
        for each in scores.per_class
    ]
    headings = ["Class", "Rows", "Flagged", "Precision", "Recall", "F1"]
    return Grid(headings, rows).without_empty_columns()


def family_grid(found: Families) -> Grid:
    rows = [
        [str(f.number), f"{f.rows:,}", f.commonest_class or _NONE, f"{f.its_share or 0:.0%}"]
        for f in found.families
    ]
    return Grid(["Family", "Rows", "Mostly", "Share"], [list(map(Cell, row)) for row in rows])


def families_in_words(found: Families) -> str:
    figures = {"silhouette": found.silhouette, "adjusted Rand": found.adjusted_rand}
    measured = ", ".join(
        f"{name} {value:.2f}" for name, value in figures.items() if value is not None
    )
    return (
        f"The flagged rows fall into {count(len(found.families), 'family', 'families')} by"
        f" {found.method}{measured and f' ({measured})'}"
        f"{f'; {found.ungrouped_rows:,} are in none' * (found.ungrouped_rows > 0)}."
    )


def facts(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """What was used and how, each under a short heading."""
    attacks = evaluation.rows - evaluation.classes.get("normal", 0)
    kinds = len(evaluation.classes) - ("normal" in evaluation.classes)
    amount = count(evaluation.rows, "sequence")
    if evaluation.features:
        amount = f"{count(evaluation.rows, 'row')} of {count(len(evaluation.features), 'feature')}"
    yield (
        "Data",
        f"{listing(evaluation.layouts)}: {amount} from"
        f" {count(len(evaluation.inputs), 'file')}; {attacks / evaluation.rows:.1%} are attacks"
        f"{f', of {kinds} kinds' * (kinds > 1)}",
    )
    by_reason = defaultdict(list)
    for name, reason in evaluation.left_out.items():
        by_reason[reason].append(name)
    if by_reason:
        yield (
            "Left out",
            "; ".join(f"{listing(names, 40)} ({why})" for why, names in by_reason.items()),
        )
    best = evaluation.models[0] if evaluation.models else None
    if best and len(best.features) < len(evaluation.features):
        yield "Used", listing(best.features, 60)
    tested = f"; {count(best.rows, 'test row')}" if best else ""
    yield "Split", f"{evaluation.split or 'none, so nothing was measured'}{tested}"
    if evaluation.giveaways:
        alone = listing(
            [f"{name} ({share:.1%})" for name, share in evaluation.giveaways.items()], 6
        )
        yield (
            "Beware",
            f"One column alone gives the label away: {alone}. --drop leaves columns out.",
        )
    for note in evaluation.notes:
        yield "Note", note
