"""Public attacks amid a day of public clean traffic. `make cases` does this for every case."""

import merged
import pytest
from recordings import attacks


@pytest.fixture(scope="module")
def site(public_data):
    site = merged.clean_site(public_data)
    return site, merged.alarms(site)


def test_the_clean_site_has_only_the_internets_probing(site):
    (probing,) = site[1]
    assert "outside sources probed" in probing.title


@pytest.mark.parametrize(
    "kind", ["beacon", "dga", "dns-tunnel/bousseaden", "exfiltration", "lateral-movement/otrf-e"]
)
def test_an_attack_is_still_caught_as_one_incident(public_data, site, kind):
    background = {finding.id for finding in site[1][0].findings}
    outcomes = {
        attack.name: merged.scored(attack, site[0], background)
        for attack in attacks(public_data, f"attacks/{kind}")
    }
    assert set(outcomes.values()) == {(True, 1)}, outcomes
