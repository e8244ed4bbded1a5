"""Who is behind a finding, and whom it shows to be in an intruder's hands."""

from vedette.results import Finding, Severity

_MOST_ACTORS = 3  # the sources of a larger finding are a crowd, and may be forged


def is_alarm(finding: Finding) -> bool:
    return finding.severity >= Severity.MEDIUM


def actors(finding: Finding) -> list[str]:
    return finding.sources if len(finding.sources) <= _MOST_ACTORS else []


def entered(finding: Finding) -> list[str]:
    """The hosts that were broken into by a guessed password."""
    return list(finding.evidence.get("entered", ()))


def taken(finding: Finding) -> list[str]:
    """The hosts that act for the finding's source from then on."""
    reached = finding.evidence.get("reached", ()) if is_alarm(finding) else ()
    return [*entered(finding), *reached]
