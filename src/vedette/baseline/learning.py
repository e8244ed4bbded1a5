"""Learns a baseline from evidence, and sets its threshold by a budget of false alarms."""

from collections.abc import Collection, Sequence

import polars as pl

from vedette.baseline import accounts, limits
from vedette.baseline.activity import WINDOW, Activity, hour, window
from vedette.baseline.log_profile import learn_logs
from vedette.baseline.measures import MEASURES
from vedette.baseline.profile import SCHEMAS, SITE, Baseline
from vedette.errors import InputError
from vedette.events.domains import registered
from vedette.events.names import names_used
from vedette.events.site import Site
from vedette.events.tables import TIME, Table
from vedette.results import Finding

_FALSE_ALARMS_A_DAY = 1
_LEAST_ALLOWED = 2  # or one odd hour in a short history would set the threshold


def learn(site: Site, habits: Collection[str], attacks: Sequence[Finding]) -> Baseline:
    """What passed between the parties of `attacks`, while those lasted, is not learned."""
    activity = Activity(site)
    hosts = activity.hours().sort("host")
    logs = learn_logs(site.events[Table.LOG])
    logins, usage = accounts.learned(site, attacks)
    if hosts.is_empty() and logins.is_empty() and usage.is_empty() and not logs:
        raise InputError(
            "there is nothing to learn: no host of the site acts in this evidence. --home-net names"
            " its networks; access logs alone need no baseline"
        )
    spoiled = _spoiled(attacks)
    for view, rows in activity.views.items():
        is_by_party = ("peer", "host") if view == "in" else ("host", "peer")
        activity.views[view] = rows.join(
            spoiled, left_on=[is_by_party[0], "window"], right_on=["actor", "window"], how="anti"
        )
    # Each hour is judged as if it alone were unseen, which shows how much novelty is ordinary.
    activity.mark(_is_of_one_hour)
    measures = [each for each in MEASURES.values() if len(activity.views[each.view])]
    values = activity.measured(MEASURES.values())
    facts = pl.concat(each.drop("window") for each in activity.facts().values()).drop_nulls()
    times = pl.concat(rows.select("time") for rows in site.events.values())
    start, end = times.select(pl.min("time"), end=pl.max("time")).collect().row(0)
    ceilings = values.group_by("host", "measure").agg(usual=pl.max("value"))
    known = pl.concat([facts, _of_site("domain", _domains(site)), _of_site("habit", habits)])
    return Baseline(
        start=start,
        end=end,
        measures=[each.name for each in measures],
        threshold=_threshold(
            values.join(hosts.filter(pl.col("hours") >= limits.LEAST_HOURS), "host", "semi"),
            max(hosts["hours"], default=0),
        ),
        hosts=hosts.select("host", "hours").cast(SCHEMAS["hosts"]),
        ceilings=pl.concat([ceilings, usage]).sort("host", "measure"),
        known=pl.concat([known, logins]).unique().sort(pl.all()),
        logs=logs,
    )


def _is_of_one_hour(facts: pl.DataFrame) -> pl.Series:
    return facts.select(hour().n_unique().over("host", "value") == 1).to_series()


def _threshold(values: pl.DataFrame, hours: int) -> float:
    """The score that the budget's number of host-hours exceed, each judged by the other hours."""
    held_out = limits.most_of_others(values.with_columns(hour=hour()), ["host", "measure"], "hour")
    scores = held_out.group_by("host", "hour").agg(score=limits.score().max())["score"]
    allowed = max(_LEAST_ALLOWED, hours * _FALSE_ALARMS_A_DAY // 24)
    beyond = scores.sort(descending=True).slice(allowed, 1)
    return max([1.0, *(round(score + 0.01, 2) for score in beyond)])


def _spoiled(attacks: Sequence[Finding]) -> pl.DataFrame:
    """Each `actor` of an attack with each `window` that it lasted."""
    spans = pl.DataFrame(
        [(each.sources, each.start, each.end) for each in attacks],
        {"actor": pl.List(pl.String), "time": TIME, "end": TIME},
        orient="row",
    )
    windows = pl.datetime_ranges(window(), "end", WINDOW, time_unit="ns")
    return spans.select("actor", window=windows).explode("actor").explode("window")


def _domains(site: Site) -> list[str]:
    names = names_used(site.events).select(pl.col("name").drop_nulls().unique()).collect()
    return registered(names["name"]).unique().to_list()


def _of_site(kind: str, values: Collection[str]) -> pl.DataFrame:
    rows = [(SITE, kind, value) for value in values]
    return pl.DataFrame(rows, SCHEMAS["known"], orient="row")
