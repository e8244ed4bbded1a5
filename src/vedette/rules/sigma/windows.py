"""Sigma's log sources among Windows events."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from vedette.events.tables import Table
from vedette.rules.sigma.rule import KEYWORDS
from vedette.rules.sigma.source import Source

_PROCESS = "ProcessGuid ProcessId Image User"
_PROGRAM = "FileVersion Description Product Company OriginalFileName"
_SIGNED = "ImageLoaded Hashes Signed Signature SignatureStatus"
_PAIR = " ".join(
    f"{side}{name}" for side in ("Source", "Target") for name in (*_PROCESS.split(), "ProcessGUID")
)
_REGISTRY = f"{_PROCESS} EventType TargetObject Details NewName"
_DELETED = f"{_PROCESS} TargetFilename Hashes IsExecutable Archived"
_ENDS = " ".join(
    f"{side}{name}"
    for side in ("Source", "Destination")
    for name in ("IsIpv6", "Ip", "Hostname", "Port", "PortName")
)
# Sysmon's events by category, with their fields.
SYSMON = {
    "process_creation": (
        [1],
        f"{_PROCESS} {_PROGRAM} CommandLine CurrentDirectory LogonGuid LogonId TerminalSessionId"
        " IntegrityLevel Hashes ParentProcessGuid ParentProcessId ParentImage ParentCommandLine"
        " ParentUser",
    ),
    "file_change": ([2], f"{_PROCESS} TargetFilename CreationUtcTime PreviousCreationUtcTime"),
    "network_connection": ([3], f"{_PROCESS} Protocol Initiated {_ENDS}"),
    "sysmon_status": ([4, 16], "State Version SchemaVersion Configuration ConfigurationFileHash"),
    "process_termination": ([5], _PROCESS),
    "driver_load": ([6], _SIGNED),
    "image_load": ([7], f"{_PROCESS} {_PROGRAM} {_SIGNED}"),
    "create_remote_thread": ([8], f"{_PAIR} NewThreadId StartAddress StartModule StartFunction"),
    "raw_access_thread": ([9], f"{_PROCESS} Device"),
    "process_access": ([10], f"{_PAIR} SourceThreadId GrantedAccess CallTrace"),
    "file_event": ([11], f"{_PROCESS} TargetFilename CreationUtcTime"),
    "registry_event": ([12, 13, 14], _REGISTRY),
    "registry_add": ([12], _REGISTRY),
    "registry_delete": ([12], _REGISTRY),
    "registry_set": ([13], _REGISTRY),
    "registry_rename": ([14], _REGISTRY),
    "create_stream_hash": ([15], f"{_PROCESS} TargetFilename CreationUtcTime Hash Contents"),
    "pipe_created": ([17, 18], f"{_PROCESS} EventType PipeName"),
    "wmi_event": (
        [19, 20, 21],
        "EventType Operation User EventNamespace Name Query Type Destination Consumer Filter",
    ),
    "dns_query": ([22], f"{_PROCESS} QueryName QueryStatus QueryResults"),
    "file_delete": ([23, 26], _DELETED),
    "clipboard_capture": ([24], f"{_PROCESS} Session ClientInfo Hashes Archived"),
    "process_tampering": ([25], f"{_PROCESS} Type"),
    "file_delete_detected": ([26], _DELETED),
    "file_block_executable": ([27], _DELETED),
    "file_block_shredding": ([28], _DELETED),
    "file_executable_detected": ([29], _DELETED),
    "sysmon_error": ([255], "ID Description"),
}
# Older releases of Sysmon lack these.
_NEWER = f"{_PROGRAM} User ParentUser SourceUser TargetUser Contents".split()
_EVENT_TYPES = {"registry_add": "CreateKey|CreateValue", "registry_delete": "DeleteKey|DeleteValue"}
# How each service's channels start, after "Microsoft-Windows-".
_CHANNELS = {
    **{name: f"{name}$" for name in ("application", "security", "system")},
    **{
        name: f"{name}/"
        for name in "applocker appmodel-runtime application-experience bitlocker bits-client capi2"
        " certificateservicesclient-lifecycle-system diagnosis-scripted kernel-shimengine ntfs ntlm"
        " openssh security-mitigations shell-core sysmon taskscheduler"
        " terminalservices-localsessionmanager terminalservices-remoteconnectionmanager".split()
    },
    "appxdeployment-server": "appxdeploymentserver/",
    "appxpackaging-om": "appxpackaging/",
    "codeintegrity-operational": "codeintegrity/operational",
    "dhcp": "dhcp-server/",
    "dns-client": "dns(?:-client| client events)/",
    "dns-server": "dns server$",
    "dns-server-analytic": "dns-?server/analytical",
    "dns-server-audit": "dns-?server/audit",
    "driver-framework": "driverframeworks-usermode/",
    "firewall-as": "windows firewall with advanced security/firewall",
    "hyper-v-worker": "hyper-v-worker",
    "iis-configuration": "microsoft-iis-configuration/",
    "ldap": "ldap-client/",
    "lsa-server": "lsa/",
    "microsoft-servicebus-client": "microsoft-servicebus-client",
    "msexchange-management": "msexchange management$",
    "powershell": "powershell(?:core)?/",
    "powershell-classic": "windows powershell$",
    "printservice-admin": "printservice/admin",
    "printservice-operational": "printservice/operational",
    "smbclient-connectivity": "smbclient/connectivity",
    "smbclient-security": "smbclient/security",
    "smbserver-connectivity": "smbserver/connectivity",
    "vhdmp": "vhdmp",
    "windefend": "windows defender/",
    "wmi": "wmi-activity/",
}
_POWERSHELL = {
    "ps_module": ("powershell", 4103),
    "ps_script": ("powershell", 4104),
    "ps_classic_start": ("powershell-classic", 400),
    "ps_classic_provider_start": ("powershell-classic", 600),
    "ps_classic_script": ("powershell-classic", 800),
}
_DEFENDER = [*range(1006, 1013), 1015, *range(1017, 1020), *range(1115, 1120)]
_AUDITED = {
    **{"Image": "NewProcessName", "ParentImage": "ParentProcessName", "CommandLine": "CommandLine"},
    **{"ProcessId": "NewProcessId", "ParentProcessId": "ProcessId"},
}
_INTEGRITY = {"0": "Untrusted", "4096": "Low", "8192": "Medium", "12288": "High", "16384": "System"}
_CONTEXT = ("CommandLine", "Image", "SourceImage", "ParentImage", "TargetFilename", "TargetObject")
_ESCAPES = {"\\\\": "\\", '\\"': '"', "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_HEADER = r'^\{"Level":"[^"]*","Keywords":"[^"]*",?'

_id, _fields = pl.col("event_id"), pl.col("fields")


def values_in(document: pl.Expr) -> pl.Expr:
    """The values of a JSON object, without its keys and escapes."""
    bare = document.str.strip_chars_end("}").str.strip_suffix('"')
    return bare.str.replace_all(r'"?[{,]"[^"\\]*":"?', "\n").str.replace_many(_ESCAPES)


def _decoded(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Columns are numbered, since Polars reads some names as patterns."""
    parts = rows["fields"].str.json_decode(pl.Struct(dict.fromkeys(keys, pl.String))).struct
    return pl.DataFrame({str(n): column for n, column in enumerate(parts.unnest().get_columns())})


