"""Logins in the messages of SSH servers and PAM: a row for each connection, however many lines.

A client chooses its user name, and may write an address into it. So a pattern takes the last
address where the name comes first, and the first where the client's text follows.
"""

from datetime import timedelta

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import values
from vedette.readers.text.sayings import Saying, heard

# How much a line tells. A connection's failures are counted from its most telling kind alone.
_ENDED, _NAMED, _PROMPTED, _REFUSED, _ACCEPTED = range(5)
_FROM = r"(?<src>[^ ]+) port (?<port>[0-9]+)"
_WHO = r"(?<unknown>(?:invalid|illegal) user )?(?<user>.*)"


def _line(mark: str, pattern: str, rank: int, **facts: object) -> Saying:
    return Saying(mark, pattern, {"rank": rank, **facts})


# fmt: off
_SSHD = (
    # Accepted publickey for ada from 192.0.2.1 port 50022 ssh2: ED25519 SHA256:…
    _line("Accepted ", rf"Accepted (?<method>[^ /]+)[^ ]* for (?<user>.+?) from {_FROM}",
          _ACCEPTED),
    # Failed password for invalid user admin from 192.0.2.1 port 50022 ssh2
    _line("Failed password", rf"Failed password for {_WHO} from {_FROM}(?: ssh2)?$", _REFUSED,
         method="password"),
    # error: PAM: Authentication failure for root from 192.0.2.1
    _line("error: PAM: ", r"error: PAM: (?:[Aa]uthentication (?:failure|error)|User not known to"
         rf" the underlying authentication module) for {_WHO} from (?<src>[^ ]+)$", _REFUSED,
         method="keyboard-interactive"),
    # Failed keyboard-interactive/pam for root from 192.0.2.1 port 50022 ssh2
    _line("Failed keyboard", rf"Failed keyboard-interactive[^ ]* for {_WHO} from {_FROM} ssh2$",
         _PROMPTED, method="keyboard-interactive"),
    # Failed publickey for git from 192.0.2.1 port 50022 ssh2: RSA SHA256:…
    _line("Failed publickey", rf"Failed publickey for {_WHO} from {_FROM} ssh2(?:: [^ ]+ [^ ]+)?$",
         _NAMED, method="publickey"),
    # Invalid user admin from 192.0.2.1 port 50022
    _line("Illegal user ", r"(?<unknown>Illegal) user (?<user>.*) from (?<src>[^ ]+)$", _NAMED),
    _line("Invalid user ", r"(?<unknown>Invalid) user (?<user>.*) from (?<src>[^ ]+)"
         r"(?: port (?<port>[0-9]+))?$", _NAMED),
    # User root from 192.0.2.1 not allowed because not listed in AllowUsers
    _line(" not allowed because", r"User (?<user>[^ ]+) from (?<src>[^ ]+) not allowed", _NAMED),
    # Connection closed by authenticating user root 192.0.2.1 port 50022 [preauth]
    _line("ing user ", r"(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting)"
         rf" authenticating user (?<user>.*) {_FROM}(?:: Too many authentication failures)?"
         r" \[preauth\]$", _NAMED),
    # Disconnected from invalid user admin 192.0.2.1 port 50022 [preauth]
    _line(" invalid user ", r"(?:Connection (?:closed|reset) by|Disconnected from)"
         rf" (?<unknown>invalid) user (?<user>.*) {_FROM} \[preauth\]$", _NAMED),
    # error: maximum authentication attempts exceeded for root from 192.0.2.1 port 50022 ssh2 …
    _line("maximum authentication", rf"error: maximum authentication attempts exceeded for {_WHO}"
         rf" from {_FROM} ssh2(?: \[preauth\])?$", _NAMED),
    # Received disconnect from 192.0.2.1: 11: Bye Bye [preauth], which is all that an old key-only
    # server says. Monitors close without a word, or as "disconnected by user".
    _line("Received disconnect", r"(?:error: )?Received disconnect from (?<src>[^ ]+?)"
         r"(?: port (?<port>[0-9]+):|: ) ?(?:3|11|14): (?:[^d].*)?\[preauth\]$", _ENDED),
)
_DROPBEAR = (
    # Password auth succeeded for 'root' from 192.0.2.1:50022
    _line("auth succeeded", r"(?<method>Password|Pubkey) auth succeeded for '(?<user>[^']*)'.* from"
         r" (?<src>[^ ]+):(?<port>[0-9]+)$", _ACCEPTED),
    _line("Bad password", r"Bad password attempt for '(?<user>.*)' from (?<src>[^ ]+):"
         r"(?<port>[0-9]+)$", _REFUSED, method="password"),
    _line("nonexistent", r"Login attempt for (?<unknown>nonexistent) user from (?<src>[^ ]+):"
         r"(?<port>[0-9]+)$", _REFUSED),
)
_RHOST = r"; logname=.* rhost=(?<src>[^ ]*)(?: +user=(?<user>[^ ]+))? *$"
_PAM = (
    # pam_unix(sshd:auth): authentication failure; logname= uid=0 … rhost=192.0.2.1  user=root
    _line("authentication failure;", rf"(?:pam_unix\([^ ]+\): )?authentication failure{_RHOST}",
         _REFUSED, method="password"),
    # PAM 2 more authentication failures; logname= uid=0 … rhost=192.0.2.1  user=root
    _line(" more authentication", r"(?:PAM )?(?<more>[0-9]{1,4}) more authentication failures?"
         + _RHOST, _REFUSED, method="password"),
    # pam_unix(login:session): session opened for user ada(uid=1000) by LOGIN(uid=0)
    _line("session opened", r"(?:pam_unix\([^ ]+\): )?session opened for user (?<user>[^ (]+)",
         _ACCEPTED),
)
# fmt: on
_SERVICES = {
    **dict.fromkeys(("sshd", "dropbear"), "ssh"),
    **dict.fromkeys(("vsftpd", "proftpd", "pure-ftpd", "ftpd"), "ftp"),
    **dict.fromkeys(("auth", "dovecot", "dovecot-auth", "saslauthd"), "mail"),
    **dict.fromkeys(("login", "gdm", "gdm-password]", "lightdm", "sddm-helper"), "local"),
    **dict.fromkeys(("su", "sudo"), "privilege"),
    "xrdp-sesman": "rdp",
}
_COLUMNS = pl.Schema(dict.fromkeys(("src", "port", "user", "unknown", "method", "more"), pl.String))
_LONGEST = timedelta(minutes=10)  # between lines of one login; a later one has its process id anew
_BATCH, _UNFINISHED = 400_000, 10_000  # lines


