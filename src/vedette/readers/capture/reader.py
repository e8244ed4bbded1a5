"""Reads captures on two cores: one decodes the next chunk while the other meters the last."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self

from vedette.events.store import Sink
from vedette.progress import Progress
from vedette.readers.capture.decoder import Batch, Decoder
from vedette.readers.capture.kernels.jit import announcing_compilation
from vedette.readers.capture.meter import Meter
from vedette.readers.content import Content
from vedette.readers.tally import Tally
from vedette.settings import Settings

_BUFFERS = 4


class CaptureReader:
    """Captures that are read one after another count as one: flows run on across them."""

    def __init__(
        self, sink: Sink, settings: Settings, progress: Progress, flows_only: bool
    ) -> None:
        self._decoder = Decoder(settings.chunk_bytes, _BUFFERS)
        self._meter = Meter(sink, settings.max_flows, flows_only=flows_only)
        self._progress = progress
        self._worker = ThreadPoolExecutor(1, "meter")
        self._metering: deque[Future[None]] = deque()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(announcing_compilation(self._progress.note))
        self._cleanup.callback(self._worker.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        del self._decoder, self._meter  # their memory is the detectors' now

    def first_time(self, head: bytes) -> int:
        return self._decoder.first_time(head)

    def read(self, name: str, content: Content) -> Tally:
        tally = Tally()
        for batch in self._decoder.batches(content.fill, self._meter.add_file(name), tally):
            self._submit(batch, _BUFFERS - 1)
        return tally

    def finish(self) -> int:
        """End all flows. Return how many had ended early because the table was full."""
        self._submit(self._decoder.remainder(), 0)
        self._meter.close()
        return self._meter.ended_early

    def _submit(self, batch: Batch, most_waiting: int) -> None:
        self._metering.append(self._worker.submit(self._meter.feed, batch))
        while len(self._metering) > most_waiting:
            self._metering.popleft().result()
