"""One attack, one story: gathers findings by host, account, destination and time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import timedelta
from functools import partial

import polars as pl

from vedette.detectors.detector import PERSISTENCE
from vedette.events.site import Site
from vedette.incidents.parties import actors, is_alarm, taken
from vedette.results import Finding

LINKED_WITHIN = timedelta(hours=6)
_TAKEN_FOR = timedelta(days=7)
CROWD = 3  # of outside sources; from so many on, they are the internet's background
_FOLLOWS_WITHIN = timedelta(hours=1)
_BY_DNS, _BY_WEB = ("dga", "dns-tunnel", "intel"), ("beacon", "exfiltration", "intel")
_UNSPECIFIC = ("signature", "anomaly", "malicious-flow")
_WAYS_IN = ("brute-force", "signature", "lateral-movement", "web-attack")
_PROBING = ("scan", "brute-force", "web-attack", *_UNSPECIFIC)

Story = list[Finding]
Links = Callable[[Finding], Iterable[Hashable]]


class _Groups:
    """Findings in order of time, as disjoint sets."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = sorted(findings, key=lambda finding: (finding.start, finding.id))
        self._leaders = {finding.id: finding.id for finding in self.findings}

    def _leader(self, id: str) -> str:
        while self._leaders[id] != id:
            self._leaders[id] = self._leaders[self._leaders[id]]
            id = self._leaders[id]
        return id

    def join(self, one: Finding, other: Finding) -> None:
        self._leaders[self._leader(one.id)] = self._leader(other.id)

    def link(self, findings: Iterable[Finding], links: Links, within: timedelta) -> None:
        latest: dict[Hashable, Finding] = {}
        for finding in sorted(findings, key=lambda finding: finding.start):
            for link in links(finding):
                earlier = latest.setdefault(link, finding)
                if finding.start - earlier.end <= within:
                    self.join(finding, earlier)
                if finding.end >= earlier.end:
                    latest[link] = finding

    def stories(self) -> list[Story]:
        stories: dict[str, Story] = defaultdict(list)
        for finding in self.findings:
            stories[self._leader(finding.id)].append(finding)
        return list(stories.values())


def linked(findings: list[Finding], site: Site) -> list[tuple[Story, bool]]:
    """Each story in order of time, and whether it is only outsiders trying the door."""
    groups, links = _Groups(findings), partial(_links, site=site)
    alarms = [each for each in groups.findings if is_alarm(each)]
    groups.link(alarms, links, LINKED_WITHIN)
    fallen = {host for each in alarms for host in taken(each)}
    groups.link(alarms, lambda finding: fallen.intersection(links(finding)), _TAKEN_FOR)
    probes = _probes(findings, site)
    for attack, sequel in _sequels([f for f in alarms if not _failed_in_view(f, site)], probes):
        groups.join(attack, sequel)
    # A weak finding joins one story at most, so it cannot glue two together.
    unattached = []
    for finding, nearest in _nearest(
        [f for f in groups.findings if not is_alarm(f)], alarms, links
    ):
        if nearest:
            groups.join(finding, nearest)
        else:
            unattached.append(finding)
    groups.link(unattached, links, LINKED_WITHIN)

    probing, simple = [], []
    for story in groups.stories():
        told = [each for each in story if is_alarm(each)] or story
        if all(each.id in probes for each in story):
            probing += story
        elif len({each.kind for each in told}) == 1 and not any(map(taken, told)):
            simple += told
    groups.link(probing, lambda finding: finding.targets, timedelta.max)
    groups.link(simple, partial(_likenesses, site=site), LINKED_WITHIN)
    return [(story, all(each.id in probes for each in story)) for story in groups.stories()]


