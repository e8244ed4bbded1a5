from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from vedette.baseline import limits
from vedette.baseline.activity import WINDOW, Activity, rows_of
from vedette.baseline.grouping import NOISE, dbscan
from vedette.baseline.measures import MEASURES
from vedette.baseline.profile import Baseline
from vedette.detectors.detector import Context, Detector, threshold
from vedette.detectors.episodes import Episode, in_episodes, measured
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, listing, span
from vedette.results import Finding, Severity, stable_id

_FULL_DAY = 24
_MOST_TOLD = 3
_ALIKE_RADIUS, _ALIKE_LEAST = 0.5, 3


@dataclass(frozen=True)
class Anomaly(Detector):
    """In some ten minutes, a host goes far beyond [what is normal](baseline.md) for it.

    With a baseline, a departure is medium from the baseline's own threshold on. Without one, a host
    must outdo both its earlier hours and every other host, and that is low, unless there is a day
    of its past and it outdoes them by `margin` twice over.
    """

    id = "anomaly"
    kind = "anomaly"
    tactic = ""
    techniques = ()
    tables = (Table.FLOW, Table.DNS, Table.AUTH, Table.ARP)
    key = ("host",)
    quiet_seconds = 3600
    harmless = "New software, a new task, or a job so rare that the baseline never saw it."
    advice = "Ask the host's owner what changed. A baseline learned over that time will know it."

    margin: float = threshold(
        limits.MARGIN,
        "times the most seen before",
        "Traffic is heavy-tailed: a new record is common, one of three times the old is not.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        site, baseline = context.site, context.baseline
        if not baseline and not _has_comparisons(site):
            return
        activity = Activity(site)
        judged = self._by_baseline(activity, baseline) if baseline else self._by_evidence(activity)
        departures = judged.filter(pl.col("score") >= 1).with_columns(
            time="window", end=pl.col("window") + WINDOW
        )
        if departures.is_empty():
            return
        departures = in_episodes(departures, self.key, self.quiet_seconds)
        worst = departures.sort("episode", -pl.col("score"), "measure", "window").unique(
            ["episode", "measure"], keep="first", maintain_order=True
        )
        by_episode = worst.partition_by("episode")
        episodes = {
            each["number"]: each for each in self._episodes(departures, worst, activity, site)
        }
        episodes_in_order = [episodes[each["episode"][0]] for each in by_episode]
        groups = _groups(by_episode, episodes_in_order)
        for episode, measures, group in zip(episodes_in_order, by_episode, groups, strict=True):
            yield self._told(episode, measures, group)

    def _by_baseline(self, activity: Activity, baseline: Baseline) -> pl.DataFrame:
        """A host with too little history is held to the most that any host did."""
        activity.mark(baseline.is_new)
        values = activity.measured(MEASURES.values()).filter(
            pl.col("measure").is_in(baseline.measures)
        )
        hours, needs_past = pl.col("hours"), [m.name for m in MEASURES.values() if m.needs_past]
        is_learned = hours.fill_null(0) >= limits.LEAST_HOURS
        is_mature, score = (baseline.hosts["hours"] >= limits.LEAST_HOURS).any(), pl.col("score")
        anyone = baseline.ceilings.group_by("measure").agg(anyone=pl.max("usual"))
        return (
            values.join(baseline.hosts, "host", "left")
            .join(baseline.ceilings, ["host", "measure"], "left")
            .join(anyone, "measure", "left")
            .filter(is_learned | ~pl.col("measure").is_in(needs_past))
            .with_columns(usual=pl.when(is_learned).then("usual").otherwise("anyone").fill_null(0))
            .with_columns(score=limits.score(self.margin))
            .with_columns(
                is_alarming=(is_learned & (score >= baseline.threshold))
                | (is_mature & (score >= self.margin * baseline.threshold)),
                against=pl.when(is_learned)
                .then(pl.format("its {} h in the baseline", hours))
                .otherwise(pl.lit("the baseline's hosts")),
            )
        )

    def _by_evidence(self, activity: Activity) -> pl.DataFrame:
        values = activity.measured(each for each in MEASURES.values() if not each.needs_past)
        is_notable = (limits.score(0) >= 1).any().over("measure")
        values = values.with_columns(usual=0.0).filter(is_notable)
        past, peers = pl.col("past_hours"), pl.col("peers")
        score = limits.score(self.margin)
        return limits.within_evidence(values, activity.hours()).with_columns(
            score=score,
            is_alarming=(past >= _FULL_DAY)
            & (peers >= limits.LEAST_PEERS)
            & (score >= self.margin),
            against=pl.concat_str(
                pl.when(past > 0).then(pl.format("its {} h before", past)),
                pl.when(peers > 0).then(pl.format("the other hosts ({})", peers)),
                separator=" and ",
                ignore_nulls=True,
            ),
        )

    def _episodes(
        self, departures: pl.DataFrame, worst: pl.DataFrame, activity: Activity, site: Site
    ) -> Iterator[Episode]:
        """The events behind each episode's worst measure."""
        leading = departures.join(
            worst.unique("episode", keep="first"), ["episode", "measure"], "semi"
        )
        for (name,), windows in leading.partition_by("measure", as_dict=True).items():
            measure, place = MEASURES[name], ["host", "window"]
            parts = activity.views[measure.view].join(windows.select(*place, "episode"), place)
            least = measure.amount.max().over(place) if measure.is_peak else 1
            peers = parts.filter(measure.amount >= least).select(*place, "peer", "episode").unique()
            end = end_time() if measure.view.table == Table.FLOW else pl.col("time")
            rows = (
                rows_of(site, measure.view)
                .select("time", "src", "dst", "file", "offset", *place, "peer", end=end)
                .join(peers.lazy(), [*place, "peer"])
            )
            yield from measured(rows.collect(), self.key, number=pl.first("episode"))

    def _told(
        self, episode: Episode, measures: pl.DataFrame, group: tuple[str, int] | None
    ) -> Finding:
        departures = measures.select(
            "measure", "value", "usual", pl.col("score").round(1)
        ).to_dicts()
        deeds, comparisons = [], []
        for each in departures[:_MOST_TOLD]:
            measure = MEASURES[each["measure"]]
            deeds.append(measure.words.format(measure.shown(each["value"])))
            usual = f"at most {measure.shown(each['usual'])}" if each["usual"] else "none"
            comparisons.append(f"{deeds[-1]} (usually {usual})")
        reason = (
            f"Within {span(WINDOW.total_seconds())} it {listing(comparisons)},"
            f" going by {measures['against'][0]}."
        )
        episode.measures.clear()
        episode.measures.update(host=episode.key[0], departures=departures)
        if group:
            episode.measures["group"] = group[0]
            reason += f" {count(group[1] - 1, 'other departure')} look alike."
        return self.finding(
            episode,
            f"{episode.key[0]} {deeds[0]}, which is unusual for it",
            reason,
            Severity.MEDIUM if measures["is_alarming"].any() else Severity.LOW,
        )


def _has_comparisons(site: Site) -> bool:
    return len(site.hosts) > limits.LEAST_PEERS or (site.hosts["hours"] >= limits.LEAST_HOURS).any()


def _groups(
    by_episode: list[pl.DataFrame], episodes: list[Episode]
) -> list[tuple[str, int] | None]:
    """The id and size of each episode's group, which exceeds the same limits in like measure."""
    shapes = np.zeros((len(episodes), len(MEASURES)))
    column = {name: index for index, name in enumerate(MEASURES)}
    for shape, measures in zip(shapes, by_episode, strict=True):
        shape[[column[name] for name in measures["measure"]]] = np.log1p(
            measures["score"].to_numpy()
        )
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    labels = dbscan(shapes.round(1), _ALIKE_RADIUS, _ALIKE_LEAST)
    groups: dict[int, tuple[str, int] | None] = {NOISE: None}
    for label in set(labels.tolist()) - {NOISE}:
        members = [episodes[index] for index in np.flatnonzero(labels == label)]
        first = min((each.start.isoformat(), each.key) for each in members)
        groups[label] = stable_id("group", *first), len(members)
    return [groups[label] for label in labels.tolist()]
