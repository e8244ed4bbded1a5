"""Uses of privilege and changes to accounts, in the messages of sudo, su and the shadow tools."""

import polars as pl

from vedette.events.tables import SCHEMAS, Table, conform
from vedette.readers.text.sayings import Saying, heard


def _act(action: str, mark: str, pattern: str, success: bool = True) -> Saying:
    return Saying(mark, pattern, {"action": action, "success": success})


_COMMAND = r"(?:[A-Z]+=.*? ; )*?USER=(?<subject>[^ ]+) ; (?:.*? ; )??COMMAND=(?<detail>.*)"
# fmt: off
_SAYINGS = {
    ("sudo",): (
        # ada : TTY=pts/0 ; PWD=/home/ada ; USER=root ; COMMAND=/usr/bin/id
        _act("sudo", "COMMAND=", rf" *(?<user>[^ ]+) : {_COMMAND}"),
        # bob : user NOT in sudoers ; TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/sh
        _act("sudo", "COMMAND=", rf" *(?<user>[^ ]+) : (?<operation>[a-z0-9][^;=]*) ; {_COMMAND}",
             success=False),
    ),
    ("su",): (
        # pam_unix(su-l:session): session opened for user root(uid=0) by ada(uid=1000)
        _act("su", "session opened", r"(?:pam_unix\([^ ]+\): )?session opened for user"
             r" (?<subject>[^ (]+)[^ ]* by (?<user>[^ (]+)?"),
    ),
    ("useradd", "usermod", "userdel", "gpasswd"): (
        # new user: name=ada, UID=1001, GID=1001, home=/home/ada, shell=/bin/bash
        _act("create-account", "new user", r"new user: name=(?<subject>[^,]+), (?<detail>.*)"),
        # add 'ada' to group 'sudo'; the line for the shadow group says it again
        _act("add-to-group", "to group", r"add ['`](?<subject>.+)' to group ['`](?<detail>.+)'$"),
        # user ada added by root to group wheel
        _act("add-to-group", "added by",
             r"user (?<subject>[^ ]+) added by (?<user>[^ ]+) to group (?<detail>[^ ]+)$"),
        # change user 'ada' UID from '1001' to '0'
        _act("set-user-id", "UID from",
             r"change user ['`](?<subject>.+)' UID from .* to ['`](?<detail>[0-9]+)'$"),
        _act("delete-account", "delete user", r"delete user ['`](?<subject>.+)'$"),
    ),
    ("passwd", "chpasswd"): (
        # pam_unix(passwd:chauthtok): password changed for ada
        _act("set-password", "password changed",
             r"(?:pam_unix\([^ ]+\): )?password changed for (?<subject>[^ ]+)$"),
    ),
    ("crontab",): (
        # (root) REPLACE (ada)
        _act("create-task", "REPLACE", r"\((?<user>[^ )]+)\) REPLACE \((?<subject>[^ )]+)\)$"),
    ),
}
# fmt: on


def actions_in(said: pl.DataFrame) -> pl.DataFrame:
    parts = [
        conform(Table.ACTION, found.with_columns(dst="host", program="speaker"))
        for speakers, sayings in _SAYINGS.items()
        for found in heard(said.filter(pl.col("speaker").is_in(speakers)), sayings)
    ]
    return pl.concat([pl.DataFrame(schema=SCHEMAS[Table.ACTION]), *parts]).sort("offset")
