"""The narrowest suppressions that cover an incident and its like."""

from contextlib import suppress
from datetime import date

from vedette.case.standing import covering
from vedette.errors import SettingsError
from vedette.incidents.parties import is_alarm
from vedette.incidents.suppression import Tied, narrowest_kind
from vedette.results import Finding, Incident
from vedette.settings import Settings, Suppression


def suppression(**conditions: object) -> Suppression:
    """A checked rule. Empty conditions are left out, as a form sends them."""
    given = {name: value for name, value in conditions.items() if value or name == "reason"}
    return Settings().changed(suppress=[given]).suppress[0]


def rules_like(
    incident: Incident, reason: str, expires: date | None, tied: Tied
) -> list[Suppression]:
    rules: list[Suppression] = []
    for finding in [each for each in incident.findings if is_alarm(each)] or incident.findings:
        if not covering(rules, [finding], tied):
            rules.append(_like(finding, reason, tied).model_copy(update={"expires": expires}))
    return rules


def _like(finding: Finding, reason: str, tied: Tied) -> Suppression:
    host, target = (
        parties[0] if parties else None for parties in (finding.sources, finding.targets)
    )
    for conditions in (
        {"host": host, "target": target},
        {"host": host, "domain": target},
        {"host": host},
        {"target": target},
    ):
        with suppress(SettingsError):
            rule = suppression(reason=reason, kind=narrowest_kind(finding), **conditions)
            if all(conditions.values()) and covering([rule], [finding], tied):
                return rule
    raise SettingsError(
        f"no one host or target stands for “{finding.title}”; write a suppression that names a"
        " network or a kind"
    )
