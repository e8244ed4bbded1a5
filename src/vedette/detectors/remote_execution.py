from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors import habits
from vedette.detectors.detector import Context, threshold
from vedette.detectors.episodes import MOST_PARTIES, Episode, commonest, in_episodes, measured
from vedette.detectors.remote_acts import ACTS, acts
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing
from vedette.results import Finding, Severity

_RUNNING = [name for name, act in ACTS.items() if act.runs]


@dataclass(frozen=True)
class RemoteExecution(habits.Movement):
    """One Windows host puts a program on another, or makes it run one.

    It creates, reconfigures or starts a service, registers or runs a task, starts a process through
    WMI or a DCOM object such as MMC20.Application, writes a program to `ADMIN$` or a drive's share,
    or opens the pipe of a tool like PsExec. Queries and status checks are none of these.

    The finding is low when the source did the same on earlier days, when it is a roll-out of the
    same thing to many hosts, or when encrypted calls come as routine ones do: in dozens, for hours,
    or from many clients to one server. It is high when a service is a command shell or an
    intruder's tool left its mark, on however many hosts, unless the source does that daily.
    """

    id = "remote-execution"
    techniques = tuple(dict.fromkeys(act.technique for act in ACTS.values()))
    tables = (Table.RPC, Table.SMB, Table.AUTH)
    key = ("src",)
    harmless = "An administrator who fixes one machine by hand, or a deployment tool's first run."
    advice = "Ask who was at the source, and look on the targets for new services, tasks and files."

    roll_out: float = threshold(
        10, "hosts", "Intruders pick a few hosts; patches go to whole groups."
    )
    alike: float = threshold(
        0.8, "share of hosts that get the same", "In a roll-out only a few are off or up to date."
    )
    inventory: float = threshold(
        10,
        "WMI queries and methods on a connection",
        "Starting a process takes one or two; an inventory asks dozens.",
    )
    polling: float = threshold(
        8, "hours with encrypted calls to one host", "A monitor outlasts a working day."
    )
    shared: float = threshold(
        5,
        "sources with encrypted calls to one host",
        "More than administer a machine: it serves an application.",
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        if (rows := acts(events)).is_empty():
            return
        act, is_hostile = pl.col("act"), pl.col("is_hostile")
        is_refused, subject = pl.col("success").eq_missing(False), pl.col("subject")
        # A deployment tool keeps its service's name; its files and pipes are named anew each time.
        rows = rows.with_columns(habit=pl.when(~act.is_in(["copy", "pipe"])).then(subject))
        rows = rows.with_columns(
            earlier_days=habits.earlier_days(["src", "act", "habit"]),
            is_routine=pl.col("is_vague") & self._is_routine(),
        ).with_columns(
            is_usual=pl.col("is_routine") | (pl.col("earlier_days") >= self.earlier_days)
        )
        rows = rows.join(_accounts(events), "uid", "left", maintain_order="left")
        # What is usual is told apart, so that it neither hides nor swells what is not.
        key = [*self.key, "is_usual"]
        rows = in_episodes(rows, key, self.quiet_seconds)
        done = pl.struct(act, pl.when(act != "pipe").then(subject))
        parts = rows.partition_by("episode", maintain_order=True)
        for episode, own in zip(
            measured(
                rows,
                key,
                earlier_days=pl.col("earlier_days").max(),
                is_hostile=is_hostile.any(),
                is_routine=pl.col("is_routine").all(),
                refused=is_refused.sum(),
                reached=commonest(
                    pl.col("dst").filter(act.is_in(_RUNNING) & ~is_refused & ~pl.col("is_routine")),
                    MOST_PARTIES,
                ),
                accounts=commonest(pl.col("account")),
                subjects=commonest(subject),
                programs=commonest(pl.col("program")),
            ),
            parts,
            strict=True,
        ):
            alike = own.select(habits.sameness(done)).item()
            yield self._told(episode, own, alike, habits.may_roll_out(episode, context))

    def _is_routine(self) -> pl.Expr:
        """An inventory takes a method for each registry value; a shell's come as they are typed."""
        is_wmi, minute = pl.col("act").str.starts_with("wmi"), pl.col("time").dt.truncate("1m")
        is_busy = pl.col("queries") + is_wmi.sum().over("uid", minute) >= self.inventory
        is_steady = habits.hours_active(["src", "dst", "act"]) >= self.polling
        is_shared = pl.col("src").n_unique().over("dst", "act") >= self.shared
        return (is_wmi & is_busy) | is_steady | is_shared

    def _told(
        self, episode: Episode, rows: pl.DataFrame, alike: float, may_roll_out: bool
    ) -> Finding:
        kinds = rows["act"].unique(maintain_order=True).to_list()
        deeds = listing([_deed(kind, rows.filter(act=kind)) for kind in kinds], len(ACTS))
        reason = f"{deeds[0].upper()}{deeds[1:]}, in {episode.length}"
        reason += f", as {listing(episode['accounts'])}." if episode["accounts"] else "."
        if episode["refused"]:
            reason += f" The target refused {count(episode['refused'], 'request')}."
        severity = Severity.LOW
        if episode["is_routine"]:
            reason += " Their arguments are hidden, but they come as routine calls do."
        elif episode.key[-1]:
            reason += f" {habits.as_before(episode)}"
        elif episode["is_hostile"]:
            severity = Severity.HIGH
            reason += " That is how intruders' remote shells work, not installers."
        elif may_roll_out and episode.target_count >= self.roll_out and alike >= self.alike:
            reason += f" {alike:.0%} of the hosts got just the same, as in a roll-out."
        else:
            severity = Severity.MEDIUM
        did = "ran code on" if episode["reached"] else "tried to run code on"
        if episode["is_routine"] or kinds == ["wmi-object"]:
            did = "made remote calls to"
        elif kinds == ["copy"] and episode["refused"] < len(rows):
            did = "copied a program to"
        episode.measures.update(acts=kinds, share_alike=round(alike, 2))
        techniques = list(dict.fromkeys(ACTS[kind].technique for kind in kinds))
        title = f"{episode.who} {did} {episode.whom}"
        return self.finding(episode, title, reason, severity, techniques=techniques)


def _accounts(events: Events) -> pl.DataFrame:
    """Who logged in on each connection. A machine's own account says nothing of who used it."""
    user = pl.col("user").str.to_lowercase()
    logins = events[Table.AUTH].filter(
        pl.col("success").ne_missing(False), ~user.str.ends_with("$")
    )
    return logins.group_by("uid").agg(account=user.min()).collect()


def _deed(kind: str, rows: pl.DataFrame) -> str:
    """Such as "created 1 service (Updater, running cmd.exe)"."""
    names, programs = (
        rows[column].drop_nulls().unique(maintain_order=True).to_list()
        for column in ("subject", "program")
    )
    number = len(rows.unique(["dst", "subject"])) if names else len(rows)
    details = [listing(names, 2), f"running {listing(programs, 2)}" if programs else ""]
    told = ", ".join(filter(None, details))
    act = ACTS[kind]
    return f"{act.verb} {count(number, act.noun)}{f' ({told})' if told else ''}"
