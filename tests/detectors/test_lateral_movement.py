import json
import struct

import domain
import pytest
from domain import CLIENT, CONTROLLER, DAY, HOUR, SERVER, calls, request

from vedette.demo import windows
from vedette.demo.traffic import START
from vedette.demo.windows import HANDLE, SmbSession, install_service, ndr_string

DESKTOPS = [f"10.0.2.{n}" for n in range(1, 21)]
SEALED_METHOD = domain.wmi_method("Win32_Process", "Create", is_sealed=True)
INVOKE = request(6, bytes(80), is_sealed=True, has_object=True)
POWERSHELL = "/wsman?PSVersion=5.1"


def alarms(result):
    return [finding for finding in result.findings if finding.severity >= "medium"]


def test_a_copied_program_and_its_service_are_one_finding(scan, traffic):
    install_service(traffic, 0, CLIENT, SERVER)
    (finding,) = scan(traffic).findings
    assert (finding.kind, finding.severity) == ("lateral-movement", "medium")
    assert (finding.sources, finding.evidence["reached"]) == ([CLIENT], [SERVER])
    assert finding.reason == (
        "Wrote 1 program (ADMIN$/updater.exe), created 1 service (updater, running"
        " %SystemRoot%/updater.exe) and started 1 service (updater),"
        " in under 1 s, as administrator."
    )


