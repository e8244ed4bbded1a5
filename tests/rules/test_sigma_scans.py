"""Sigma rules on each kind of evidence, and the incidents that they make."""

import re

import pytest
from evtx_files import SECURITY, SYSMON, event, evtx
from host_logs import DAY, call, line, login, trail
from sigma_files import PROCESSES, rule, text_of
from visits import line as request

import vedette
from vedette.demo.traffic import START

WHOAMI = {"Image|endswith": "\\whoami.exe"}


@pytest.fixture
def run(scan, tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE_DIR", str(tmp_path))

    def run(evidence, *documents, **settings):
        (tmp_path / "rules.yml").write_text(text_of(*documents))
        return scan(evidence, rules=[tmp_path / "rules.yml"], **settings)

    return run


def of_sigma(result):
    assert not [note for note in result.notes if "Left out" in note]
    return [each for each in result.findings if each.detector == "sigma"]


def started(name, at=0, host="WS-01", **more):
    fields = {"Image": f"C:\\Windows\\{name}.exe", "CommandLine": name, "User": "CORP\\ada"}
    return event(SYSMON, 1, at, host, **fields | more)


def starting(name, level, tactic):
    return rule({"CommandLine": name}, name, PROCESSES, level, tags=[f"attack.{tactic}"])


def test_a_finding_tells_of_its_rule_and_its_values(run):
    about = {"id": "0f1e", "author": "Ada Example", "falsepositives": ["Scripts", "Unknown"]}
    about["tags"] = ["attack.execution", "attack.discovery", "attack.t1033", "cve.2020-1"]
    events = [started("whoami", at, CommandLine="whoami --token=hush") for at in (0, 60)]
    (finding,) = of_sigma(
        run(evtx([*events, started("cmd")]), rule(WHOAMI, "who", PROCESSES, **about))
    )
    assert (finding.kind, finding.severity, finding.title) == (
        "signature",
        "high",
        "Who (ada on ws-01)",
    )
    assert (finding.tactic, finding.techniques) == ("Discovery", ["T1033"])
    assert (finding.sources, finding.targets, len(finding.records)) == (["ws-01"], ["ws-01"], 2)
    assert finding.reason.endswith("2 matches in 60 s. Sigma rule by Ada Example.")
    values = {"Image": "C:\\Windows\\whoami.exe", "CommandLine": "whoami --token=***"}
    expected = {"rule_id": "0f1e", "count": 2, "false_positives": ["Scripts"], "matches": [values]}
    assert finding.evidence.items() >= expected.items()


def test_event_4688_matches_only_where_what_it_lacks_cannot_matter(run):
    def audited(host, **more):
        return event(SECURITY, 4688, 0, host, NewProcessName="C:\\whoami.exe", **more)

    def unless(name, excepted):
        detection = {"filter": excepted, "condition": "selection and not filter"}
        return rule(WHOAMI, name, PROCESSES, detection=detection)

    target = {"TargetUserName": "ada", "TargetDomainName": "CORP", "TargetLogonId": "0x5"}
    full = audited("full", CommandLine="whoami", MandatoryLabel="S-1-16-12288", **target)
    result = run(
        evtx([full, audited("bare", CommandLine="")]),
        rule([WHOAMI, {"OriginalFileName": "whoami.exe"}], "either", PROCESSES),
        rule({"IntegrityLevel": "High", "User": "CORP\\ada"}, "mapped", PROCESSES),
        unless("never-recorded", {"Company": "Microsoft"}),
        unless("not-always-recorded", {"CommandLine|contains": "/user"}),
    )
    assert {(each.evidence["rule_id"], *each.targets) for each in of_sigma(result)} == {
        *(("either", "full"), ("either", "bare")),
        *(("mapped", "full"), ("not-always-recorded", "full")),
    }


POWERSHELL = ("Microsoft-Windows-PowerShell", "Microsoft-Windows-PowerShell/Operational")
DEFENDER = ("Microsoft-Windows-Windows Defender", "Microsoft-Windows-Windows Defender/Operational")
WINDOWS = evtx(
    [
        event(POWERSHELL, 4104, ScriptBlockText="iex $x"),
        event(POWERSHELL, 4103, ScriptBlockText="iex $x"),
        event(DEFENDER, 1116, **{"Threat Name": "HackTool:Example"}),
        event(SYSMON, 12, EventType="DeleteKey", TargetObject="HKLM\\Run"),
        event(SYSMON, 12, EventType="CreateKey", TargetObject="HKLM\\Run"),
        event(SECURITY, 12, EventType="DeleteKey", TargetObject="HKLM\\Run"),
    ]
)
SYSLOG = (
    line(0, "ada : TTY=pts/0 ; PWD=/tmp ; USER=root ; COMMAND=/usr/bin/nc -l 80", "sudo")
    + line(1, "fatal: buffer error", "sshd-session")
    + line(2, "fatal: buffer error", "cron")
    + line(3, '<EventID>1</EventID><Data Name="CommandLine">id &gt; x</Data>', "sysmon")
)
AUDIT = "".join(
    f"node=web-01 type={kind} msg=audit({START:.3f}:7): {rest}\n"
    for kind, rest in (("EXECVE", 'argc=2 a0="sh" a1=6964202D75'), ("SYSCALL", "a0=sh a1=6964"))
)
TRAIL = trail(
    [
        call(0, "Run", asked={"tasks": [{"command": ["ls", "env"]}], "public": True}),
        call(1, "Run", asked={"tasks": {"command": "ls"}, "public": {"public": 1}}),
    ]
)
ACCESS = request(0, "/a/x.php?cmd=id", 404) + request(1, "/b?c=d")


@pytest.mark.parametrize(
    ("evidence", "logsource", "selection"),
    [
        (WINDOWS, "windows ps_script -", {"ScriptBlockText|contains": "IEX"}),
        (WINDOWS, "- antivirus -", {"Signature|startswith": "HackTool"}),
        (WINDOWS, "windows registry_delete -", {"TargetObject|endswith": "\\Run"}),
        (WINDOWS, "windows - security", {"EventID": 12, "Provider_Name": SECURITY[0]}),
        (SYSLOG, "linux - sshd", ["buffer error"]),
        (SYSLOG, "linux - cron", ["fatal"]),
        (SYSLOG, "linux - auth", ["nc -l"]),
        (SYSLOG, "linux - sudo", {"USER": "root", "COMMAND|endswith": " 80"}),
        (SYSLOG, "linux process_creation -", {"Image|endswith": "/nc", "User": "root"}),
        (SYSLOG, "linux process_creation -", {"CommandLine": "id > x"}),
        (AUDIT, "linux - auditd", {"type": "EXECVE", "a0": "sh", "a1": "id -u"}),
        (TRAIL, "aws - cloudtrail", {"requestParameters.tasks.command": "env"}),
        (
            TRAIL,
            "aws - cloudtrail",
            {"requestParameters.public": True, "userIdentity.type": "iam*"},
        ),
        (TRAIL, "aws - cloudtrail", {"requestParameters|contains": '"public":1'}),
        (ACCESS, "- webserver -", {"cs-uri-query|startswith": "cmd=", "sc-status": 404}),
        (ACCESS, "- webserver -", {"cs-uri-stem": "/b", "cs-method": "GET"}),
        (ACCESS, "- webserver -", ["?cmd="]),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 40 else "",
)
def test_a_log_source_is_its_own_events_alone(run, evidence, logsource, selection):
    parts = zip(("product", "category", "service"), logsource.split(), strict=True)
    document = rule(selection, logsource={key: value for key, value in parts if value != "-"})
    (finding,) = of_sigma(run(evidence, document))
    assert finding.evidence["count"] == 1
    assert finding.evidence["matches"][0]


def test_rules_on_the_network_run_on_its_tables(run, logs):
    logs.look_up(0, "10.0.0.5", "pool.example.org", "203.0.113.9")
    logs.request(1, "10.0.0.5", "203.0.113.9", "pool.example.org", "/get/x.exe?id=1")
    logs.conn(2, "10.0.0.5", "203.0.113.9", 23)
    zeek = {"product": "zeek"}
    documents = [
        rule(
            {"query|startswith": "pool.", "answer|cidr": "203.0.113.0/24"}, "a", {"category": "dns"}
        ),
        rule({"answers": "203.0.113.9", "id.resp_p": 53}, "b", zeek | {"service": "dns"}),
        rule({"c-uri|contains": ".org/get", "c-uri-extension": "exe"}, "c", {"category": "proxy"}),
        rule({"dst_port": 23}, "d", {"category": "firewall"}),
        rule({"id.resp_p": 23, "conn_state": "SF"}, "e", zeek | {"service": "conn"}),
        rule({"uri|contains": ".exe"}, "f", zeek | {"service": "http"}),
        rule({"cs-method": "GET"}, "served", {"category": "webserver"}),
    ]
    result = run(logs, *documents)
    assert sorted(each.evidence["rule_id"] for each in of_sigma(result)) == list("abcdef")
    assert len(result.incidents) == 1


def test_a_line_that_stands_for_many_counts_for_as_many(run):
    evidence = line(0, "message repeated 5 times: [ bad packet ]")
    (finding,) = of_sigma(run(evidence, rule(["bad packet"], logsource={"product": "linux"})))
    assert finding.evidence["count"] == 5


def test_a_match_joins_the_incident_of_a_break_in(run):
    evidence = "".join(login(n, "root", "203.0.113.66", works=n == 40) for n in range(41))
    evidence += line(90, "root : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/nc -l 80", "sudo")
    listening = rule({"Image": "/bin/nc"}, logsource=PROCESSES | {"product": "linux"})
    (incident,) = run(evidence, listening).incidents
    assert {"sigma", "password-guessing"} <= {each.detector for each in incident.findings}


@pytest.mark.parametrize(
    ("level", "severity"),
    [("informational", "info"), ("low", "low"), ("medium", "medium"), ("high", "critical")],
)
def test_only_high_rules_make_a_chain(run, level, severity):
    tactics = {"one": "discovery", "two": "persistence", "three": "stealth"}
    events = [started(name, n) for n, name in enumerate(tactics)]
    documents = (starting(name, level, tactic) for name, tactic in tactics.items())
    (incident,) = run(evtx(events), *documents).incidents
    assert (incident.severity, "probed" in incident.title) == (severity, False)


def test_one_event_is_one_stage_however_many_rules_it_fits(run):
    tactics = ("discovery", "persistence", "impact")
    documents = [rule(WHOAMI, each, PROCESSES, tags=[f"attack.{each}"]) for each in tactics]
    (incident,) = run(evtx([started("whoami")]), *documents).incidents
    assert (incident.severity, len(incident.stages), len(incident.findings)) == ("high", 1, 3)


def test_daily_noise_on_many_hosts_is_one_incident_apart_from_an_attack(run):
    noise = [started("job", day * DAY, f"ws-{n}") for day in range(20) for n in range(10)]
    documents = starting("job", "medium", "execution"), starting("dump", "high", "collection")
    incidents = run(evtx([*noise, started("dump", DAY, "ws-3")]), *documents).incidents
    assert [(each.severity, len(each.findings)) for each in incidents] == [
        ("high", 2),
        ("medium", 9),
    ]


@pytest.mark.parametrize(("days", "incidents"), [(1, 1), (5, 2)])
def test_an_account_ties_hosts_together_unless_the_match_is_its_habit(run, days, incidents):
    events = [started("dump", day * DAY, host) for day in range(days) for host in ("a", "b")]
    assert len(run(evtx(events), starting("dump", "high", "collection")).incidents) == incidents


def test_placeholders_come_from_the_settings(run):
    document = rule({"CommandLine|expand": "%tools%"}, logsource=PROCESSES)
    evidence = evtx([started("nmap"), started("cmd")])
    (finding,) = of_sigma(run(evidence, document, placeholders={"tools": ["nmap"]}))
    assert finding.evidence["count"] == 1


def test_events_on_disk_give_the_same_findings(run):
    evidence = evtx([started("whoami", n, f"ws-{n % 3}") for n in range(30)])
    document = rule(WHOAMI, logsource=PROCESSES)
    spilled = of_sigma(run(evidence, document, event_memory_bytes=0))
    assert spilled == of_sigma(run(evidence, document)) != []


def test_a_filter_does_not_blind_a_rule_where_its_field_is_not_recorded(run):
    stated = {"rules": "any", "ours": {"ParentCommandLine": "backup"}, "condition": "not ours"}
    events = [
        started("whoami", host="excepted", ParentCommandLine="backup"),
        started("whoami", host="other", ParentCommandLine="word"),
        event(SECURITY, 4688, 0, "audited", NewProcessName="C:\\whoami.exe"),
    ]
    ours = {"title": "Ours", "logsource": {"product": "Windows"}, "filter": stated}
    findings = of_sigma(run(evtx(events), rule(WHOAMI, logsource=PROCESSES), ours))
    assert sorted(each.targets for each in findings) == [["audited"], ["other"]]


def test_passwords_in_windows_commands_are_masked(run):
    commands = [
        "net user ada hush /add",
        'C:\\net1.exe" user /add "ada l" "hush hush"',
        r"net use x: \\srv\c$ hush /user:ada",
        r"net use \\srv\c$ /user:ada hush",
        r"PsExec64.exe \\srv -u ada -p hush cmd",
        "wmic /node:srv /password:hush process",
        "schtasks /create /ru ada /rp hush",
        "powershell ConvertTo-SecureString -String 'hush' -AsPlainText",
        "net user ada /domain",
        r"net use \\srv\c$ /delete",
    ]
    events = [started("whoami", 0, f"ws-{n}", CommandLine=c) for n, c in enumerate(commands)]
    findings = of_sigma(run(evtx(events), rule(WHOAMI, logsource=PROCESSES)))
    assert {each.evidence["matches"][0]["CommandLine"] for each in findings} == {
        re.sub("\"hush hush\"|'hush'|hush", "***", each) for each in commands
    }


@pytest.mark.parametrize("selection", [["sales"], {"requestParameters.masterUserPassword": "*"}])
def test_a_secret_that_only_its_key_gives_away_is_masked(run, selection):
    evidence = trail([call(0, "Create", asked={"db": "sales", "masterUserPassword": 'hush"hush'})])
    document = rule(selection, logsource={"product": "aws", "service": "cloudtrail"})
    (finding,) = of_sigma(run(evidence, document))
    assert "***" in str(finding.evidence["matches"])
    assert "hush" not in finding.model_dump_json()


def test_outsiders_who_are_turned_away_are_the_internets_probing(run):
    answers = {"203.0.113.1": 404, "203.0.113.2": 403, "203.0.113.3": 301, "10.0.0.5": 404}
    evidence = "".join(request(0, "/x.jsp", status, src=src) for src, status in answers.items())
    document = rule(["x.jsp"], logsource={"category": "webserver"}, tags=["attack.persistence"])
    result = run(evidence + request(9, "/x.jsp", 200, src="203.0.113.4"), document)
    assert {each.sources[0] for each in of_sigma(result) if each.severity == "high"} == {
        *("10.0.0.5", "203.0.113.4")
    }
    (crowd,) = (each for each in result.incidents if each.severity == "medium")
    assert crowd.title.startswith("3 outside sources probed")


@pytest.mark.parametrize(("works", "severity"), [(False, "medium"), (True, "high")])
def test_an_outsiders_login_has_its_rules_level_only_if_it_works(run, works, severity):
    document = rule(["for backdoor"], logsource={"product": "linux", "service": "sshd"})
    (finding,) = of_sigma(run(login(0, "backdoor", "203.0.113.66", works), document))
    assert (finding.severity, finding.evidence["level"]) == (severity, "high")


def test_two_matches_weeks_apart_are_two_incidents(run):
    events = [started("dump", at) for at in (0, 3600, 20 * DAY)]
    incidents = run(evtx(events), starting("dump", "high", "collection")).incidents
    assert [(each.end - each.start).total_seconds() for each in incidents] == [3600, 0]


def test_a_medium_rule_is_told_once_unless_it_would_stretch_an_attack(run):
    events = [started("job", at, host) for at in (0, 20 * DAY) for host in ("quiet", "attacked")]
    documents = starting("job", "medium", "execution"), starting("dump", "high", "collection")
    result = run(evtx([*events, started("dump", 20 * DAY, "attacked")]), *documents)
    assert [each.targets for each in of_sigma(result)].count(["quiet"]) == 1
    assert (result.incidents[0].severity, result.incidents[0].end) == (
        "high",
        result.incidents[0].start,
    )


def test_a_baseline_learns_medium_matches_by_host(tmp_path):
    (rules := tmp_path / "rules.yml").write_text(text_of(starting("job", "medium", "execution")))
    settings = vedette.Settings(rules=[rules])
    (log := tmp_path / "log").write_bytes(evtx([started("job", 0, "a")]))
    baseline = vedette.learn_baseline(log, settings=settings).baseline
    log.write_bytes(evtx([started("job", DAY, host) for host in "ab"]))
    findings = of_sigma(vedette.scan(log, settings=settings, baseline=baseline))
    assert {each.targets[0]: each.severity for each in findings} == {"a": "low", "b": "medium"}


def test_a_weak_daily_match_does_not_stretch_an_incident(run):
    events = [*(started("job", day * DAY) for day in range(20)), started("dump", 9 * DAY)]
    documents = starting("job", "low", "execution"), starting("dump", "high", "collection")
    attack = run(evtx(events), *documents).incidents[0]
    assert (attack.severity, attack.start) == ("high", attack.end)
