from dataclasses import dataclass

import polars as pl

from vedette.detectors.episodes import commonest
from vedette.detectors.sensor_alert import SensorAlert
from vedette.events.tables import Table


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
