import struct

import domain
import pytest
from domain import CLIENT, CONTROLLER, SERVER
from hypothesis import given, settings
from hypothesis import strategies as st

import vedette
from vedette.demo import packets, windows
from vedette.demo.payloads import sized
from vedette.demo.traffic import Traffic
from vedette.readers.capture.excerpts import arguments
from vedette.readers.capture.excerpts.rows import Recent
from vedette.readers.rpc_names import OPERATIONS

CALL = ("interface", "operation", "subject", "program", "success")
NEW_SERVICE = windows.new_service("x", '"C:\\Program Files\\x.exe" --password secret')
CREATED = ("svcctl", "CreateServiceW", "x", "C:/Program Files/x.exe", True)


def rows(result, table, *columns):
    return result.events(table).select(columns).rows()


def test_a_service_installed_over_smb(scan, traffic):
    windows.install_service(traffic, 0, CLIENT, SERVER)
    result = scan(traffic)
    assert rows(result, "auth", "src", "service", "user", "success") == [
        (CLIENT, "ntlm", "administrator", True)
    ]
    assert rows(result, "smb", "action", "share", "path", "is_program") == [
        ("connect", "ADMIN$", None, None),
        ("write", "ADMIN$", "updater.exe", None),
        ("write", "ADMIN$", "updater.exe", True),
        ("connect", "IPC$", None, None),
        ("open", "IPC$", "svcctl", None),
    ]
    assert rows(result, "rpc", "pipe", "operation", "program") == [
        ("svcctl", "OpenSCManagerW", None),
        ("svcctl", "CreateServiceW", "%SystemRoot%/updater.exe"),
        ("svcctl", "StartServiceW", None),
    ]


def everything(traffic):
    windows.install_service(traffic, 0, CLIENT, SERVER)
    domain.old_service(traffic, 10, "cmd /c x")
    domain.kerberos(traffic, 20, "bob", service="cifs/files")
    domain.calls(traffic, 30, "svcctl", domain.request(12, NEW_SERVICE))
    return traffic


@settings(max_examples=12)
@given(st.integers(8, 400))
def test_the_size_of_segments_does_not_matter(scan, size):
    def facts(result):
        return [
            result.events(table).drop("time", "uid", "offset").sort("*").rows()
            for table in ("auth", "smb", "rpc", "ticket")
        ]

    expected = facts(scan(everything(Traffic())))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vedette.demo.traffic._SEGMENT", size)
        assert facts(scan(everything(Traffic()), chunk_bytes=20_000)) == expected


def test_flows_alone_are_the_same_as_a_scans(scan, traffic, tmp_path):
    (tmp_path / "a").write_bytes(packets.pcap(everything(traffic).frames()))
    flows = vedette.flows(tmp_path / "a").drop("file")
    assert flows["service"].to_list() == ["smb", "smb", "krb", "dce_rpc"]
    assert flows.equals(scan(traffic).events("flow").drop("file"))


def test_smb_1(scan, traffic):
    domain.old_service(traffic, 0, "%COMSPEC% /b /c secret")
    result = scan(traffic)
    assert rows(result, "auth", "user", "success") == [("admin", True)]
    assert rows(result, "smb", "share", "path") == [("IPC$", None), ("IPC$", "svcctl")]
    assert rows(result, "rpc", *CALL) == [("svcctl", "CreateServiceW", "x", "%COMSPEC%", True)]


def test_a_compound_opens_writes_and_renames(scan, traffic):
    session = windows.SmbSession(traffic, 0, CLIENT, SERVER)
    session.connect("c$")
    name = windows.wide("Windows\\é.dll")
    rename = struct.pack("<HBBIH6x16x16xI", 33, 1, 10, 20 + len(name), 96, len(name)) + name
    compound = b""
    for command, body in (
        (5, windows.smb_open("a.tmp", 2, 2)),
        (9, windows.smb_write(b"\xff" * 16, b"MZ" + bytes(5000))),
        (17, rename),
    ):
        part = windows.smb_command(command, body + bytes(-len(body) % 8), command, session.tree)
        compound += part[:20] + struct.pack("<I", len(part) * (command != 17)) + part[24:]
    session.connection.exchange(sized(compound, 4), b"")
    assert set(rows(scan(traffic), "smb", "action", "share", "path", "is_program")) == {
        ("connect", "C$", None, None),
        ("write", "C$", "a.tmp", None),
        ("write", "C$", "a.tmp", True),
        ("rename", "C$", "Windows/\\xc3\\xa9.dll", None),
    }


def test_reading_and_the_contents_of_files_give_no_rows(scan, traffic):
    session = windows.SmbSession(traffic, 0, CLIENT, SERVER)
    session.connect("Projects")
    for number in range(50):
        session.open(f"report{number}.docx")
    session.write_file("capture.bin", windows.rpc_request(12, NEW_SERVICE) * 100)
    session.connection.exchange(sized(b"\xfdSMB" + bytes(3000), 4), b"")
    result = scan(traffic)
    assert rows(result, "smb", "action") == [("connect",), ("write",)]
    assert result.events("rpc").is_empty()


def test_reading_resumes_after_lost_packets(scan, traffic):
    windows.install_service(traffic, 0, CLIENT, SERVER)
    frames = [frame for _, frame in traffic.frames() if b"MZ" not in frame[54:]]
    assert ("CreateServiceW",) in rows(scan(frames), "rpc", "operation")


