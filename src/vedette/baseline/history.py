"""Which hosts have too little history to be judged, so that silence is not taken for health."""

import polars as pl

from vedette.baseline import accounts
from vedette.baseline.limits import LEAST_HOURS
from vedette.baseline.profile import Baseline
from vedette.events.site import Site
from vedette.results import StillLearning

_MOST_HOSTS = 100


def still_learning(site: Site, baseline: Baseline | None) -> StillLearning | None:
    if baseline:
        learned = baseline.hosts.filter(pl.col("hours") >= LEAST_HOURS)
        hosts = site.hosts.join(learned, "host", "anti")
        reason = f"the baseline holds under {LEAST_HOURS} h of"
    else:
        hosts = site.hosts.filter(pl.col("hours") < LEAST_HOURS)
        reason = f"there is no baseline, and the evidence holds under {LEAST_HOURS} h of"
    young = accounts.young(site.events, baseline)
    if hosts.is_empty() and not young:
        return None
    return StillLearning(
        hosts=hosts["host"].sort().head(_MOST_HOSTS).to_list(),
        host_count=len(hosts),
        reason=f"{reason} {'it' if len(hosts) == 1 else 'each'}",
        accounts=young[:_MOST_HOSTS],
        account_count=len(young),
    )
