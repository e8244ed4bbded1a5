from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import habits
from vedette.detectors.detector import Context, threshold
from vedette.detectors.episodes import (
    MOST_PARTIES,
    Episode,
    commonest,
    in_episodes,
    measured,
    of_busy,
    where,
)
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, size
from vedette.results import Finding, Severity

_SERVICES = {22: "SSH", 139: "SMB", 445: "SMB", 3389: "RDP", 5985: "WinRM", 5986: "WinRM"}
_TECHNIQUES = {"RDP": "T1021.001", "SMB": "T1021.002", "SSH": "T1021.004", "WinRM": "T1021.006"}
_LEAST_BYTES = 1000  # a greeting or a version check sends less than any login does
_ALIKE_WITHIN = 0.1


@dataclass(frozen=True)
class AdminFanOut(habits.Movement):
    """One home host holds sessions with many others over SMB, RDP, SSH or WinRM, seen from flows.

    Servers that many hosts use are not counted. The finding is low when the source did the same on
    earlier days, or works as a management tool does: it knows which hosts exist, and sends each
    the same amount. Nothing is managed that way over RDP.
    """

    id = "admin-fan-out"
    techniques = tuple(_TECHNIQUES.values())
    tables = (Table.FLOW, Table.AUTH)
    key = ("src", "service")
    harmless = "A vulnerability scanner that logs in, or an administrator's round of the servers."
    advice = "Ask who was at the source, and which account it used on the targets."

    hosts: float = threshold(
        10, "hosts in 10 minutes", "More than a person opens sessions on, or has drives mapped to."
    )
    popular: float = threshold(
        5, "sources that use one host", "Desktops are visited by an administrator or two."
    )
    alike: float = threshold(
        0.8,
        "share of hosts that answer, and that are sent the usual amount",
        "In a roll-out only a few are off or up to date.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        dst, is_session = pl.col("dst"), pl.col("is_session")
        flows = (
            events[Table.FLOW]
            .filter(pl.col("dst_port").is_in(list(_SERVICES)), pl.col("protocol") == "tcp")
            .select(
                *("time", "uid", "src", "dst", "src_bytes", "file", "offset"),
                service=pl.col("dst_port").replace_strict(_SERVICES, default=None),
                is_session=(pl.col("src_bytes") >= _LEAST_BYTES) & (pl.col("dst_bytes") > 0),
            )
        )
        rows = of_busy(flows, self.key, dst.filter(is_session).n_unique() >= self.hosts)
        if rows.is_empty():
            return
        users = flows.filter(is_session).group_by("dst", "service").agg(pl.col("src").n_unique())
        servers = users.filter(pl.col("src") >= self.popular).collect()
        rows = rows.filter(context.is_home(rows["src"]), context.is_home(rows["dst"]))
        rows = rows.join(servers, on=["dst", "service"], how="anti")
        rows = in_episodes(rows, self.key, self.quiet_seconds)
        is_new = is_session & pl.struct(dst, is_session).is_first_distinct()
        rows = where(rows, is_new.cast(pl.Int64).rolling_sum_by("time", "10m").max() >= self.hosts)
        logins = events[Table.AUTH].filter("success", service="ssh").select("uid").collect()
        rows = rows.with_columns(
            earlier_days=habits.earlier_days(self.key),
            tried=dst.n_unique().over("episode"),
            sent=pl.col("src_bytes").sum().over("episode", "dst"),
            got_in=pl.col("uid").is_in(logins["uid"].implode()),
        )
        sent = pl.col("sent").filter(dst.is_first_distinct())
        for episode in measured(
            rows.filter(is_session),
            self.key,
            service=pl.col("service").first(),
            hosts_tried=pl.col("tried").first(),
            median_bytes=sent.median(),
            share_alike=((sent / sent.median() - 1).abs() <= _ALIKE_WITHIN).mean().round(2),
            earlier_days=pl.col("earlier_days").min(),
            reached=commonest(dst.filter("got_in"), MOST_PARTIES),
        ):
            yield self._told(episode, habits.may_roll_out(episode, context))

    def _told(self, episode: Episode, may_roll_out: bool) -> Finding:
        service, tried = episode["service"], episode["hosts_tried"]
        reason = (
            f"Held {service} sessions with {count(episode.target_count, 'host')} of the {tried:,}"
            f" that it tried in {episode.length}; {episode['share_alike']:.0%} were sent about"
            f" {size(episode['median_bytes'])}."
        )
        is_orderly = min(episode["share_alike"], episode.target_count / tried) >= self.alike
        severity = Severity.LOW
        if episode["earlier_days"] >= self.earlier_days:
            reason += f" {habits.as_before(episode)}"
        elif may_roll_out and is_orderly and service != "RDP":
            reason += " That is how a roll-out or an inventory looks."
        else:
            severity = Severity.MEDIUM
        title = f"{episode.who} went round {episode.whom} over {service}"
        return self.finding(episode, title, reason, severity, techniques=[_TECHNIQUES[service]])
