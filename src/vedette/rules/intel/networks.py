"""Addresses as numbers, and the listed networks that hold them.

IPv4 lies within IPv6 here, at ::ffff:0:0/96, so that one table serves both.
"""

import socket
from ipaddress import IPv4Network, IPv6Network

import polars as pl

from vedette.readers.values import IPV4

_MAPPED = 0xFFFF << 32
MAPPED_BITS = 96


def numbers(addresses: pl.Series) -> pl.Series:
    """Null for what is no address."""
    text = pl.col("text")
    rows = pl.DataFrame({"text": addresses}, {"text": pl.String})
    octets = rows.select(
        pl.when(text.str.contains(f"^{IPV4}$")).then(text).str.split_exact(".", 3)
    ).unnest("text")
    four = pl.sum_horizontal(
        (pl.nth(at).cast(pl.UInt64) * 256 ** (3 - at) for at in range(4)), ignore_nulls=False
    )
    result = octets.select((four + _MAPPED).cast(pl.UInt128)).to_series()
    sixes = addresses.str.contains(":", literal=True).arg_true()
    if sixes.is_empty():
        return result
    return result.scatter(sixes, pl.Series(map(_six, addresses.gather(sixes)), dtype=pl.UInt128))


def _six(address: str) -> int | None:
    try:
        return int.from_bytes(socket.inet_pton(socket.AF_INET6, address))
    except (OSError, ValueError):
        return None


def span(network: IPv4Network | IPv6Network) -> tuple[int, int]:
    start = _MAPPED if network.version == 4 else 0
    return start + int(network[0]), start + int(network[-1])


def measured(keys: pl.Series) -> pl.DataFrame:
    """Each address or network as its `key`, the `length` of its prefix, and its two ends."""
    parts = keys.str.split_exact("/", 1).struct.rename_fields(["address", "bits"]).struct.unnest()
    bits = pl.col("bits").cast(pl.UInt8)
    length = pl.when(pl.col("address").str.contains(":")).then(bits).otherwise(bits + MAPPED_BITS)
    rows = parts.with_columns(key=keys, number=numbers(parts["address"]))
    rows = rows.with_columns(length=length.fill_null(128))
    # One short of the size, since that of ::/0 does not fit.
    spans = pl.Series([(1 << 128 - each) - 1 for each in range(129)], dtype=pl.UInt128)
    rows = rows.with_columns(last=pl.col("number") | spans.gather(rows["length"]))
    first = pl.col("last") - spans.gather(rows["length"])
    return rows.select("key", "length", "last", first=first)


def holding(networks: pl.DataFrame, addresses: pl.Series) -> pl.DataFrame:
    """Each `value` among the addresses with the `key` of each network that it is in."""
    found = [pl.DataFrame(schema={"value": pl.String, "key": pl.String})]
    if len(networks):
        seen = pl.DataFrame({"value": addresses, "number": numbers(addresses)}).drop_nulls()
        for (length,), alike in networks.partition_by("length", as_dict=True).items():
            last = pl.col("number") | pl.lit((1 << 128 - length) - 1, pl.UInt128)
            found.append(seen.with_columns(last=last).join(alike, "last").select("value", "key"))
    return pl.concat(found)
