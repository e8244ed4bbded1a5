"""Builds what the demo does not need of a Windows domain: Kerberos, DCOM, SMB 1, LDAP and so on."""

import base64
import struct
import uuid

from vedette.demo import packets, payloads, windows
from vedette.demo.payloads import sized
from vedette.demo.windows import ndr_string, rpc_packet, wide
from vedette.readers.rpc_names import CLASSES, INTERFACES

CLIENT, SERVER, CONTROLLER = "10.0.1.5", "10.0.1.6", "10.0.0.4"
UUIDS = {name: identifier for identifier, name in (INTERFACES | CLASSES).items()}
UNKNOWN_USER, WRONG_PASSWORD, PASSWORD_NEEDED, LOGON_FAILURE = 6, 24, 25, 0xC000006D
DCOM_HEADER = b"\5\0\7\0" + bytes(8) + b"\x22" * 16 + bytes(4)
HOUR, DAY = 3600, 86_400


def der(tag, *parts):
    content = b"".join(parts)
    return bytes([tag]) + (sized(content, 1) if len(content) < 128 else b"\x82" + sized(content, 2))


def _members(**members):
    return der(0x30, *(der(0xA0 + int(tag[1:]), value) for tag, value in members.items()))


def _number(value):
    return der(2, bytes([value]))


def _principal(name):
    parts = (der(0x1B, part.encode()) for part in name.split("/"))
    return _members(n0=_number(1), n1=der(0x30, *parts))


def kerberos_messages(user, error=None, service=None, cipher=18):
    """A login or, with a service, a request for its ticket; and the answer."""
    kind, realm = 12 if service else 10, der(0x1B, b"CORP.EXAMPLE")
    names = {"n2": realm, "n3": _principal(service or "krbtgt/CORP.EXAMPLE")}
    body = _members(**names) if service else _members(n1=_principal(user), **names)
    request = _members(n1=_number(5), n2=_number(kind), n3=der(0x30, bytes(300)), n4=body)
    if error:
        reply = der(
            0x7E, _members(n0=_number(5), n1=_number(30), n6=_number(error), n10=names["n3"])
        )
    else:
        sealed = _members(n0=_number(cipher), n2=der(4, bytes(1600 if service else 900)))
        ticket = der(0x61, _members(n0=_number(5), n1=realm, n2=names["n3"], n3=sealed))
        granted = _members(n0=_number(5), n1=_number(kind + 1), n4=_principal(user), n5=ticket)
        reply = der(0x61 + kind, granted)
    return der(0x60 + kind, request), reply


def kerberos(traffic, time, user, error=None, over="tcp", client=CLIENT, **ticket):
    request, reply = kerberos_messages(user, error, **ticket)
    if over == "udp":
        port = traffic.port()
        traffic.add(time, packets.udp(client, port, CONTROLLER, 88, request))
        traffic.add(time + 0.01, packets.udp(CONTROLLER, 88, client, port, reply))
    else:
        connection = traffic.connection(time, client, CONTROLLER, 88)
        connection.exchange(sized(request, 4), sized(reply, 4))
        connection.close()


def smb_login(traffic, time, user, status=LOGON_FAILURE, server=SERVER):
    session = windows.SmbSession(traffic, time, CLIENT, server)
    session.log_in(user, status)
    session.connection.close()


def ldap_bind(user, result):
    offer = der(0xA3, der(4, b"GSS-SPNEGO"), der(4, windows.ntlm_login(user)))
    answer = der(0x61, der(10, bytes([result])), der(4), der(4))
    return (der(0x30, _number(1), part) for part in (der(0x60, _number(3), der(4), offer), answer))


def winrm(traffic, time, uri, client=CLIENT, server=SERVER, seconds=1, status="200 OK", user=None):
    token = base64.b64encode(windows.ntlm_login(user) if user else b"\x60" + bytes(90)).decode()
    head = (
        f"POST {uri} HTTP/1.1\r\nAuthorization: Negotiate {token}\r\nContent-Length: 4000\r\n\r\n"
    )
    connection = traffic.connection(time, client, server, 5985)
    connection.exchange(head.encode() + bytes(4000), b"")
    connection.exchange(b"", payloads.http_response(bytes(900), status), pause=seconds)
    connection.close()