@pytest.mark.parametrize(
    ("interface", "call", "technique"),
    [
        ("svcctl", request(45, bytes(99), is_sealed=True), "T1543.003"),
        (
            "svcctl",
            request(11, HANDLE + bytes(12) + b"\1\0\0\0" + ndr_string("a.exe")),
            "T1543.003",
        ),
        ("svcctl", request(31, HANDLE), "T1569.002"),
        ("atsvc", request(0, bytes(16) + b"\1\0\0\0" + ndr_string("a.exe")), "T1053.005"),
        ("ITaskSchedulerService", domain.task("t", "a.exe"), "T1053.005"),
        ("IWbemServices", domain.wmi_method("Win32_Process", "Create"), "T1047"),
        ("IWbemServices", SEALED_METHOD, "T1047"),
        ("IRemoteSCMActivator", domain.activation("MMC20.Application"), "T1021.003"),
        ("IDispatch", INVOKE, "T1021.003"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_way_to_run_code(scan, traffic, interface, call, technique):
    calls(traffic, 0, interface, call)
    (finding,) = alarms(scan(traffic))
    assert (finding.techniques, finding.evidence["reached"]) == ([technique], [SERVER])


def test_using_wmi_does_not_vouch_for_an_unknown_object(scan, traffic):
    calls(traffic, 0, "IRemoteSCMActivator", domain.activation("WMI"), port=135)
    calls(traffic, 1, "IDispatch", INVOKE)
    assert len(alarms(scan(traffic))) == 1


def test_a_refused_call_reaches_nothing(scan, traffic):
    calls(traffic, 0, "IWbemServices", SEALED_METHOD, reply=domain.fault())
    (finding,) = alarms(scan(traffic))
    assert (finding.title, finding.evidence["reached"]) == (
        f"{CLIENT} tried to run code on {SERVER}",
        [],
    )


@pytest.mark.parametrize(
    ("share", "path", "content", "is_alarming"),
    [
        ("C$", "Users\\a.dll", b"", True),
        ("ADMIN$", "notes.txt", b"MZ\x90", True),
        ("C$", "notes.txt", b"text", False),
        ("Software", "setup.exe", b"MZ\x90", False),
        ("print$", "driver.dll", b"MZ\x90", False),
    ],
)
def test_programs_written_to_shares(scan, traffic, share, path, content, is_alarming):
    session = SmbSession(traffic, 0, CLIENT, SERVER)
    session.connect(share)
    session.write_file(path, content)
    assert [f.evidence["reached"] for f in scan(traffic).findings] == [[]] * is_alarming


@pytest.mark.parametrize(
    ("share", "name", "severity"),
    [
        ("IPC$", "renamed-PC7-4120-stdin", "medium"),
        ("IPC$", "RemCom_communicaton", "medium"),
        ("IPC$", "msagent_4f", "high"),
        ("ADMIN$", "__1714557600.12", "high"),
    ],
)
def test_the_marks_of_tools(scan, traffic, share, name, severity):
    session = SmbSession(traffic, 0, CLIENT, SERVER)
    session.connect(share)
    (session.open_pipe if share == "IPC$" else session.open)(name)
    assert [finding.severity for finding in scan(traffic).findings] == [severity]


def test_a_shell_as_a_service_is_high_on_any_number_of_hosts(scan, traffic):
    call = request(12, windows.new_service("x", "%COMSPEC% /c whoami"))
    for time, host in enumerate(DESKTOPS):
        calls(traffic, time, "svcctl", call, server=host)
    (finding,) = scan(traffic).findings
    assert (finding.severity, len(finding.evidence["reached"])) == ("high", 20)


def group_policy(traffic):
    for time, host in enumerate(DESKTOPS):
        session = SmbSession(traffic, time, host, CONTROLLER)
        session.connect("SYSVOL")
        session.open("corp.example\\Policies\\gpt.ini")
        session.open("corp.example\\scripts\\logon.bat")


def replication(traffic):
    other, pull = "10.0.0.5", request(3, is_sealed=True)
    calls(traffic, 0, "drsuapi", request(12), pull, client=other, server=CONTROLLER)
    domain.kerberos(traffic, 1, "bob")
    calls(traffic, 2, "drsuapi", request(12), pull, client=CONTROLLER, server=other)
    calls(traffic, 3, "drsuapi", request(0), pull, client="10.9.0.4", server=CONTROLLER)
    calls(traffic, 4, "drsuapi", request(0), request(12), server=CONTROLLER)


def printing(traffic):
    session = SmbSession(traffic, 0, CLIENT, SERVER)
    session.connect("IPC$")
    pipe = session.open_pipe("spoolss", domain.UUIDS["spoolss"])
    for number in (69, 17, 19, 19, 12, 23, 24, 29):
        session.call(pipe, number, bytes(900))


def wmi_inventory(traffic):
    query, registry = request(20, has_object=True), domain.wmi_method("StdRegProv", "EnumKey")
    for time, host in enumerate(DESKTOPS[:3]):
        calls(traffic, time, "IRemoteSCMActivator", domain.activation("WMI"), server=host, port=135)
        calls(traffic, time, "IWbemServices", query, registry, server=host)
        calls(traffic, time, "IWbemServices", *[query] * 12, SEALED_METHOD, server=host)


def wmi_monitor(traffic):
    for hour in range(12):
        calls(traffic, hour * HOUR, "IWbemServices", SEALED_METHOD)


def dcom_application(traffic):
    own_class = domain.activation("12345678-0000-0000-0000-000000000001")
    calls(traffic, 0, "IRemoteSCMActivator", own_class, port=135)
    calls(traffic, 1, "IDispatch", INVOKE)
    for time, host in enumerate(DESKTOPS):
        calls(traffic, time, "IDispatch", INVOKE, client=host, server="10.0.0.9")


def status_checks(traffic):
    for time, host in enumerate(DESKTOPS):
        session = SmbSession(traffic, time, CLIENT, host)
        session.log_in("monitor")
        session.connect("IPC$")
        pipe = session.open_pipe("svcctl", windows.SERVICE_CONTROL)
        session.call(pipe, 16, HANDLE + ndr_string("Spooler"))
        session.call(pipe, 6, HANDLE)
        session.call(pipe, 1, HANDLE + struct.pack("<I", 4))


def patching(traffic):
    for day in range(3):
        for number, host in enumerate(DESKTOPS):
            install_service(traffic, day * DAY + number * 20, CLIENT, host, name=f"patch{day}")


def event_forwarding(traffic):
    for time in (0, 1):
        domain.winrm(traffic, time, "/wsman/subscriptions/1", seconds=5)
        for host in DESKTOPS:
            domain.winrm(traffic, time, "/", host, "10.0.0.9", seconds=5)


def winrm_queries(traffic):
    for time in range(0, 600, 60):
        domain.winrm(traffic, time, "/wsman")


def winrm_script(traffic):
    for time, host in enumerate(DESKTOPS):
        domain.winrm(traffic, time, POWERSHELL, server=host)


@pytest.mark.parametrize(
    "harmless",
    [
        *(group_policy, replication, printing, wmi_inventory, wmi_monitor, dcom_application),
        *(status_checks, patching, event_forwarding, winrm_queries, winrm_script),
    ],
)
def test_look_alikes_stay_below_medium(scan, traffic, harmless):
    harmless(traffic)
    assert not alarms(scan(traffic))


def test_a_habit_is_low_but_hides_nothing_new(scan, traffic):
    for day in range(4):
        install_service(traffic, day * DAY - day * 600, CLIENT, DESKTOPS[day])
    calls(traffic, 3 * DAY, "ITaskSchedulerService", domain.task("t", "a.exe"))
    findings = sorted(scan(traffic).findings, key=lambda finding: finding.start)
    assert [f.severity for f in findings] == ["medium", "medium", "low", "low", "medium"]
    assert findings[3].reason.endswith("It did the same on 3 earlier days.")


def test_powershell_remoting(scan, traffic):
    domain.winrm(traffic, 0, POWERSHELL)
    domain.winrm(traffic, 9, POWERSHELL, server=DESKTOPS[0], status="401 No")
    (finding,) = scan(traffic).findings
    assert (finding.severity, finding.evidence["reached"]) == ("medium", [SERVER])


def conn_log(flows):
    """Each flow is its time, target, port, client's port, seconds and bytes sent."""
    return "".join(
        json.dumps(
            {"ts": START + time, "uid": f"C{n}", "id.orig_h": CLIENT, "id.orig_p": own_port}
            | {"id.resp_h": host, "id.resp_p": port, "duration": seconds, "orig_bytes": sent}
            | {"resp_bytes": sent, "conn_state": "SF" if sent else "S0"}
        )
        + "\n"
        for n, (time, host, port, own_port, seconds, sent) in enumerate(flows)
    )


@pytest.mark.parametrize(("second_port", "severity"), [(50001, "medium"), (50000, "low")])
def test_winrm_from_flows_and_from_two_sensors(scan, second_port, severity):
    log = conn_log([(0, SERVER, 5986, 50000, 9, 8000), (0.1, SERVER, 5986, second_port, 9, 8000)])
    assert [finding.severity for finding in scan(log).findings] == [severity]


@pytest.mark.parametrize(
    ("port", "sent", "severity"),
    [
        (22, lambda n: 3000 + 900 * n, "medium"),
        (445, lambda n: 9000 * (n % 3 > 0), "medium"),
        (3389, lambda n: 9000, "medium"),
        (445, lambda n: 5_000_000 + 900 * n, "low"),
    ],
    ids=["uneven", "groping", "rdp", "roll-out"],
)
def test_fan_out(scan, port, sent, severity):
    log = conn_log((n * 9, host, port, 50000 + n, 5, sent(n)) for n, host in enumerate(DESKTOPS))
    (finding,) = scan(log).findings
    assert (finding.detector, finding.severity) == ("admin-fan-out", severity)


def test_a_daily_round_becomes_low(scan):
    rounds = (
        (day * DAY + n, host, 3389, 50000 + n, 5, 9000)
        for day in range(3)
        for n, host in enumerate(DESKTOPS)
    )
    findings = sorted(scan(conn_log(rounds)).findings, key=lambda finding: finding.start)
    assert [finding.severity for finding in findings] == ["medium", "medium", "low"]


def test_dcsync(scan, traffic):
    calls(traffic, 0, "drsuapi", *(request(n, is_sealed=True) for n in (0, 16, 12, 3)))
    (finding,) = scan(traffic).findings
    assert (finding.severity, finding.techniques) == ("high", ["T1003.006"])


@pytest.mark.parametrize(("numbers", "found"), [([4, 26] * 90 + [30], ["high"]), ([4, 26, 30], [])])
def test_zerologon_and_a_machine_that_renews_its_password(scan, traffic, numbers, found):
    calls(traffic, 0, "netlogon", *map(request, numbers))
    assert [finding.severity for finding in scan(traffic).findings] == found
