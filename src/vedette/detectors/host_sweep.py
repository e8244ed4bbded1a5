from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import DISCOVERY, Context, Detector, threshold
from vedette.detectors.episodes import commonest, in_episodes, measured, of_busy, where
from vedette.detectors.probes import attempts, by_vantage, is_service
from vedette.events.addresses import subnet
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding

_SERVICE = ["src", "protocol", "port"]
_BENEFIT_OF_DOUBT = 10  # for UDP that may be a program looking for its peers
_ROUNDS = 10  # of asking the same hosts, which no scanner needs


@dataclass(frozen=True)
class HostSweep(Detector):
    """One source pings many addresses, or tries one port on them, and many are not there.

    Outside addresses that DNS gave out were not guessed, so they do not count. Nor do hosts that
    are asked over and over, as by a monitor.
    """

    id = "host-sweep"
    kind = "scan"
    tactic = DISCOVERY
    techniques = ("T1018", "T1595.001")
    tables = (Table.FLOW, Table.DNS)
    key = ("src",)
    quiet_seconds = 7200
    harmless = "Inventory tools, and printer or camera set-up programs that search the subnet."
    advice = "Find the program on the source that did this; worms spread in this way."

    neighbours: float = threshold(
        15, "addresses in one subnet", "A service's pool of servers in one subnet is rarely larger."
    )
    neighbours_missing: float = threshold(
        0.33,
        "share that did not answer (or twice `neighbours`)",
        "A monitor knows its hosts; a scanner guesses.",
    )
    strangers: float = threshold(
        100, "addresses anywhere", "More than the built-in list of servers of any ordinary program."
    )
    strangers_missing: float = threshold(
        0.8, "share that did not answer", "Even in peer-to-peer, more than a fifth of peers answer."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        dst, port, is_answered = pl.col("dst"), pl.col("port"), pl.col("is_answered")
        least = min(self.neighbours, self.strangers)
        tried = attempts(events)
        busy = of_busy(tried.filter("is_probe"), _SERVICE, pl.len() >= least)
        services = (
            busy.group_by(_SERVICE).agg(hosts=dst.n_unique()).filter(pl.col("hosts") >= least)
        )
        if services.is_empty():
            return
        rows = tried.join(services.lazy(), on=_SERVICE, how="semi", nulls_equal=True).collect()
        targets = rows.select(dst.unique())
        answers = events[Table.DNS].select(dst=pl.col("answers").explode())
        outside = targets.filter(~context.is_home(targets["dst"])).lazy()
        looked_up = answers.join(outside, on="dst", how="semi").unique().collect()
        rows = rows.join(looked_up, on="dst", how="anti").with_columns(subnet=subnet(dst))

        probed = dst.filter("is_probe").n_unique()
        absent = dst.n_unique() - dst.filter(is_answered).n_unique()
        missing = absent / dst.n_unique()
        is_polling = (pl.len() >= _ROUNDS * dst.n_unique()) & (absent < self.strangers)
        # Games and calls ping whole racks of relays, on high UDP ports and with a payload.
        pointed = dst.filter("is_probe", pl.col("is_plain") | is_service(port)).n_unique()
        nearby = where(
            in_episodes(rows, [*_SERVICE, "subnet"], self.quiet_seconds, pl.len() >= least),
            (pointed >= self.neighbours)
            & ((missing >= self.neighbours_missing) | (absent >= 2 * self.neighbours))
            & ~is_polling,
        )
        # Worms try a few ports, each on other hosts, so a source's failing services add up.
        failing = where(
            in_episodes(rows, _SERVICE, self.quiet_seconds),
            (probed >= least) & (missing >= self.strangers_missing) & ~is_polling,
        )
        anywhere = where(
            in_episodes(failing, self.key, self.quiet_seconds),
            (pointed >= self.strangers) | (probed >= _BENEFIT_OF_DOUBT * self.strangers),
        )
        sweeps = pl.concat([nearby, anywhere]).filter("is_probe").drop("episode").unique()

        for episode in measured(
            in_episodes(sweeps, self.key, self.quiet_seconds),
            self.key,
            probes=pl.len(),
            answered=dst.filter(is_answered).n_unique(),
            service_count=pl.struct("protocol", port).n_unique(),
            services=commonest(pl.format("{}/{}", port, "protocol").fill_null("ping")),
        ):
            hosts = count(episode.target_count, "address", "addresses")
            probes = listing(episode["services"], 4, episode["service_count"])
            yield self.finding(
                episode,
                f"{episode.who} swept {hosts}",
                f"Tried {probes} on {hosts} in {episode.length}; {episode['answered']:,} answered.",
                **by_vantage(episode, context, *self.techniques),
            )
