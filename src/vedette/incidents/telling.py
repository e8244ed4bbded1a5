"""A story's title, its severity, and what to do next."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from vedette.detectors.catalogue import DETECTORS
from vedette.events.site import Site
from vedette.incidents import chains
from vedette.incidents.linking import Story
from vedette.incidents.parties import actors, entered, is_alarm, taken
from vedette.phrases import count, listing, one_or_count
from vedette.results import Finding, Severity

_MOST_HOSTS, _MOST_STAGES = 10, 3
_PROBING_ADVICE = (
    "Any exposed host gets this, and nothing was seen to succeed. Close the ports that need not be"
    " open, keep what answers on the others up to date, and require keys for logins."
)


class Telling(NamedTuple):
    title: str
    severity: Severity
    advice: str


def of_probing(story: Story) -> Telling:
    sources = sorted({source for each in story for source in each.sources})
    targets = sorted({target for each in story for target in each.targets})
    title = f"{one_or_count(sources, 'outside source')} probed {one_or_count(targets, 'host')}"
    return Telling(title, max(each.severity for each in story), _PROBING_ADVICE)


def of_attack(story: Story, site: Site) -> Telling:
    lead = max(story, key=lambda f: (bool(entered(f)), f.severity.rank, bool(f.tactic)))
    alarms, stages = list(filter(is_alarm, story)), chains.stages(story)
    severity = chains.severity(story)
    is_chain = len(stages) > 1 and severity >= Severity.HIGH
    acting = dict.fromkeys(each.sources[0] for each in alarms if is_chain and actors(each))
    fallen = (host for each in alarms for host in (taken if is_chain else entered)(each))
    hosts = list(dict.fromkeys([*filter(site.has, acting), *fallen]))
    clouds = [each for each in alarms if each.kind == "cloud-behaviour"]
    if is_chain and clouds:
        return Telling(
            _chain_title(clouds[0].targets, stages), severity, DETECTORS[clouds[0].detector].advice
        )
    advice = _advice(hosts, alarms) or DETECTORS[lead.detector].advice
    if pivot := max(_pivots(alarms), key=lambda each: each[2], default=None):
        did = "attacked from there" if pivot[2] else "went to work on it"
        return Telling(f"{pivot[0]} broke into {pivot[1]} and {did}", Severity.CRITICAL, advice)
    if is_chain and not entered(lead):
        return Telling(_chain_title(hosts or lead.targets[:1], stages), severity, advice)
    return Telling(lead.title + _as_did_others(lead, alarms or story), severity, advice)


def _chain_title(victims: list[str], stages: list[str]) -> str:
    if len(stages) > _MOST_STAGES:
        return f"Attack on {listing(victims)} in {len(stages)} stages"
    return f"Attack on {listing(victims)}: {', then '.join(stages).lower()}"


def _advice(hosts: list[str], alarms: Story) -> str | None:
    steps = [f"cut {listing(hosts, _MOST_HOSTS)} off from the network", "keep the logs"] * bool(
        hosts
    )
    if any(each.evidence.get("entered_at") for each in alarms):
        names = dict.fromkeys(n for each in alarms for n in each.evidence.get("entered_as", ()))
        steps.append(
            f"change the password of {listing([*names])}"
            if names
            else "change the guessed password"
        )
    sentence = listing(steps)
    return f"{sentence[0].upper()}{sentence[1:]}." if steps else None


def _as_did_others(lead: Finding, told: Story) -> str:
    if lead.kind == "flood" or entered(lead):  # a flood's title names no source
        return ""
    others = {a for each in told if each.kind == lead.kind for a in actors(each)} - set(
        lead.sources
    )
    return f", as did {count(len(others), 'other source')}" if others else ""


def _pivots(alarms: Story) -> Iterator[tuple[str, str, bool]]:
    """Each intruder, a host that it entered and that acted afterwards, and whether on others."""
    for break_in in filter(entered, alarms):
        since = datetime.fromisoformat(break_in.evidence["entered_at"])
        for later in (each for each in alarms if not entered(each) or each.start > since):
            for host in set(entered(break_in)) & set(actors(later)) if later.end > since else ():
                yield break_in.sources[0], host, later.targets[:1] != [host]
