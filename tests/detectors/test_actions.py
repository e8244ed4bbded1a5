import pytest
from evtx_files import EVENTLOG, SECURITY, SERVICES, SYSMON, event, evtx, logon
from host_logs import DAY, call, line, login, trail
from sites import alarms

import vedette

SYSTEM32, LSASS = "C:\\Windows\\System32\\", "C:\\Windows\\System32\\lsass.exe"


def found(result):
    return [(each.detector, each.severity) for each in result.findings]


def opens(program, mask="0x1010"):
    return event(SYSMON, 10, SourceImage=program, TargetImage=LSASS, GrantedAccess=mask)


def starts(parent, command):
    image = SYSTEM32 + command.split()[0]
    return event(SYSMON, 1, ParentImage=SYSTEM32 + parent, Image=image, CommandLine=command)


def installs(command, at=0):
    return event(SERVICES, 7045, at, ServiceName="Updater", ImagePath=command)


def replicates(user):
    right = "{1131f6ad-9c07-11d1-f79f-00c04fc2dcd2}"
    return event(SECURITY, 4662, SubjectUserName=user, Properties=right)


def copies(share, mask):
    where = {"ShareName": f"\\\\*\\{share}", "RelativeTargetName": "a.exe", "AccessMask": mask}
    return event(SECURITY, 5145, SubjectUserName="ada", IpAddress="10.0.0.5", **where)


def audits(user):
    return event(SECURITY, 4719, SubjectUserName=user, AuditPolicyChanges="%%8448")


# fmt: off
ON_HOSTS = {
    "T1003.001": (opens("C:\\Users\\ada\\m.exe"), opens("C:\\Program Files\\Guard\\scan.exe")),
    "T1003.006": (replicates("ada"), replicates("DC-02$")),
    "T1003": (starts("cmd.exe", "reg.exe save HKLM\\SAM s"),
              starts("cmd.exe", "reg.exe save HKLM\\Software s")),
    "T1505.003": (starts("w3wp.exe", "cmd.exe /c dir"), starts("w3wp.exe", "csc.exe /noconfig")),
    "T1543.003": (installs("%COMSPEC% /c x"), installs("C:\\Program Files\\Cmdr\\agent.exe")),
    "T1570": (copies("ADMIN$", "0x2"), copies("ADMIN$", "0x1")),
    "T1562.002": (audits("ada"), audits("WS-01$")),
    "T1572": (logon(0, "ada", "127.0.0.1", kind=10), logon(0, "ada", "127.0.0.1", kind=2)),
    "T1490": (starts("cmd.exe", "vssadmin.exe delete shadows /all"),
              starts("cmd.exe", "vssadmin.exe list shadows")),
}
OTHER, OWN = (f'"AWS":"arn:aws:iam::{n}:root"' for n in (444455556666, 111122223333))
IN_CLOUDS = {
    "T1562.008": (call(0, "StopLogging"), call(0, "StartLogging")),
    "T1537": tuple(call(0, "ModifySnapshotAttribute", asked={"permission": {change: {}}})
                   for change in ("add", "remove")),
    "T1098.003": tuple(call(0, "UpdateAssumeRolePolicy", asked={"policyDocument": who})
                       for who in (OTHER, OWN)),
}
# fmt: on


@pytest.mark.parametrize("technique", [*ON_HOSTS, *IN_CLOUDS])
def test_a_sign_and_its_look_alike(scan, technique):
    written = evtx if technique in ON_HOSTS else trail
    attack, harmless = (written([each]) for each in (ON_HOSTS | IN_CLOUDS)[technique])
    (finding,) = scan(attack).findings
    assert finding.techniques == [technique] and finding.severity >= "medium"
    assert found(scan(harmless)) == []


def test_a_baseline_learns_a_deployment(scan, tmp_path):
    (tmp_path / "past").write_bytes(evtx([logon(0, "ada", "10.0.0.5"), copies("C$", "0x2")]))
    baseline = vedette.learn_baseline(tmp_path / "past").baseline
    assert found(scan(evtx([copies("C$", "0x2")]), baseline)) == [("host-behaviour", "low")]


def sudo(command):
    return line(0, f"ada : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND={command}", "sudo")


def test_cleared_logs(scan):
    assert found(scan(evtx([event(EVENTLOG, 1102)]))) == [("cleared-log", "medium")]
    assert found(scan(evtx([event(EVENTLOG, 104, Channel="Setup")]))) == [("cleared-log", "low")]
    assert found(scan(sudo("/bin/rm -f /var/log/auth.log"))) == [("cleared-log", "medium")]
    assert found(scan(sudo("/bin/rm /var/log/auth.log.4.gz"))) == []


def test_new_administrators_on_linux(scan):
    made = line(5, "new user: name=eve, UID=1002, GID=1002, home=/home/eve", "useradd")
    raised = line(9, "add 'eve' to group 'sudo'", "usermod")
    there = login(0, "ada", "10.0.0.5")
    assert found(scan(there + made + raised)) == [("privileged-account", "medium")]
    assert (
        found(scan(made + raised)) == found(scan(there + raised)) == [("privileged-account", "low")]
    )
    assert found(scan(there + made + raised.replace("sudo", "video"))) == []


@pytest.mark.parametrize(("by", "severity"), [("ada", "medium"), ("WS-01$", "low")])
def test_new_administrators_on_windows_in_any_language(scan, by, severity):
    eve, group = "S-1-5-21-1-2-3-1004", {"TargetUserName": "Admins", "TargetSid": "S-1-5-32-544"}
    made = event(SECURITY, 4720, 0, SubjectUserName=by, TargetUserName="Eve", TargetSid=eve)
    raised = event(SECURITY, 4732, 1, SubjectUserName=by, MemberSid=eve, **group)
    (finding,) = scan(evtx([made, raised])).findings
    assert (finding.severity, finding.targets[-1]) == (severity, "eve")


def reads(day, number):
    asked = ({"bucketName": "plans", "key": f"{n}.pdf"} for n in range(number))
    return [call(day * DAY + n, "GetObject", asked=each) for n, each in enumerate(asked)]


def test_reading_far_more_than_ever_and_a_nightly_backup(scan, tmp_path):
    past = [each for day in range(4) for each in reads(day, 20)]
    assert found(scan(trail(past + reads(4, 300)))) == [("data-access", "medium")]
    (tmp_path / "past").write_text(trail(past))
    baseline = vedette.learn_baseline(tmp_path / "past").baseline
    assert [each.detector for each in alarms(scan(trail(reads(4, 300)), baseline))] == [
        "data-access"
    ]
    backups = [each for day in range(5) for each in reads(day, 300)]
    assert found(scan(trail(backups))) == [("data-access", "low")]  # its first night in view


def test_a_machines_key_used_elsewhere_and_a_machine_that_moved(scan):
    def use(at, source, key):
        who = {"type": "AssumedRole", "arn": "arn:aws:sts::1:assumed-role/web/i-0abc"}
        return call(at, "ListBuckets", source=source, userIdentity=who | {"accessKeyId": key})

    own = use(0, "198.51.100.7", "ASIA1")
    (finding,) = scan(trail([own, use(60, "203.0.113.66", "ASIA1")])).findings
    assert (finding.kind, finding.sources) == ("account-compromise", ["203.0.113.66"])
    assert found(scan(trail([own, use(60, "203.0.113.66", "ASIA2")]))) == []
