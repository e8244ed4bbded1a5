"""Reads captures on two cores: one decodes the next chunk while the other meters the last."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from vedette.events.feature_sets import FeatureSet
from vedette.events.store import Sink
from vedette.phrases import count
from vedette.readers.capture.capture_file import CaptureFile
from vedette.readers.capture.cic_meter import CicMeter
from vedette.readers.capture.decoder import Batch, Decoder, Pending
from vedette.readers.capture.exports import Exports
from vedette.readers.capture.meter import Meter
from vedette.readers.capture.tap import Inspector
from vedette.readers.opened import Opened
from vedette.settings import Settings

_BUFFERS = 4
_NOTABLY_CUT = 0.1


def read_captures(
    files: Iterable[tuple[int, Callable[[], Opened]]],
    sink: Sink,
    settings: Settings,
    flows_only: bool,
    features: FeatureSet,
    exports: Exports | None = None,
    inspector: Inspector | None = None,
) -> list[str]:
    """Read files, given in order with their first packets' times, as one. Return notes on it."""
    decoder = Decoder(settings.chunk_bytes, _BUFFERS)
    meter = (
        CicMeter(sink, settings.max_flows)
        if features == FeatureSet.CIC
        else Meter(sink, settings.max_flows, inspector, flows_only)
    )

    def start(open_file: Callable[[], Opened]) -> CaptureFile:
        opened = open_file()
        number = meter.add_file(opened.name)
        if exports:
            exports.add_file(number, opened.name)
        return CaptureFile(opened.fill, number, opened.tally)

    def batches() -> Iterator[Batch]:
        yield from decoder.batches(Pending(starts, partial(start, file)) for starts, file in files)
        yield decoder.remainder()

    metering: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1, "meter") as worker:
        for batch in batches():
            metering.append(worker.submit(meter.feed, batch))
            if exports:
                exports.add(batch)
            if len(metering) == _BUFFERS:
                metering.popleft().result()
        for fed in metering:
            fed.result()
    meter.close()
    return list(meter.notes() if isinstance(meter, CicMeter) else _notes(decoder, meter))


def _notes(decoder: Decoder, meter: Meter) -> Iterator[str]:
    if meter.ended_early:
        yield (
            f"The flow table was full, so {count(meter.ended_early, 'quiet flow')} ended early."
            " No packet was lost; max_flows sets the table's size."
        )
    if meter.dropped_messages:
        dropped = count(meter.dropped_messages, "unfinished message")
        yield f"Too many were waiting at once, so {dropped} went unread. Their flows are counted."
    if decoder.cut_packets > _NOTABLY_CUT * decoder.packets:
        yield (
            f"{decoder.cut_packets / decoder.packets:.0%} of the packets were captured only in"
            " part, so names and logins may be missing."
        )
