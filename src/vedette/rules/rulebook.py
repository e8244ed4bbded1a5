"""Sorts files of rules by their language, loads them, and accounts for what is left out."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from vedette.errors import RuleError
from vedette.events.store import Sink
from vedette.paths import Paths
from vedette.phrases import count, listing
from vedette.progress import Progress
from vedette.results import PassedOver
from vedette.rules.files import Refusal, RuleFile, read_files
from vedette.settings import Settings

if TYPE_CHECKING:
    from vedette.rules.sigma.loading import SigmaRules
    from vedette.rules.suricata.matching import Matching
    from vedette.rules.suricata.ruleset import Ruleset

_LINE_START = rb"(?:^|\r|\A\xef\xbb\xbf)"
_SIGMA = re.compile(_LINE_START + rb"(?:detection|correlation|filter|logsource) *:", re.M)
_SURICATA = re.compile(
    _LINE_START + rb"[ \t]*(?:(?:alert|drop|pass|reject\w*|sdrop|block|log)[ \t]+[\w-]+[ \t]+"
    rb"(?:[^\r\n]{0,300000}?(?:->|<>|=>)|[(\\])|(?:ip|port)?var \w+ [^=]|config classification *:)",
    re.M | re.I,
)
NO_RULE = "it holds no active rule"
_LONGEST_DESCRIPTION = 1 << 13
_DEFAULTS, _SILENT = Settings(), Progress()


@dataclass(frozen=True)
class Rulebook:
    """The rules that load, and why the others do not."""

    suricata: "Ruleset | None" = None
    sigma: "SigmaRules | None" = None
    passed_over: list[PassedOver] = field(default_factory=list)

    @property
    def loaded(self) -> dict[str, int]:
        """How many rules of each language are ready to run."""
        languages = {"Suricata": self.suricata, "Sigma": self.sigma}
        return {name: rules.loaded for name, rules in languages.items() if rules}

    @property
    def refusals(self) -> list[Refusal]:
        return [each for rules in (self.suricata, self.sigma) if rules for each in rules.refusals]

    def matching(self, sink: Sink) -> "Matching | None":
        """What runs the Suricata rules while evidence is read."""
        if not (self.suricata and self.suricata.loaded):
            return None
        from vedette.rules.suricata.matching import Matching

        return Matching(self.suricata, sink)

    def notes(self) -> list[str]:
        """What a scan should say of them."""
        unread = [each for each in self.passed_over if each.reason != NO_RULE]
        notes = [f"{each.path}: passed over: {each.reason}" for each in unread]
        if self.refusals:
            causes = [cause for cause, _ in Counter(r.cause for r in self.refusals).most_common()]
            notes.append(
                f"Left out {count(len(self.refusals), 'rule')} ({listing(causes)});"
                " `vedette rules check` lists them."
            )
        return notes + (self.sigma.notes() if self.sigma else [])


def load_rules(
    paths: Paths, *, settings: Settings = _DEFAULTS, progress: Progress = _SILENT
) -> Rulebook:
    """Load the Suricata, Snort and Sigma rules in files, folders and archives.

    `settings` give the home networks and other variables of Suricata's rules.
    """
    rulebook = Rulebook()
    sigma: list[RuleFile] = []
    suricata: list[RuleFile] = []
    for file in read_files(paths):
        if isinstance(file, PassedOver):
            rulebook.passed_over.append(file)
        elif _is_suricata(file.content):
            suricata.append(file)
        elif _SIGMA.search(file.content):
            sigma.append(file)
        else:
            rulebook.passed_over.append(PassedOver(path=file.name, reason=_why_not(file)))
    if suricata:
        from vedette.rules.suricata import ruleset

        rulebook = replace(rulebook, suricata=ruleset.load(suricata, settings, progress))
    if sigma:
        from vedette.rules.sigma import loading

        rulebook = replace(rulebook, sigma=loading.load(sigma, settings.placeholders))
    if not (any(rulebook.loaded.values()) or rulebook.refusals):
        reasons = [f"{each.path}: {each.reason}" for each in rulebook.passed_over]
        raise RuleError(f"no rule was found. {listing(reasons) or 'There is no file of rules'}.")
    return rulebook


def _is_suricata(content: bytes) -> bool:
    """A Sigma rule's description may quote one."""
    first = _SURICATA.search(content)
    return first is not None and not _SIGMA.search(content, 0, first.end() + _LONGEST_DESCRIPTION)


def _why_not(file: RuleFile) -> str:
    if file.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is UTF-16 text; save it as UTF-8"
    return NO_RULE
