"""The actions on Windows and Linux hosts that intruders take, and others seldom do."""

import polars as pl

from vedette.detectors.detector import (
    COMMAND_AND_CONTROL,
    CREDENTIAL_ACCESS,
    DEFENSE_EVASION,
    EXECUTION,
    IMPACT,
    LATERAL_MOVEMENT,
    PERSISTENCE,
    PRIVILEGE_ESCALATION,
)
from vedette.detectors.signs import Sign, has
from vedette.results import Severity

_LOW, _MEDIUM, _HIGH = Severity.LOW, Severity.MEDIUM, Severity.HIGH
_START, _RUN = ("start-process",), ("start-process", "run-script", "sudo")
_REGISTRY, _WRITE = ("set-registry",), ("write-file",)
_INSTALL = ("create-service", "create-task", "change-task")
_SHELLS = r"(?:cmd|powershell|pwsh|[cw]script|mshta|rundll32|regsvr32|certutil|bitsadmin)"
_SHELL = rf"\\{_SHELLS}\.exe$"
_RUNNABLE = r"\.(?:exe|dll|bat|cmd|ps1|vbs|js|hta|scr)$"
_SCRATCH = r"\\(?:temp|users\\public|downloads|perflogs)\\|%te?mp%"
_REPLICATE_SECRETS = "1131f6a[ad]-9c07-11d1-f79f-00c04fc2dcd2"
_READ_MEMORY, _AUDIT_REMOVED = 0x10, "%%84(?:48|50)"

_is_person = ~has("user", r"\$$|^system$")
_mask = pl.col("detail").str.strip_prefix("0x").str.to_integer(base=16, strict=False)
# Security products and Windows look into LSASS all day, from folders that users cannot write.
_is_installed = has(
    "program", r"^c:\\(?:program files|programdata\\microsoft\\|windows\\(?:sys|ccm\\|winsxs\\))"
) & ~has("program", _SHELL)
_is_task_manager_dump = has("program", r"\\taskmgr\.exe$") & has("detail", "^0x1f.fff$")
# Sysinternals' viewers open every process. Anything can take their names, so that is still low.
_is_process_viewer = has("program", r"\\proc(?:mon|exp)(?:64)?\.exe$")
_is_service_key = has("subject", r"\\services\\[^\\]+\\imagepath$")
_runs_script = has("detail", rf"(?:^|[\\\s\"]){_SHELLS}(?:\.exe|\s|$)|%comspec%")
_is_loopback = pl.col("subject").is_in(["127.0.0.1", "::1"])


def _command(pattern: str) -> pl.Expr:
    return has("detail", pattern)


def _child(parents: str) -> pl.Expr:
    return has("program", rf"\\(?:{parents})\.exe$") & has("subject", _SHELL)


