"""What speaks for and against taking a regular channel for a beacon."""

from collections.abc import Iterator
from datetime import timedelta

from vedette.detectors.destinations import Destination, Sign
from vedette.detectors.episodes import Episode
from vedette.detectors.well_known import POLLED_PORTS

_RAPID_SECONDS, _BRISK_SECONDS = 30, 150
_FEW, _MANY, _HUNDREDS = 20, 60, 100  # check-ins
_LEAST_SECONDS = 180  # a device that is being set up polls fast, and then stops
_KEEP_ALIVE_BYTES = 100
_MONITORED = 5


def signs_of_beacon(episode: Episode, destination: Destination, polled_alike: int) -> list[Sign]:
    new_after = timedelta(seconds=max(3600, 5 * episode["seconds_apart"]))
    return [
        *_of_timing(episode, destination, destination.is_new(new_after)),
        *destination.signs(new_after),
        *_of_manner(episode, destination, polled_alike),
    ]


def _of_timing(episode: Episode, destination: Destination, is_new: bool) -> Iterator[Sign]:
    has, gap, times = episode.measures.get, episode["seconds_apart"], episode["check_ins"]
    is_named = destination.name is not None and not destination.is_inside
    is_long, pace, oddity = gap * times >= _LEAST_SECONDS, None, None
    if gap < _RAPID_SECONDS and times >= _HUNDREDS and is_long:
        pace = Sign(2, "far faster than update checks")
    elif gap <= _BRISK_SECONDS and times >= (_HUNDREDS if is_named else _FEW):
        pace = Sign(
            1 + (times >= _MANY and is_long and not is_named), "faster than most update checks"
        )
    if has("share_failed", 0) >= 0.5:
        oddity = Sign(1, f"it goes on though {episode['share_failed']:.0%} fail")
    elif has("is_jittered"):
        oddity = Sign(1, "the sleep is randomised")
    yield from filter(None, (pace, oddity))
    if is_new:
        return
    is_retrying = destination.is_looked_up and has("share_failed", 0) >= 0.5
    if not pace and (not oddity or is_retrying):
        yield Sign(-1, "a slow timer that was running all along")
    elif destination.source_is_device and (is_named or destination.port in POLLED_PORTS):
        yield Sign(-1, "the source talks to little else, like a device")


def _of_manner(episode: Episode, destination: Destination, polled_alike: int) -> Iterator[Sign]:
    has = episode.measures.get
    if has("poses_as_browser"):
        yield Sign(1, "it claims to be a browser but comes from no page")
    if destination.is_inside and destination.name:
        yield Sign(-4, "it is one of the site's named servers")
    elif destination.is_inside and not has("poses_as_browser"):
        yield Sign(-2, "polling within the site is what monitors do")
    if polled_alike >= _MONITORED and destination.is_inside:
        yield Sign(-1, f"the source polls {polled_alike:,} hosts in this way")
    if destination.port in POLLED_PORTS:
        yield Sign(-1, "mail and messaging are polled by design")
    if has("is_held"):
        is_tiny = max(episode["bytes_sent"], episode["bytes_received"]) < _KEEP_ALIVE_BYTES
        is_plain = destination.name is not None and not has("is_jittered")
        yield Sign(-1 - is_plain - 2 * is_tiny, "it may be keeping a connection alive")
    elif has("is_referred") or has("is_left_open"):
        yield Sign(
            -1 - bool(destination.is_looked_up), "it behaves as a page left open in a browser does"
        )
