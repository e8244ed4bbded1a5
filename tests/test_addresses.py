from ipaddress import IPv4Address, ip_network

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from vedette.events.addresses import in_networks


@given(st.ip_addresses(v=4), st.integers(0, 32), st.lists(st.integers(0, 31), max_size=9))
def test_membership_agrees_with_the_standard_library(address, prefix, flipped_bits):
    network = ip_network((address, prefix), strict=False)
    near = [address, *(IPv4Address(int(address) ^ 1 << bit) for bit in flipped_bits)]
    found = in_networks(pl.Series([str(each) for each in near]), [network])
    assert found.to_list() == [each in network for each in near]


def test_ipv6_and_what_is_no_address():
    texts = pl.Series(["fd00::1", "2001:db8::1", "10.0.0.1", "10.example.com", None])
    assert in_networks(texts, [ip_network("fc00::/7")]).to_list() == [True, *[False] * 4]
