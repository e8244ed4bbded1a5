"""What follows the time in a line of syslog: its host, program and message."""

import re
from collections.abc import Sequence

import polars as pl

from vedette.readers.text.stamps import CLASSIC, ISO

_PRIORITY = (  # auth.info, as BusyBox, OpenWrt and Solaris write it
    r"(?:auth|authpriv|cron|daemon|ftp|kern|local[0-7]|lpr|mail|news|syslog|user|uucp)"
    r"\.(?:emerg|alert|crit|err|error|warn|warning|notice|info|debug)"
)
_ZONE_NAME = r"(?:[A-Z]{2,4}T|MSK|[+-][0-9]{2})"  # from journalctl -o short-full
# mac-01 Google Chrome Helper[4711]: …
_SPACED = r"^(?<host>[^\s:\[]+) +(?<program>[^:\[]{1,60})\[(?<process>[0-9]+)\]: ?(?<message>.*)"
# web-01 sshd[4711]: Accepted …; small systems leave the host out
_CLASSIC = (
    rf"^(?:{_ZONE_NAME} )??(?:(?<host>[^\s:\[]+|[0-9a-f:]+[0-9a-f]) +)?(?:{_PRIORITY} +)?"
    r"(?<program>[^\s:\[]+)(?:\[(?<process>[0-9]+)\])?: ?(?<message>.*)"
)
# web-01 sshd 4711 - [origin ip="192.0.2.1"] Accepted …, as RFC 5424 has it
_STRUCTURED = (
    r"^(?<host>\S+) (?<program>\S+) (?<process>\S+) \S+"
    r' (?:-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?: \x{feff}?(?<message>.*))?$'
)
# Nearly every line is like this, and splitting one is ten times quicker than capturing groups.
_USUAL = r"^[^\s:\[]+ [^\s:\[]+(?:\[[0-9]+\])?: "
_STRUCTURED_START = r"^(?:[0-9]+ )?<[0-9]{1,3}>1 "
_TAGGED = re.compile(
    r"^(?:[^\s:]+:(?:[0-9]+:)?)??"  # grep's file name and line number
    r'(?:[0-9]+ )?"?(?:<[0-9]+>)?(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?'
    rf"(?:{CLASSIC.pattern}(?: [0-9]{{4}})?|{ISO.pattern}(?: {_ZONE_NAME})?) +"
    rf"(?:\S+ +(?:{_PRIORITY} +)?[^\s:\[]+(?:\[[0-9]+\])?|[^:\[]{{1,120}}\[[0-9]+\]): "
    rf"|{_STRUCTURED_START}"
)
_LEVELS = ("DEBUG", "INFO", "WARN", "WARNING", "ERROR")


def is_syslog(lines: Sequence[str]) -> bool:
    """An application's log may look the same, with a level where the host would be."""
    tagged = [found[0] for line in lines if (found := _TAGGED.match(line))]
    hosted = [head for head in tagged if not set(head.split()) & set(_LEVELS)]
    return len(hosted) > len([line for line in lines if line.strip()]) / 2


def with_tags(rows: pl.DataFrame) -> pl.DataFrame:
    """From the `line` and its `rest`. Lines with no tag keep all of that as their message."""
    rest, is_structured = pl.col("rest"), pl.col("line").str.contains(_STRUCTURED_START)
    is_usual, words = pl.col("is_usual"), pl.col("words").struct
    tag = words[1].str.strip_suffix(":").str.splitn("[", 2).struct
    split = pl.struct(
        host=words[0], program=tag[0], process=tag[1].str.strip_suffix("]"), message=words[2]
    )
    captured = pl.when(~is_usual & ~is_structured).then(rest).str.extract_groups(_CLASSIC)
    tags = pl.when(is_usual).then(split).otherwise(captured)
    if rows.select(is_structured.any()).item():
        tags = pl.when(is_structured).then(rest.str.extract_groups(_STRUCTURED)).otherwise(tags)
    program = pl.col("program")
    rows = (
        rows.lazy()
        .with_columns(is_usual=rest.str.contains(_USUAL), words=rest.str.splitn(" ", 3))
        .with_columns(tags=tags)
        .drop("is_usual", "words")
        .collect()
    )
    if (is_untagged := rows["tags"].struct["program"].is_null()).any():
        spaced = pl.when(is_untagged).then(rest).str.extract_groups(_SPACED)
        rows = rows.with_columns(tags=pl.when(is_untagged).then(spaced).otherwise("tags"))
    return _without_priorities(
        rows.lazy()
        .unnest("tags")
        .with_columns(
            pl.col("host", "program").replace("-", None),
            process=pl.col("process").cast(pl.UInt32, strict=False),
            message=pl.when(program.is_null())
            .then(rest)
            .otherwise(pl.col("message").fill_null("")),
        )
        .collect()
    )


def _without_priorities(rows: pl.DataFrame) -> pl.DataFrame:
    """OpenWrt has one in the host's place, and Solaris before the message."""
    hosts = rows["host"].unique()
    if len(false := hosts.filter(hosts.str.contains(f"^{_PRIORITY}$"))):
        rows = rows.with_columns(pl.col("host").replace(false.to_list(), None))
    if rows["message"].str.starts_with("[ID ").any():
        rows = rows.with_columns(pl.col("message").str.replace(rf"^\[ID [0-9]+ {_PRIORITY}\] ", ""))
    return rows


def with_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """A daemon writes a run of like messages as one line, which stands for all of them."""
    places = rows["message"].str.contains("message repeated ", literal=True).arg_true()
    if places.is_empty():
        return rows.with_columns(repeats=1)
    marked = rows["message"].gather(places)
    quoted = marked.str.extract_groups(r"^message repeated ([0-9]{1,9}) times: \[ ?(.*?) ?\]$")
    again = marked.str.extract(r"^(?:\S+ )?(?:-+ )?last message repeated ([0-9]{1,9}) time")
    times = quoted.struct[0].fill_null(again).cast(pl.UInt32).fill_null(1)
    rows = rows.with_columns(
        message=rows["message"].clone().scatter(places, quoted.struct[1].fill_null(marked)),
        repeats=pl.repeat(1, len(rows), dtype=pl.UInt32, eager=True).scatter(places, times),
    )
    if not again.count():
        return rows
    is_again = pl.int_range(pl.len(), dtype=pl.UInt32).is_in(
        places.filter(again.is_not_null()).implode()
    )
    said = pl.struct("host", "program", "process", "message")
    before = pl.when(~is_again).then(said).forward_fill()
    return rows.with_columns(pl.coalesce(before, said).struct.unnest())
