from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import DISCOVERY, Context, Detector, threshold
from vedette.detectors.episodes import MOST_SAMPLES, in_episodes, measured, of_busy, where
from vedette.detectors.probes import attempts, by_vantage, is_service
from vedette.events.addresses import subnet
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding


@dataclass(frozen=True)
class PortScan(Detector):
    """One source tries many closed TCP, UDP or SCTP ports on a host or a subnet, at any pace."""

    id = "port-scan"
    kind = "scan"
    tactic = DISCOVERY
    techniques = ("T1046", "T1595.001")
    tables = (Table.FLOW,)
    key = ("src",)
    quiet_seconds = 7200
    harmless = "Your own vulnerability scanner or inventory tool."
    advice = "Find out whether the source is meant to scan, and check the services that answered."

    ports: float = threshold(
        15, "closed ports on a host", "A client that falls back from port to port tries under ten."
    )
    service_ports: float = threshold(
        3, "of those at well-known ports", "Calls, games and NAT traversal use high ports only."
    )
    high_ports: float = threshold(
        100, "closed ports of any number", "More than a blocked passive FTP transfer tries."
    )
    block_probes: float = threshold(
        50, "closed well-known ports in a subnet", "Catches a few ports on each of a few hosts."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        port, is_closed = pl.col("port"), ~pl.col("is_answered")
        closed, at_service = port.filter(is_closed), is_closed & is_service(port)
        services = port.filter(at_service).n_unique()
        probes = attempts(events).filter("is_probe", port.is_not_null())
        least = min(self.ports, self.high_ports)
        rows = of_busy(probes, self.key, pl.len() >= least)

        on_a_host = where(
            in_episodes(
                rows, ["src", "dst", "protocol"], self.quiet_seconds, port.n_unique() >= least
            ),
            ((closed.n_unique() >= self.ports) & (services >= self.service_ports))
            | (port.filter(is_closed & pl.col("is_plain")).n_unique() >= self.high_ports),
        )
        rows = rows.with_columns(subnet=subnet(pl.col("dst")))
        in_a_block = where(
            in_episodes(
                rows,
                ["src", "subnet", "protocol"],
                self.quiet_seconds,
                at_service.sum() >= self.block_probes,
            ),
            (pl.struct("dst", "port").filter(at_service).n_unique() >= self.block_probes)
            & (services > self.service_ports),
        )
        scans = pl.concat([on_a_host, in_a_block.drop("subnet")]).drop("episode").unique()

        label = pl.format("{}/{}", port, "protocol")
        for episode in measured(
            in_episodes(scans, self.key, self.quiet_seconds),
            self.key,
            probes=pl.len(),
            ports=label.n_unique(),
            protocols=pl.col("protocol").str.to_uppercase().unique().sort(),
            refused=pl.col("is_refused").sum(),
            unanswered=(is_closed & ~pl.col("is_refused")).sum(),
            open_count=label.filter(~is_closed).n_unique(),
            open_ports=label.sort_by(port, "protocol")
            .filter((~is_closed).sort_by(port, "protocol"))
            .unique(maintain_order=True)
            .head(MOST_SAMPLES),
        ):
            ports = count(episode["ports"], f"{listing(episode['protocols'])} port")
            outcomes = [f"{episode[n]:,} {n}" for n in ("refused", "unanswered") if episode[n]]
            reason = f"Tried {ports} in {episode.length}; {listing(outcomes)}."
            if episode["open_ports"]:
                reason += f" Open: {listing(episode['open_ports'], 6, episode['open_count'])}."
            yield self.finding(
                episode,
                f"{episode.who} scanned the ports of {episode.whom}",
                reason,
                **by_vantage(episode, context, *self.techniques),
            )
