"""Training a model of sequences, and teaching it harmless ones later."""

from dataclasses import asdict

import polars as pl

from vedette.errors import InputError
from vedette.learning.card import Card, Feature, Sequencing, TrainingData
from vedette.learning.datasets.layout import ATTACK, NORMAL
from vedette.learning.methods.catalogue import summary
from vedette.learning.model import Model
from vedette.learning.parts.traces import Traces
from vedette.learning.sequences.corpus import Corpus
from vedette.learning.sequences.judging import (
    VALUES,
    lines_with_events,
    numbered,
    parts_of,
    ranges_in,
)
from vedette.learning.sequences.methods import Examples, SequenceMethod
from vedette.learning.sequences.reading import Wanted
from vedette.phrases import count, listing
from vedette.progress import Progress
from vedette.templates import values

MOST_EVENTS = 5000
_LEAST_NORMAL = 5


def trained(
    method: SequenceMethod,
    corpus: Corpus,
    wanted: Wanted,
    rate: float | None,
    seed: int,
    progress: Progress,
) -> Model:
    """Templates and ranges of values, too, come from these rows alone."""
    is_normal = (corpus.rows["label"] == NORMAL).to_numpy()
    if (normal := int(is_normal.sum())) < _LEAST_NORMAL:
        hint = "; try a --key, or a shorter --window" * (wanted.kind == "logs")
        raise InputError(
            f"training takes {_LEAST_NORMAL} normal sequences at least, and has {normal}{hint}"
        )
    if method.learns_from_normal:
        corpus, is_normal = corpus.where(is_normal), is_normal[is_normal]
    events, numbers = numbered(corpus, [])
    _check_size(events)
    traces = Traces(numbers[corpus.traces.events], corpus.traces.lengths)
    progress.stage(f"Training {method.name}", 0)
    rate = rate or method.false_alarm_rate
    examples = Examples(traces, corpus.trace_numbers, ~is_normal, len(events) + 1, seed, progress)
    part, ranges = method.fit(examples, rate), []
    if corpus.lines is not None:
        lines = lines_with_events(corpus.lines, numbers)
        lines = lines.filter(is_normal[lines["row"].to_numpy()]).sort("time", maintain_order=True)
        ranges = values.ranges_of(lines).rows()
    source = TrainingData(
        name=listing(corpus.rows["file"].unique(maintain_order=True).to_list()),
        credit="Not known.",
        terms="Not known.",
        labels=wanted.label or "By file.",
        rows=len(corpus),
        attack_rows=int((~is_normal).sum()),
    )
    card = Card(
        name=method.name,
        description=summary(type(method)),
        features=[Feature(name=name, words=name, typical=0) for name in (*part.MEASURES, VALUES)],
        preprocessing=f"Sequences of {count(len(events), 'kind')} of event.",
        classes=[NORMAL, ATTACK],
        threshold=0.5,
        false_alarm_budget=None if getattr(method, "candidates", 0) else rate,
        training_data=[source],
        measured={},
        weaknesses=method.weaknesses,
        settings=asdict(method) | {"seed": seed},
        label_column=wanted.label,
        normal_labels=list(wanted.normal),
        layouts=[wanted.kind],
        subject="sequences",
        sequences=Sequencing(
            kind=wanted.kind, key=wanted.key, window=wanted.window, events=events, ranges=ranges
        ),
    )
    return Model(card, part)


def accepting(model: Model, corpus: Corpus) -> Model:
    """A model that passes these sequences. No limit moves."""
    sequencing, judge = parts_of(model)
    events, numbers = numbered(corpus, sequencing.events)
    _check_size(events)
    ranges = ranges_in(model.card)
    if corpus.lines is not None:
        found = values.outliers(lines_with_events(corpus.lines, numbers), ranges)
        ranges = (
            pl.concat([ranges, found.select("event", "name", "lines", low="value", high="value")])
            .group_by("event", "name", maintain_order=True)
            .agg(pl.first("lines"), pl.min("low"), pl.max("high"))
        )
    changes = {
        "events": events,
        "ranges": ranges.rows(),
        "harmless": sequencing.harmless + len(corpus),
    }
    card = model.card.model_copy(update={"sequences": sequencing.model_copy(update=changes)})
    traces = Traces(numbers[corpus.traces.events], corpus.traces.lengths)
    return Model(card, judge.accepting(traces))


def _check_size(events: list[str]) -> None:
    if len(events) > MOST_EVENTS:
        raise InputError(
            f"the data has {count(len(events), 'kind')} of event, and the limit is {MOST_EVENTS:,}"
        )