def _named(rows: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    return _decoded(rows, names).get_columns()


def _spaced(
    rows: pl.DataFrame, names: Sequence[str], renamed: Mapping[str, str] | None = None
) -> list[pl.Series]:
    """Rules write Defender's `New Value` as NewValue or New_Value."""
    spellings = [
        (name, re.sub("_|(?<=[a-z])(?=[A-Z])", " ", name))
        for name in ((renamed or {}).get(name, name) for name in names)
    ]
    keys = list(dict.fromkeys(key for pair in spellings for key in pair))
    found = dict(zip(keys, _named(rows, keys), strict=True))
    return [found[name].fill_null(found[spaced]) for name, spaced in spellings]


def _audited(rows: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """Event 4688 in Sysmon's words. The target is the process's account, where that differs."""
    parts = ("UserName", "DomainName", "LogonId")
    keys = [*_AUDITED.values(), "MandatoryLabel"]
    keys += [side + part for side in ("Subject", "Target") for part in parts]
    found = pl.DataFrame(dict(zip(keys, _named(rows, keys), strict=True)))
    has_target = ~pl.col("TargetUserName").is_in(["", "-"])
    user, domain, logon = (
        pl.when(has_target).then(f"Target{part}").otherwise(f"Subject{part}") for part in parts
    )
    level = pl.col("MandatoryLabel").str.strip_prefix("S-1-16-")
    columns = {name: pl.col(key).replace("", None) for name, key in _AUDITED.items()}
    for name in ("ProcessId", "ParentProcessId"):
        columns[name] = columns[name].str.strip_prefix("0x").str.to_integer(base=16, strict=False)
    columns |= {
        "User": pl.when(logon == "0x3e7")
        .then(pl.lit("NT AUTHORITY\\SYSTEM"))
        .otherwise(domain + "\\" + user),
        "LogonId": logon,
        "IntegrityLevel": level.replace_strict(_INTEGRITY, default=None),
    }
    return found.select(**{name: columns[name] for name in names}).get_columns()


def _in(service: str) -> pl.Expr:
    return pl.col("channel").str.contains(f"(?i)^(?:microsoft-windows-)?{_CHANNELS[service]}")


def sources() -> Iterator[tuple[tuple[str, str, str], Source]]:
    """Each under its product, category and service."""
    columns = {"EventID": _id, "Channel": pl.col("channel"), "Provider_Name": pl.col("program")}
    columns |= dict.fromkeys(("Computer", "ComputerName"), pl.col("host"))
    columns[KEYWORDS] = values_in(_fields.str.replace(_HEADER, "{"))
    # The message is put together by the Event Viewer, and is not in the file.
    base = Source("Windows", Table.LOG, _id.is_not_null(), columns, _spaced, never=("Message",))
    yield ("windows", "", ""), base
    for service in _CHANNELS:
        own: Callable[..., list[pl.Series]] = _named if service == "security" else _spaced
        source = replace(base, name=f"Windows's {service} log", where=_in(service), own=own)
        if service in ("system", "security"):  # a cleared log's event names it in this field
            field = _fields.str.extract(r'[{,]"Channel":"([^"]*)"')
            source = replace(source, columns=columns | {"Channel": pl.coalesce(field, "channel")})
        yield ("windows", "", service), source
    for category, (ids, names) in SYSMON.items():
        where = _id.is_in(ids) & _in("sysmon")
        if types := _EVENT_TYPES.get(category):
            where &= pl.when(where).then(_fields).str.contains(f'"EventType":"(?:{types})"')
        known = {"RuleName", "UtcTime", *names.split()}
        source = replace(base, name=f"Sysmon's {category}", where=where, own=_named)
        context = [name for name in _CONTEXT if name in known]
        source = replace(source, own_names=known, optional=_NEWER, context=context)
        yield ("windows", category, ""), source
    known = {*_AUDITED, "User", "LogonId", "IntegrityLevel"}
    source = replace(base, name="Windows's event 4688", where=(_id == 4688) & _in("security"))
    source = replace(source, own=_audited, own_names=known, optional=known)
    yield ("windows", "process_creation", ""), replace(source, context=["CommandLine", "Image"])
    for category, (service, id) in _POWERSHELL.items():
        where = (_id == id) & _in(service)
        yield ("windows", category, ""), replace(base, name=f"PowerShell's {id}", where=where)
    own = partial(_spaced, renamed={"Signature": "ThreatName", "Filename": "Path"})
    where = _id.is_in(_DEFENDER) & _in("windefend")
    yield ("", "antivirus", ""), replace(base, name="Defender's alerts", where=where, own=own)
