import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from publicsuffixlist import PublicSuffixList

from vedette.events.domains import is_public, is_under, owned, registered

LIST = PublicSuffixList()
ENDINGS = (
    "com co.uk uk ck www.ck kobe.jp city.kobe.jp duckdns.org s3.amazonaws.com amazonaws.com"
    " compute.amazonaws.com local xn--55qx5d.cn"
).split()
NAMES = st.tuples(
    st.lists(st.sampled_from(["a", "www", "co"]), max_size=4), st.sampled_from(ENDINGS)
)


@given(st.lists(NAMES.map(lambda parts: ".".join([*parts[0], parts[1]])), min_size=1, max_size=50))
def test_registered_domains_agree_with_the_lists_own_library(names):
    expected = [LIST.privatesuffix(name) or name for name in names]
    assert registered(pl.Series(names)).to_list() == expected


def test_addresses_and_missing_names_stay_as_they_are():
    names = ["192.0.2.1", "2001:db8::1", None, "printer"]
    assert registered(pl.Series(names)).to_list() == names
    assert registered(pl.Series(["a.b.duckdns.org"]), with_private=False)[0] == "duckdns.org"


def test_a_domain_covers_its_subdomains_on_label_boundaries():
    names = pl.Series(["example.com", "a.example.com", "badexample.com", "example.com.evil.net"])
    covered = pl.select(is_under(pl.lit(names), "example.com")).to_series()
    assert covered.to_list() == [True, True, False, False]


def test_dynamic_dns_names_are_owned_one_by_one():
    names = pl.Series(["a.b.mooo.com", "mooo.com", "a.b.ddns.net", "a.example.com", None])
    assert owned(names).to_list() == ["b.mooo.com", "mooo.com", "b.ddns.net", "example.com", None]


def test_public_and_private_names():
    names = pl.Series(["example.com", "a.co.za", "printer.lan", "com", None])
    assert pl.select(is_public(pl.lit(names))).to_series().to_list() == [True] * 2 + [False] * 3
