from dataclasses import dataclass

import polars as pl

from vedette.detectors.episodes import commonest
from vedette.detectors.sensor_alert import SensorAlert
from vedette.events.site import Site
from vedette.events.tables import Table
from vedette.phrases import listing


@dataclass(frozen=True)
class SuricataRule(SensorAlert):
    """Matches of the Suricata and Snort rules given with `--rules`.

    They are merged and ranked as `sensor-alert` does with a sensor's own.
    """

    id = "suricata-rule"
    tables = (Table.MATCH,)
    whose = "Rule"
    advice = "Read the rule and its references, and look at the packet or line that matched."

    def more_measures(self) -> dict[str, pl.Expr]:
        return {
            "names": commonest(pl.col("name")),
            "rule_file": pl.max("rule_file"),
            "references": pl.col("references").first(),
        }


def notes(site: Site) -> list[str]:
    """Rules run before the evidence can show which public addresses are the site's."""
    if site.public_hosts.is_empty():
        return []
    hosts = listing(site.public_hosts.sort().head(3).to_list(), total=len(site.public_hosts))
    return [f"Rules took {hosts} to be outside $HOME_NET. If that is wrong, give --home-net."]
