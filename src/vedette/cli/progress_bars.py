"""Progress on standard error: bars on a terminal once work takes a while, and notes anywhere."""

import threading
from typing import Self

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from vedette.progress import Progress

_SHOWN_AFTER_SECONDS = 0.7


class ProgressBars(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bars.add_task("Looking through the files", total=None)
        self._delay = threading.Timer(_SHOWN_AFTER_SECONDS, self._bars.start)

    def __enter__(self) -> Self:
        self._delay.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._delay.cancel()
        self._delay.join()
        if self._bars.live.is_started:
            self._bars.stop()

    def stage(self, description: str, total: int) -> None:
        self._bars.remove_task(self._task)
        self._task = self._bars.add_task(description, total=total or None)

    def advance(self, units: int) -> None:
        self._bars.advance(self._task, units)

    def note(self, message: str) -> None:
        self._console.print(Text(message), soft_wrap=True)
