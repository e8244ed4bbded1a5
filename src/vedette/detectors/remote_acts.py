"""The calls and writes by which one Windows host gets code onto another, or gets it to run."""

from typing import NamedTuple

import polars as pl

from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.readers.rpc_names import RUNNING_CLASSES, WMI


class Act(NamedTuple):
    verb: str
    noun: str
    technique: str
    runs: bool = True  # or only puts code in place


ACTS = {
    "copy": Act("wrote", "program", "T1570", runs=False),
    "new-service": Act("created", "service", "T1543.003"),
    "changed-service": Act("reconfigured", "service", "T1543.003"),
    "started-service": Act("started", "service", "T1569.002"),
    "new-task": Act("registered", "scheduled task", "T1053.005"),
    "started-task": Act("ran", "scheduled task", "T1053.005"),
    "wmi-method": Act("called", "WMI method", "T1047"),
    "wmi-object": Act("stored", "WMI object", "T1546.003", runs=False),
    "dcom-class": Act("activated", "DCOM object", "T1021.003"),
    "dcom-method": Act("called", "DCOM automation method", "T1021.003"),
    "pipe": Act("opened", "remote shell's pipe", "T1021.002"),
    "output": Act("fetched", "remote shell's output file", "T1021.002"),
}
_CALLS = {
    "new-service": "^svcctl Create(?:Wow)?Service",
    "changed-service": "^svcctl ChangeServiceConfig[AW]",
    "started-service": "^svcctl StartService",
    "new-task": "^atsvc NetrJobAdd|SchRpcRegisterTask",
    "started-task": "SchRpcRun$",
    "wmi-method": "^IWbemServices ExecMethod",
    "wmi-object": "^IWbemServices PutInstance",
    "dcom-class": " Remote(?:GetClassObject|CreateInstance|Activation)$",
    "dcom-method": "^IDispatch Invoke",
}
_INTERFACES = (
    *("svcctl", "atsvc", "ITaskSchedulerService", "IWbemServices"),
    *("IRemoteSCMActivator", "IActivation", "IDispatch"),
)
_WMI_QUERY = "^(?:ExecQuery|CreateInstanceEnum)"
_WMI_RUNNING = (
    r"(?i)^win32_(?:process|scheduledjob|product|\w*service)\.(?:create|install|change$|start)"
    r"|^ps_scheduledtask\.(?:register|start)|consumer"
)
_SHELL = (
    r"(?i)(?:^|/)(?:%comspec%|(?:cmd|powershell|pwsh|mshta|rundll32|regsvr32|[cw]script)"
    r"(?:\.exe)?)$"
)
_PROGRAM = r"(?i)\.(?:exe|dll|sys|scr|com|cpl|xll|msi|bat|cmd|ps1|vb[se]|js|hta|wsf|sct|mof)$"
_ADMIN_SHARE = r"^(?:ADMIN|[A-Z])\$$"
_SYSTEM_FOLDER = "(?i)^(?:windows|programdata|users/public)/"  # tells a drive's share by a path
_TOOL_PIPE = r"(?i)^(?:psexesvc|paexec|remcom_|csexecsvc|ahexec|xcmd)|-\d+-std(?:in|out|err)$"
# The default names by which Cobalt Strike's and Covenant's implants talk to each other.
_IMPLANT_PIPE = r"(?i)^(?:msagent_[0-9a-f]+|status_[0-9a-f]+|msse-\d+-server|gruntsvc)$"
_OUTPUT_FILE = r"^__(?:output|\d{5}[\d.]*)"  # of Impacket's smbexec, wmiexec and dcomexec
_SHARED = ("time", "uid", "src", "dst", "file", "offset", "success")


def acts(events: Events) -> pl.DataFrame:
    """A row for each act, in order of time.

    `is_vague`: its arguments are hidden, and harmless ones look the same. `is_hostile`: only
    intruders' tools do it. `queries`: how often its connection asked WMI for facts.
    """
    calls = events[Table.RPC].filter(pl.col("interface").is_in(_INTERFACES)).collect()
    uses = events[Table.SMB].filter(pl.col("action") != "connect")
    share = pl.col("share")
    uses = uses.filter(share.is_null() | share.str.ends_with("$"))
    found = [_of_calls(calls)] if len(calls) else []
    if len(files := uses.collect()):
        found.append(_of_files(files))
    if not found:
        return pl.DataFrame()
    return pl.concat(found).filter(pl.col("src") != pl.col("dst")).sort("time", "act", "offset")


def _first_that_holds(conditions: dict[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(holds).then(pl.lit(act)) for act, holds in conditions.items())


def _of_calls(calls: pl.DataFrame) -> pl.DataFrame:
    act, subject, operation = pl.col("act"), pl.col("subject"), pl.col("operation")
    call = pl.format("{} {}", "interface", operation)
    is_activation, is_wmi = act == "dcom-class", act.str.starts_with("wmi")
    is_service = pl.col("interface") == "svcctl"
    rows = calls.sort("time", "offset").with_columns(
        act=_first_that_holds({name: call.str.contains(p) for name, p in _CALLS.items()}),
        # A service is changed and started through the handle that naming it gave.
        subject=pl.when(is_service).then(subject.forward_fill().over("uid")).otherwise(subject),
        queries=operation.str.contains(_WMI_QUERY).sum().over("uid").cast(pl.Int64),
    )
    # Where the class is known it decides, and the methods that are called on it add nothing.
    knows_class = (is_activation & (subject != WMI)).any().over("src", "dst")
    is_harmless = (
        pl.when(is_activation)
        .then(~subject.is_in(list(RUNNING_CLASSES.values())).fill_null(False))
        .when(is_wmi)
        .then(~subject.str.contains(_WMI_RUNNING))
        .otherwise((act == "dcom-method") & knows_class)
    )
    runs_shell = pl.col("program").str.contains(_SHELL).fill_null(False)
    return rows.filter(act.is_not_null(), ~is_harmless.fill_null(False)).select(
        *(*_SHARED, "act", "subject", "program", "queries"),
        is_vague=(is_wmi | (act == "dcom-method")) & subject.is_null(),
        is_hostile=is_service & runs_shell,
    )


def _of_files(uses: pl.DataFrame) -> pl.DataFrame:
    share, path = pl.col("share"), pl.col("path")
    is_admin = share.str.contains(_ADMIN_SHARE).fill_null(path.str.contains(_SYSTEM_FOLDER))
    is_program = pl.col("is_program") | path.str.contains(_PROGRAM)
    is_pipe = (share == "IPC$").fill_null(~path.str.contains("[./]"))
    is_implant = is_pipe & path.str.contains(_IMPLANT_PIPE)
    act = _first_that_holds(
        {
            "copy": is_admin & is_program & (pl.col("action") != "open"),
            "pipe": is_implant | (is_pipe & path.str.contains(_TOOL_PIPE)),
            "output": (is_admin | share.is_null()) & path.str.contains(_OUTPUT_FILE),
        }
    )
    return (
        uses.with_columns(act=act)
        .drop_nulls("act")
        .select(
            *(*_SHARED, "act"),
            subject=pl.concat_str(
                share.replace("IPC$", None), path, separator="/", ignore_nulls=True
            ),
            program=pl.lit(None, pl.String),
            queries=pl.lit(0, pl.Int64),
            is_vague=False,
            is_hostile=(is_implant | (pl.col("act") == "output")).fill_null(False),
        )
    )
