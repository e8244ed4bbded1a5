"""Sigma's log sources among lines of syslog, auditd and Sysmon for Linux."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from vedette.events.tables import Table
from vedette.readers.distinct import each_distinct
from vedette.rules.sigma.regexes import escaped
from vedette.rules.sigma.rule import KEYWORDS
from vedette.rules.sigma.source import Source
from vedette.rules.sigma.windows import SYSMON

_PROGRAMS = {
    "auth": "sshd|sudo|su|login|passwd|chpasswd|user(?:add|mod|del)|group(?:add|mod|del)|gpasswd"
    "|polkitd|pkexec|systemd-logind|cron|gdm|unix_chkpwd",
    "clamav": "clamd|clamav|clamscan|clamonacc|freshclam",
    "cron": "crond?|crontab|anacron",
    "guacamole": "guacd|guacamole",
    **{name: name for name in ("sshd", "sudo", "vsftpd")},
}
# [core:notice] [pid 4711] AH00052: …   and   [alert] 4711#0: worker process …
_SERVERS = {
    "apache": ("apache2?|httpd", r"\[[a-z_0-9]*:?[a-z0-9]+\] (?:\[pid |\[client |[A-Za-z])"),
    "nginx": ("nginx", r"\[[a-z]+\] [0-9]+#[0-9]+: "),
}
_SYSMON = ("process_creation", "network_connection", "file_event", "file_delete")
_IN_HEX = r"^(?:name|cwd|exe|comm|cmd|proctitle|key)$"

_message, _program = pl.col("message"), pl.col("program")


def _by(programs: str) -> pl.Expr:
    return _program.str.contains(rf"(?i)(?:^|/)(?:{programs})(?:$|[-(])")


def _pairs(rows: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """From key=value. auditd writes text with a space or a quote in hexadecimal."""
    columns, is_audit = [], rows["message"].str.contains(r"^(?:node=\S+ )?type=")
    is_command = rows["message"].str.contains("type=EXECVE ", literal=True)
    for name in names:
        pattern = rf"""(?:^|[\s\x1d';]){escaped(name)}=("[^"]*"|[^\s\x1d']*)"""
        written = rows["message"].str.extract(pattern)
        is_argument = name[:1] == "a" and name[1:].isdecimal()
        column = written.str.strip_chars('"')
        if is_argument or pl.Series([name]).str.contains(_IN_HEX)[0]:
            is_hex = written.str.contains("^(?:[0-9A-F]{2})+$") & (
                is_command if is_argument else is_audit
            )
            coded = pl.select(pl.when(is_hex).then(written)).to_series()
            column = each_distinct(coded, _from_hex).fill_null(column)
        columns.append(column)
    return columns


def _from_hex(text: str) -> str:
    return bytes.fromhex(text).replace(b"\0", b" ").decode(errors="replace")


def _elements(rows: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    found = (rows["message"].str.extract(f'<Data Name="{name}">([^<]*)<') for name in names)
    return [each_distinct(column, html.unescape) for column in found]


def sources() -> Iterator[tuple[tuple[str, str, str], Source]]:
    """Each under its product, category and service."""
    columns = {
        KEYWORDS: pl.concat_str(_program, _message, separator=": ", ignore_nulls=True),
        **dict.fromkeys(("message", "Message"), _message),
        **dict.fromkeys(("host", "hostname", "Computer"), pl.col("host")),
        "program": _program,
        "pid": pl.col("process"),
    }
    is_line = pl.col("channel").is_null()
    syslog = Source("syslog", Table.LOG, is_line & _program.is_not_null(), columns)
    yield ("linux", "", ""), syslog
    yield ("linux", "", "syslog"), syslog
    for service, programs in _PROGRAMS.items():
        source = replace(syslog, name=f"syslog's {service}", where=is_line & _by(programs))
        if service == "sudo":
            command = {"COMMAND": _message.str.extract(" ; COMMAND=(.*)")}
            names = ("TTY", "PWD", "USER", "GROUP")
            source = replace(source, columns=columns | command, own=_pairs, own_names=names)
        yield ("linux", "", service), source
    for service, (programs, start) in _SERVERS.items():
        is_own = _program.is_null() & _message.str.contains(f"^{start}")
        where = is_line & (_by(programs).fill_null(False) | is_own)
        yield ("", "", service), replace(syslog, name=f"{service}'s error log", where=where)
    is_audit = is_line & _message.str.contains(r"^(?:node=\S+ )?type=[A-Z_]+ ")
    plain = {KEYWORDS: _message, "hostname": pl.col("host")}
    # The names of system calls are only in the enriched format.
    yield (
        ("linux", "", "auditd"),
        Source("auditd", Table.LOG, is_audit, plain, _pairs, optional=["SYSCALL"]),
    )
    for category in _SYSMON:
        ids, fields = SYSMON[category]
        own = pl.when(is_line, _program == "sysmon").then(_message)
        where = own.str.contains(f"<EventID>(?:{'|'.join(map(str, ids))})</EventID>")
        source = replace(syslog, name=f"Sysmon for Linux's {category}", where=where, own=_elements)
        context = [name for name in ("CommandLine", "Image") if name in fields.split()]
        yield ("linux", category, ""), replace(source, own_names=fields.split(), context=context)
    # ada : TTY=pts/0 ; PWD=/home/ada ; USER=root ; COMMAND=/usr/bin/id -u
    ran = {
        "Image": _message.str.extract(r" ; COMMAND=(\S+)"),
        "CommandLine": _message.str.extract(" ; COMMAND=(.*)"),
        "User": _message.str.extract(r" ; USER=(\S+)"),
        "CurrentDirectory": _message.str.extract("PWD=(.*?) ; USER="),
    }
    where = is_line & _by("sudo") & _message.str.contains(r"^ *\S+ : [A-Z]+=.* ; COMMAND=")
    sudo = Source("sudo's commands", Table.LOG, where, columns | ran, context=["CommandLine"])
    yield ("linux", "process_creation", ""), sudo
