"""Parses a file's blocks two at a time, with the same result as one after the other."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table
from vedette.readers.tally import Tally

_AT_ONCE = 2  # much of parsing a block runs on one core, and each holds memory

Job = Callable[[Sink, Tally], None]
_Outcome = tuple[list[tuple[Table, pl.DataFrame]], Tally]


def run_in_order(jobs: Iterable[Job], sink: Sink, tally: Tally) -> None:
    waiting: deque[Future[_Outcome]] = deque()

    def hand_over() -> None:
        parts, own = waiting.popleft().result()
        tally.add(own)
        for table, rows in parts:
            sink(table, rows)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for job in jobs:
                waiting.append(pool.submit(_done, job))
                if len(waiting) > _AT_ONCE:
                    hand_over()
        except Exception:  # a file that breaks off keeps what came before
            while waiting:
                hand_over()
            raise
        while waiting:
            hand_over()


def _done(job: Job) -> _Outcome:
    parts: list[tuple[Table, pl.DataFrame]] = []
    job(lambda table, rows: parts.append((table, rows)), tally := Tally())
    return parts, tally
