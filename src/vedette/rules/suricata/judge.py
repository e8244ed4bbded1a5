"""Tries rules on messages for one scan, and turns their matches into rows of the match table."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.phrases import count, listing
from vedette.readers.eve.alerts import tactic_name
from vedette.readers.protocols import PROTOCOL_NAMES
from vedette.rules.suricata.buffers import PAYLOAD, REPEATED, Buffer, Message
from vedette.rules.suricata.memory import Memory
from vedette.rules.suricata.parsing import parse
from vedette.rules.suricata.prefilter import Searcher, required
from vedette.rules.suricata.ranges import Variables
from vedette.rules.suricata.rule import Rule
from vedette.rules.suricata.ruleset import Ruleset
from vedette.rules.suricata.steps import Walk

_ROWS_AT_ONCE = 1 << 15
_REMEMBERED, _SHORT_BYTES, _CERTIFICATE_BYTES = 1 << 14, 256, 2048
_NAMES = ("dns.query", "tls.sni", "http.host")
_MATCH = pl.Schema(
    {"rule": pl.Int64(), "time": pl.Int64(), "uid": pl.String(), "protocol": pl.Int64()}
    | {"src": pl.String(), "src_port": pl.Int64(), "dst": pl.String(), "dst_port": pl.Int64()}
    | {"name": pl.String(), "file": pl.String(), "offset": pl.Int64()}
)
_RULE = pl.Schema(
    {"rule": pl.Int64(), "rule_id": pl.Int64(), "priority": pl.Int64()}
    | dict.fromkeys(("signature", "category", "tactic", "rule_file"), pl.String())
    | dict.fromkeys(("techniques", "references"), pl.List(pl.String))
)


class Judge:
    def __init__(self, ruleset: Ruleset, sink: Sink) -> None:
        self.ruleset, self.memory = ruleset, Memory()
        self.variables = Variables(ruleset.variables)
        self._sink = sink
        self.rule = cache(self._parsed)
        self._listed, self._raw_text = cache(self._list), cache(self._longest_raw_text)
        # Methods, user agents, certificates and the like come again and again.
        self._remembered = lru_cache(_REMEMBERED)(self._not_ruled_out)
        self._groups: dict[str, list[tuple[Buffer, list[int], Searcher | None]]] = {}
        for buffer, always, database in ruleset.groups:
            if buffer.name != PAYLOAD:
                group = buffer, self._list(always), Searcher(database) if database else None
                self._groups.setdefault(buffer.name, []).append(group)
        self._matches: list[tuple[object, ...]] = []
        self._given_up: Counter[int] = Counter()

    def candidates(self, message: Message) -> set[int]:
        """The numbers of the rules on buffers that could match."""
        found: set[int] = set()
        for name in message.keys() & self._groups.keys():
            for value in message[name]:
                is_short = len(value) <= (
                    _CERTIFICATE_BYTES if name == "tls.certs" else _SHORT_BYTES
                )
                found.update((self._remembered if is_short else self._brought_up)(name, value))
        if found and (payloads := message.get(PAYLOAD)):
            return {n for n in found for payload in payloads if self._raw_text(n) in payload}
        return found

    def _longest_raw_text(self, number: int) -> bytes:
        contents = required(self.rule(number).payload_steps)
        return max((each.text for each in contents if not each.ignores_case), key=len, default=b"")

    def _brought_up(self, name: str, value: bytes) -> list[int]:
        found: list[int] = []
        for buffer, always, searcher in self._groups[name]:
            found += always
            for listed in searcher.numbers(buffer.transformed(value)) if searcher else ():
                found += self._listed(listed)
        return found

    def _not_ruled_out(self, name: str, value: bytes) -> list[int]:
        part = {name: [value]}
        numbers = self._brought_up(name, value)
        if name in REPEATED:  # another value may meet another mention
            return numbers
        return [each for each in numbers if self.finds(self.rule(each), part, is_part=True)]

    def finds(self, rule: Rule, message: Message, is_part: bool = False) -> bool:
        is_found = rule.finds(message, walk := Walk(), is_part)
        if walk.is_given_up and not is_found:
            self._given_up[rule.id] += 1
        return is_found

    def tell(
        self, number: int, parties: tuple[object, ...], message: Message, file: str, offset: int
    ) -> None:
        """`parties` are the time, uid, protocol, and address and port of each end, client first."""
        name = next((message[each][0] for each in _NAMES if message.get(each)), None)
        text = name and name[:255].decode("ascii", "backslashreplace")
        self._matches.append((number, *parties, text, file, offset))
        if len(self._matches) >= _ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if not self._matches:
            return
        matches = pl.DataFrame(self._matches, _MATCH, orient="row")
        self._matches = []
        rules = pl.DataFrame(list(map(self._told, matches["rule"].unique())), _RULE, orient="row")
        rows = matches.join(rules, on="rule", maintain_order="left").with_columns(
            pl.col("src_port", "dst_port").replace(-1, None),
            protocol=PROTOCOL_NAMES.gather(matches["protocol"]),
            tactic=tactic_name(pl.col("tactic")),
        )
        self._sink(Table.MATCH, conform(Table.MATCH, rows))

    def notes(self) -> Iterator[str]:
        if self._given_up:
            rules = listing([id for id, _ in self._given_up.most_common()])
            yield (
                f"Matching was cut short {count(self._given_up.total(), 'time')}, at its limit of"
                f" work, so a match may have been missed. Rules: {rules}."
            )

    def _parsed(self, number: int) -> Rule:
        return parse(self.ruleset.sources[number].text, self.variables, self.ruleset.classes)

    def _list(self, number: int) -> list[int]:
        index = self.ruleset.index
        return list(index.rules[index.starts[number] : index.starts[number + 1]].tolist())

    def _told(self, number: int) -> tuple[object, ...]:
        rule, source = self.rule(number), self.ruleset.sources[number]
        return (
            *(number, rule.id, rule.priority, rule.message or None, rule.category, rule.tactic),
            *(f"{source.file}:{source.line}", rule.techniques, rule.references),
        )
