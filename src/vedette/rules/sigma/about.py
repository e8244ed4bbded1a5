"""A rule's title, level, author and ATT&CK tags."""

import re

from vedette.rules.sigma.documents import Map
from vedette.rules.sigma.rule import About, RefusedError

_LEVELS = ("informational", "low", "medium", "high", "critical")
_TACTICS = {
    name.lower().replace(" ", "-"): name
    for name in (
        "Reconnaissance,Resource Development,Initial Access,Execution,Persistence,"
        "Privilege Escalation,Defense Evasion,Credential Access,Discovery,Lateral Movement,"
        "Collection,Command and Control,Exfiltration,Impact"
    ).split(",")
}
# ATT&CK has split this tactic in two. One name keeps one deed from counting as two stages.
_TACTICS |= dict.fromkeys(("stealth", "defense-impairment"), "Defense Evasion")
# Most rules have several tactics, and these fit nearly anything.
_VAGUE = ("Privilege Escalation", "Execution", "Defense Evasion")
_TECHNIQUE = re.compile(r"t[0-9]{4}(?:\.[0-9]{3})?")
_LONGEST = 1000


def id_of(rule: Map) -> str:
    return _line(rule.get("id") or rule.get("name") or rule.get("title"))


def about(rule: Map) -> About:
    """A fault in what only describes a rule, such as its date, does not keep it from running."""
    if not (title := _line(rule.get("title"))[:256]):
        raise RefusedError("invalid rule", "it has no title")
    if (level := _line(rule.get("level")).lower() or "medium") not in _LEVELS:
        reason = f"its level must be one of {', '.join(_LEVELS)}"
        raise RefusedError("invalid rule", reason, rule.lines["level"])
    if (status := _line(rule.get("status")).lower()) in ("deprecated", "unsupported"):
        raise RefusedError(status, f"its status is {status}", rule.lines["status"])
    if (taxonomy := _line(rule.get("taxonomy"))) not in ("", "sigma"):
        reason = f"its fields are named in the taxonomy {taxonomy}"
        raise RefusedError("taxonomy", reason, rule.lines["taxonomy"])
    tags = [tag.lower().replace("_", "-") for tag in _lines(rule.get("tags"))]
    tags = [tag.removeprefix("attack.") for tag in tags if tag.startswith("attack.")]
    tactics = [_TACTICS[tag] for tag in tags if tag in _TACTICS]
    causes = _lines(rule.get("falsepositives"))
    return About(
        id=id_of(rule),
        title=title,
        level=level,
        author=_line(", ".join(_lines(rule.get("author")))),
        description=_line(rule.get("description")),
        tactic=min(tactics, key=lambda tactic: tactic in _VAGUE, default=""),
        techniques=[tag.upper() for tag in dict.fromkeys(tags) if _TECHNIQUE.fullmatch(tag)],
        false_positives=[c for c in causes if c.lower() not in ("unknown", "unlikely", "none")][
            :10
        ],
    )


def _line(value: object) -> str:
    return "" if value is None else " ".join(str(value).split())[:_LONGEST]


def _lines(value: object) -> list[str]:
    return list(filter(None, map(_line, value if isinstance(value, list) else [value])))
