"""What rules remember between packets: bits of flows and hosts, and the counts of thresholds."""

from collections.abc import Hashable, Iterable
from itertools import islice

from vedette.rules.suricata.rule import COMPARISONS, Bit, Count, Rule, Sighting, Threshold

_MOST_KEYS = 1 << 19  # of hosts' bits, and of counts; then the older half is forgotten
_PASSED = ""  # no rule can name this bit


def _key(track: str, seen: Sighting) -> Hashable:
    match track:
        case "by_src":
            return seen.src
        case "by_dst":
            return seen.dst
        case "by_both":
            return frozenset((seen.src, seen.dst))
        case "by_flow":
            return seen.uid
    return None


class Memory:
    def __init__(self) -> None:
        self._flows: dict[Hashable, dict[str, float]] = {}  # counts, and when each bit ends
        self._hosts: dict[Hashable, dict[str, float]] = {}
        self._counts: dict[Hashable, tuple[int, int]] = {}  # since when, and how many

    def allows(self, rule: Rule, seen: Sighting) -> bool:
        return not rule.tests or all(self._holds(test, seen) for test in rule.tests)

    def alerts(self, rule: Rule, seen: Sighting) -> bool:
        """Take note of a match, and return whether it is to be told."""
        for change in rule.changes:
            self._change(change, seen)
        is_due = all(self._is_due(rule, threshold, seen) for threshold in rule.thresholds)
        if rule.passes and is_due:
            self._flows.setdefault(seen.uid, {})[_PASSED] = 0
        if len(self._hosts) > _MOST_KEYS:
            self._hosts = dict(islice(self._hosts.items(), _MOST_KEYS // 2, None))
        if len(self._counts) > _MOST_KEYS:
            self._counts = dict(islice(self._counts.items(), _MOST_KEYS // 2, None))
        return is_due and rule.alerts and _PASSED not in self._flows.get(seen.uid, ())

    def forget(self, uids: Iterable[Hashable]) -> None:
        for uid in uids:
            self._flows.pop(uid, None)

    def _holds(self, test: Bit | Count, seen: Sighting) -> bool:
        if isinstance(test, Count):
            value = self._flows.get(seen.uid, {}).get(f"{test.name}=")
            return value is not None and COMPARISONS[test.sign](value, test.number)
        return any(self._is_set(test, name, seen) == (test.verb == "isset") for name in test.names)

    def _change(self, change: Bit | Count, seen: Sighting) -> None:
        if isinstance(change, Count):
            held, key = self._flows.setdefault(seen.uid, {}), f"{change.name}="
            before = 0 if change.sign == "=" else held.get(key, 0)
            held[key] = before + (-change.number if change.sign == "-" else change.number)
            change = Bit("set", (change.name,))
        name = change.names[0]
        is_toggled_on = change.verb == "toggle" and not self._is_set(change, name, seen)
        bits = self._owners(change).setdefault(_key(change.track, seen), {})
        is_on = change.verb == "set" or is_toggled_on
        bits[name] = seen.time + change.seconds * 1e9 if is_on else -1

    def _owners(self, bit: Bit) -> dict[Hashable, dict[str, float]]:
        return self._flows if bit.track == "by_flow" else self._hosts

    def _is_set(self, bit: Bit, name: str, seen: Sighting) -> bool:
        return self._owners(bit).get(_key(bit.track, seen), {}).get(name, -1) >= seen.time

    def _is_due(self, rule: Rule, threshold: Threshold, seen: Sighting) -> bool:
        key = rule.group, rule.id, threshold.kind, _key(threshold.track, seen)
        since, count = self._counts.get(key, (seen.time, 0))
        if abs(seen.time - since) > threshold.seconds * 1_000_000_000:
            since, count = seen.time, 0
        count += 1
        is_reached = count == threshold.number
        self._counts[key] = since, 0 if threshold.kind == "threshold" and is_reached else count
        if threshold.kind == "limit":
            return count <= threshold.number
        return count > threshold.number if threshold.kind == "filter" else is_reached
