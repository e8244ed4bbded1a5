"""Builds SMB 2 and DCE/RPC conversations: enough to copy a program and start it as a service."""

import struct
import uuid

from vedette.demo.payloads import sized
from vedette.demo.traffic import Traffic

SERVICE_CONTROL = "367abb81-9844-35f1-ad32-98f038001003"
HANDLE = bytes(4) + b"\x11" * 16
_NDR = uuid.UUID("8a885d04-1ceb-11c9-9fe8-08002b104860").bytes_le + struct.pack("<I", 2)
_SETUP, _TREE_CONNECT, _CREATE, _WRITE, _IOCTL = 1, 3, 5, 9, 11
_READ_ACCESS, _WRITE_ACCESS, _OPEN, _OVERWRITE, _TRANSCEIVE = 0x120089, 0x12019F, 1, 5, 0x11C017


def wide(text: str) -> bytes:
    return text.encode("utf-16-le")


def ntlm_login(user: str) -> bytes:
    """The last of NTLM's three messages, with zeros for the proof."""
    parts, fields, at = (b"", bytes(24), wide("CORP"), wide(user), b"", b""), b"", 64
    for part in parts:
        fields += struct.pack("<HHI", len(part), len(part), at)
        at += len(part)
    return b"NTLMSSP\0\3\0\0\0" + fields + b"\1\0\0\0" + b"".join(parts)


def rpc_packet(kind: int, body: bytes, call: int = 1, flags: int = 3, auth: bytes = b"") -> bytes:
    """`auth` is the security trailer with its token."""
    sizes = 16 + len(body) + len(auth), max(len(auth) - 8, 0)
    return struct.pack("<4BI2HI", 5, 0, kind, flags, 0x10, *sizes, call) + body + auth


def rpc_bind(interface: str, context: int = 0, kind: int = 11) -> bytes:
    offer = struct.pack("<HH", context, 1) + uuid.UUID(interface).bytes_le + bytes(4) + _NDR
    return rpc_packet(kind, struct.pack("<HHII", 4280, 4280, 0, 1) + offer)


def rpc_request(number: int, stub: bytes = b"", call: int = 1) -> bytes:
    return rpc_packet(0, struct.pack("<IHH", len(stub), 0, number) + stub, call)


def rpc_response(stub: bytes = bytes(4), call: int = 1) -> bytes:
    return rpc_packet(2, struct.pack("<II", len(stub), 0) + stub, call)


def ndr_string(text: str) -> bytes:
    size = len(text) + 1
    return struct.pack("<3I", size, 0, size) + wide(text + "\0" * (1 + size % 2))


def new_service(name: str, command: str) -> bytes:
    """The arguments of CreateServiceW, for a service that is started on demand."""
    settings = struct.pack("<4I", 0xF01FF, 0x10, 3, 0)
    return HANDLE + ndr_string(name) + bytes(4) + settings + ndr_string(command) + bytes(28)


def smb_command(
    command: int, body: bytes, number: int, tree: int = 0, status: int | None = None
) -> bytes:
    """A request or, with a status, its reply."""
    fields = 64, 1, status or 0, command, 1, status is not None, 0, number, 0, tree, 1
    return b"\xfeSMB" + struct.pack("<HHIHHIIQIIQ", *fields) + bytes(16) + body


def smb_open(path: str, access: int, disposition: int) -> bytes:
    name = wide(path)
    return struct.pack("<H22x5I2H8x", 57, access, 0, 7, disposition, 0, 120, len(name)) + name


def smb_write(handle: bytes, data: bytes, offset: int = 0) -> bytes:
    return struct.pack("<HHIQ16s16x", 49, 112, len(data), offset, handle) + data


class SmbSession:
    """One connection. Each method is a request with its reply."""

    def __init__(self, traffic: Traffic, time: float, client: str, server: str) -> None:
        self.connection = traffic.connection(time, client, server, 445)
        self.number = self.tree = 0
        self._server = server

    def ask(self, command: int, request: bytes, reply: bytes, status: int = 0) -> None:
        self.number += 1
        self.connection.exchange(
            sized(smb_command(command, request, self.number, self.tree), 4),
            sized(smb_command(command, reply, self.number, self.tree, status), 4),
        )

    def log_in(self, user: str, status: int = 0) -> None:
        token = ntlm_login(user)
        request = struct.pack("<H10xHH8x", 25, 88, len(token)) + token
        self.ask(_SETUP, request, struct.pack("<4H", 9, 0, 72, 0), status)

    def connect(self, share: str) -> None:
        path = wide(f"\\\\{self._server}\\{share}")
        self.tree += 1
        reply = struct.pack("<HB13x", 16, 2 if share == "IPC$" else 1)
        self.ask(_TREE_CONNECT, struct.pack("<4H", 9, 0, 72, len(path)) + path, reply)

    def open(
        self, path: str, access: int = _READ_ACCESS, disposition: int = _OPEN, status: int = 0
    ) -> bytes:
        handle = struct.pack("<2Q", self.number, 1)
        reply = struct.pack("<H62x16s8x", 89, handle)
        self.ask(_CREATE, smb_open(path, access, disposition), reply, status)
        return handle

    def write_file(self, path: str, content: bytes) -> None:
        handle = self.open(path, _WRITE_ACCESS, _OVERWRITE)
        self.ask(_WRITE, smb_write(handle, content), struct.pack("<HHI8x", 17, 0, len(content)))

    def open_pipe(self, name: str, interface: str | None = None) -> bytes:
        handle = self.open(name, _WRITE_ACCESS)
        if interface:
            accepted = struct.pack("<HHIH2xI4x", 4280, 4280, 1, 0, 1) + _NDR
            self.transceive(handle, rpc_bind(interface), rpc_packet(12, accepted))
        return handle

    def transceive(self, pipe: bytes, sent: bytes, received: bytes) -> None:
        request = struct.pack(
            "<HHI16s2I12x3I", 57, 0, _TRANSCEIVE, pipe, 120, len(sent), 4280, 1, 0
        )
        reply = struct.pack("<HHI16s4I8x", 49, 0, _TRANSCEIVE, pipe, 112, 0, 112, len(received))
        self.ask(_IOCTL, request + sent, reply + received)

    def call(self, pipe: bytes, number: int, stub: bytes = b"", result: bytes = bytes(4)) -> None:
        call = self.number
        self.transceive(pipe, rpc_request(number, stub, call), rpc_response(result, call))


def install_service(
    traffic: Traffic,
    time: float,
    client: str,
    server: str,
    user: str = "administrator",
    name: str = "updater",
) -> None:
    """As PsExec does: write a program to ADMIN$, then create and start a service that runs it."""
    session = SmbSession(traffic, time, client, server)
    session.log_in(user)
    session.connect("ADMIN$")
    session.write_file(f"{name}.exe", b"MZ" + bytes(6000))
    session.connect("IPC$")
    pipe = session.open_pipe("svcctl", SERVICE_CONTROL)
    session.call(pipe, 15, struct.pack("<8xI", 0xF003F), HANDLE + bytes(4))
    service = new_service(name, f"%SystemRoot%\\{name}.exe")
    session.call(pipe, 12, service, bytes(4) + HANDLE + bytes(4))
    session.call(pipe, 19, HANDLE + bytes(8))
    session.connection.close()
