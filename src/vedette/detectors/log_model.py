from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from vedette.detectors.detector import Context, Detector, threshold
from vedette.detectors.odd_lines import findings_of
from vedette.errors import SettingsError
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.learning.model import Model
from vedette.learning.sequences import grouping
from vedette.learning.sequences.judging import Judged, parts_of
from vedette.results import Finding, stable_id
from vedette.templates import wording

_USUAL_FALSE_ALARM_RATE = 0.01
_EDGE = timedelta(minutes=1)  # a sequence this near an end of the evidence may be cut short
_MOST_EXPLAINED = 2000


@dataclass(frozen=True)
class LogModel(Detector):
    """A [model of sequences](logs.md#models-of-sequences) given with `--model` flags some of a log.

    If it learned from this site, the finding is medium where a new message tells of a crash or
    damage, or where far more sequences are flagged within an hour than its false alarms would be.
    New messages that tell of no trouble, and sequences at the ends of the evidence, do not count.
    """

    id = "log-model"
    kind = "log-anomaly"
    tactic = ""
    techniques = ()
    tables = (Table.LOG,)
    key = ("host",)
    quiet_seconds = 3600
    harmless = "Anything unlike the logs that it was trained on."
    advice = "Read the log around these lines. If they are in order, `vedette harmless` teaches it."

    alarming_sequences: float = threshold(5, "flagged sequences in an hour", "For medium.")
    excess: float = threshold(
        20, "times the false-alarm rate", "For medium, up to half of the sequences in that hour."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        for model in context.log_models:
            sequencing, _ = parts_of(model)
            corpus = grouping.grouped(
                events[Table.LOG].collect(), sequencing.key, sequencing.window
            )
            if len(corpus) and (judged := Judged(model, corpus)).verdicts["attack"].any():
                judge, own = f"your {model.card.name} model", model.card.model_dump_json()
                for finding in findings_of(self, self._odd_lines(judged), judge):
                    yield finding.model_copy(update={"id": stable_id(finding.id, own)})

    def _odd_lines(self, judged: Judged) -> pl.DataFrame:
        """The line at which each flagged sequence goes wrong."""
        corpus, card = judged.corpus, judged.model.card
        assert corpus.lines is not None
        rows = corpus.rows.with_row_index("row").with_columns(
            judged.verdicts["attack"],
            hour=pl.col("start").dt.truncate("1h"),
            is_whole=(pl.col("start") >= pl.min("start") + _EDGE)
            & (pl.col("end") <= pl.max("end") - _EDGE),
        )
        flagged = rows.with_columns(that_hour=pl.len().over("hour")).filter("attack")
        # Where there are too many, each kind of sequence is explained before any is again.
        turn = pl.int_range(pl.len()).over("trace")
        flagged = flagged.sort(turn, "row").head(_MOST_EXPLAINED).sort("row")
        reasons = [judged.reason(row) for row in flagged["row"]]
        lengths = corpus.traces.lengths[corpus.trace_numbers]
        chosen = flagged["row"].to_numpy()
        steps = np.minimum([each.step for each in reasons], lengths[chosen] - 1)
        lines: pl.DataFrame = corpus.lines[(np.cumsum(lengths) - lengths)[chosen] + steps]
        new = pl.Series([each.new_event for each in reasons], dtype=pl.String)
        is_grave, is_trouble = wording.is_grave(new), wording.is_trouble(new)
        counts = pl.lit((is_grave | is_trouble).fill_null(True) & flagged["is_whole"])
        amount = pl.col("counts").sum().over("hour")
        share = min(self.excess * (card.false_alarm_budget or _USUAL_FALSE_ALARM_RATE), 0.5)
        is_many = (amount >= self.alarming_sequences) & (amount >= share * pl.col("that_hour"))
        return (
            lines.hstack(flagged.select("hour", "that_hour", "key"))
            .with_columns(
                counts=counts,
                sign=pl.Series([each.measure for each in reasons]),
                kind=pl.Series([each.came for each in reasons]),
                expected=pl.Series([each.expected for each in reasons]),
                summary=pl.lit(f"a sequence that your {card.name} model flags"),
            )
            .with_columns(
                came=pl.concat_str(
                    "kind", pl.format(" for {}", pl.col("key").str.head(100)), ignore_nulls=True
                ),
                is_alarming=(pl.lit(is_grave.fill_null(False)) | (pl.col("counts") & is_many))
                & card.is_from_own_network,
            )
        )


def why_unusable(model: Model) -> str | None:
    sequencing, _ = parts_of(model)
    if sequencing.kind != "logs":
        return "it learned from traces, which a scan does not read; run it with `vedette predict`"
    try:
        grouping.check(sequencing.key, sequencing.window)
    except SettingsError as error:
        return f"not a usable model: {error}"
    return None


def notes(model: Model, events: Events) -> Iterator[str]:
    sequencing, _ = parts_of(model)
    keys = grouping.key_of(sequencing.key) if sequencing.key else pl.col("time")
    if events[Table.LOG].select(keys).drop_nulls().head(1).collect().is_empty():
        lines = f"lines with the key {sequencing.key}" if sequencing.key else "lines"
        yield f"The evidence has no log {lines}, so the {model.card.name} model judged nothing."
