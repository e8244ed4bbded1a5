"""What a call is about, from arguments that were not encrypted: a subject, and a program.

Of a command line only the program is kept, since the rest may hold a password.
"""

import re
from collections.abc import Callable
from functools import partial

from vedette.readers.capture.excerpts.fields import guid, little, name
from vedette.readers.rpc_names import CLASSES, OPERATIONS

About = tuple[str | None, str | None]
ACTIVATIONS = ("RemoteGetClassObject", "RemoteCreateInstance", "RemoteActivation")

_HANDLE, _DCOM_HEADER, _LAST_START_TYPE = 20, 32, 4
_NO_INTERFACE = bytes(16)
_PROPERTIES = b"MEOW\4\0\0\0" + bytes.fromhex("a201000000000000c000000000000046")
_INSTANTIATION = bytes.fromhex("ab01000000000000c000000000000046")
_WIDE_TEXT = re.compile(rb"(?:[ -~]\0){3,}")
_COMMAND = re.compile(r"<Command>([^<]*)")
_PROGRAM = re.compile(r'\s*(?:"([^"]*)|([^\s"]*(?: Files[^\s"]*(?: \(x86\)\S*)?)?))')
_WMI_CLASS = re.compile(r"(?:[^:=]*:)?(\w*)")
_CONSUMER = re.compile(rb"(?:ActiveScript|CommandLine)EventConsumer|__FilterToConsumerBinding")


def _program(command: str) -> str | None:
    found = _PROGRAM.match(command)
    return (found[1] or found[2] or None) if found else None


def _string(stub: bytes, at: int, is_wide: bool, is_optional: bool = False) -> tuple[str, int]:
    """An NDR string and where it ends. If there is none in its place, that is beyond the stub."""
    if is_optional:
        at += 4
        if not little(stub, at - 4, 4):
            return "", at
    most, offset, size = (little(stub, at + n, 4) for n in (0, 4, 8))
    if offset or not 0 < size <= most:
        return "", len(stub) + 1
    end = at + 12 + size * (1 + is_wide)
    return name(stub[at + 12 : end], is_wide), end + -end % 4


def _new_service(is_wide: bool, stub: bytes) -> About:
    service, at = _string(stub, _HANDLE, is_wide)
    _, at = _string(stub, at, is_wide, is_optional=True)
    if at > len(stub) or little(stub, at + 8, 4) > _LAST_START_TYPE:
        return None, None
    return service, _program(_string(stub, at + 16, is_wide)[0])


def _changed_service(is_wide: bool, stub: bytes) -> About:
    return None, _program(_string(stub, _HANDLE + 12, is_wide, is_optional=True)[0])


def _opened_service(is_wide: bool, stub: bytes) -> About:
    return _string(stub, _HANDLE, is_wide)[0] or None, None


def _job(stub: bytes) -> About:
    _, at = _string(stub, 0, True, is_optional=True)
    return None, _program(_string(stub, at + 12, True, is_optional=True)[0])


def _task(stub: bytes) -> About:
    path, at = _string(stub, 0, True, is_optional=True)
    command = _COMMAND.search(stub[at:].decode("utf-16-le", "replace"))
    return path.lstrip("/") or None, command and _program(name(command[1].encode(), False))


def _task_run(stub: bytes) -> About:
    return _string(stub, 0, True)[0].lstrip("/") or None, None


def _class(raw: bytes) -> About:
    identifier = guid(raw)
    return (CLASSES.get(identifier, identifier) if len(raw) == 16 else None), None


def _activation(stub: bytes) -> About:
    """MS-DCOM 2.2.22: a header lists the kinds and sizes of the properties that follow it."""
    if (header := stub.find(_PROPERTIES) + 56) < 56:
        return None, None
    count, kinds = min(little(stub, header + 32, 4), 10), header + 68
    at = header + little(stub, header + 20, 4)
    for index in range(count):
        if stub.startswith(_INSTANTIATION, kinds + 16 * index):
            return _class(stub[at + 16 : at + 32])
        at += little(stub, kinds + 16 * count + 4 + 4 * index, 4)
    return None, None


def _texts(stub: bytes, most: int) -> list[str]:
    found = _WIDE_TEXT.findall(stub, _DCOM_HEADER, 1024)
    return [name(text) for text in found[:most]]


def _wmi_method(stub: bytes) -> About:
    if len(texts := _texts(stub, 2)) < 2 or not (path := _WMI_CLASS.match(texts[0])):
        return None, None
    return (f"{path[1]}.{texts[1]}" if texts[1].isidentifier() else None), None


def _wmi_instance(stub: bytes) -> About:
    found = _CONSUMER.search(stub)
    return (found[0].decode() if found else None), None


_READERS: dict[str, Callable[[bytes], About]] = {
    **{
        f"{operation}{width}": partial(reader, width == "W")
        for operation, reader in (
            ("CreateService", _new_service),
            ("CreateServiceWOW64", _new_service),
            ("ChangeServiceConfig", _changed_service),
            ("OpenService", _opened_service),
        )
        for width in "AW"
    },
    "CreateWowService": partial(_new_service, True),
    "NetrJobAdd": _job,
    "SchRpcRegisterTask": _task,
    "SchRpcRun": _task_run,
    "RemoteGetClassObject": _activation,
    "RemoteCreateInstance": _activation,
    "RemoteActivation": lambda stub: _class(stub[_DCOM_HEADER : _DCOM_HEADER + 16]),
    "GetIDsOfNames": lambda stub: (next(iter(_texts(stub, 1)), None), None),
    **dict.fromkeys(("ExecMethod", "ExecMethodAsync"), _wmi_method),
    **dict.fromkeys(("PutInstance", "PutInstanceAsync"), _wmi_instance),
}


def read(operation: str, stub: bytes) -> About:
    reader = _READERS.get(operation)
    return reader(stub) if reader and stub else (None, None)


def interface_of(number: int, has_object: bool, stub: bytes) -> str | None:
    """For a call whose bind was not captured: the interface that its arguments give away."""
    if not stub:
        return None
    if has_object:
        if number in (5, 6) and len(stub) >= 64:  # both reserve an identifier that must be zero
            is_dispatch = stub.startswith(_NO_INTERFACE, _DCOM_HEADER + 4 * (number == 6))
            return "IDispatch" if is_dispatch else None
        is_method = number in (24, 25) and (_wmi_method(stub)[0] or "").lower().startswith("win32_")
        return "IWbemServices" if is_method else None
    if number in (3, 4) and _PROPERTIES in stub:
        return "IRemoteSCMActivator"
    if number == 1 and "<Task".encode("utf-16-le") in stub:
        return "ITaskSchedulerService"
    if number == 0 and re.search(r"(?i)\.(?:exe|bat|cmd)$|^cmd$", _job(stub)[1] or ""):
        return "atsvc"
    operation = OPERATIONS.get(f"svcctl {number}", "")
    return "svcctl" if operation.startswith("Create") and all(read(operation, stub)) else None
