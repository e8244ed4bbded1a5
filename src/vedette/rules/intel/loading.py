"""Files of indicators to tables that are ready to match."""

from vedette.errors import RuleError
from vedette.paths import Paths, listed
from vedette.rules.intel import caching
from vedette.rules.intel.indicators import Indicators

__all__ = ["Indicators", "load_intel"]


def load_intel(paths: Paths) -> Indicators:
    """Load the lists, tables, STIX bundles and MISP events in files, folders and archives."""
    paths = listed(paths)
    place = caching.place_for(paths)
    if place and (kept := caching.fetched(place)):
        return kept
    from vedette.rules.intel.compiling import compiled

    indicators = compiled(paths)
    if not indicators.loaded:
        raise RuleError(" ".join(["no indicator can be used.", *indicators.notes]))
    if place:
        caching.keep(indicators, place)
    return indicators
