"""Zeek's logs of a Windows domain: dce_rpc, smb_files, smb_mapping, kerberos and ntlm."""

from collections.abc import Iterator

import polars as pl

from vedette.events.tables import Table
from vedette.readers import kerberos, ntlm, rpc_names, smb_names, values

_ACTIONS = {
    **dict.fromkeys(("FILE_OPEN", "PIPE_OPEN"), "open"),
    **{"FILE_WRITE": "write", "FILE_RENAME": "rename"},
}
_CLOCK_SKEW = pl.duration(minutes=5)  # the most that Kerberos lets a domain's clocks differ


def calls(log: pl.DataFrame) -> pl.DataFrame:
    """Over TCP, `named_pipe` is the port. What has no name is `unknown-` and its number."""
    pipe = smb_names.last_part(pl.col("named_pipe")).str.to_lowercase()
    said = (pl.col(name).str.strip_prefix("unknown-") for name in ("endpoint", "operation"))
    return log.with_columns(
        pipe=pl.when(~pipe.str.contains(r"^\d+$")).then(pipe), **rpc_names.named(*said)
    )


def files(log: pl.DataFrame) -> pl.DataFrame:
    """Zeek logs writes only where asked to, but a file that opens empty and new is being made."""
    action = pl.col("action").str.to_uppercase().str.strip_prefix("SMB::")
    age = (pl.col("time") - values.time(log["times.modified"])).abs()
    is_new = (action == "FILE_OPEN") & (values.count(pl.col("size")) == 0) & (age < _CLOCK_SKEW)
    return log.with_columns(
        action=pl.when(is_new)
        .then(pl.lit("write"))
        .otherwise(action.replace_strict(_ACTIONS, default=None)),
        share=smb_names.share(pl.col("path")),
        path=smb_names.path(pl.col("name")),
    ).drop_nulls("action")


def mappings(log: pl.DataFrame) -> pl.DataFrame:
    return log.with_columns(
        action=pl.lit("connect"), share=smb_names.share(pl.col("path")), path=None
    )


def ntlm_logins(log: pl.DataFrame) -> pl.DataFrame:
    success = values.truth(pl.col("success"))
    error = pl.when(~success).then(pl.lit("refused"))
    return ntlm.logins(log.with_columns(user="username", success=success, error=error))


def kerberos_tables(log: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
    """`client` is a name, a slash and a realm. The log does not say whether UDP carried it."""
    return kerberos.tables(
        log.with_columns(
            protocol=None,
            is_login=pl.col("request_type").str.to_uppercase() == "AS",
            user=pl.col("client").str.replace("/[^/]*$", ""),
            success=values.truth(pl.col("success")),
            error="error_msg",
        )
    )
