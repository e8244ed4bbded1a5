"""Files of rules to a compiled set, which is kept for the next run."""

import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import hyperscan
import numpy as np

from vedette.atomic import replacing
from vedette.cache import cache_folder
from vedette.errors import OutputError
from vedette.progress import Progress
from vedette.rules.files import Refusal, RuleFile
from vedette.rules.suricata import syntax
from vedette.rules.suricata.buffers import Buffer
from vedette.rules.suricata.classes import USUAL_CLASSES, RuleClass
from vedette.rules.suricata.index import Group, Index, build
from vedette.rules.suricata.parsing import parse
from vedette.rules.suricata.prefilter import Searcher
from vedette.rules.suricata.ranges import USUAL_VARIABLES, Variables
from vedette.rules.suricata.rule import Bit, Rule
from vedette.settings import Settings

_VARIABLE = re.compile(r"(?:ip|port)?var\s+(\w+)\s+(.+)")
_CLASS = re.compile(r"config\s+classification\s*:\s*([\w-]+)\s*,(.{0,300}),\s*(\d{1,3})")
_NOTABLE_BYTES = 1 << 20


class Source(NamedTuple):
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Ruleset:
    """Rules stay text until one is tried, since most never are. Their order is that of trying."""

    sources: list[Source]
    refusals: list[Refusal]
    variables: dict[str, str]
    classes: dict[str, RuleClass]
    index: Index
    groups: list[Group]
    raw_database: bytes

    @property
    def loaded(self) -> int:
        return len(self.sources)

    @property
    def has_usual_home(self) -> bool:
        return _home(Settings()).items() <= self.variables.items()

    def is_for(self, settings: Settings) -> bool:
        return given_variables(settings).items() <= self.variables.items()


def given_variables(settings: Settings) -> dict[str, str]:
    """Those that the settings name, which no file's definition replaces."""
    given = {name.removeprefix("$"): text for name, text in settings.rule_variables.items()}
    return _home(settings) | given if settings.names_home else given


def _home(settings: Settings) -> dict[str, str]:
    return {"HOME_NET": f"[{','.join(map(str, settings.home_networks))}]"}


def load(files: Sequence[RuleFile], settings: Settings, progress: Progress) -> Ruleset:
    usual, given = USUAL_VARIABLES | _home(settings), given_variables(settings)
    inputs = [part for file in files for part in (file.name.encode(), file.content)]
    inputs.append(json.dumps([usual, given]).encode())
    folder = cache_folder("suricata", Path(__file__).parent, *inputs)
    if folder:
        with suppress(OSError, EOFError, zipfile.BadZipFile, hyperscan.error):
            return _read(folder / "rules.npz")
    if sum(len(file.content) for file in files) > _NOTABLE_BYTES:
        progress.note("Compiling the rules, which takes some seconds. This happens once.")
    ruleset = _compile(files, usual, given)
    if folder:
        with suppress(OutputError):
            _write(ruleset, folder / "rules.npz")
    return ruleset


def _compile(files: Sequence[RuleFile], usual: dict[str, str], given: dict[str, str]) -> Ruleset:
    definitions, classes, sources = dict(usual), dict(USUAL_CLASSES), []
    for file in files:
        for line, text in syntax.statements(file.content.decode("utf-8-sig", "surrogateescape")):
            if defined := _VARIABLE.fullmatch(text):
                definitions[defined[1]] = defined[2]
            elif defined := _CLASS.fullmatch(text):
                classes[defined[1].lower()] = RuleClass(
                    syntax.shown(defined[2].strip()), int(defined[3])
                )
            else:
                sources.append(Source(file.name, line, text))
    definitions |= given
    usable, refusals = _parsed(sources, Variables(definitions), classes)
    usable.sort(key=lambda each: _precedence(each[1]))
    indexed = build([rule for _, rule in usable])
    return Ruleset([source for source, _ in usable], refusals, definitions, classes, *indexed)


def _parsed(
    sources: list[Source], variables: Variables, classes: dict[str, RuleClass]
) -> tuple[list[tuple[Source, Rule]], list[Refusal]]:
    newest: dict[tuple[int, int], tuple[Source, Rule]] = {}
    refusals: list[Refusal] = []
    never_set: set[str] = set()

    def refuse(source: Source, cause: str, reason: str) -> None:
        sid = re.search(r"\bsid\s*:\s*(\d{1,10})", source.text)
        refusals.append(Refusal(source.file, source.line, cause, reason, sid[1] if sid else ""))

    for source in sources:
        try:
            rule = parse(source.text, variables, classes)
        except syntax.Unusable as error:
            refuse(source, syntax.shown(error.cause), syntax.shown(str(error)))
            never_set.update(re.findall(r"bits\s*:\s*set\s*,\s*([^;,\s]+)", source.text))
            continue
        if (rival := newest.setdefault((rule.group, rule.id), (source, rule)))[1] is not rule:
            kept, left = sorted([rival, (source, rule)], key=lambda each: -each[1].revision)
            newest[rule.group, rule.id] = kept
            refuse(left[0], "repeated sid", f"its sid is also at {kept[0].file}:{kept[0].line}")
    usable = []
    for source, rule in newest.values():
        bits = (test for test in rule.tests if isinstance(test, Bit))
        absent = (name for test in bits if test.verb == "isnotset" for name in test.names)
        if bit := next((name for name in absent if name in never_set), None):
            refuse(source, "flowbits", f"it makes an exception for {bit}, whose rule is left out")
        else:
            usable.append((source, rule))
    return usable, sorted(refusals)


def _precedence(rule: Rule) -> tuple[bool, bool, bool, int]:
    """As in Suricata: passing rules first, and those that set a bit before those that read one."""
    return not rule.passes, not rule.changes, bool(rule.tests), rule.priority


def _write(ruleset: Ruleset, path: Path) -> None:
    groups = [(*group.buffer[:2], group.always) for group in ruleset.groups]
    told = [ruleset.sources, ruleset.refusals, ruleset.variables, ruleset.classes, groups]
    blobs = [json.dumps(told).encode(), ruleset.raw_database, *(g.database for g in ruleset.groups)]
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, *ruleset.index, *(np.frombuffer(blob, np.uint8) for blob in blobs))


def _read(path: Path) -> Ruleset:
    with path.open("rb") as file:
        arrays = list(np.lib.npyio.NpzFile(file).values())
    told, raw_database, *databases = (each.tobytes() for each in arrays[len(Index._fields) :])
    sources, refusals, variables, classes, groups = json.loads(told)
    if database := min(filter(None, databases), key=len, default=None):
        Searcher(database)  # fails if it was compiled for another processor or release
    return Ruleset(
        list(map(Source._make, sources)),
        list(map(Refusal._make, refusals)),
        variables,
        {name: RuleClass(*each) for name, each in classes.items()},
        Index(*arrays[: len(Index._fields)]),
        [
            Group(Buffer(name, tuple(transforms)), always, database)
            for (name, transforms, always), database in zip(groups, databases, strict=True)
        ],
        raw_database,
    )
