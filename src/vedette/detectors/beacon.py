from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import polars as pl

from vedette.baseline.measures import ADMIN_PORTS
from vedette.detectors import check_ins, rhythm
from vedette.detectors.beacon_signs import signs_of_beacon
from vedette.detectors.destinations import Destination, Sign, destinations, in_words, points
from vedette.detectors.detector import COMMAND_AND_CONTROL, Context, Detector, threshold
from vedette.detectors.episodes import MOST_PARTIES, Episode, in_episodes, measured
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, size, span
from vedette.results import Finding, Severity, overlap

_MOST_SPREAD = 0.45  # of logarithms: that of a sleep of 1 to 5 s; random arrivals have 1.28
_FEW_PATHS = 10
_SEES_MORE = 1.5
_GUESSING_SECONDS = 10


@dataclass(frozen=True)
class Beacon(Detector):
    """A host calls one destination on a timer: by new connections, refused attempts or HTTP
    requests, or in bursts inside one long connection. Jitter and missed check-ins are allowed for.

    Much harmless software does so too, so each channel is [weighed](#weighing-a-destination). It
    gains a point for a randomised sleep, for attempts that keep failing, and for a browser's name
    with no page behind it; and up to two for a long run at a pace that update checks never have.
    It loses points as a slow timer or a device's polling that was always there, as a keep-alive or
    an open page, at a port for mail or messaging, inside the site, and from a source that polls
    many hosts alike. One point is low. A channel is reported once, whatever names and addresses it
    has. SSH, FTP, DNS, NTP and the like are left out, and so are login ports inside the site.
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
        episodes = _best_views([*self._repeated(events), *self._within_connections(events)])
        if not episodes:
            return
        is_ours = context.site.is_ours(pl.Series([episode.sources[0] for episode in episodes]))
        episodes = list(compress(episodes, is_ours))
        polled = Counter((episode.sources[0], episode["port"]) for episode in episodes)
        suspects = []
        for episode, to in zip(episodes, destinations(episodes, events, context), strict=True):
            signs = signs_of_beacon(episode, to, polled[episode.sources[0], episode["port"]])
            if points(signs) > 0 and not _is_logging_in(episode, to):
                suspects.append(
                    (-points(signs), -episode["check_ins"], self._told(episode, to, signs))
                )
        yield from _once_each(each[2] for each in sorted(suspects, key=lambda each: each[:2]))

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
            & (pl.col("burst_gap").median() >= 3),
            bytes_sent=(pl.sum("src_bytes") / bursts.sum()).round(),
            bytes_received=(pl.sum("dst_bytes") / bursts.sum()).round(),
            is_held=pl.lit(True),
        )

    def _told(self, episode: Episode, destination: Destination, signs: list[Sign]) -> Finding:
        is_alarming = points(signs) >= self.points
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


def _is_logging_in(episode: Episode, destination: Destination) -> bool:
    """Windows' own traffic, or guessing, which other detectors judge."""
    is_rushed = episode["seconds_apart"] < _GUESSING_SECONDS
    return episode["port"] in ADMIN_PORTS and (destination.is_inside or is_rushed)


def _best_views(episodes: list[Episode]) -> list[Episode]:
    """A channel may show as requests, as handshakes and as flows, which come in that order.

    The first view knows most. A later one counts if it sees more, as when names take turns.
    """
    seen: dict[tuple[object, ...], list[Episode]] = defaultdict(list)
    best = []
    for episode in episodes:
        places = [(episode.sources[0], each, episode["port"]) for each in episode.targets]
        if not any(
            (episode["name"] is None or other["name"] == episode["name"])
            and overlap(episode, other)
            and episode["check_ins"] < _SEES_MORE * other["check_ins"]
            for place in places
            for other in seen[place]
        ):
            best.append(episode)
            for place in places:
                seen[place].append(episode)
    return best


def _once_each(findings: Iterable[Finding]) -> list[Finding]:
    """A finding that shares a name or an address with an earlier one adds only its aliases."""
    told: dict[tuple[str, str], Finding] = {}
    kept = []
    for finding in findings:
        aliases = [(finding.sources[0], target) for target in finding.targets]
        earlier = (told[alias] for alias in aliases if alias in told)
        first = next((each for each in earlier if overlap(each, finding)), finding)
        if first is finding:
            kept.append(finding)
        first.targets[:] = list(dict.fromkeys(first.targets + finding.targets))[:MOST_PARTIES]
        told |= dict.fromkeys(aliases, first)
    return kept
