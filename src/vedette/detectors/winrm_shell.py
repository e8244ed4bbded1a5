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
    most_at_once,
    one_each,
)
from vedette.events.store import Events
from vedette.events.tables import Table, end_time
from vedette.phrases import count, size
from vedette.results import Finding, Severity

_PORTS = (5985, 5986)
# PowerShell gives its version in the URL. The libraries of other languages can only open shells.
_SHELL_URL, _SHELL_CLIENT = r"(?i)^/wsman/?\?PSVersion=", "(?i)^(?:ruby|python|go)\\b.*winrm"
_EVENTS_URL = "(?i)^/wsman/subscription"
_LEAST_BYTES = 2000  # a login and one SOAP request; a probe or a refused login sends less
_PAIR = ["src", "dst"]


@dataclass(frozen=True)
class WinrmShell(habits.Movement):
    """One host opens a shell on another through WinRM, as PowerShell remoting and winrs do.

    Its messages are encrypted. A shell shows in the URL or the client's name or, from flows alone,
    in connections that are open at once: one waits for output while another sends input. Queries
    take one connection, and are low. So is a shell from a source that did the same on earlier days,
    polls the host, or works through many hosts. Forwarding events to a collector is left out.
    """

    id = "winrm-shell"
    techniques = ("T1021.006",)
    tables = (Table.FLOW, Table.HTTP)
    key = ("src",)
    harmless = "An administrator who works on one server by PowerShell."
    advice = "Ask who was at the source, and read the target's PowerShell and WinRM event logs."

    roll_out: float = threshold(
        10, "hosts", "Intruders pick a few hosts; scripts of administrators go to whole groups."
    )
    polling: float = threshold(
        8, "hours with connections to one host", "A monitor outlasts a working day."
    )
    collector: float = threshold(
        5,
        "sources that connect to one host",
        "More than manage a server; fewer than report to one.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        if (rows := _sessions(events)).is_empty():
            return
        is_named = pl.col("is_named")
        is_shared = pl.col("src").n_unique().over("dst") >= self.collector
        rows = rows.filter(is_named.any().over(_PAIR) | ~is_shared).with_columns(
            earlier_days=habits.earlier_days(self.key), hours=habits.hours_active(_PAIR)
        )
        rows = in_episodes(rows, self.key, self.quiet_seconds)
        at_once = most_at_once(one_each() * pl.col("is_flow"), pl.col("time"), pl.col("end"))
        # Two sensors report one connection twice.
        is_first = pl.struct(*_PAIR, "src_port", "is_flow", "episode").is_first_distinct()
        overlap = rows.filter(is_first).group_by("episode", "dst").agg(at_once=at_once)
        rows = rows.join(overlap, on=["episode", "dst"], maintain_order="left")
        rows = rows.with_columns(is_counted=is_first & pl.col("is_flow"))
        is_shell, is_counted = is_named | (pl.col("at_once") > 1), pl.col("is_counted")
        for episode in measured(
            rows,
            self.key,
            connections=pl.struct("dst", "src_port").n_unique(),
            at_once=pl.col("at_once").max(),
            bytes_sent=pl.col("src_bytes").filter(is_counted).sum(),
            shell_requests=is_named.sum(),
            earlier_days=pl.col("earlier_days").min(),
            hours_active=pl.col("hours").filter(is_shell).min(),
            reached=commonest(pl.col("dst").filter(is_shell), MOST_PARTIES),
        ):
            yield self._told(episode)

    def _told(self, episode: Episode) -> Finding:
        reason = f"Made {count(episode['connections'], 'WinRM connection')} in {episode.length}"
        reason += f" and sent {size(episode['bytes_sent'])}." if episode["bytes_sent"] else "."
        if not episode["reached"]:
            title = f"{episode.who} used WinRM on {episode.whom}"
            return self.finding(episode, title, f"{reason} No shell was seen.", Severity.LOW)
        if requests := episode["shell_requests"]:
            reason += f" A remote shell's client made {count(requests, 'request')}."
        else:
            reason += f" {episode['at_once']} were open at once, as a shell needs."
        severity = Severity.LOW
        if episode["earlier_days"] >= self.earlier_days:
            reason += f" {habits.as_before(episode)}"
        elif len(episode["reached"]) >= min(self.roll_out, MOST_PARTIES):
            reason += " So many hosts point to an administrator's script."
        elif episode["hours_active"] >= self.polling:
            reason += f" It did so in {episode['hours_active']} different hours, as a monitor does."
        else:
            severity = Severity.MEDIUM
        title = f"{episode.who} opened a WinRM shell on {episode.whom}"
        return self.finding(episode, title, reason, severity)


def _sessions(events: Events) -> pl.DataFrame:
    """Connections that got past the login, and requests that only a shell's client makes."""
    shared, uri = ("time", *_PAIR, "src_port", "file", "offset"), pl.col("uri")
    is_winrm = pl.col("dst_port").is_in(_PORTS)
    sent = (
        events[Table.FLOW]
        .filter(is_winrm, pl.col("protocol") == "tcp", pl.col("src_bytes") >= _LEAST_BYTES)
        .select(*shared, "src_bytes", end=end_time(), is_flow=True, is_named=False)
    )
    asked = events[Table.HTTP].filter(pl.col("method") == "POST", uri.str.contains("(?i)^/wsman"))
    flows, requests = pl.collect_all([sent, asked])
    if requests.is_empty():
        return flows.sort("time")
    is_accepted = (pl.col("status") < 400).fill_null(True)
    is_named = uri.str.contains(_SHELL_URL) | pl.col("user_agent").str.contains(_SHELL_CLIENT)
    no_shell = (
        requests.group_by(_PAIR)
        .agg(is_idle=(~is_accepted | uri.str.contains(_EVENTS_URL)).all())
        .filter("is_idle")
    )
    named = requests.filter(is_named, is_accepted).select(
        *shared, src_bytes=pl.lit(0, pl.Int64), end="time", is_flow=False, is_named=True
    )
    return pl.concat([flows.join(no_shell, on=_PAIR, how="anti"), named]).sort("time", "offset")
