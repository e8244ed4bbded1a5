"""Questions about columns of addresses, which are kept as text in their shortest form."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address

import polars as pl


def is_group(address: pl.Expr) -> pl.Expr:
    """Multicast or the all-hosts broadcast."""
    return address.str.contains(r"^(?:22[4-9]\.|23\d\.|255\.255\.255\.255|ff[0-9a-f]{2}:)")


def subnet(address: pl.Expr) -> pl.Expr:
    """The block of 256 IPv4 or 65,536 IPv6 addresses that this one lies in, as a text prefix."""
    return address.str.strip_chars_end("0123456789abcdef")


def in_networks(addresses: pl.Series, networks: Sequence[IPv4Network | IPv6Network]) -> pl.Series:
    octets = pl.lit(addresses).str.split(".").list
    number = pl.sum_horizontal(
        octets.get(at, null_on_oob=True).cast(pl.Int64, strict=False) * 256 ** (3 - at)
        for at in range(4)
    )
    is_six = addresses.str.contains(":", literal=True)
    sixes = [text for text in addresses.filter(is_six).unique() if _in_any(text, networks)]
    ranges = [number.is_between(int(n[0]), int(n[-1])) for n in networks if n.version == 4]
    is_inside = (
        pl.when(is_six).then(addresses.is_in(sixes)).otherwise(pl.any_horizontal(False, *ranges))
    )
    return pl.select(is_inside).to_series()


def _in_any(address: str, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)