class Logins:
    """One for each file. Lines are held until their connection must be over."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._held: list[pl.DataFrame] = []
        self._outspoken: set[str] = set()  # hosts whose SSH server logs outcomes itself

    def add(self, said: pl.DataFrame) -> None:
        speaker = pl.col("speaker")
        said = said.filter(speaker.is_in(list(_SERVICES)))
        for name, sayings in (("sshd", _SSHD), ("dropbear", _DROPBEAR)):
            for found in heard(said.filter(speaker == name).with_columns(is_pam=False), sayings):
                self._held.append(found)
                self._outspoken.update(found.filter(pl.col("rank") >= _PROMPTED)["host"].unique())
        self._held += heard(said.remove(self._is_echo()).with_columns(is_pam=True), _PAM)
        if sum(map(len, self._held)) >= _BATCH:
            self._settle(_UNFINISHED)

    def close(self) -> None:
        if self._held:
            self._settle(0)

    def _is_echo(self) -> pl.Expr:
        """PAM repeats what sshd says, and fails users whom another module then lets in."""
        return (pl.col("speaker") == "sshd") & pl.col("host").is_in(sorted(self._outspoken))

    def _settle(self, unfinished: int) -> None:
        lines = pl.concat([pl.DataFrame(schema=_COLUMNS), *self._held], how="diagonal_relaxed")
        is_switch = pl.col("speaker").is_in(["su", "sudo"]) & (pl.col("rank") == _ACCEPTED)
        # PAM writes the client's name where sshd writes its address, so only the process is sure.
        process = pl.coalesce(pl.col("process").cast(pl.String), "src", pl.lit(""))
        lines = (
            lines.remove(pl.col("is_pam") & (self._is_echo() | is_switch))
            .with_columns(key=pl.struct("host", "speaker", process).hash())
            .sort("offset")
        )
        is_open = pl.col("key").is_in(lines["key"].tail(unfinished).implode())
        is_open &= pl.int_range(pl.len()) >= len(lines) - 10 * unfinished  # a daemon never ends
        self._held = [lines.filter(is_open).drop("key")] if unfinished else []
        self._sink(Table.AUTH, conform(Table.AUTH, _connections(lines.remove(is_open))))


def _connections(lines: pl.DataFrame) -> pl.DataFrame:
    key, rank, port, src = pl.col("key"), pl.col("rank"), pl.col("port"), pl.col("src")
    is_accepted = rank == _ACCEPTED

    def changes(column: pl.Expr) -> pl.Expr:
        return (column != column.shift()).fill_null(False)

    is_new = (
        changes(key)
        | changes(port)
        | changes(src)
        | (pl.col("time").diff().abs() > _LONGEST)
        | is_accepted.shift()
        # With no process id, or one that serves all clients, each PAM failure is its own login.
        | (pl.col("is_pam") & pl.col("more").is_null() & ~is_accepted)
    )
    tries = pl.col("repeats") * pl.col("more").cast(pl.Int64).fill_null(1)
    refused, prompted = pl.col("refused"), pl.col("prompted")
    rows = (
        lines.lazy()
        .sort("key", maintain_order=True)
        .with_columns(
            connection=is_new.fill_null(True).cum_sum(),
            refused=tries * (rank == _REFUSED),
            prompted=tries * (rank == _PROMPTED),
        )
        .sort("connection", -rank, "offset")
        .group_by("connection", maintain_order=True)
        .agg(
            pl.col("time", "host", "speaker", "key", "rank", "file", "offset", "user").first(),
            pl.col("src", "port", "method", "unknown").first(ignore_nulls=True),
            pl.sum("refused", "prompted"),
        )
        .collect()
    )
    counted = pl.when(refused > 0).then(refused).otherwise(prompted)
    is_password = pl.col("method") == "password"
    return rows.sort("offset").with_columns(
        uid=pl.struct("key", pl.col("time").dt.epoch("s"), port).hash().cast(pl.String),
        src=values.party(src),
        src_port=values.short(port),
        dst="host",
        service=pl.col("speaker").replace_strict(_SERVICES, return_dtype=pl.String),
        method=pl.col("method").str.to_lowercase().replace("pubkey", "publickey"),
        success=is_accepted,
        failures=pl.when(is_accepted).then(counted).otherwise(counted.clip(1)).clip(0, 1 << 31),
        error=pl.when(is_accepted)
        .then(None)
        .when(pl.col("unknown").is_not_null())
        .then(pl.lit("unknown-user"))
        .when(is_password & pl.col("user").is_not_null())
        .then(pl.lit("wrong-password"))
        .otherwise(pl.lit("refused")),
    )
