"""From odd lines of a log to findings, for the baseline and for models of sequences alike."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from vedette.detectors.detector import Detector
from vedette.detectors.episodes import MOST_PARTIES, MOST_SAMPLES, Episode, in_episodes
from vedette.phrases import count
from vedette.results import Finding, RecordPointer, Severity, stable_id

MOST_FINDINGS = 500
_MOST_TOLD, _MOST_LINES, _MOST_QUOTED, _MOST_KEPT = 2, 3, 200, 1000
_PLACE = ("time", "program", "message", "file", "offset")


def quoted(text: str) -> str:
    return f'"{text[:_MOST_QUOTED]}{"…" * (len(text) > _MOST_QUOTED)}"'


def findings_of(detector: Detector, odd: pl.DataFrame, judge: str) -> Iterator[Finding]:
    """One for each host's episode, whatever the number of its lines and programs.

    `odd` has lines of the log with their `sign` and its `kind`, what was `expected`, what `came`,
    a `summary` for the title, and whether that `is_alarming`. `judge` is what expected otherwise.
    """
    if odd.is_empty():
        return
    odd = odd.with_columns(pl.col("host", "program").fill_null(""), end="time")
    odd = in_episodes(odd, ["host"], detector.quiet_seconds)
    # Whoever can write to a log can name any number of hosts: the last episodes share a finding.
    is_low = ~pl.col("is_alarming").any().over("episode")
    rank = (pl.col("episode").cast(pl.Int64) + is_low * len(odd)).rank("dense")
    odd = odd.with_columns(episode=rank.clip(upper_bound=MOST_FINDINGS))
    for lines in odd.sort("time", maintain_order=True).partition_by("episode"):
        kinds = (
            lines.group_by("sign", "kind", maintain_order=True)
            .agg(
                pl.col("summary", "expected", "came").get(pl.col("is_alarming").arg_max()),
                pl.col("is_alarming").any(),
                count=pl.len(),
                lines=pl.struct(_PLACE).sort_by(~pl.col("is_alarming"), "time").head(_MOST_LINES),
            )
            .sort("is_alarming", descending=True, maintain_order=True)
        )
        yield _finding(detector, lines, kinds, judge)


def _finding(detector: Detector, lines: pl.DataFrame, kinds: pl.DataFrame, judge: str) -> Finding:
    departures = kinds.drop("kind").head(MOST_SAMPLES).to_dicts()
    lead, host = departures[0], lines["host"][0]
    sentences = [_sentence(each) for each in departures[:_MOST_TOLD]]
    if more := len(kinds) - len(sentences):
        sentences.append(f"And {count(more, 'more departure')}.")
    records = [RecordPointer.model_validate(each["lines"][0]) for each in departures[:_MOST_LINES]]
    for line in (line for each in departures for line in each["lines"]):
        line.update(time=line["time"].isoformat(), message=line["message"][:_MOST_KEPT])
    programs = [name for name in lines["program"].unique(maintain_order=True) if name]
    evidence = {
        "host": host or None,
        "programs": programs[:MOST_SAMPLES],
        "departures": departures,
        "departure_count": len(kinds),
    }
    start, end = lines["time"][0], lines["time"][-1]
    sources = lines["host"].zip_with(lines["host"] != "", lines["file"]).unique(maintain_order=True)
    named = sources.head(MOST_PARTIES).to_list()
    episode = Episode((host,), start, end, named, [], len(sources), 0, records, evidence)
    place = host[:60] if len(sources) == 1 or not host else count(len(sources), "host")
    who = " on ".join(filter(None, [lead["lines"][0]["program"][:60], place])) or "A program"
    return detector.finding(
        episode,
        f"{who} logged {lead['summary']}",
        f"{' '.join(sentences)} This goes by {judge}.",
        Severity.MEDIUM if lead["is_alarming"] else Severity.LOW,
        id=stable_id(detector.id, judge, host, start.isoformat()),
    )


def _sentence(departure: dict[str, Any]) -> str:
    expected, came = departure["expected"], departure["came"]
    told = f"Expected {expected}, but got {came}" if expected else f"Got {came}"
    return f"{told}, in the line {quoted(departure['lines'][0]['message'])}."
