"""How a match with a list of indicators is told."""

from datetime import UTC
from enum import StrEnum
from pathlib import PurePath
from typing import Any

from vedette.detectors.detector import COMMAND_AND_CONTROL, EXECUTION, INITIAL_ACCESS
from vedette.detectors.episodes import Episode
from vedette.detectors.lookups import shortened
from vedette.detectors.sightings import ENTRIES, Deed
from vedette.phrases import count, listing, size
from vedette.results import Severity
from vedette.rules.intel.entries import Kind
from vedette.rules.intel.indicators import Listed, Seen

KNOCKS = "knocks"


class Side(StrEnum):
    OUT = "outbound"
    IN = "inbound"
    OWN = "own"  # the listed address is one of the site's


_GOING = {
    Deed.RESOLVED: "was given the listed address {value} for {subject}",
    Deed.GREETED: "used a TLS client with a listed fingerprint",
    Deed.MENTIONED: "ran a command that names the listed {what}",
    Deed.LOOKED_UP: "looked up the listed {what}",
    Deed.TRIED: "tried to reach the listed {what}",
    Deed.CONNECTED: "connected to the listed {what}",
    Deed.REQUESTED: "requested the listed {what}",
    Deed.SENT: "sent a listed file to {whom}",
    Deed.HELD: "held a listed file",
    Deed.FETCHED: "fetched a listed file from {whom}",
    Deed.RAN: "ran a listed file",
}
_COMING = {Deed.LOGGED_IN: "logged in to", Deed.ACTED: "acted on", Deed.TRIED: "tried to reach"}
_TRANSFER = (COMMAND_AND_CONTROL, ["T1105"])
_STAGES: dict[str, tuple[str, list[str]]] = {
    **dict.fromkeys((Deed.FETCHED, Deed.SENT, Deed.HELD), _TRANSFER),
    **dict.fromkeys(ENTRIES, (INITIAL_ACCESS, ["T1078"])),
    Deed.RAN: (EXECUTION, ["T1204.002"]),
}


def told(
    episode: Episode, severity: Severity, files: list[Listed]
) -> tuple[str, str, dict[str, Any]]:
    """The title, the reason, and the finding's other fields."""
    side, deed = episode.key[0], episode["deed"]
    entries = [_entry(each, files) for each in episode["entries"]]
    is_entry = side == Side.IN and deed in ENTRIES
    is_alarm = severity >= Severity.MEDIUM
    tactic, techniques = _STAGES.get(deed, (COMMAND_AND_CONTROL, ["T1071"]))
    has_stage = is_alarm and (side == Side.OUT or is_entry)
    names = episode["names"]
    name = [episode["listed"]] if len(names) > 1 and episode["kind"] == Kind.DOMAIN else names[:1]
    targets = [*dict.fromkeys(name + episode.targets)] or [episode["value"]]
    evidence = {
        "direction": side,
        "deed": deed,
        "indicator": entries[0]["indicator"],
        "indicators": entries,
        **{each: episode[each] for each in ("indicator_count", "count", "names", "ports")},
        "source_count": episode.source_count,
        "target_count": max(episode["address_count"], 1),
    }
    evidence |= {"reached": episode.targets} if is_entry else {}
    evidence |= {"is_probing": True} if side == Side.IN and not is_alarm else {}
    fields = {
        "tactic": tactic if has_stage else "",
        "techniques": techniques if has_stage else [],
        "targets": targets,
        "evidence": evidence,
    }
    if is_entry:  # what came before is another stage's
        fields["start"] = episode["entered_at"].astimezone(UTC)
    return _title(episode), " ".join([_listings(episode, entries), *_remarks(episode)]), fields


def _entry(entry: dict[str, Any], files: list[Listed]) -> dict[str, Any]:
    key, port, listed = entry["key"], entry["port"], files[entry["list"]]
    return {
        "indicator": key if port is None else f"[{key}]:{port}" if ":" in key else f"{key}:{port}",
        "type": entry["kind"],
        "list": listed.path,
        "line": entry["line"],
        "description": entry["about"] or listed.title,
    }


def _title(episode: Episode) -> str:
    side, _, contact = episode.key
    whom = (
        episode.targets[0]
        if episode["address_count"] == 1
        else count(episode["address_count"], "host")
    )
    if contact is None:
        return f"{episode.who} matched {count(episode['indicator_count'], 'more indicator')}"
    if side == Side.OWN:
        return f"The site's own {episode['value']} is on a list"
    if side == Side.OUT:
        noun = "address" if episode["kind"] == Kind.NETWORK else episode["kind"]
        words = _GOING[episode["deed"]].format(
            what=f"{noun} {shortened(episode['value'])}",
            value=episode["value"],
            subject=shortened(episode["subject"] or "a name"),
            whom=whom,
        )
        return f"{episode.who} {words}"
    if episode["seen"] == Seen.HASH:
        verb = (
            "sent a listed file to" if episode["deed"] == Deed.SENT else "took a listed file from"
        )
        return f"{episode.who} {verb} {whom}"
    if not episode["is_source"]:
        return f"{episode.who} came to {whom} with a listed {episode['seen']}"
    who = (
        f"The listed {episode.who}"
        if episode.source_count == 1
        else f"{episode.source_count:,} listed sources"
    )
    return f"{who} {_COMING.get(episode['deed'], 'connected to')} {whom}"


def _listings(episode: Episode, entries: list[dict[str, Any]]) -> str:
    lists: dict[str, list[str]] = {}
    for each in entries:
        about = f" ({each['description']})" if each["description"] else ""
        lists.setdefault(each["indicator"], []).append(f"{PurePath(each['list']).name}{about}")
    said = [
        f"{shortened(indicator, 100)} is in {listing([*dict.fromkeys(where)], 2)}"
        for indicator, where in list(lists.items())[:3]
    ]
    more = episode["indicator_count"] - len(said)
    return "; ".join(said + [f"{count(more, 'more indicator')} matched"] * (more > 0)) + "."


def _remarks(episode: Episode) -> list[str]:
    deed, subject, side = episode["deed"], episode["subject"], episode.key[0]
    ports = f", on {listing(episode['ports'])}" if episode["ports"] else ""
    times = f"{episode['count']:,} times in {episode.length}" if episode["count"] > 1 else "once"
    remarks = [f"Seen {times}{ports}."]
    if subject and episode["seen"] == Seen.HASH:
        remarks.append(f"The file: {shortened(subject, 120)}.")
    elif episode["accounts"]:
        remarks.append(f"It acted as {listing(episode['accounts'])}.")
    if deed == Deed.TRIED:
        remarks.append("No connection came of it.")
    if side == Side.IN and episode["served"]:
        remarks.append(f"It was sent {size(episode['served'])}.")
    if side == Side.OUT and episode["is_popular"]:
        remarks.append("Ordinary traffic has that too, so the entry is likely too broad.")
    return remarks
