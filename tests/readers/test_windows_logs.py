import json

import pytest

import vedette
from vedette.events.tables import Table

ENDS = {"ts": 1714557600.5, "uid": "C1", "id.orig_h": "10.0.1.5", "id.orig_p": 50000}
ENDS |= {"id.resp_h": "10.0.1.6", "id.resp_p": 445}
FILE = {"action": "SMB::FILE_OPEN", "path": r"\\host\admin$", "name": r"Temp\xa.exe", "size": 0}
ZEEK = {
    "dce_rpc": (
        {
            "rtt": 0.1,
            "named_pipe": r"\pipe\ntsvcs",
            "endpoint": "svcctl",
            "operation": "unknown-60",
        },
        ("rpc", {"pipe": "ntsvcs", "operation": "CreateWowService"}),
    ),
    "dce_rpc unnamed": (
        {
            "named_pipe": "49700",
            "endpoint": "unknown-00020400-0000-0000-c000-000000000046",
            "operation": "unknown-6",
        },
        ("rpc", {"pipe": None, "interface": "IDispatch", "operation": "Invoke"}),
    ),
    "smb_files new": (
        FILE | {"times.modified": 1714557601.0},
        ("smb", {"action": "write", "share": "ADMIN$", "path": "Temp/xa.exe"}),
    ),
    "smb_files old": (FILE | {"times.modified": 1614557601.0}, ("smb", {"action": "open"})),
    "smb_mapping": (
        {"path": r"\\host\IPC$", "service": "IPC", "share_type": "PIPE"},
        ("smb", {"action": "connect", "share": "IPC$", "path": None}),
    ),
    "kerberos login": (
        {
            "request_type": "AS",
            "client": "Bob/CORP",
            "success": False,
            "error_msg": "PREAUTH_FAILED",
        },
        ("auth", {"service": "kerberos", "user": "bob", "client": None, "error": "wrong-password"}),
    ),
    "kerberos first try": (
        {"request_type": "AS", "success": False, "error_msg": "KDC_ERR_PREAUTH_REQUIRED"},
        ("auth", {"success": None, "failures": 0}),
    ),
    "kerberos ticket": (
        {"request_type": "TGS", "service": "http/Web", "success": True, "cipher": "rc4-hmac"},
        ("ticket", {"service": "http/web", "cipher": "rc4", "success": True}),
    ),
    "ntlm": (
        {"username": "Bob:secret", "hostname": "PC", "domainname": "CORP", "success": False},
        ("auth", {"service": "ntlm", "user": "bob", "success": False, "failures": 1}),
    ),
    "quic": (
        {"version": "1", "client_initial_dcid": "ab", "server_name": "A.example", "history": "IS"},
        ("tls", {"protocol": "udp", "server_name": "a.example", "version": None}),
    ),
}
OTHER_LOGS = [
    {"cookie": "bob", "result": "Success", "client_name": "PC"},  # rdp
    {"username": "bob", "result": "failed", "mac": "00:00:00:00:00:01"},  # radius
    {"action": "drop", "name": "rule", "path": "x"},
    {"fuid": "F1", "source": "SMB", "filename": "a.exe", "size": 3},
    {"name": "bad_checksum", "notice": False},  # weird
]


def as_json(*records):
    return "".join(json.dumps(ENDS | record) + "\n" for record in records)


def as_tsv(record):
    written = [
        "TF"[not value] if isinstance(value, bool) else str(value).replace("\\", "\\\\")
        for value in (ENDS | record).values()
    ]
    return "\t".join(["#fields", *ENDS, *record]) + "\n" + "\t".join(written) + "\n"


def filled(result):
    return {table: len(rows) for table in Table if len(rows := result.events(table))}


@pytest.mark.parametrize("written", [as_json, as_tsv])
@pytest.mark.parametrize(("record", "expected"), ZEEK.values(), ids=ZEEK)
def test_each_zeek_log_fills_its_own_table(scan, written, record, expected):
    result, (table, facts) = scan(written(record)), expected
    assert filled(result) == {table: 1}
    assert result.events(table).select(*facts).to_dicts() == [facts]


