"""Questions about columns of addresses, which are kept as text in their shortest form."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_address

import polars as pl


def is_group(address: pl.Expr) -> pl.Expr:
    """Multicast or the all-hosts broadcast."""
    return address.str.contains(r"^(?:22[4-9]\.|23\d\.|255\.255\.255\.255|ff[0-9a-f]{2}:)")


def subnet(address: pl.Expr) -> pl.Expr:
    """The block of 256 IPv4 or 65,536 IPv6 addresses that this one lies in, as a text prefix."""
    return address.str.strip_chars_end("0123456789abcdef")


def in_networks(address: str, networks: Iterable[IPv4Network | IPv6Network]) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)
