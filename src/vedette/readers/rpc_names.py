"""Names for DCE/RPC's interfaces and operations, as Zeek spells them, and for DCOM's classes.

Only the operations that run code, or that tell such calls from harmless ones, have names here.
"""

import polars as pl

_COM = "-0000-0000-c000-000000000046"
INTERFACES = {
    "367abb81-9844-35f1-ad32-98f038001003": "svcctl",
    "1ff70682-0a51-30e8-076d-740be8cee98b": "atsvc",
    "86d35949-83c9-4044-b424-db363231fd0c": "ITaskSchedulerService",
    "9556dc99-828c-11cf-a37e-00aa003240c7": "IWbemServices",
    "f309ad18-d86a-11d0-a075-00c04fb68820": "IWbemLevel1Login",
    "000001a0" + _COM: "IRemoteSCMActivator",
    "4d9f4ab8-7d1c-11cf-861e-0020af6e7c57": "IActivation",
    "99fcfec4-5260-101b-bbcb-00aa0021347a": "IObjectExporter",
    "00000131" + _COM: "IRemUnknown",
    "00000143" + _COM: "IRemUnknown2",
    "00020400" + _COM: "IDispatch",
    "e1af8308-5d1f-11c9-91a4-08002b14a0fa": "epmapper",
    "e3514235-4b06-11d1-ab04-00c04fc2dcd2": "drsuapi",
    "12345678-1234-abcd-ef00-01234567cffb": "netlogon",
    "12345678-1234-abcd-ef00-0123456789ab": "spoolss",
    "12345778-1234-abcd-ef00-0123456789ab": "lsarpc",
    "12345778-1234-abcd-ef00-0123456789ac": "samr",
    "4b324fc8-1670-01d3-1278-5a47bf6ee188": "srvsvc",
    "6bffd098-a112-3610-9833-46c3f87e345a": "wkssvc",
    "338cd001-2244-31f1-aaaa-900038001003": "winreg",
}
_OPERATIONS = {
    "svcctl": {
        0: "CloseServiceHandle",
        1: "ControlService",
        2: "DeleteService",
        6: "QueryServiceStatus",
        11: "ChangeServiceConfigW",
        12: "CreateServiceW",
        15: "OpenSCManagerW",
        16: "OpenServiceW",
        19: "StartServiceW",
        23: "ChangeServiceConfigA",
        24: "CreateServiceA",
        27: "OpenSCManagerA",
        28: "OpenServiceA",
        31: "StartServiceA",
        36: "ChangeServiceConfig2A",
        37: "ChangeServiceConfig2W",
        44: "CreateServiceWOW64A",
        45: "CreateServiceWOW64W",
        60: "CreateWowService",
        64: "OpenSCManager2",
    },
    "atsvc": {0: "NetrJobAdd"},
    "ITaskSchedulerService": {1: "SchRpcRegisterTask", 12: "SchRpcRun", 13: "SchRpcDelete"},
    "IWbemServices": {
        6: "GetObject",
        14: "PutInstance",
        15: "PutInstanceAsync",
        18: "CreateInstanceEnum",
        19: "CreateInstanceEnumAsync",
        20: "ExecQuery",
        21: "ExecQueryAsync",
        24: "ExecMethod",
        25: "ExecMethodAsync",
    },
    "IRemoteSCMActivator": {3: "RemoteGetClassObject", 4: "RemoteCreateInstance"},
    "IActivation": {0: "RemoteActivation"},
    "IDispatch": {5: "GetIDsOfNames", 6: "Invoke"},
    "epmapper": {3: "ept_map"},
    "drsuapi": {3: "DRSGetNCChanges", 12: "DRSCrackNames", 16: "DRSDomainControllerInfo"},
    "netlogon": {
        5: "NetrServerAuthenticate",
        15: "NetrServerAuthenticate2",
        26: "NetrServerAuthenticate3",
        30: "NetrServerPasswordSet2",
    },
}
# Keyed by text such as "svcctl 12", so that columns can be looked up too.
OPERATIONS = {
    f"{interface} {number}": name
    for interface, names in _OPERATIONS.items()
    for number, name in names.items()
}
WMI = "WMI"
# Each of these can start a program for whoever activates it.
RUNNING_CLASSES = {
    "49b2791a-b1ae-4c90-9b8e-e860ba07f889": "MMC20.Application",
    "9ba05972-f6a8-11cf-a442-00a0c90a8f39": "ShellWindows",
    "c08afd90-f2a1-11d1-8455-00a0c91f3880": "ShellBrowserWindow",
    "3050f4d8-98b5-11cf-bb82-00aa00bdce0b": "htafile",
    "0002df01" + _COM: "InternetExplorer.Application",
    "d5e8041d-920f-45e9-b8fb-b1deb82c6e5e": "InternetExplorer.Application",
    "00024500" + _COM: "Excel.Application",
    "00020812" + _COM: "Excel.Application",
    "000209ff" + _COM: "Word.Application",
    "0006f03a" + _COM: "Outlook.Application",
    "00021a20" + _COM: "Visio.Application",
    "000d0a26" + _COM: "Visio.InvisibleApp",
    "91493441-5a91-11cf-8700-00aa0060263b": "PowerPoint.Application",
    "73a4c9c1-d68d-11d0-98bf-00a0c90dc8d9": "Access.Application",
}
CLASSES = RUNNING_CLASSES | {"8bc3f05e-d86b-11d0-a075-00c04fb68820": WMI}


def named(interface: pl.Expr, operation: pl.Expr) -> dict[str, pl.Expr]:
    """The two columns, from a log's names, identifiers and numbers."""
    interface = interface.replace(INTERFACES)
    known = pl.format("{} {}", interface, operation).replace_strict(OPERATIONS, default=None)
    return {"interface": interface, "operation": pl.coalesce(known, operation)}
