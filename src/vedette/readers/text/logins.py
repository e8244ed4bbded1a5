"""Logins in the messages of SSH servers and PAM: a row for each connection, however many lines.

A client chooses its user name, and may write an address into it. So a pattern takes the last
address where the name comes first, and the first where the client's text follows.
"""

from datetime import timedelta

import polars as pl

from vedette.events.logins import LEFT
from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import values
from vedette.readers.text.sayings import Saying, heard

# How much a line tells. A connection's failures are counted from its most telling kind alone.
_ENDED, _NAMED, _PROMPTED, _REFUSED, _ACCEPTED = range(5)
_OVERRULED = -1  # no login itself: one PAM module lets in whom another has just failed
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
         r"(?: port (?<port>[0-9]+):|: ) ?(?:3|11|14): (?:(?<bare> *)|[^d].*)\[preauth\]$", _ENDED),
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
_PID = r"(?:\[pid [0-9]+\] )?"
_VSFTPD = (
    # [ada] OK LOGIN: Client "::ffff:192.0.2.1"
    _line("OK LOGIN", rf'{_PID}\[(?<user>[^ \]]+)\] OK LOGIN: Client "(?<src>[^ "]+)"$',
         _ACCEPTED, method="password"),
    _line("FAIL LOGIN", rf'{_PID}\[(?<user>.*)\] FAIL LOGIN: Client "(?<src>[^ "]+)"$',
         _REFUSED, method="password"),
)
_RIP = r"user=<(?<user>.*)>, (?:method=[^ ,]+, )?rip=(?<src>[^ ,]+)"
_DOVECOT = (
    # imap-login: Login: user=<ada>, method=PLAIN, rip=192.0.2.1, lip=192.0.2.2
    _line("-login: Log", rf"[a-z0-9]+-login: (?:Login|Logged in): {_RIP}", _ACCEPTED,
         method="password"),
    # imap-login: Disconnected (auth failed, 3 attempts in 9 secs): user=<ada>, method=PLAIN, rip=…
    _line("(auth failed, ", r"[a-z0-9]+-login: [^<]*\(auth failed, (?<more>[0-9]{1,4}) attempts"
         rf"[^<]*: {_RIP}", _REFUSED, method="password"),
)
_RHOST = (r"; logname=.*?(?: ruser=(?<client>[^ ]+)?)? +rhost=(?<src>[^ ]*)"
          r"(?: +user=(?<user>[^ ]+))? *$")
