from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from vedette.detectors import check_ins, rhythm
from vedette.detectors.destinations import Destination, Sign, destinations, in_words, points
from vedette.detectors.detector import COMMAND_AND_CONTROL, Context, Detector, threshold
from vedette.detectors.episodes import Episode, in_episodes, measured
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, size, span
from vedette.results import Finding, Severity

_RAPID_SECONDS, _BRISK_SECONDS = 30, 150
_FEW, _MANY, _HUNDREDS = 20, 60, 100  # check-ins
_LEAST_SECONDS = 180  # a device that is being set up polls fast, and then stops
_KEEP_ALIVE_BYTES = 100
_MOST_SPREAD = 0.45  # of logarithms: that of a sleep of 1 to 5 s; random arrivals have 1.28
_FEW_PATHS = 10
_MONITORED = 5


@dataclass(frozen=True)
class Beacon(Detector):
    """A host calls one destination on a timer: by new connections, refused attempts or HTTP
    requests, or in bursts inside one long connection. Jitter and missed check-ins are allowed for.

    Much harmless software does so too, so each channel is [weighed](#weighing-a-destination). It
    gains a point for a randomised sleep, for attempts that keep failing, and for a browser's name
    with no page behind it; and up to two for a long run at a pace that update checks never have.
    It loses points as a plain timer that was always there, as a keep-alive or an open page, inside
    the site, and from a source that polls many hosts alike.
    One point is low. A channel is reported once, whatever names and addresses it has.
    """

    id = "beacon"
    kind = "beacon"
    tactic = COMMAND_AND_CONTROL
    techniques = ("T1071",)
    tables = (Table.FLOW, Table.HTTP, Table.TLS, Table.DNS)
    key = check_ins.KEY
    habit = ("target",)
    quiet_seconds = 2 * 86_400
    harmless = "An agent or device that polls its maker, or retries a server that is gone."
    advice = "Find the program on the source that makes these calls, and block the destination."

    check_ins: float = threshold(10, "check-ins", "Fewer gaps can look regular by chance.")
    on_beat: float = threshold(
        0.6,
        "share of gaps on the beat",
        "Random arrivals give under half, a sleep varied by 90% just this. Short runs need more.",
    )
    points: float = threshold(2, "points for medium", "Harmless software often shows one sign.")

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        episodes = [*self._repeated(events), *self._within_connections(events)]
        if not episodes:
            return
        is_ours = context.site.is_ours(pl.Series([episode.sources[0] for episode in episodes]))
        episodes = [episode for episode, ours in zip(episodes, is_ours, strict=True) if ours]
        polled: dict[tuple[str, int], set[str]] = defaultdict(set)
        for episode in episodes:
            polled[episode.sources[0], episode["port"]].add(episode.targets[0])
        weighed = [
            (episode, to, [*_signs(episode, to, len(polled[episode.sources[0], episode["port"]]))])
            for episode, to in zip(episodes, destinations(episodes, events, context), strict=True)
        ]
        # The view that knows most of a channel speaks for it; requests come first.
        weighed.sort(key=lambda each: (each[0]["unit"] != "request", -points(each[2])))
        told: dict[tuple[str, str], list[Episode]] = defaultdict(list)
        for episode, destination, signs in weighed:
            aliases = [
                (episode.sources[0], each) for each in {*destination.targets, *episode.targets}
            ]
            if episode.measures.get("is_proxied"):
                earlier = told[episode.sources[0], destination.label]
            else:
                earlier = [
                    other
                    for alias in aliases
                    for other in told[alias]
                    if not (other["name"] and episode["name"] and other["is_quiet"])
                ]
            if any(each.start <= episode.end and episode.start <= each.end for each in earlier):
                continue
            episode.measures["is_quiet"] = points(signs) < self.points
            for alias in aliases:
                told[alias].append(episode)
            if points(signs) > 0:
                yield self._told(episode, destination, signs)

    def _repeated(self, events: Events) -> Iterator[Episode]:
        gap, is_failed = pl.col("gap"), pl.col("is_failed")
        for unit, rows in check_ins.channels(events, self.check_ins):
            if rows.is_empty():
                continue
            rows = in_episodes(rows, self.key, self.quiet_seconds)
            lasts = (pl.col("end") - pl.col("time")).dt.total_milliseconds() / 1000
            yield from measured(
                rhythm.rhythmic(rows, self.check_ins, self.on_beat),
                self.key,
                unit=pl.lit(unit),
                name=pl.col("name").first(),
                port=pl.col("port").first(),
                protocol=pl.col("protocol").min(),
                check_ins=rhythm.check_ins(),
                seconds_apart=gap.median().round(2),
                share_on_beat=pl.col("is_on_beat").mean().round(2),
                is_jittered=rhythm.is_jittered(),
                bytes_sent=pl.col("sent").median(),
                bytes_received=pl.col("received").median(),
                share_failed=is_failed.mean().round(2),
                is_held=pl.col("is_held").mean() > 0.5,
                is_left_open=lasts.filter(~is_failed).median().fill_null(0)
                > gap.median().clip(120) / 2,
                is_proxied=pl.col("is_proxied").all(),
                is_referred=pl.col("is_referred").mean() > 0.5,
                poses_as_browser=pl.col("claims_browser").all()
                & ~pl.col("is_referred").any()
                & (pl.col("path").n_unique() <= _FEW_PATHS),
            )

    def _within_connections(self, events: Events) -> Iterator[Episode]:
        bursts = pl.col("bursts")
        rows = (
            check_ins.conversations(events)
            .filter(bursts >= 2 * self.check_ins, pl.col("burst_spread") <= _MOST_SPREAD)
            .filter(pl.col("protocol") == "tcp", pl.col("dst_bytes") / bursts <= rhythm.MOST_BYTES)
            .with_columns(channel="dst", port="dst_port", end=end_time())
            .collect()
        )
        yield from measured(
            in_episodes(rows, self.key, self.quiet_seconds),
            self.key,
            unit=pl.lit("burst"),
            name=pl.lit(None),
            port=pl.col("port").first(),
            protocol=pl.col("protocol").first(),
            check_ins=bursts.sum(),
            seconds_apart=pl.col("burst_gap").cast(pl.Float64).median().round(2),
            is_jittered=pl.col("burst_spread").is_between(0.05, _MOST_SPREAD).all()
            & (pl.col("burst_gap").median() >= 10),
            bytes_sent=(pl.sum("src_bytes") / bursts.sum()).round(),
            bytes_received=(pl.sum("dst_bytes") / bursts.sum()).round(),
            is_held=pl.lit(True),
        )

    def _told(self, episode: Episode, destination: Destination, signs: list[Sign]) -> Finding:
        is_alarming = not episode.measures.pop("is_quiet")
        unit, failed = episode["unit"], episode.measures.get("share_failed", 0)
        made = count(episode["check_ins"], "attempt" if failed >= 0.5 else unit)
        reason = f"Made {made}{' in one connection' * (unit == 'burst')}"
        reason += f" to {episode['port']}/{episode['protocol']} in {episode.length}"
        reason += f", about {span(max(episode['seconds_apart'], 1))} apart"
        if unit != "request" and episode["bytes_sent"]:
            reason += f", sending about {size(episode['bytes_sent'])} each"
        episode.measures.update(name=destination.name, points=points(signs))
        return self.finding(
            episode,
            f"{episode.who} {'beacons to' if is_alarming else 'polls'} {destination.label}",
            f"{reason}. {in_words(signs)}",
            Severity.MEDIUM if is_alarming else Severity.LOW,
            targets=destination.targets,
        )


def _signs(episode: Episode, destination: Destination, polled_alike: int) -> Iterator[Sign]:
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
