from collections.abc import Sequence
from dataclasses import dataclass

from vedette.detectors.detector import DEFENSE_EVASION
from vedette.detectors.signs import Sign, SignDetector, has
from vedette.results import Severity

_LOGIN_RECORDS = r"/var/log/(?:auth\.log|secure|[wb]tmp|lastlog|audit/audit\.log|\*)(?:\s|$)"


@dataclass(frozen=True)
class ClearedLog(SignDetector):
    """Someone clears a Windows log, or uses sudo to remove or empty a log of logins.

    Clearing any other Windows log than Security or System is low: people do that to see a fault
    afresh.
    """

    id = "cleared-log"
    kind = "host-behaviour"
    tactic = DEFENSE_EVASION
    techniques = ("T1070.001", "T1070.002")
    harmless = "Preparing a machine's image, or making room on a full disk."
    advice = "Ask the account's owner why, and look for a copy of the log on a collector."

    def signs(self) -> Sequence[Sign]:
        is_main = has("subject", "^(?:security|system)$")
        is_wiped = has("detail", rf"\b(?:rm|shred|truncate|unlink) .*{_LOGIN_RECORDS}") | has(
            "detail", rf"[^>]> *{_LOGIN_RECORDS}"
        )
        return [
            Sign(words, self.tactic, technique, severity, (action,), holds)
            for words, technique, severity, action, holds in (
                ("cleared a main event log", "T1070.001", Severity.MEDIUM, "clear-log", is_main),
                ("cleared an event log", "T1070.001", Severity.LOW, "clear-log", ~is_main),
                ("wiped a log of logins", "T1070.002", Severity.MEDIUM, "sudo", is_wiped),
            )
        ]
