from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.baseline.limits import LEAST_HOURS
from vedette.baseline.log_profile import WINDOW, LogProfile, with_events
from vedette.baseline.profile import Baseline
from vedette.detectors.detector import Context, Detector, threshold
from vedette.detectors.odd_lines import findings_of, quoted
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, span
from vedette.results import Finding, StillLearning
from vedette.templates import values, wording

_WINDOW = span(WINDOW.total_seconds())
_PLACE = ("host", "event", "window")
_MOST_HOSTS = 100


@dataclass(frozen=True)
class LogAnomaly(Detector):
    """A host's log departs from [what the baseline learned](logs.md#a-baseline-of-logs): a new
    kind of message, a burst of a known one, a step out of order, or a number out of range.

    It is low, unless a new message tells of a crash or damage, or the departure is large and the
    baseline holds six hours of the program's log.
    """

    id = "log-anomaly"
    kind = "log-anomaly"
    tactic = ""
    techniques = ()
    tables = (Table.LOG,)
    key = ("host",)
    quiet_seconds = 3600
    harmless = "An upgrade, a restart, a changed log level, or a job that the baseline never saw."
    advice = "Read the log around these lines. If they are in order, learn the baseline again."

    burst_lines: float = threshold(100, "lines in 10 min", "A burst of one template, at the least.")
    margin: float = threshold(3, "times the most seen before", "As for traffic.")
    alarming_margin: float = threshold(10, "times the most seen before", "For a medium burst.")
    value_margin: float = threshold(
        values.MARGIN, "times beyond its range", "Sizes and delays are heavy-tailed."
    )
    alarming_lines: float = threshold(
        50, "lines in 10 min", "For medium: of one new error, wrong step or number out of range."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        if not context.baseline or not (profile := context.baseline.logs):
            return
        lines, templates = with_events(events[Table.LOG], profile.templates["template"].to_list())
        if lines.is_empty():
            return
        texts = pl.Series(templates).str.replace(r"^[^\t]*\t", "")
        usual = profile.templates.select("most", "hours").with_row_index("event")
        lines = lines.join(usual, "event", "left", maintain_order="left")
        signs = {
            "new": self._new(lines, texts),
            "rate": self._bursts(lines, texts),
            "order": self._out_of_order(lines, texts, profile),
            "value": self._out_of_range(lines, profile),
        }
        is_learned = pl.col("hours").fill_null(profile.hours) >= LEAST_HOURS
        odd = pl.concat(
            rows.select(
                *("time", "host", "program", "message", "file", "offset", "summary"),
                pl.col("expected", "came").cast(pl.String),
                pl.col("is_alarming") & is_learned,
                sign=pl.lit(sign),
                kind="event",
            )
            for sign, rows in signs.items()
        )
        yield from findings_of(self, odd, "the baseline")

    def _is_many(self) -> pl.Expr:
        return pl.sum("repeats").over(_PLACE) >= self.alarming_lines

    def _new(self, lines: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
        """Only a template's own words count: its values may be an outsider's choice."""
        new = lines.filter(pl.col("most").is_null())
        times = pl.sum("repeats").over("host", "event")
        is_grave, is_trouble = (
            pl.lit(tells(texts).gather(new["event"]))
            for tells in (wording.is_grave, wording.is_trouble)
        )
        return new.with_columns(
            summary=pl.when(is_grave)
            .then(pl.lit("a grave message that is new"))
            .when(is_trouble)
            .then(pl.lit("a new kind of error"))
            .otherwise(pl.lit("a new kind of message")),
            expected=pl.lit("a known kind of message"),
            came=pl.when(times > 1)
            .then(pl.format("a new one {} times", times))
            .otherwise(pl.lit("a new one")),
            is_alarming=is_grave
            | (is_trouble & self._is_many())
            | (pl.sum("repeats").over(_PLACE) >= self.margin * self.burst_lines),
        )

    def _bursts(self, lines: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
        amount, most = pl.col("amount"), pl.col("most")
        bursts = lines.with_columns(amount=pl.sum("repeats").over(_PLACE)).filter(
            amount >= self.burst_lines, amount >= self.margin * most
        )
        return bursts.with_columns(
            summary=pl.lit("one kind of message far more often than usual"),
            expected=pl.format(
                f"at most {{}} of {{}} in {_WINDOW}", most, _named(texts, bursts["event"])
            ),
            came=amount,
            is_alarming=(amount >= self.alarming_margin * most)
            & (amount >= self.margin * self.burst_lines),
        )

    def _out_of_order(
        self, lines: pl.DataFrame, texts: pl.Series, profile: LogProfile
    ) -> pl.DataFrame:
        order = profile.order.filter(pl.max_horizontal("before", "event") < len(texts))
        due = order.with_columns(name=_named(texts, order["event"]))
        due = due.group_by("before").agg(due=pl.col("name").str.join(" or "))
        wrong = (
            lines.drop_nulls("most")
            .join(due, "before", maintain_order="left")
            .join(order, ["before", "event"], "anti", maintain_order="left")
        )
        return wrong.with_columns(
            summary=pl.lit("messages in an unusual order"),
            expected=pl.format("{} after {}", "due", _named(texts, wrong["before"])),
            came=_named(texts, wrong["event"]),
            is_alarming=self._is_many(),
        )

    def _out_of_range(self, lines: pl.DataFrame, profile: LogProfile) -> pl.DataFrame:
        found = values.outliers(lines.with_columns(line="message"), profile.values)
        found = found.filter(pl.col("excess") >= self.value_margin).rename({"line": "message"})
        return found.with_columns(
            summary=pl.lit("a number far outside its usual range"),
            is_alarming=self._is_many(),
        )


def _named(texts: pl.Series, events: pl.Series) -> pl.Expr:
    names = {event: quoted(texts[event]) for event in events.unique()}
    return pl.lit(events).replace_strict(names, return_dtype=pl.String).cast(pl.String)


def notes(events: Events, baseline: Baseline | None) -> Iterator[str]:
    """For a scan that has no model of logs either."""
    if not (baseline and baseline.logs) and (
        lines := events[Table.LOG].select(pl.len()).collect().item()
    ):
        why = "the baseline holds no logs" if baseline else "that takes --baseline or --model"
        yield f"Unusual messages were not looked for in {count(lines, 'log line')}: {why}."


def still_learning(events: Events, baseline: Baseline | None) -> StillLearning | None:
    if not baseline or not baseline.logs or baseline.logs.hours >= LEAST_HOURS:
        return None
    hosts = events[Table.LOG].select(pl.col("host").fill_null("the logs").unique().sort()).collect()
    if hosts.is_empty():
        return None
    return StillLearning(
        hosts=hosts["host"].head(_MOST_HOSTS).to_list(),
        host_count=len(hosts),
        reason=f"the baseline holds under {LEAST_HOURS} h of logs",
    )