def test_fragments_are_one_call_and_a_fault_is_a_refusal(scan, traffic):
    first, later = bytearray(domain.request(12, NEW_SERVICE)), bytearray(domain.request(12))
    first[3], later[3] = 1, 2
    domain.calls(traffic, 0, "svcctl", bytes(first + later), reply=domain.fault())
    assert rows(scan(traffic), "rpc", *CALL) == [(*CREATED[:-1], False)]


def test_big_endian_calls_and_a_second_context(scan, traffic):
    altered = windows.rpc_bind(domain.UUIDS["atsvc"], context=1, kind=14)
    call = struct.pack(">4BI2HIIHH", 5, 0, 0, 3, 0, 24, 0, 1, 0, 1, 0)
    domain.calls(traffic, 0, "svcctl", altered, call)
    assert rows(scan(traffic), "rpc", "interface", "operation") == [("atsvc", "NetrJobAdd")]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (domain.request(12, NEW_SERVICE), CREATED[:4]),
        (domain.request(12, NEW_SERVICE, is_sealed=True), (None, "12", None, None)),
        (
            domain.task("\\t", "a.exe"),
            ("ITaskSchedulerService", "SchRpcRegisterTask", "t", "a.exe"),
        ),
        (
            domain.wmi_method("Win32_Process", "Create"),
            ("IWbemServices", "ExecMethod", "Win32_Process.Create", None),
        ),
        (
            domain.activation("ShellWindows"),
            ("IRemoteSCMActivator", "RemoteCreateInstance", "ShellWindows", None),
        ),
    ],
    ids=["service", "encrypted", "task", "wmi", "activation"],
)
def test_calls_whose_bind_and_handshake_were_not_captured(scan, call, expected):
    result = scan([packets.tcp(CLIENT, 49800, SERVER, 49700, "PA", call)])
    assert rows(result, "rpc", "src", *CALL) == [(CLIENT, *expected, None)]


def test_the_endpoint_mapper_stands_in_for_a_bind(scan, traffic):
    answer = domain.mapping("svcctl", 49700)
    domain.calls(traffic, 0, "epmapper", domain.request(3), port=135, reply=answer)
    domain.calls(traffic, 1, None, domain.request(12, NEW_SERVICE, is_sealed=True))
    assert rows(scan(traffic), "rpc", "operation", "subject") == [
        ("ept_map", "svcctl"),
        ("CreateServiceW", None),
    ]


@pytest.mark.parametrize("over", ["tcp", "udp"])
def test_kerberos(scan, traffic, over):
    for time, error in enumerate([25, 24, 6, 18, 52, None]):
        domain.kerberos(traffic, time, "Bob@corp.example", error, over)
    domain.kerberos(traffic, 9, "bob", over=over, service="MSSQLSvc/db:1433", cipher=23)
    result = scan(traffic)
    assert rows(result, "auth", "success", "failures", "error") == [
        (None, 0, "password-needed"),
        (False, 1, "wrong-password"),
        (False, 1, "unknown-user"),
        (False, 1, "locked"),
        (None, 0, "other"),
        (True, 0, None),
    ]
    assert set(rows(result, "auth", "src", "dst", "user")) == {(CLIENT, CONTROLLER, "bob")}
    assert rows(result, "ticket", "user", "service", "cipher") == [
        ("bob", "mssqlsvc/db:1433", "rc4")
    ]


@pytest.mark.parametrize("success", [True, False])
def test_ntlm_in_smb_http_rpc_and_ldap(scan, traffic, success):
    domain.smb_login(traffic, 0, "a", 0 if success else domain.LOGON_FAILURE)
    domain.smb_login(traffic, 1, "")
    domain.winrm(traffic, 2, "/", status="200 OK" if success else "401 No", user="b")
    third = windows.rpc_packet(16, bytes(4), auth=bytes(8) + windows.ntlm_login("c"))
    reply = None if success else domain.fault()
    domain.calls(traffic, 5, "samr", third + domain.request(0), reply=reply)
    ldap = traffic.connection(7, CLIENT, CONTROLLER, 389)
    ldap.exchange(*domain.ldap_bind("d", 0 if success else 49))
    result = scan(traffic)
    assert rows(result, "auth", "user", "success") == [(user, success) for user in "abcd"]
    assert rows(result, "http", "user") == [(None,)]


def test_no_argument_of_a_command_is_kept(scan, traffic):
    domain.calls(traffic, 0, "svcctl", domain.request(12, NEW_SERVICE))
    domain.calls(traffic, 1, "ITaskSchedulerService", domain.task("t", "net use secret"))
    assert "secret" not in scan(traffic).events("rpc").write_csv()


@given(st.binary(max_size=80), st.integers(0, 300), st.integers(0, 400))
def test_damaged_arguments_give_plain_text(noise, at, size):
    for sound in (NEW_SERVICE, domain.activation("WMI"), domain.task("t", "x")[24:]):
        stub = (sound[:at] + noise + sound[at:])[:size]
        for key, operation in OPERATIONS.items():
            arguments.interface_of(int(key.split()[1]), bool(at % 2), stub)
            told = "".join(filter(None, arguments.read(operation, stub)))
            assert told.isascii() and told.isprintable()


def test_what_is_remembered_is_bounded_and_no_row_is_lost():
    left = []
    recent = Recent(3, left.append)
    for number in (1, 2, 3, 4, 4):
        recent.put(number, number)
    assert (list(recent), left) == ([2, 3, 4], [1, 4])
