"""DCE/RPC calls (C706 chapter 12, MS-RPCE), over TCP or in a named pipe."""

import re
import struct

import polars as pl

from vedette.readers.capture.excerpts import arguments
from vedette.readers.capture.excerpts.fields import guid, little
from vedette.readers.capture.excerpts.logins import Logins, account_in
from vedette.readers.capture.excerpts.rows import Place, Recent, Rows
from vedette.readers.capture.kernels import rpc
from vedette.readers.rpc_names import INTERFACES, OPERATIONS, WMI

_HEADERS = {order: struct.Struct(f"{order}2xBB4xHHI4xHH") for order in "<>"}
_BODY, _CONTEXTS, _LAST_FRAGMENT, _HAS_OBJECT, _PRIVACY = 24, 28, 2, 0x80, 6
_DENIALS = (5, 0x80070005, 0x80041003)  # as Windows, COM and WMI say it
_LOGIN = "rpc"
# Where no bind was captured, these pipes serve one interface only.
_PIPES = {"svcctl": "svcctl", "ntsvcs": "svcctl", "winreg": "winreg", "spoolss": "spoolss"}
_WMI_METHODS = (24, 25)
# In a protocol tower: the interface, then the syntax and the protocol, then the TCP port.
_TOWER = re.compile(rb"\x13\0\x0d(.{16}).{6}\x13\0\x0d.{29}\x01\0\x07\x02\0(..)", re.DOTALL)


class Calls:
    def __init__(self, logins: Logins) -> None:
        texts = dict.fromkeys(("pipe", "interface", "operation", "subject", "program"), pl.String)
        self.rows, self._logins = Rows(**texts, success=pl.Boolean), logins
        self._bound: Recent[str] = Recent()
        self._mapped: Recent[str] = Recent()  # what a client was told a server's port is for
        self._activated: Recent[str] = Recent()  # the class that a client last asked a server for

    def read(
        self,
        place: Place,
        packet: bytes,
        is_reply: bool,
        handle: bytes = b"",
        pipe: str | None = None,
    ) -> None:
        if len(packet) < _BODY:
            return
        order = "<" if packet[4] else ">"
        kind, flags, size, auth, call, context, number = _HEADERS[order].unpack_from(packet)
        if kind == rpc.REQUEST:
            has_object = bool(flags & _HAS_OBJECT)
            stub = _stub(packet, _BODY + 16 * has_object, size, auth)
            interface = (
                self._bound.get((place.uid, handle, context))
                or _PIPES.get(pipe or "")
                or arguments.interface_of(number, has_object, stub)
                or self._expected(place, number, has_object)
            )
            self._call(place, call, pipe, interface, number, stub)
        elif is_reply:
            is_whole = bool(flags & _LAST_FRAGMENT) and size <= len(packet)
            stub = _stub(packet, _BODY, size, auth) if is_whole else b""
            self._answer(place, call, little(packet, _BODY, 4) if kind == rpc.FAULT else None, stub)
        else:
            if kind != rpc.AUTH3:
                self._bind(place, handle, packet, order)
            if auth:
                self._logins.offer(place, _LOGIN, account_in(packet))

    def _bind(self, place: Place, handle: bytes, packet: bytes, order: str) -> None:
        at = _CONTEXTS
        for _ in range(little(packet, _BODY, 1)):
            if at + 20 > len(packet):
                break
            context, syntaxes = struct.unpack_from(f"{order}HB", packet, at)
            interface = guid(packet[at + 4 : at + 20], order == "<")
            self._bound.put((place.uid, handle, context), INTERFACES.get(interface, interface))
            at += 24 + 20 * syntaxes

    def _expected(self, place: Place, number: int, has_object: bool) -> str | None:
        if not has_object:
            return self._mapped.get((*_hosts(place), place.dst_port))
        is_wmi = number in _WMI_METHODS and self._activated.get(_hosts(place)) == WMI
        return "IWbemServices" if is_wmi else None

    def _call(
        self,
        place: Place,
        call: int,
        pipe: str | None,
        interface: str | None,
        number: int,
        stub: bytes,
    ) -> None:
        operation = OPERATIONS.get(f"{interface} {number}") or str(number)
        subject, program = arguments.read(operation, stub)
        if subject and operation in arguments.ACTIVATIONS:
            self._activated.put(_hosts(place), subject)
        facts = {"interface": interface, "operation": operation, "subject": subject}
        self.rows.ask(place, call, pipe=pipe, program=program, **facts)

    def _answer(self, place: Place, call: int, fault: int | None, stub: bytes) -> None:
        """A login has no answer of its own: the first call after it is carried out or denied."""
        is_denied = fault in _DENIALS
        self._logins.decide(place, _LOGIN, not is_denied, "refused" if is_denied else None)
        if not (facts := self.rows.answer(place, call)):
            return
        facts["success"] = fault is None and little(stub[-4:], 0, 4) not in _DENIALS
        if facts["operation"] == "ept_map" and (tower := _TOWER.search(stub)):
            interface, port = guid(tower[1]), int.from_bytes(tower[2])
            facts["subject"] = INTERFACES.get(interface, interface)
            self._mapped.put((*_hosts(place), port), facts["subject"])


def _hosts(place: Place) -> tuple[int, int, int, int]:
    return place.src_high, place.src_low, place.dst_high, place.dst_low


def _stub(packet: bytes, start: int, size: int, auth: int) -> bytes:
    """The arguments or results, unless they are encrypted or big-endian."""
    if not packet[4]:
        return b""
    if not auth:
        return packet[start:size]
    trailer = max(size - auth - 8, 0)
    if trailer + 2 >= len(packet):  # not cut out; but DCOM's stubs open with its version, 5
        return packet[start:] if packet.startswith(b"\5\0", start) and start > _BODY else b""
    return b"" if packet[trailer + 1] == _PRIVACY else packet[start : trailer - packet[trailer + 2]]
