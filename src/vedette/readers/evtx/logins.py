"""Logins and Kerberos tickets among Windows events."""

import re
from typing import Any

from vedette.events.logins import LISTENER, VALIDATION
from vedette.readers.evtx.records import Event

Row = dict[str, Any]

# By logon type. Services, scheduled jobs and the system itself do not log in as people do.
_SERVICES = {"2": "local", "7": "local", "11": "local", "8": "cleartext", "9": "run-as"}
_SERVICES |= {"10": "rdp", "12": "rdp"}
_NETWORK = "3"
_BUILT_IN = re.compile(r"S-1-5-(?:18|19|20|9[06]-.*)")
_ERRORS = {
    **dict.fromkeys(("0xc000006a", "0x18"), "wrong-password"),
    **dict.fromkeys(("0xc0000064", "0x6"), "unknown-user"),
    **dict.fromkeys(("0xc0000234", "0xc0000072", "0x12"), "locked"),
    **dict.fromkeys(("0xc0000071", "0xc0000193", "0xc0000224", "0x17"), "expired"),
    "0xc000006d": "refused",
    "0x19": "password-needed",
}
_FAILURES = ("wrong-password", "unknown-user", "locked", "refused")
_CIPHERS = {"0x12": "aes256", "0x11": "aes128", "0x17": "rc4", "0x18": "rc4"}
_CIPHERS |= {"0x1": "des", "0x3": "des"}
_SQL_CLIENT = re.compile(r"\[CLIENT: ([^\]<]+)\]\s*$")


def account(name: str | None) -> str | None:
    """Without its domain and in lower case, as Kerberos and NTLM on the wire give it."""
    bare = (name or "").rpartition("\\")[2].partition("@")[0].strip().lower()
    return None if bare in ("", "-") else bare


def login_of(event: Event) -> Row | None:
    get, provider = event.fields.get, event.provider.removeprefix("Microsoft-Windows-")
    named = {"user": account(get("TargetUserName")), "src": get("IpAddress"), "port": get("IpPort")}
    match provider, event.id:
        case "Security-Auditing", 4624 | 4625:
            return _logon(event, named)
        case "Security-Auditing", 4768 | 4771:
            return named | _outcome(get("Status")) | {"service": "kerberos"}
        case "Security-Auditing", 4776:
            checked = {"service": "ntlm", "method": VALIDATION, "src": account(get("Workstation"))}
            return named | _outcome(get("Status")) | checked
        case "TerminalServices-RemoteConnectionManager", 1149 if account(get("Param1")):
            rdp = {"service": "rdp", "method": LISTENER, "src": get("Param3")}
            return rdp | _outcome("0x0") | {"user": account(get("Param1"))}
        case "RemoteDesktopServices-RdpCoreTS", 140:
            rdp = {"service": "rdp", "method": LISTENER, "src": get("IPString")}
            return rdp | _outcome("0xc000006d")
        case _, 18453 | 18454 | 18456 if provider.startswith("MSSQL"):
            client = _SQL_CLIENT.search(data := get("Data", ""))
            sql = {"service": "mssql", "user": account(data.partition("\n")[0])}
            status = "0xc000006d" if event.id == 18456 else "0x0"
            return sql | _outcome(status) | {"src": client and client[1]}
    return None


def _logon(event: Event, named: Row) -> Row | None:
    get = event.fields.get
    kind, package = get("LogonType", ""), get("AuthenticationPackageName", "").lower()
    service = _SERVICES.get(kind)
    if kind == _NETWORK:
        service = "kerberos" if package == "kerberos" else "ntlm"
    if not service or _BUILT_IN.fullmatch(get("TargetUserSid", "")):
        return None
    if get("TargetUserSid") == "S-1-5-7":  # anonymous sessions are left out, as on the wire
        return None
    status = "0x0"
    if event.id == 4625:
        status = (
            get("SubStatus", "") if get("SubStatus") in _ERRORS else get("Status", "0xc000006d")
        )
    if named["src"] in (None, "", "-") and kind == _NETWORK:
        named["src"] = get("WorkstationName")
    client = get("LogonProcessName", "").strip().lower()
    return named | _outcome(status) | {"service": service, "method": package, "client": client}


def _outcome(status: str | None) -> Row:
    if status == "0x0":
        return {"success": True, "failures": 0}
    error = _ERRORS.get((status or "").lower(), "other")
    has_failed = error in _FAILURES
    return {"success": False if has_failed else None, "failures": int(has_failed), "error": error}


def ticket_of(event: Event) -> Row | None:
    if (event.id, event.channel) != (4769, "Security"):
        return None
    get = event.fields.get
    return {
        "user": account(get("TargetUserName")),
        "src": get("IpAddress"),
        "port": get("IpPort"),
        "service": get("ServiceName", "").lower(),
        "cipher": _CIPHERS.get(get("TicketEncryptionType", ""), "other"),
        "success": get("Status") == "0x0",
    }