def request(number, stub=b"", call=1, is_sealed=False, has_object=False, context=0):
    body = struct.pack("<IHH", len(stub), context, number) + b"\x33" * 16 * has_object
    if is_sealed:
        stub = bytes(byte ^ 0xA7 for byte in stub)
    auth = b"\x0a\6" + bytes(22) if is_sealed else b""
    return rpc_packet(0, body + stub, call, 3 | 0x80 * has_object, auth)


def fault(status=5, call=1):
    return rpc_packet(3, struct.pack("<8xI4x", status), call)


def calls(
    traffic, time, interface, *requests, client=CLIENT, server=SERVER, port=49700, reply=None
):
    """Calls over TCP. Without an interface, the bind was not captured."""
    connection = traffic.connection(time, client, server, port)
    if interface:
        connection.exchange(windows.rpc_bind(UUIDS[interface]), rpc_packet(12, bytes(40)))
    for each in requests:
        connection.exchange(each, reply or windows.rpc_response())
    connection.close()


def mapping(interface, port):
    """The endpoint mapper's answer."""
    floors = [
        (b"\x0d" + uuid.UUID(UUIDS[interface]).bytes_le + b"\2\0", bytes(2)),
        (b"\x0d" + bytes(18), bytes(2)),
        (b"\x0b", bytes(2)),
        (b"\7", port.to_bytes(2)),
    ]
    tower = b"".join(struct.pack("<H", len(side)) + side for floor in floors for side in floor)
    return windows.rpc_response(bytes(48) + b"\4\0" + tower + bytes(4))


def activation(name):
    def com(number):
        return uuid.UUID(f"{number:08x}-0000-0000-c000-000000000046").bytes_le

    kinds = struct.pack("<I", 2) + com(0x1B9) + com(0x1AB) + struct.pack("<3I", 2, 24, 32)
    header = bytes(16) + struct.pack("<5I28x", 0, 64 + len(kinds), 0, 2, 2) + kinds
    properties = bytes(24) + bytes(16) + uuid.UUID(UUIDS.get(name, name)).bytes_le
    return request(4, DCOM_HEADER + b"MEOW\4\0\0\0" + com(0x1A2) + bytes(32) + header + properties)


def wmi_method(path, method, is_sealed=False):
    texts = (
        b"User" + struct.pack("<3I", len(t), 2 * len(t), len(t)) + wide(t) for t in (path, method)
    )
    return request(24, DCOM_HEADER + b"".join(texts) + bytes(16), 1, is_sealed, has_object=True)


def task(name, command):
    xml = f"<Task><Exec><Command>{command}</Command><Arguments>secret</Arguments></Exec></Task>"
    return request(1, b"\1\0\0\0" + ndr_string(name) + ndr_string(xml) + bytes(20))


def _old(command, words, data=b"", status=None):
    flags = 0x80 if status is not None else 0
    header = b"\xffSMB" + struct.pack("<BIBH12x4H", command, status or 0, flags, 0x4000, 1, 1, 1, 1)
    return sized(header + bytes([len(words) // 2]) + words + struct.pack("<H", len(data)) + data, 4)


def old_service(traffic, time, command):
    """SMB 1 as Metasploit speaks it: a bind by write and read, and a call by transaction."""
    connection, end = traffic.connection(time, CLIENT, SERVER, 445), b"\xff\0\0\0"
    bind = windows.rpc_bind(windows.SERVICE_CONTROL)
    call, result = (
        windows.rpc_request(12, windows.new_service("x", command)),
        windows.rpc_response(),
    )
    transaction = struct.pack("<22x2HBx2H", len(call), 67, 2, 0x26, 7)
    for kind, words, data, reply_words, reply_data in (
        (0x73, end + bytes(20), windows.ntlm_login("Admin"), end + bytes(4), b""),
        (0x75, end + b"\0\0\1\0", b"\0\\\\host\\IPC$\0?????\0", end + bytes(2), b""),
        (
            0xA2,
            end + struct.pack("<11xI16xI9x", 3, 1),
            b"\\svcctl\0",
            end + b"\0\7" + bytes(62),
            b"",
        ),
        (0x2F, end + struct.pack("<H14x2H", 7, len(bind), 59), bind, end + bytes(8), b""),
        (0x25, transaction, call, struct.pack("<12x2H4x", len(result), 55), result),
    ):
        connection.exchange(_old(kind, words, data), _old(kind, reply_words, reply_data, 0))
    connection.close()
