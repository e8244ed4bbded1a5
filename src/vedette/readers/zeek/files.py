"""Zeek's files.log."""

import polars as pl

from vedette.readers import values

HASHES = ("md5", "sha1", "sha256")
LISTS = ("tx_hosts", "rx_hosts", "conn_uids")
FIELDS = ("seen_bytes", *HASHES, "filename", "mime_type", "is_orig", *LISTS)


def with_ends(log: pl.DataFrame) -> pl.DataFrame:
    """Before Zeek 5.1 the log has senders and receivers in place of a connection's ends."""
    sender, receiver, uid = (pl.col(name).list.first() for name in LISTS)
    is_upload = values.truth(pl.col("is_orig"))
    return log.with_columns(
        pl.coalesce("uid", uid),
        pl.coalesce("id.orig_h", pl.when(is_upload).then(sender).otherwise(receiver)),
        pl.coalesce("id.resp_h", pl.when(is_upload).then(receiver).otherwise(sender)),
    )


def files(log: pl.DataFrame) -> pl.DataFrame:
    return log.with_columns(
        pl.col(HASHES).str.to_lowercase(),
        name="filename",
        content_type="mime_type",
        bytes=values.count(pl.col("seen_bytes")),
        is_upload=values.truth(pl.col("is_orig")),
    )
