"""Picks facts out of the messages of known programs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from vedette.events.logins import NO_HOST
from vedette.readers.distinct import each_distinct


@dataclass(frozen=True)
class Saying:
    """Messages that hold `mark` and match `pattern`, whose groups and `facts` become columns."""

    mark: str
    pattern: str
    facts: dict[str, object] = field(default_factory=dict)


def by_program(log: pl.DataFrame) -> pl.DataFrame:
    """Rows of `log` with the `speaker`: their program, without its path or old PAM's suffix."""
    return log.drop("channel", "event_id", "fields").with_columns(
        host=pl.col("host").str.to_lowercase().fill_null(NO_HOST),
        speaker=each_distinct(log["program"], _speaker),
    )


def _speaker(program: str) -> str:
    name = program.partition("(")[0].rpartition("/")[2].lower()
    return "sshd" if name in ("sshd-session", "sshd-auth") else name


def heard(rows: pl.DataFrame, sayings: Iterable[Saying]) -> Iterator[pl.DataFrame]:
    """Looking for a mark is many times quicker than capturing groups, so that comes first."""
    if rows.is_empty():
        return
    message = pl.col("message")
    plans = [
        rows.lazy()
        .filter(message.str.contains(each.mark, literal=True))
        .with_columns(found=message.str.extract_groups(f"^(?<is_said>){each.pattern}"))
        .unnest("found")
        .drop_nulls("is_said")
        .drop("message", "is_said", "program")
        .with_columns(pl.lit(value).alias(name) for name, value in each.facts.items())
        for each in sayings
    ]
    yield from (found for found in pl.collect_all(plans) if len(found))