def test_zeek_logs_in_one_file_among_others(scan):
    result = scan(as_json(*OTHER_LOGS, *(record for record, _ in ZEEK.values())))
    assert filled(result) == {"rpc": 2, "smb": 3, "auth": 3, "ticket": 1, "tls": 1}


def eve(kind, *bodies):
    def line(body):
        ends = [("10.0.1.5", 50000), ("10.0.1.6", 88 if kind == "krb5" else 445)]
        src, dst = reversed(ends) if "error_code" in body else ends
        event = {"timestamp": "2024-05-01T10:00:00.000000+0000", "flow_id": 7, "event_type": kind}
        event |= dict(zip(("src_ip", "src_port", "dest_ip", "dest_port"), src + dst, strict=True))
        return json.dumps(event | {"proto": "TCP", kind: body}) + "\n"

    return "".join(map(line, bodies))


@pytest.mark.parametrize("chunk_bytes", [80, 1 << 20])
def test_eve_events_that_rely_on_earlier_ones(scan, chunk_bytes):
    tree = {"session_id": 9, "tree_id": 1, "status_code": "0x0"}
    services = [{"uuid": "367abb81-9844-35f1-ad32-98f038001003"}]
    result = scan(
        eve(
            "smb",
            {"status_code": "0xc000006d", "ntlmssp": {"user": "Bob"}},
            tree | {"command": "SMB2_COMMAND_TREE_CONNECT", "share": r"\\host\C$"},
            tree
            | {"command": "SMB2_COMMAND_CREATE", "filename": "a", "disposition": "FILE_CREATE"},
            tree | {"command": "SMB2_COMMAND_CLOSE"},
            {"dcerpc": {"opnum": 19, "response": "FAULT", "interfaces": services}},
        )
        + eve("dcerpc", {"interfaces": services}, {"req": {"opnum": 12}, "response": "RESPONSE"})
        + eve(
            "krb5",
            {"msg_type": "KRB_AS_REQ", "cname": "eve"},
            {"msg_type": "KRB_ERROR", "error_code": "KDC_ERR_PREAUTH_FAILED", "cname": "<empty>"},
        )
        + eve("quic", {"sni": "a.example"}, {"version": "1"}),
        chunk_bytes=chunk_bytes,
    )

    def facts(table, *columns):
        return result.events(table).sort("offset").select(columns).rows()

    assert facts("auth", "src", "user", "error") == [
        ("10.0.1.5", "bob", "refused"),
        ("10.0.1.5", "eve", "wrong-password"),
    ]
    assert facts("smb", "action", "share", "path") == [
        ("connect", "C$", None),
        ("write", "C$", "a"),
    ]
    assert facts("rpc", "operation", "success") == [
        ("StartServiceW", False),
        ("CreateServiceW", True),
    ]
    assert facts("tls", "server_name") == [("a.example",)]


@pytest.mark.parametrize("kind", ["smb", "dcerpc", "krb5", "quic"])
def test_eve_events_of_the_wrong_shape(scan, kind):
    odd = {"dcerpc": [1], "interfaces": "x", "req": {"opnum": -1.5}, "status_code": "0x" + "f" * 30}
    assert not scan(eve(kind, {}, odd, {"interfaces": [], "ntlmssp": {"user": 5}})).findings


def test_zeeks_two_formats_agree_on_public_logs(public_data):
    logs = ("dce_rpc", "smb_files", "smb_mapping", "kerberos", "ntlm")
    tsv, objects = (
        vedette.scan(public_data / f"formats/wrccdc-zeek-{form}/{log}.{end}.gz" for log in logs)
        for form, end in (("default", "log"), ("json", "json"))
    )
    for table in ("rpc", "smb", "auth"):
        one, other = (
            r.events(table).drop("file", "offset", "time").sort("*") for r in (tsv, objects)
        )
        assert len(one) and one.equals(other)