def _links(finding: Finding, site: Site) -> Iterator[Hashable]:
    kind = finding.kind
    for host in (site.addresses.get(name, name) for name in actors(finding)):
        is_relayed = (kind in _BY_DNS + _UNSPECIFIC and host in site.resolvers) or (
            kind in _BY_WEB + _UNSPECIFIC and host in site.proxies
        )
        yield (host, *finding.targets[:1]) if is_relayed else host
    yield from taken(finding)
    if is_alarm(finding):
        yield from (("account", name) for name in finding.evidence.get("accounts", ()))
        # A controller that several hosts call, or that first attacked them, ties them together.
        if kind in _BY_DNS + _BY_WEB and finding.targets[0] not in site.relays:
            yield finding.targets[0]


def _likenesses(finding: Finding, site: Site) -> Iterator[Hashable]:
    """What makes one matter of many hosts that each did the same one thing."""
    if group := finding.evidence.get("group"):
        yield group, finding.severity
    if is_alarm(finding) and len(finding.targets) == 1:
        is_relayed = finding.kind in _BY_DNS + _BY_WEB + _UNSPECIFIC
        if not (is_relayed and finding.targets[0] in site.relays):
            yield finding.kind, finding.targets[0], finding.evidence.get("rule_id")


def _probes(findings: list[Finding], site: Site) -> set[str]:
    """The ids of the findings in which outsiders try the site, and are not seen to get in."""
    tries = [each for each in findings if each.kind in _PROBING and not _has_succeeded(each)]
    tries += [each for each in findings if each.evidence.get("is_probing")]
    sources = pl.Series([source for each in tries for source in each.sources], dtype=pl.String)
    ours = set(sources.filter(site.is_ours(sources))) if tries else set()
    return {each.id for each in tries if ours.isdisjoint(each.sources)}


def _failed_in_view(finding: Finding, site: Site) -> bool:
    """Guessing at a host whose own log would have shown a success."""
    is_fruitless = finding.kind == "brute-force" and not taken(finding)
    return is_fruitless and site.hosts_with_logs.issuperset(finding.targets[:1])


def _has_succeeded(finding: Finding) -> bool:
    has_foothold = finding.tactic == PERSISTENCE and is_alarm(finding)
    is_in = finding.evidence.get("secrets_served") or finding.evidence.get("is_inside")
    return bool(has_foothold or taken(finding) or is_in)


def _sequels(alarms: list[Finding], probes: set[str]) -> Iterator[tuple[Finding, Finding]]:
    """A host that starts to act soon after it was attacked may have fallen to the last attack.

    Where a break-in was seen, that explains it. Where a crowd attacks, the last is no likelier
    than the rest.
    """
    tries = {
        (f.targets[0], f.sources[0]) for f in alarms if f.id in probes and f.targets and f.sources
    }
    attackers = Counter(target for target, _ in tries)
    explained = {host for each in alarms for host in taken(each)}
    last_attack: dict[str, Finding] = {}
    for finding in alarms:
        for host in set(actors(finding)) - explained if finding.id not in probes else ():
            explained.add(host)
            attack = last_attack.get(host)
            if attack and finding.start - attack.end <= _FOLLOWS_WITHIN:
                yield attack, finding
        if finding.kind in _WAYS_IN and len(finding.targets) == 1:
            is_one_of_many = finding.id in probes and attackers[finding.targets[0]] >= CROWD
            last_attack |= {} if is_one_of_many else {finding.targets[0]: finding}


def _is_routine(finding: Finding) -> bool:
    """A weak rule that matches for days on end would only stretch the story."""
    return finding.kind == "signature" and finding.end - finding.start > timedelta(days=1)


def _nearest(
    weak: list[Finding], alarms: list[Finding], links: Links
) -> Iterator[tuple[Finding, Finding | None]]:
    by_link = defaultdict(list)
    for alarm in alarms:
        for link in links(alarm):
            by_link[link].append(alarm)
    for finding in weak:
        apart = [
            (max(finding.start - alarm.end, alarm.start - finding.end), alarm.id, alarm)
            for link in links(finding)
            for alarm in by_link.get(link, ())
            if not _is_routine(finding)
        ]
        nearest = min(apart, key=lambda each: each[:2], default=None)
        yield finding, nearest[2] if nearest and nearest[0] <= LINKED_WITHIN else None
