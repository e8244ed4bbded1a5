"""Questions about columns of addresses, which are kept as text in their shortest form."""

from collections.abc import Sequence
from functools import cache, partial
from ipaddress import IPv4Network, IPv6Network, ip_address

import polars as pl


def is_group(address: pl.Expr) -> pl.Expr:
    """Multicast or the all-hosts broadcast."""
    return address.str.contains(r"^(?:22[4-9]\.|23\d\.|255\.255\.255\.255|ff[0-9a-f]{2}:)")


def subnet(address: pl.Expr) -> pl.Expr:
    """The block of 256 IPv4 or 65,536 IPv6 addresses that this one lies in, as a text prefix."""
    return address.str.strip_chars_end("0123456789abcdef")


def in_networks(addresses: pl.Series, networks: Sequence[IPv4Network | IPv6Network]) -> pl.Series:
    is_inside = addresses.str.contains(_pattern(tuple(networks))).fill_null(False)
    sixes = addresses.filter(addresses.str.contains(":", literal=True)).unique()
    inside = [text for text in sixes if _in_any(text, networks)]
    return is_inside | addresses.is_in(inside).fill_null(False) if inside else is_inside


def in_network(address: pl.Expr, network: IPv4Network | IPv6Network) -> pl.Expr:
    if network.num_addresses == 1:
        return address == str(network[0])
    if network.version == 4:
        return address.str.contains(_pattern((network,)))
    return address.map_batches(
        partial(in_networks, networks=[network]), pl.Boolean, is_elementwise=True
    )


@cache
def _pattern(networks: tuple[IPv4Network | IPv6Network, ...]) -> str:
    """Matching text is far quicker than parsing it. A network fixes some octets and bounds one."""
    choices = []
    for network in (each for each in networks if each.version == 4):
        fixed, low, high = min(network.prefixlen // 8, 3), network[0].packed, network[-1].packed
        values = range(low[fixed], high[fixed] + 1)
        bounded = "[0-9]+" if len(values) == 256 else "|".join(map(str, values))
        octets = [*map(str, low[:fixed]), f"(?:{bounded})", *["[0-9]+"] * (3 - fixed)]
        choices.append(r"\.".join(octets))
    return f"^(?:{'|'.join(choices)})$" if choices else r"\b\B"


def _in_any(address: str, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)
