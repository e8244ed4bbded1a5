"""A story that passes through several ATT&CK tactics is a chain, and outranks its parts."""

from vedette.incidents.parties import actors, is_alarm, taken
from vedette.results import Finding, Severity

_WEAK_STAGES = 3  # of low findings alone: an ordinary desktop may well poll and upload


def stages(story: list[Finding]) -> list[str]:
    """The tactics of the alarms, in the order in which they began."""
    return list(dict.fromkeys(each.tactic for each in story if _is_stage(each) and is_alarm(each)))


def _is_stage(finding: Finding) -> bool:
    """A broad rule has a tactic, yet matches ordinary work too often to make a chain."""
    return bool(finding.tactic and finding.evidence.get("is_stage", True))


def lifted(story: list[Finding]) -> list[Finding]:
    """A low finding becomes medium where it is a new stage on a host that is already suspect.

    Only the first of each tactic and host is lifted, so repeats add nothing.
    """
    weak = [
        f
        for f in story
        if f.severity == Severity.LOW and _is_stage(f) and "usual" not in f.evidence
    ]
    weak = [each for each in weak if actors(each)]
    tactics: dict[str, set[str]] = {}
    for each in weak:
        tactics.setdefault(each.sources[0], set()).add(each.tactic)
    alarms = [each for each in story if is_alarm(each)]
    done = {(host, each.tactic) for each in filter(_is_stage, alarms) for host in actors(each)}
    raised = {}
    for each in weak:
        host = each.sources[0]
        earlier = (a for a in alarms if _is_stage(a) and a.start <= each.start)
        cause = next((a for a in earlier if host in (*actors(a), *taken(a))), None)
        if (cause or len(tactics[host]) >= _WEAK_STAGES) and (host, each.tactic) not in done:
            done.add((host, each.tactic))
            why = "it follows other signs of an attack" if cause else "it is one of several signs"
            raised[each.id] = each.model_copy(
                update={
                    "severity": Severity.MEDIUM,
                    "reason": f"{each.reason} Weak alone, but {why} from the same source.",
                    "evidence": each.evidence | {"lifted": True},
                }
            )
    return [raised.get(each.id, each) for each in story]


def severity(story: list[Finding]) -> Severity:
    """Two stages make it high and three critical.

    A lifted finding counts only towards high, and only if an alarm has the same target.
    """
    alarms = [each for each in story if is_alarm(each) and "lifted" not in each.evidence]
    targets = {target for each in alarms for target in each.targets}
    backed = [each for each in story if "lifted" in each.evidence and targets & set(each.targets)]
    if len(stages(alarms)) >= 3:
        return Severity.CRITICAL
    least = Severity.HIGH if len(stages(alarms + backed)) >= 2 else Severity.INFO
    return max(least, *(each.severity for each in story))
