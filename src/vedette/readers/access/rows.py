"""The text fields of any access log as rows of the `http` table."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network

import polars as pl

from vedette.events.addresses import in_networks
from vedette.events.logins import UNNAMED_SERVER
from vedette.events.tables import LATEST_SECOND, TIME, Table, conform
from vedette.readers import values
from vedette.readers.tally import Tally
from vedette.readers.text.clock import Clock
from vedette.settings import Settings

FIELDS = (
    *("written", "client", "src_port", "forwarded", "server", "dst_port", "host", "user"),
    *("request", "method", "path", "query", "user_agent", "referrer", "cookie", "body"),
    *("status", "response_bytes"),
)
_NEEDS = {
    "time": ("the time", "like 10/Oct/2024:13:55:36 +0200 or ISO 8601"),
    "src": ("the client", "an address or a host's name"),
}
_MOST_HOPS = 16
_BODY_CHARACTERS = 4096
_ESCAPES = {character: f"\\x{ord(character):02x}" for character in "\\\r\n\t"}


def requests(fields: pl.DataFrame, settings: Settings, clock: Clock, tally: Tally) -> pl.DataFrame:
    """`fields` has some of `FIELDS`, with `file`, `offset` and `line`."""
    absent = (pl.lit(None, pl.String).alias(name) for name in FIELDS if name not in fields.columns)
    fields = fields.with_columns(absent)
    fields = fields.with_columns(
        pl.col("written").alias("the time"),
        pl.col("client").alias("the client"),
        time=_times(fields["written"], clock, fields["file"][0]),
        src=_clients(fields["client"]),
    )
    fields = values.required(fields, _NEEDS, tally)
    if settings.trusted_proxies and fields["forwarded"].count():
        fields = fields.with_columns(src=_behind_proxies(fields, settings.trusted_proxies))
    tally.records += len(fields)
    servers = _clients(fields["server"])
    user = _given("user")
    rows = _with_targets(fields).with_columns(
        # No connection is logged, so each login counts as one of its own.
        uid=pl.when(user.is_not_null()).then(pl.col("offset")),
        protocol=pl.lit("tcp"),
        src_port=values.short(pl.col("src_port")),
        dst=pl.coalesce(pl.lit(settings.web_server, pl.String), servers, pl.lit(UNNAMED_SERVER)),
        dst_port=values.short(pl.col("dst_port")),
        host=pl.coalesce("host", "server"),
        user=user,
        user_agent=_given("user_agent"),
        referrer=_given("referrer"),
        headers="Cookie: " + pl.col("cookie"),
        body=pl.col("body").str.head(_BODY_CHARACTERS).str.replace_many(_ESCAPES),
        status=values.short(pl.col("status")),
        response_bytes=values.count(pl.col("response_bytes")),
        is_from_server=True,
    )
    return conform(Table.HTTP, rows)


def _given(name: str) -> pl.Expr:
    return pl.when(pl.col(name) != "-", pl.col(name) != "").then(name)


def _with_targets(fields: pl.DataFrame) -> pl.DataFrame:
    """A request line may have spaces in its target, no version, or be no HTTP at all."""
    request, path, query = pl.col("request"), pl.col("path"), pl.col("query")
    words = request.str.splitn(" ", 2).struct
    fields = fields.with_columns(verb=words[0], rest=words[1])
    rest = pl.col("rest")
    has_version = rest.str.tail(9).str.starts_with(" HTTP/")
    target = pl.when(has_version).then(rest.str.head(-9)).otherwise(rest)
    # Some formats give the bare path under the name "request".
    is_bare = request.str.starts_with("/")
    fields = fields.with_columns(
        method=pl.coalesce("method", pl.when(rest.is_not_null(), ~is_bare).then("verb")),
        path=pl.coalesce(pl.when(is_bare).then(request).otherwise(target), path),
    )
    is_apart = query.is_not_null() & ~path.str.contains("?", literal=True)
    whole = path + "?" + query.str.strip_prefix("?")
    return fields.with_columns(uri=pl.when(is_apart).then(whole).otherwise(path))


def _times(written: pl.Series, clock: Clock, file: str) -> pl.Series:
    """Many lines share a second, so each is parsed once."""
    distinct = written.unique()
    times = pl.Series(dtype=TIME).extend_constant(None, len(distinct))
    for format in ("%d/%b/%Y:%H:%M:%S%.f %z", "%d/%b/%Y:%H:%M:%S%.f"):
        if times.has_nulls():
            micros = distinct.str.to_datetime(format, time_unit="us", strict=False).dt.epoch("us")
            sane = pl.when(micros.is_between(0, LATEST_SECOND * 10**6)).then(micros * 1000)
            times = times.fill_null(pl.select(sane.cast(TIME)).to_series())
    if times.has_nulls():
        times = times.fill_null(values.time(distinct))
    has_zone = ~distinct.str.contains(r"[T :][0-9]{2}:[0-9]{2}:[0-9.]+$").fill_null(False)
    return written.replace_strict(distinct, clock.in_utc(times, has_zone, file), return_dtype=TIME)


def _clients(written: pl.Series) -> pl.Series:
    """An address without its port or, where the server looks them up, a name."""
    distinct = written.unique().alias("text")
    text = pl.col("text")
    bare = text.str.strip_chars().str.replace(r"^\[(.*)\](?::[0-9]+)?$|^([^:]*):[0-9]+$", "$1$2")
    name = bare.str.to_lowercase().str.extract(r"^(localhost|(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]+)$")
    address = values.address(bare.str.replace(r"%[0-9a-zA-Z]+$", ""))
    parsed = distinct.to_frame().select(pl.coalesce(address, name)).to_series()
    return written.replace_strict(distinct, parsed, return_dtype=pl.String)


def _behind_proxies(
    fields: pl.DataFrame, proxies: Sequence[IPv4Network | IPv6Network]
) -> pl.Series:
    """Each proxy adds its peer at the end. What stands before the first stranger may be forged."""
    clients, hops = fields["src"], fields["forwarded"].str.split(",")
    is_open = in_networks(clients, proxies)
    for back in range(1, _MOST_HOPS + 1):
        if not is_open.any():
            break
        hop = _clients(hops.list.get(-back, null_on_oob=True))
        is_open &= hop.str.contains("^[0-9.]+$|:").fill_null(False)
        clients = hop.zip_with(is_open, clients)
        is_open &= in_networks(clients, proxies)
    return clients
