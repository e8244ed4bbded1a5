"""What speaks for and against taking a regular channel for a beacon."""

from collections.abc import Iterator
from datetime import timedelta

from vedette.detectors.destinations import Destination, Sign
from vedette.detectors.episodes import Episode

_RAPID_SECONDS, _BRISK_SECONDS = 30, 150
_FEW, _MANY, _HUNDREDS = 20, 60, 100  # check-ins
_LEAST_SECONDS = 180  # a device that is being set up polls fast, and then stops
_KEEP_ALIVE_BYTES = 100
_MONITORED = 5


def signs_of_beacon(
    episode: Episode, destination: Destination, polled_alike: int
) -> Iterator[Sign]:
    has = episode.measures.get
    gap, times = episode["seconds_apart"], episode["check_ins"]
    is_named = destination.name is not None and not destination.is_inside
    new_after, is_long = timedelta(seconds=max(3600, 5 * gap)), gap * times >= _LEAST_SECONDS
    timing = []
    if gap < _RAPID_SECONDS and times >= _HUNDREDS and is_long:
        timing.append(Sign(2, "far faster than update checks"))
    elif gap <= _BRISK_SECONDS and times >= _FEW and not is_named:
        timing.append(Sign(1 + (times >= _MANY and is_long), "faster than most update checks"))
    if has("share_failed", 0) >= 0.5:
        timing.append(Sign(1, f"it goes on though {episode['share_failed']:.0%} fail"))
    elif has("is_jittered"):
        timing.append(Sign(1, "the sleep is randomised"))
    if not timing and not destination.is_new(new_after):
        timing.append(Sign(-1, "a plain timer that was running all along, as in a device"))
    yield from timing
    if has("poses_as_browser"):
        yield Sign(1, "it claims to be a browser but comes from no page")
    elif destination.is_inside:
        yield Sign(-2, "polling within the site is what monitors do")
    yield from destination.signs(new_after)
    if has("is_held"):
        is_tiny = max(episode["bytes_sent"], episode["bytes_received"]) < _KEEP_ALIVE_BYTES
        yield Sign(-1 - is_named - is_tiny, "it may be keeping a connection alive")
    elif has("is_referred") or has("is_left_open"):
        yield Sign(-1, "it behaves as a page left open in a browser does")
    if polled_alike >= _MONITORED and destination.is_inside:
        yield Sign(-1, f"the source polls {polled_alike:,} hosts in this way")