# fmt: off
SIGNS = (
    Sign("read the memory that holds logins", CREDENTIAL_ACCESS, "T1003.001", _HIGH,
         ("open-process",), has("subject", r"\\lsass\.exe$") & ((_mask & _READ_MEMORY) > 0)
         & (~_is_installed | _is_task_manager_dump) & ~_is_process_viewer),
    Sign("looked into the process that holds logins", CREDENTIAL_ACCESS, "T1003.001", _LOW,
         ("open-process",), has("subject", r"\\lsass\.exe$") & _is_process_viewer),
    Sign("ran code inside a process that holds passwords", CREDENTIAL_ACCESS, "T1055", _HIGH,
         ("inject",), has("subject", r"\\(?:lsass|keepass\w*|1password|bitwarden)\.exe$")
         & ~has("program", r"\\(?:csrss|wininit|msmpeng)\.exe$|^c:\\program files")),
    Sign("wrote a dump of logins", CREDENTIAL_ACCESS, "T1003.001", _HIGH, _WRITE,
         has("subject", r"\\lsass[^\\]*\.(?:dmp|dump|zip)$|\\(?:mimilsa|kiwissp)\.log$|\.kirbi$")),
    Sign("ran a command that dumps credentials", CREDENTIAL_ACCESS, "T1003", _HIGH, _RUN,
         _command(r"(?:sekurlsa|lsadump|kerberos)::|invoke-mimikatz|comsvcs.{0,20}(?:minidump|#24)"
                  r"|dump\S*\s.{0,40}lsass|lsass\S*\.dmp|/fullmemdmp"
                  r"|ntdsutil.{0,80}(?:ifm|create full)"
                  r"|\breg(?:\.exe)?\W+save\s+\W?hk\w+\\(?:sam|security)\b|shadowcopy\d+\\.{0,40}"
                  r"(?:ntds\.dit|\\sam\b)|appcmd.{0,80}/text:\S*password")),
    Sign("had Windows dump the process that holds logins", CREDENTIAL_ACCESS, "T1003.001", _HIGH,
         ("dump-process",), has("subject", r"\\lsass\.exe$")),
    Sign("copied the domain's database", CREDENTIAL_ACCESS, "T1003.003", _HIGH,
         ("create-database",),
         _command(r"ntds\.dit") & ~_command(r":\\(?:windows\\)?ntds\\ntds\.dit")),
    Sign("asked for the domain's secrets as a controller would", CREDENTIAL_ACCESS, "T1003.006",
         _HIGH, ("use-directory",), _command(_REPLICATE_SECRETS) & _is_person
         & ~has("user", "^msol_")),
    Sign("set a computer's password without logging in", CREDENTIAL_ACCESS, "T1210", _HIGH,
         ("change-computer",), has("user", "^anonymous logon$") & pl.col("detail").is_not_null()),
    Sign("read a browser's saved passwords", CREDENTIAL_ACCESS, "T1555.003", _MEDIUM,
         ("read-data",), has("subject", r"\\(?:login data|logins\.json|key[34]\.db)$")
         & ~_is_installed & ~has("program", r"\\(?:chrome|msedge|firefox|opera|brave)\.exe$")),
    Sign("made Windows give up passwords", CREDENTIAL_ACCESS, "T1556", _MEDIUM, _REGISTRY,
         (has("subject", r"\\wdigest\\uselogoncredential$") & _command(r"1\)$"))
         | has("subject", r"\\silentprocessexit\\lsass|\\ntds\\(?:directoryservice|lsadb)extpt$")),
    Sign("asked for the key to users' stored secrets", CREDENTIAL_ACCESS, "T1555", _LOW,
         ("open-pipe",), has("subject", "^protected_storage$")),
    Sign("read the file of password hashes", CREDENTIAL_ACCESS, "T1003.008", _LOW, ("sudo",),
         _command(r"/(?:cat|cp|less|more|tail|unshadow) .*/etc/shadow")),

    Sign("ran a shell from a web or database server", EXECUTION, "T1505.003", _HIGH, _START,
         _child(r"w3wp|httpd|nginx|php-cgi|tomcat\d*|sqlservr")),
    Sign("ran a shell from a document", EXECUTION, "T1204.002", _MEDIUM, _START,
         _child("winword|excel|powerpnt|onenote|eqnedt32|acrord32") & ~has("subject", "rundll32")),
    Sign("ran a command whose output goes to a hidden share", LATERAL_MOVEMENT, "T1047", _HIGH,
         _START, _command(r">\s*\\\\(?:127\.0\.0\.1|localhost)\\\w+\$\\")),
    Sign("ran hidden or downloaded code", EXECUTION, "T1059", _MEDIUM, ("start-process", "sudo"),
         _command(r"(?:powershell|pwsh).*\s-w\w*\s+hid.*(?:\s-e\w*\s+[a-z0-9+/]{40}|frombase64)"
                  r"|\b(?:iex|invoke-expression)\b.*(?:downloadstring|frombase64)"
                  r"|downloadstring.*\|\s*iex|mshta\S*\s+\W?(?:http|javascript|vbscript|-embedding)"
                  r"|regsvr32.*/i:\W?http|certutil.*-urlcache.*http"
                  r"|/dev/tcp/|\bn(?:c|cat)\S* .*-e ")),
    Sign("ran an encoded command", EXECUTION, "T1027.010", _LOW, _START,
         _command(r"(?:powershell|pwsh).*\s-e\w*\s+[a-z0-9+/]{40}")),
    Sign("let SQL Server run commands", EXECUTION, "T1505.001", _MEDIUM, ("set-option",),
         has("subject", "xp_cmdshell|ole automation") & _command("^1$")),

    Sign("put a program on an administrative share", LATERAL_MOVEMENT, "T1570", _MEDIUM,
         ("write-share",), has("operation", r"\\(?:admin|[a-z])\$$") & has("subject", _RUNNABLE)),
    Sign("put a program in place from another host", LATERAL_MOVEMENT, "T1570", _MEDIUM, _WRITE,
         has("program", r"^system$|\\mstsc\.exe$") & has("subject", _RUNNABLE)
         & has("subject", r"^c:\\(?:windows|programdata)\\(?:temp\\)?[^\\]+$|\\startup\\")),
    Sign("ran a program from a remote desktop's client", LATERAL_MOVEMENT, "T1021.001", _MEDIUM,
         _START, _command(r'^"?\\\\tsclient\\')),
    Sign("ran commands through a remote-execution service", LATERAL_MOVEMENT, "T1569.002", _MEDIUM,
         ("create-service", "open-pipe"),
         has("subject", r"^(?:psexesvc|paexec|remcom|winexesvc)|-\d+-std(?:in|out)$")),
    Sign("ran a program through remote management", LATERAL_MOVEMENT, "T1021", _LOW, _START,
         _child("wmiprvse") | has("program", r"\\(?:winrshost|wsmprovhost)\.exe$")),
    Sign("managed services, tasks or the registry from afar", LATERAL_MOVEMENT, "T1021.002",
         _LOW, ("open-pipe",), has("subject", "^(?:svcctl|atsvc|winreg)$") & _is_person),
    Sign("took on other credentials for the network", LATERAL_MOVEMENT, "T1550.002", _LOW,
         ("login",), has("operation", "^run-as$") & has("program", "^seclogo")),

    Sign("installed a service that runs a script", PERSISTENCE, "T1543.003", _HIGH,
         ("create-service", "set-registry"),
         _runs_script & ((pl.col("action") == "create-service") | _is_service_key)),
    Sign("scheduled a script", PERSISTENCE, "T1053.005", _MEDIUM, _INSTALL,
         _runs_script & _is_person),
    # Installers do so too.
    Sign("installed a service or task from a scratch folder", PERSISTENCE, "T1543", _LOW,
         _INSTALL, _command(_SCRATCH) & ~_command(r"\.sys$")),
    Sign("set a script to run at login", PERSISTENCE, "T1547.001", _MEDIUM, _REGISTRY,
         has("subject", r"\\currentversion\\run\\") & (_runs_script | _command(_SCRATCH))),
    Sign("put a back door on the login screen", PERSISTENCE, "T1546.008", _HIGH, _REGISTRY,
         has("subject", r"\\(?:sethc|utilman|osk|magnify|narrator)\.exe\\debugger$")),
    Sign("set the domain controller's recovery password", PERSISTENCE, "T1098", _MEDIUM,
         ("set-recovery-password",), pl.col("success")),
    Sign("changed who may act for the domain or an account", PERSISTENCE, "T1098", _MEDIUM,
         ("change-directory",), _is_person & (
             has("operation", "^msds-(?:allowedtoact|keycredentiallink)")
             | (has("operation", "^ntsecuritydescriptor$") & _command("^domaindns$"))
             | (has("operation", "^serviceprincipalname$") & _command("^user$")))),
    Sign("created a user that passes for a computer", PERSISTENCE, "T1136", _MEDIUM,
         ("create-account",), has("subject", r"\$$")),

    Sign("switched off a defence", DEFENSE_EVASION, "T1562.001", _MEDIUM, (*_RUN, *_REGISTRY),
         _command(r"set-mppreference\s.{0,80}-disable\w+\s+(?:\$true|1)|amsiinitfailed"
                  r"|auditpol\S*\s+/(?:clear|remove)|sysmon\d*(?:\.exe)?\W+-u\b|auditctl -e ?0"
                  r"|\b(?:sc|net)(?:\.exe)?\s+(?:stop|delete)\s+(?:windefend|sysmon|eventlog|sense)")
         | (has("subject", r"windows defender\\.*disable(?:antispyware|realtimemonitoring)$")
            & _command(r"1\)$") & ~has("program", r"\\msmpeng\.exe$"))),
    Sign("stopped virus protection", DEFENSE_EVASION, "T1562.001", _LOW, ("stop-defence",),
         pl.col("success")),
    Sign("switched off auditing", DEFENSE_EVASION, "T1562.002", _MEDIUM, ("change-auditing",),
         _command(_AUDIT_REMOVED) & _is_person),
    Sign("opened a way in for remote clients", DEFENSE_EVASION, "T1112", _LOW, _REGISTRY,
         has("subject", r"\\nullsessionpipes$|\\termservice\\parameters\\servicedll$")
         | (has("subject", r"\\fdenytsconnections$") & _command(r"0x0+\)$"))),
    Sign("brought in a file that is known as malware", EXECUTION, "T1204.002", _MEDIUM,
         ("find-malware",), pl.col("success")),

    Sign("tunnelled to a port", COMMAND_AND_CONTROL, "T1572", _MEDIUM, (*_START, *_REGISTRY),
         has("subject", r"\\portproxy\\v.tov.\\") | _command(r"\s-R\s+\S+:(?:3389|445)\b")),
    Sign("reached the remote desktop through a tunnel", COMMAND_AND_CONTROL, "T1572", _MEDIUM,
         ("login", "connect"), (has("operation", "^rdp$") & _is_loopback)
         | (_command("^3389$") & has("subject", r"^127\.") & ~has("program", r"\\svchost\.exe$"))),
    Sign("relayed a login back to the same host", PRIVILEGE_ESCALATION, "T1557", _LOW, ("login",),
         has("operation", "^(?:kerberos|ntlm)$") & has("subject", r"^127\.") & _is_person),
    Sign("tried sudo without the right", PRIVILEGE_ESCALATION, "T1548.003", _LOW, ("sudo",),
         has("operation", "not in sudoers|not allowed")),
    Sign("destroyed the means of recovery", IMPACT, "T1490", _HIGH, _RUN,
         _command(r"vssadmin\S*\s+delete\s+shadows.{0,40}/all|shadowcopy\s+delete"
                  r"|wbadmin\S*\s+delete\s+catalog|recoveryenabled\s+no")),
)
# fmt: on
