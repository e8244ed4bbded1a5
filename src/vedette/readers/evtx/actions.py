"""What Windows events say that an account or a program did."""

import re
from typing import Any, NamedTuple

from vedette.readers.evtx.logins import account
from vedette.readers.evtx.records import Event


class _Fields(NamedTuple):
    """An action, and the fields that hold its columns."""

    action: str
    subject: str = ""
    detail: str = ""
    program: str = ""
    operation: str = ""


_GROUP = _Fields("add-to-group", "MemberSid", "TargetUserName", operation="TargetSid")
_TASK = _Fields("create-task", "TaskName", "TaskContent")
_SECURITY = {
    4656: _Fields("open-object", "ObjectName", "AccessMask", "ProcessName", "ObjectType"),
    4662: _Fields("use-directory", "ObjectName", "Properties"),
    4663: _Fields("open-object", "ObjectName", "AccessMask", "ProcessName", "ObjectType"),
    4688: _Fields("start-process", "NewProcessName", "CommandLine", "ParentProcessName"),
    4697: _Fields("create-service", "ServiceName", "ServiceFileName"),
    4698: _TASK,
    4702: _Fields("change-task", "TaskName", "TaskContentNew"),
    4719: _Fields("change-auditing", "SubcategoryGuid", "AuditPolicyChanges"),
    4720: _Fields("create-account", "TargetUserName", "TargetSid"),
    4724: _Fields("set-password", "TargetUserName"),
    4726: _Fields("delete-account", "TargetUserName"),
    **dict.fromkeys((4728, 4732, 4756), _GROUP),
    4742: _Fields("change-computer", "TargetUserName", "PasswordLastSet"),
    4794: _Fields("set-recovery-password", "Workstation"),
    5136: _Fields("change-directory", "ObjectDN", "ObjectClass", "", "AttributeLDAPDisplayName"),
    5142: _Fields("create-share", "ShareName", "ShareLocalPath"),
    5145: _Fields("open-share", "RelativeTargetName", "AccessMask", operation="ShareName"),
}
_SYSMON = {
    1: _Fields("start-process", "Image", "CommandLine", "ParentImage"),
    3: _Fields("connect", "DestinationIp", "DestinationPort", "Image", "SourceIp"),
    8: _Fields("inject", "TargetImage", "StartFunction", "SourceImage"),
    10: _Fields("open-process", "TargetImage", "GrantedAccess", "SourceImage"),
    11: _Fields("write-file", "TargetFilename", "", "Image"),
    13: _Fields("set-registry", "TargetObject", "Details", "Image"),
    20: _Fields("create-task", "Name", "Destination", operation="EventType"),
}
_BY_PROVIDER = {
    "Security-Auditing": _SECURITY,
    "Sysmon": _SYSMON,
    "Eventlog": dict.fromkeys((104, 1102), _Fields("clear-log", "Channel")),
    "Service Control Manager": {7045: _Fields("create-service", "ServiceName", "ImagePath")},
    "PowerShell": {4104: _Fields("run-script", "Path", "ScriptBlockText")},
    "Windows Defender": {
        1116: _Fields("find-malware", "Threat Name", "Path"),
        5001: _Fields("stop-defence", "Product Name"),
    },
    "ProcessExitMonitor": {3001: _Fields("dump-process", "param1", "", "param2")},
    "ESENT": {325: _Fields("create-database", "", "Data")},
}
_COMMAND = re.compile(r"<(?:Command|Arguments)>([^<]*)")
_WRITES, _READS = 0x6, 0x1  # of an access mask: write or append data; read data


def action_of(event: Event) -> dict[str, Any] | None:
    provider, get = event.provider.removeprefix("Microsoft-Windows-"), event.fields.get
    if (provider[:5], event.id) == ("MSSQL", 15457):  # the option, its old value and its new one
        name, _, change = get("Data", "").partition("\n")
        return {"action": "set-option", "subject": name, "detail": change[-1:], "success": True}
    if not (fields := _BY_PROVIDER.get(provider, {}).get(event.id)):
        return None
    row: dict[str, Any] = {
        column: None if value in ("", "-") else value
        for column, value in zip(fields._fields, map(get, fields), strict=True)
    }
    row |= {
        "action": fields.action,
        "user": account(get("SubjectUserName") or get("User") or get("SourceUser")),
        "session": get("SubjectLogonId") or get("LogonId"),
        "src": get("IpAddress"),
        "success": not event.is_failure,
    }
    match fields.action:
        case "clear-log":
            row["subject"] = row["subject"] or event.channel
        case "create-account" | "delete-account" | "set-password":
            row["subject"] = account(row["subject"])
        case "create-task" | "change-task" if provider != "Sysmon":
            row["detail"] = " ".join(_COMMAND.findall(row["detail"] or "")) or None
        case "open-object" if row["operation"] == "Process":
            row["action"] = "open-process"
        case "open-object" if row["operation"] == "File" and _mask(row) & _READS:
            row["action"] = "read-data"
        case "open-share" if (row["operation"] or "").endswith("IPC$"):
            row["action"] = "open-pipe"
        case "open-share" if _mask(row) & (_WRITES | _READS):
            row["action"] = "write-share" if _mask(row) & _WRITES else "read-data"
    return row


def _mask(row: dict[str, Any]) -> int:
    return int(row["detail"], 16) if re.fullmatch("0x[0-9a-fA-F]+", row["detail"] or "") else 0