_PAM = (
    # pam_unix(sshd:auth): authentication failure; logname= uid=0 … rhost=192.0.2.1  user=root
    _line("authentication failure;", rf"(?:pam_unix\([^ ]+\): )?authentication failure{_RHOST}",
         _REFUSED, method="password"),
    # PAM 2 more authentication failures; logname= uid=0 … rhost=192.0.2.1  user=root
    _line(" more authentication", r"(?:PAM )?(?<more>[0-9]{1,4}) more authentication failures?"
         + _RHOST, _REFUSED, method="password"),
    # pam_unix(login:session): session opened for user ada(uid=1000) by LOGIN(uid=0)
    _line("session opened", r"(?:pam_unix\([^ ]+\): )?session opened for user (?<user>[^ (]+)"
         r"(?:[^ ]* by (?<client>[^ (]+))?", _ACCEPTED),
    # pam_sss(sudo:auth): authentication success; logname=ada uid=1000 … rhost= user=ada
    _line("authentication success;", rf"pam_[a-z0-9]+\([^ ]+\): authentication success{_RHOST}",
         _OVERRULED),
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
_SERVERS = {"sshd": _SSHD, "dropbear": _DROPBEAR, "vsftpd": _VSFTPD, "dovecot": _DOVECOT}
# The names under which PAM repeats what a server says.
_ECHOES = {"sshd": ["sshd"], "vsftpd": ["vsftpd"], "dovecot": ["auth", "dovecot", "dovecot-auth"]}
_GROUPS = ("src", "port", "user", "unknown", "method", "more", "client", "bare")
_COLUMNS = pl.Schema(dict.fromkeys(_GROUPS, pl.String))
_IS_SWITCH = pl.col("speaker").is_in(["su", "sudo"])
_NEXT_MODULE, _AFTER_GUESSES = timedelta(seconds=5), timedelta(hours=1)
_LONGEST = timedelta(minutes=10)  # between lines of one login; a later one has its process id anew
_BATCH, _UNFINISHED = 400_000, 10_000  # lines


class Logins:
    """One for each file. Lines are held until their connection must be over."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._held: list[pl.DataFrame] = []
        # For each server, the hosts on which it logs outcomes itself.
        self._outspoken: dict[str, set[str]] = {name: set() for name in _SERVERS}

    def add(self, said: pl.DataFrame) -> None:
        speaker = pl.col("speaker")
        said = said.filter(speaker.is_in(list(_SERVICES)))
        for name, sayings in _SERVERS.items():
            tells = pl.col("rank") >= _PROMPTED if name == "sshd" else pl.col("rank") == _REFUSED
            for found in heard(said.filter(speaker == name).with_columns(is_pam=False), sayings):
                self._held.append(found)
                self._outspoken[name].update(found.filter(tells)["host"].unique())
        self._held += heard(said.remove(self._is_echo()).with_columns(is_pam=True), _PAM)
        if sum(map(len, self._held)) >= _BATCH:
            self._settle(_UNFINISHED)

    def close(self) -> None:
        if self._held:
            self._settle(0)

    def _is_echo(self) -> pl.Expr:
        """PAM repeats what a server says, and fails users whom another module then lets in."""
        echoes = [
            pl.col("speaker").is_in(speakers) & pl.col("host").is_in(sorted(self._outspoken[name]))
            for name, speakers in _ECHOES.items()
            if self._outspoken[name]
        ]
        return pl.any_horizontal(False, *echoes)

    def _settle(self, unfinished: int) -> None:
        lines = pl.concat([pl.DataFrame(schema=_COLUMNS), *self._held], how="diagonal_relaxed")
        # PAM writes the client's name where sshd writes its address, so only the process is sure.
        process = pl.coalesce(pl.col("process").cast(pl.String), "src", pl.lit(""))
        lines = (
            lines.remove(pl.col("is_pam") & self._is_echo())
            .with_columns(key=pl.struct("host", "speaker", process).hash())
            .sort("offset")
        )
        is_open = pl.col("key").is_in(lines["key"].tail(unfinished).implode())
        is_open &= pl.int_range(pl.len()) >= len(lines) - 10 * unfinished  # a daemon never ends
        self._held = [lines.filter(is_open).drop("key")] if unfinished else []
        over = _telling(lines.remove(is_open))
        self._sink(Table.AUTH, conform(Table.AUTH, _connections(over)))


def _telling(lines: pl.DataFrame) -> pl.DataFrame:
    """Less PAM's failures that were overruled, and the uses of su and sudo that follow none."""
    rank, time, client = pl.col("rank"), pl.col("time"), pl.col("client")
    # sudo asks for the password of the user who runs it.
    is_sudo = (pl.col("speaker") == "sudo") & (rank == _ACCEPTED)
    pam = lines.filter("is_pam").with_columns(
        user=pl.when(is_sudo).then(client).otherwise("user"),
        client=pl.when(_IS_SWITCH).then(client),
    )
    pam = pam.with_columns(
        who=pl.struct("host", "speaker", "user", "client", pl.col("src").fill_null("")).hash()
    )
    if (pam["rank"] == _OVERRULED).any():
        overruled = pl.when(rank == _OVERRULED).then(time).shift(-1).over("who")
        pam = pam.remove(
            (rank == _OVERRULED) | ((rank == _REFUSED) & (overruled - time <= _NEXT_MODULE))
        )
    failed = pl.when(rank == _REFUSED).then(time).shift().over("who")
    follows = (time - failed <= _AFTER_GUESSES).fill_null(False)
    pam = pam.remove(_IS_SWITCH & (rank == _ACCEPTED) & ~follows).drop("who")
    return pl.concat([lines.remove("is_pam"), pam])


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
        | (~pl.col("is_pam") & pl.col("speaker").is_in(["vsftpd", "dovecot"]))
        | (_IS_SWITCH & is_accepted)
        # With no process id, or one that serves all clients, each PAM failure is its own login.
        | (pl.col("is_pam") & pl.col("more").is_null() & ~is_accepted)
    )
    tries = pl.col("repeats") * pl.col("more").cast(pl.Int64).fill_null(1)
    refused, prompted = pl.col("refused"), pl.col("prompted")
    rows = (
        lines.lazy()
        .sort("key", "offset")
        .with_columns(
            connection=is_new.fill_null(True).cum_sum(),
            refused=tries * (rank == _REFUSED),
            prompted=tries * (rank == _PROMPTED),
        )
        .sort("connection", -rank, "offset")
        .group_by("connection", maintain_order=True)
        .agg(
            pl.col("time", "host", "speaker", "key", "rank", "file", "offset", "user").first(),
            pl.col("src", "port", "method", "unknown", "client", "bare").first(ignore_nulls=True),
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
        .when((rank == _ENDED) & pl.col("bare").is_not_null())
        .then(pl.lit(LEFT))
        .when(is_password & pl.col("user").is_not_null())
        .then(pl.lit("wrong-password"))
        .otherwise(pl.lit("refused")),
    )
