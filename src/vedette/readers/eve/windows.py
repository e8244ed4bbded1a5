"""EVE's smb, dcerpc and krb5 events. Each may rely on a name that an earlier event gave."""

from collections.abc import Iterator

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import kerberos, ntlm, rpc_names, smb_names

KINDS = ("smb", "dcerpc", "krb5")
_MOST_REMEMBERED = 1 << 16
_SERVER_PORTS = (88, 135, 139, 445)
_KEEPS_CONTENT = "FILE_OPEN"
_Tables = Iterator[tuple[Table, pl.DataFrame]]


class _Latest:
    """The last name that was given under each key, across blocks of the file."""

    def __init__(self, *key: str) -> None:
        self._key = key
        self._known = pl.DataFrame(schema=dict.fromkeys((*key, "name"), pl.String))

    def of(self, events: pl.DataFrame, given: pl.Expr) -> pl.Series:
        names = pl.concat([self._known, events.select(*self._key, name=given)])
        latest = names.drop_nulls("name").unique(self._key, keep="last", maintain_order=True)
        self._known = latest.tail(_MOST_REMEMBERED)
        return names.select(pl.col("name").forward_fill().over(self._key))["name"].tail(len(events))


class WindowsEvents:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._shares = _Latest("uid", "smb.session_id", "smb.tree_id")
        self._interfaces, self._users = _Latest("uid"), _Latest("uid")

    def add(self, kind: str, events: pl.DataFrame) -> None:
        read = {"smb": self._smb, "dcerpc": self._dcerpc, "krb5": self._kerberos}[kind]
        for table, rows in read(_from_client(events)):
            self._sink(table, conform(table, rows))

    def _smb(self, events: pl.DataFrame) -> _Tables:
        command, code = pl.col("smb.command"), pl.col("smb.status_code").str.strip_prefix("0x")
        status = code.str.to_integer(base=16, strict=False)
        yield Table.RPC, self._calls(events, "smb.dcerpc", "smb.dcerpc.opnum")
        success, error = (
            pl.when(status.is_not_null()).then(
                status.replace_strict(
                    {number: outcome[at] for number, outcome in ntlm.OUTCOMES.items()},
                    default=ntlm.UNDECIDED[at],
                    return_dtype=kind,
                )
            )
            for at, kind in enumerate((pl.Boolean, pl.String))
        )
        attempts = events.with_columns(user="smb.ntlmssp.user", success=success, error=error)
        yield Table.AUTH, ntlm.logins(attempts)

        is_connect = command.str.contains("TREE_CONNECT")
        named = smb_names.share(pl.coalesce("smb.share", "smb.named_pipe").replace("", None))
        share = self._shares.of(events, pl.when(status.fill_null(0) == 0).then(named))
        replaces = (pl.col("smb.disposition") != _KEEPS_CONTENT) & pl.lit(share).ne_missing("IPC$")
        is_write = command.str.contains("WRITE") & pl.col("smb.filename").is_not_null()
        actions = {
            "connect": is_connect,
            "rename": pl.col("smb.rename.to").is_not_null(),
            "write": is_write | (replaces & pl.col("smb.filename").is_not_null()),
            "open": pl.col("smb.disposition").is_not_null() & pl.col("smb.filename").is_not_null(),
        }
        rows = events.with_columns(
            action=pl.coalesce(
                pl.when(holds).then(pl.lit(name)) for name, holds in actions.items()
            ),
            share=pl.coalesce(named, share),
            path=smb_names.path(pl.coalesce("smb.rename.to", "smb.filename")),
            success=status == 0,
        )
        yield Table.SMB, rows.drop_nulls("action")

    def _dcerpc(self, events: pl.DataFrame) -> _Tables:
        yield Table.RPC, self._calls(events, "dcerpc", "dcerpc.req.opnum")

    def _calls(self, events: pl.DataFrame, prefix: str, opnum: str) -> pl.DataFrame:
        """Suricata 7 names the interface only in a bind, and not those that DCOM adds later."""
        own = pl.col(f"{prefix}.interfaces").list.last().struct.field("uuid")
        bound = pl.lit(self._interfaces.of(events, own)).replace(rpc_names.INTERFACES)
        interface = pl.coalesce(own, pl.when(~bound.str.starts_with("IRemUnknown")).then(bound))
        outcomes = {"RESPONSE": True, "FAULT": False}
        return events.with_columns(
            **rpc_names.named(interface, pl.col(opnum)),
            success=pl.col(f"{prefix}.response").replace_strict(outcomes, default=None),
        ).drop_nulls(opnum)

    def _kerberos(self, events: pl.DataFrame) -> _Tables:
        """An error seldom repeats the name that its request gave."""
        user, error = pl.col("krb5.cname").replace("<empty>", None), pl.col("krb5.error_code")
        kind = pl.coalesce("krb5.failed_request", "krb5.msg_type")
        replies = events.with_columns(
            is_login=pl.when(kind.str.contains("AS_|TGS_")).then(kind.str.contains("AS_")),
            user=self._users.of(events, user),
            service=pl.col("krb5.sname").replace("<empty>", None),
            success=error.is_null(),
            error=error,
            cipher="krb5.ticket_encryption",
        ).filter(error.is_not_null() | pl.col("krb5.msg_type").str.ends_with("_REP"))
        return kerberos.tables(replies)


def _from_client(events: pl.DataFrame) -> pl.DataFrame:
    """Some events have the direction of the packet that completed them."""
    is_reply = pl.col("src_port").is_in(_SERVER_PORTS) & ~pl.col("dst_port").is_in(_SERVER_PORTS)
    pairs = ("src", "dst"), ("dst", "src"), ("src_port", "dst_port"), ("dst_port", "src_port")
    return events.with_columns(
        pl.when(is_reply).then(other).otherwise(own).alias(own) for own, other in pairs
    )
