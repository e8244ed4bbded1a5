"""Does training on verdicts halve the false positives on later traffic, at the same recall?

    python benchmarks/verdicts.py DATA [--development]

Each set is cut in the middle of its time. The earlier half is scanned into a case, each incident
gets the verdict that the publisher's labels give most of its flows, and `train` learns from the
case. The later half is then scanned with and without the new model. `--development` does all that
within the earlier half; the method was chosen that way.

The shipped flow model has seen rows of these networks, later ones too, which no user's has. So each
set is also run with the same recipe trained without its network.
"""

import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from labelled_sets import NETWORKS, labelled
from timing import made, table

import vedette
from vedette.case.behind import conditions_of
from vedette.learning.flow_features import flow_features
from vedette.learning.model import Model, shipped
from vedette.pretrained import FLOW_MODEL

RECALL = 0.9
sys.path.append(str(Path(__file__).parents[1] / "training"))


@cache
def networks(data):
    from labelled_flows import labelled_flows
    from train_flow_model import Networks

    return Networks(labelled_flows(data))


def stranger(data, network):
    """The shipped model's recipe, trained without a network."""

    def make(path):
        from flow_candidates import CANDIDATES

        card = shipped(FLOW_MODEL).card
        candidate = next(each for each in CANDIDATES if f"{each}:" in card.description)
        card = card.model_copy(update={"threshold": networks(data).threshold(candidate, network)})
        Model(card, networks(data).fitted(candidate, frozenset([network]))).save(path)

    return made(f"flows-without-{network}.vedette", make)


def halves(rows):
    is_earlier = pl.col("ts") < (pl.min("ts") + pl.max("ts")) / 2
    return rows.filter(is_earlier), rows.remove(is_earlier)


def scanned(rows, path, **options):
    rows.drop("is_attack").write_ndjson(path)
    return vedette.scan(path, **options)


def truths(result, rows):
    """Each incident with whether it is real, and its flows. Its alarms decide, if it has any."""
    flows = result.events("flow").join(rows.select("uid", "is_attack"), "uid")
    events = {**result._events, "flow": flows.lazy()}
    for incident in result.incidents:
        alarms = [each for each in incident.findings if each.severity >= "medium"]
        conditions = (conditions_of(f, events, {}).get("flow") for f in alarms or incident.findings)
        own = flows.filter(
            pl.any_horizontal(False, *(pl.all_horizontal(c) for c in conditions if c))
        )
        if (share := own["is_attack"].mean()) is not None:
            yield incident, share >= 0.5


def of_flows(flows, current, new):
    """What each model flags at its own threshold; then their false positives at one recall."""
    truth = flows["is_attack"].to_numpy()
    scores = [model.score(flows) for model in (current, new)]
    flagged = [s >= model.card.threshold for s, model in zip(scores, (current, new), strict=True)]

    def at(caught):
        least = [np.sort(each[truth])[-caught] if caught else np.inf for each in scores]
        pairs = zip(scores, least, strict=True)
        return " to ".join(f"{(each[~truth] >= lowest).sum():,}" for each, lowest in pairs)

    return [
        f"{(~truth).sum():,}; {truth.sum():,}",
        *(f"{each[~truth].sum():,}; {each[truth].mean():.1%}" for each in flagged),
        at(int(flagged[0][truth].sum())),
        at(round(RECALL * truth.sum())),
    ]


def of_incidents(result, rows):
    judged = [(real, each.severity >= "medium") for each, real in truths(result, rows)]
    return "; ".join(
        f"{judged.count((real, True))}+{judged.count((real, False))}" for real in (False, True)
    )


def trial(rows, current):
    earlier, later = halves(rows)
    with tempfile.TemporaryDirectory() as scratch:
        case, log = Path(scratch) / "case", Path(scratch) / "conn.json"
        verdicts = list(truths(scanned(earlier, log, case=case), earlier))
        for incident, is_real in verdicts:
            vedette.Investigation(case).mark(incident.id, "real" if is_real else "false")
        real = sum(is_real for _, is_real in verdicts)
        given = f"{len(verdicts) - real}; {real}"
        try:
            learned = vedette.learn_from_verdicts(case)
        except vedette.VedetteError:
            return [given, "too few verdicts", *[""] * 7]
        before, after = scanned(later, log), scanned(later, log, models=learned.model)
        flows = flow_features(before.events("flow")).join(later.select("uid", "is_attack"), "uid")
        return [
            *(given, "switch" if learned.comparison.should_switch else "stay"),
            *of_flows(flows.drop_nulls("is_attack"), Model.load(current), learned.model),
            *(of_incidents(result, later) for result in (before, after)),
        ]


def main(data, is_development):
    head = ["Set", "Verdicts: false; real", "Advice", "Later flows: clean; attack"]
    head += ["Current: false positives; recall", "New"]
    head += ["False positives at the current recall", f"At {RECALL:.0%} recall"]
    head += ["Current incidents, alarms+low: false; real", "New"]
    for title in ("Starting from a model that has not seen the network", "From the shipped model"):
        lines = [head]
        for name, network in NETWORKS.items():
            rows = labelled(data, name)
            current = FLOW_MODEL if "shipped" in title else stranger(data, network)
            with (
                patch("vedette.detectors.flow_model.FLOW_MODEL", current),
                patch("vedette.lab.verdicts.FLOW_MODEL", current),
            ):
                lines.append([name, *trial(halves(rows)[0] if is_development else rows, current)])
        print(f"{title}:\n\n{table(lines)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--development" in sys.argv)
