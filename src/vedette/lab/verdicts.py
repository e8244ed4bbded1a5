"""`train CASE`: a model from a case's verdicts and quiet traffic, and whether to switch to it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from vedette.case.investigation import Investigation
from vedette.case.teaching import FALSE, QUIET, REAL, Judged, found_again, lessons
from vedette.errors import InputError, ModelError, OutputError
from vedette.incidents.dismissal import Dismissed, dismissed_by, is_dismissed
from vedette.incidents.parties import is_alarm
from vedette.learning.card import Taught, TrainingData
from vedette.learning.correcting import corrected
from vedette.learning.evaluation.switching import Comparison, Flagged, FlowTrial, Trial, flow_trial
from vedette.learning.flow_features import FLOWS_LAYOUT
from vedette.learning.model import Model, shipped
from vedette.paths import Destination, check_outputs
from vedette.phrases import count
from vedette.pretrained import FLOW_MODEL
from vedette.progress import Progress
from vedette.results import Finding, Provenance, Severity

LEAST_FLOWS, HELD_BACK = 30, 0.3
_HOW = "Mark more incidents real or false with `vedette serve`"
_SILENT = Progress()


@dataclass(frozen=True)
class Learning:
    model: Model
    comparison: Comparison


def learn_from_verdicts(
    case: str | os.PathLike[str],
    output: Destination = None,
    *,
    own_network: bool = False,
    progress: Progress = _SILENT,
) -> Learning:
    """A model for `scan(models=...)`, compared with the current one on the latest of the verdicts.

    It corrects the shipped flow model, and makes findings like those marked false low. With
    `own_network`, what it flags may be an alarm by itself.
    """
    check_outputs([output], ())
    if output is not None and Path(output).resolve().parent == Path(case).resolve():
        raise OutputError("it is in the case's own folder; name another", output)
    opened = Investigation(case)
    verdicts = {state: n for state, n in opened.queue(size=1).states.items() if state != "open"}
    if not any(verdicts.values()):
        raise InputError(f"it has no verdict to learn from. {_HOW}", case)
    progress.stage("Preparing", 0)
    judged, flows = lessons(opened)
    counts = {label: int((flows["label"] == label).sum()) for label in (REAL, FALSE, QUIET)}
    current, name = _current(opened.about().provenance)
    model, trial, missed = current, None, 0
    if min(counts[REAL], counts[FALSE] + counts[QUIET]) >= LEAST_FLOWS:
        progress.stage("Training", 0)
        flows = flows.with_columns(is_attack=pl.col("label") == REAL)
        is_later = (pl.int_range(pl.len()) >= (1 - HELD_BACK) * pl.len()).over("label")
        tried = corrected(shipped(FLOW_MODEL), flows.remove(is_later))
        trial = flow_trial(current, tried, flows.filter(is_later))
        if trial.is_better:
            final = corrected(shipped(FLOW_MODEL), flows)
            missed = _missed(opened, judged.relied_on, current, final)
            model = current if missed else final
    known = current.card.taught.dismissed if current.card.taught else {}
    alarms = _alarm_trial(judged, known)
    taught = Taught(dismissed=dismissed_by(judged.false, judged.real), verdicts=verdicts)
    if trial is None and not taught.dismissed:
        raise InputError(
            f"it has too few verdicts. Learning needs a false incident unlike the real ones, or"
            f" {LEAST_FLOWS} flows of real incidents and {LEAST_FLOWS} harmless ones; it has"
            f" {counts[REAL]:,} and {counts[FALSE] + counts[QUIET]:,}. {_HOW}",
            case,
        )
    is_corrected = model is not current
    advice = _advice(is_corrected, trial, missed, alarms, _newly_lowered(judged, taught, known))
    source = TrainingData(
        name=opened.folder.name,
        credit="",
        terms="It names hosts and domains of the case.",
        labels="the case's verdicts; its quiet flows are taken for normal",
        rows=len(flows) * is_corrected,
        attack_rows=counts[REAL] * is_corrected,
    )
    changes = {
        "name": "verdicts",
        "description": "The shipped flow model, with what a case's verdicts taught.",
        "training_data": [source, *shipped(FLOW_MODEL).card.training_data],
        "measured": {"split": f"the latest {HELD_BACK:.0%} of each kind of verdict"}
        | {"alarms": alarms.model_dump(), "flows": trial and trial.model_dump()},
        "weaknesses": "An attack that nobody noticed was learned as normal, and a wrong verdict as"
        " right. The held-back flows may be of the same incidents as the others, which flatters.",
        "layouts": [FLOWS_LAYOUT],
        "is_from_own_network": own_network,
        "taught": taught,
    }
    model = Model(model.card.model_copy(update=changes), model.part)
    if output is not None:
        model.save(output)
    comparison = Comparison(
        should_switch=advice[0],
        reason=advice[1],
        current=name,
        verdicts=verdicts,
        flows=counts,
        flow_trial=trial,
        alarm_trial=alarms,
    )
    return Learning(model, comparison)


def _current(provenance: Provenance | None) -> tuple[Model, str]:
    """The model from verdicts that the last scan was given, if its file is still as it was."""
    for used in provenance.models if provenance else ():
        if used.path and used.card and used.card.get("taught"):
            with suppress(ModelError):
                model = Model.load(used.path)
                if model.card.model_dump(mode="json", exclude={"row_sketch"}) == used.card:
                    return model, used.path
    return shipped(FLOW_MODEL), "the shipped flow model"


def _missed(case: Investigation, findings: list[Finding], current: Model, new: Model) -> int:
    """Recall over all flows hides the loss of a small incident beside a large one."""
    before, after = (case.with_events(partial(found_again, findings, m)) for m in (current, new))
    return len(before - after)


def _alarm_trial(judged: Judged, known: Dismissed) -> Trial:
    def divided(findings: list[Finding]) -> tuple[list[Finding], list[Finding]]:
        alarms = sorted(filter(_asks_for_time, findings), key=lambda each: each.start)
        later = alarms[int((1 - HELD_BACK) * len(alarms)) :]
        return [each for each in findings if not later or each.start < later[0].start], later

    (false, later_false), (real, later_real) = divided(judged.false), divided(judged.real)

    def kept(dismissed: Dismissed) -> Flagged:
        harmless, true = (
            sum(not is_dismissed(each, dismissed) for each in later)
            for later in (later_false, later_real)
        )
        return Flagged(harmless=harmless, real=true)

    return Trial(held_back=kept({}), current=kept(known), new=kept(dismissed_by(false, real)))


def _asks_for_time(finding: Finding) -> bool:
    return is_alarm(finding) or Severity(finding.evidence.get("lowered_from", "low")) >= "medium"


def _newly_lowered(judged: Judged, taught: Taught, known: Dismissed) -> int:
    alarms = filter(is_alarm, judged.false)
    return sum(is_dismissed(f, taught.dismissed) and not is_dismissed(f, known) for f in alarms)


def _advice(
    is_corrected: bool, flows: FlowTrial | None, missed: int, alarms: Trial, lowered: int
) -> tuple[bool, str]:
    if (lost := alarms.current.real - alarms.new.real) > 0:
        return False, (
            f"Earlier false verdicts would have lowered {count(lost, 'later alarm')}"
            " that proved real, so your verdicts on alike incidents disagree."
        )
    gains = ["judges this network's flows better"] * is_corrected
    gains += [f"lowers the like of {count(lowered, 'false alarm')}"] * bool(lowered)
    loss = f"correcting the flow model would lose {count(missed, 'finding')} marked real"
    if gains:
        risk = " Attacks unlike the real ones were not tested, and may get fewer flags."
        kept = f" It judges flows as before, since {loss}."
        return True, f"It {' and '.join(gains)}.{risk * is_corrected}{kept * bool(missed)}"
    flaw = "too few flows are of real incidents" if flows is None else "it judges flows no better"
    return False, f"It lowers no further false alarm, and {loss if missed else flaw}."
