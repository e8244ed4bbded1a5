"""A story's title, its severity, and what to do next."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from vedette.detectors.catalogue import DETECTORS
from vedette.detectors.detector import COMMAND_AND_CONTROL, EXFILTRATION, PERSISTENCE
from vedette.events.site import Site
from vedette.incidents import chains
from vedette.incidents.linking import Story
from vedette.incidents.parties import actors, entered, is_alarm, taken
from vedette.phrases import count, listing, one_or_count
from vedette.results import Finding, Severity

_MOST_HOSTS, _MOST_STAGES = 10, 3
_PROBING_ADVICE = {
    "scan": "close the ports that need not be open",
    "brute-force": "require keys or a second factor for logins",
    "web-attack": "check how the pages named answered",
}


class Telling(NamedTuple):
    title: str
    severity: Severity
    advice: str


def of_probing(story: Story) -> Telling:
    sources = sorted({source for each in story for source in each.sources})
    targets = sorted({target for each in story for target in each.targets})
    total = max(len(sources), *(each.evidence["source_count"] for each in story))  # lists are cut
    title = (
        f"{one_or_count(sources, 'outside source', total)} probed {one_or_count(targets, 'host')}"
    )
    kinds = {each.kind for each in story}
    steps = [step for kind, step in _PROBING_ADVICE.items() if kind in kinds]
    advice = "Any exposed host gets this, and no success shows in the evidence. "
    advice += f"{listing([*steps, 'keep its software up to date'], 4).capitalize()}."
    return Telling(title, max(each.severity for each in story), advice)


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
            _in_stages(f"Attack on {clouds[0].targets[0]}", stages),
            severity,
            DETECTORS[clouds[0].detector].advice,
        )
    planted = (each.detector for each in alarms if each.tactic == PERSISTENCE)
    steps = [_advice(hosts, alarms), *(DETECTORS[id].advice for id in dict.fromkeys(planted))]
    advice = " ".join(filter(None, steps)) if steps[0] else DETECTORS[lead.detector].advice
    if pivot := max(_pivots(alarms), key=lambda each: each[2], default=None):
        did = "attacked from there" if pivot[2] else "went to work on it"
        return Telling(f"{pivot[0]} broke into {pivot[1]} and {did}", Severity.CRITICAL, advice)
    is_shell = lead.kind == "web-attack" and bool(taken(lead))
    if is_chain and not entered(lead) and not is_shell:
        return Telling(_in_stages(_who_and_whom(alarms, site), stages), severity, advice)
    return Telling(lead.title + _as_did_others(lead, alarms or story), severity, advice)


def _who_and_whom(alarms: Story, site: Site) -> str:
    """A host that calls home, sends data out or is worked on is a victim, though it acts."""
    victims = [host for each in alarms for host in taken(each)]
    for each in alarms:
        if each.tactic in (COMMAND_AND_CONTROL, EXFILTRATION) or each.sources == each.targets[:1]:
            victims += [host for host in actors(each) if site.has(host) or host in each.targets]
    if victims:
        return f"Attack on {listing([*dict.fromkeys(victims)])}"
    sources = [*dict.fromkeys(source for each in alarms for source in each.sources)]
    targets = [*dict.fromkeys(target for each in alarms for target in each.targets)]
    return f"{one_or_count(sources, 'source')} attacked {one_or_count(targets, 'host')}"


def _in_stages(title: str, stages: list[str]) -> str:
    if len(stages) > _MOST_STAGES:
        return f"{title} in {len(stages)} stages"
    return f"{title}: {', then '.join(stages).lower()}"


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
