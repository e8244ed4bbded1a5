"""Which of our events a rule's `logsource` stands for."""

from vedette.rules.sigma import cloudtrail, linux, network, windows
from vedette.rules.sigma.source import Source

SOURCES: dict[str, Source] = {}
_NAMES: dict[tuple[str, str, str], list[str]] = {}
for _module in (windows, linux, network, cloudtrail):
    for _key, _source in _module.sources():
        SOURCES[_source.name] = _source
        _NAMES.setdefault(_key, []).append(_source.name)


def sources_of(product: str, category: str, service: str) -> list[str]:
    """Their names, the fullest first; none if no reader gives such events."""
    if (product, service) == ("windows", "sysmon") and category:
        return _NAMES.get((product, category, ""), [])[:1]
    if category == "webserver" or (product, service) in (("apache", "access"), ("nginx", "access")):
        return _NAMES["", "webserver", ""]
    if product in ("apache", "nginx") and not category:
        return _NAMES["", "", product]
    return _NAMES.get((product, category, service), [])
