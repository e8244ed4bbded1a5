"""Runs rules on a capture: Hyperscan and a kernel find candidates, and Python tries those."""

from collections.abc import Iterator
from functools import lru_cache
from ipaddress import IPv6Address
from itertools import groupby
from operator import itemgetter

import numpy as np

from vedette.phrases import count
from vedette.readers.capture.kernels.jit import Numbers, Records
from vedette.readers.capture.tap import Gathered
from vedette.rules.suricata import gates
from vedette.rules.suricata.buffers import PAYLOAD, Message
from vedette.rules.suricata.conversations import Conversations
from vedette.rules.suricata.http import Place
from vedette.rules.suricata.judge import Judge
from vedette.rules.suricata.prefilter import Searcher
from vedette.rules.suricata.rule import Sighting

_BYTES_A_FIND = 32  # with denser finds, asking for each piece's texts once is quicker
_MEASURES = ("from_client", "is_established", "size", "flags", "ttl", "window", "sent", "received")
_WHEREABOUTS = (
    *("start", "end", "repeated", "opening", "names_start", "names_end", "file", "offset"),
    *("service", "is_first", "is_cut"),
)


class CaptureMatcher:
    """The meter's inspector."""

    def __init__(self, judge: Judge) -> None:
        self._judge, ruleset = judge, judge.ruleset
        once = next((each.database for each in ruleset.groups if each.buffer.name == PAYLOAD), b"")
        self._searchers = (Searcher(ruleset.raw_database), Searcher(once)) if once else None
        self._pairs = np.empty(4 * ruleset.loaded + (1 << 18), np.int64)
        self._conversations = Conversations()

    def inspect(self, gathered: Gathered) -> None:
        pieces, finds, first = gathered.pieces, self._finds(gathered), 0
        index, sides = self._judge.ruleset.index, gathered.table.sides
        while first < len(pieces):
            first, size = gates.pair(index, pieces, first, gathered.text, sides, finds, self._pairs)
            self._try(gathered, np.unique(self._pairs[:size]))

    def forget(self, uids: Numbers) -> None:
        ended = uids.tolist()
        self._judge.memory.forget(ended)
        self._conversations.forget(ended)

    def notes(self) -> Iterator[str]:
        if dropped := self._conversations.dropped:
            yield f"Too many waited at once, so rules missed {count(dropped, 'HTTP message')}."

    def _finds(self, gathered: Gathered) -> Numbers:
        if not self._searchers:
            return np.empty(0, np.int64)
        (everywhere, once), pieces, text = self._searchers, gathered.pieces, gathered.text.data
        places = everywhere.places(text, len(text) // _BYTES_A_FIND)
        if places is None:
            spans = enumerate(pieces[["start", "end"]].tolist())
            found = [
                n << 32 | each
                for n, (start, end) in spans
                for each in once.numbers(text[start:end])
            ]
            return np.unique(np.array(found, np.int64))
        finds = np.array(places, np.int64)
        return np.unique(np.searchsorted(pieces["end"], finds >> 32) << 32 | finds & gates.MESSAGE)

    def _try(self, gathered: Gathered, pairs: Numbers) -> None:
        judge, text, names = self._judge, gathered.text.data, gathered.names.data
        pieces = gathered.pieces.take(np.unique(pairs >> 32))
        by_piece = groupby(
            zip((pairs >> 32).tolist(), (pairs & gates.MESSAGE).tolist(), strict=True),
            itemgetter(0),
        )
        details = pieces[list(_WHEREABOUTS)].tolist()
        for (_, paired), seen, detail in zip(
            by_piece, _sightings(gathered, pieces), details, strict=True
        ):
            start, end, repeated, opening, names_start, names_end, file, offset, service, *edges = (
                detail
            )
            data, place = bytes(text[start:end]), (seen.time, gathered.files[file], offset)
            raw: Message = {PAYLOAD: [data]}
            trials = [(number, raw, place) for _, number in paired]
            if trials[-1][0] == gates.MESSAGE:
                trials.pop()
                said = bytes(names[names_start:names_end])
                for message, begins in self._conversations.messages(
                    service, seen, data[repeated:], said, place, edges
                ):
                    trials += [(number, message, begins) for number in judge.candidates(message)]
                trials.sort(key=itemgetter(0))
            for number, message, begins in trials:
                rule = judge.rule(number)
                if (
                    rule.admits(seen)
                    and judge.memory.allows(rule, seen)
                    and judge.finds(rule, message)
                ):
                    tried = opening if rule.is_anchored and not rule.on_streams else repeated
                    if message is raw and tried and judge.finds(rule, {PAYLOAD: [data[:tried]]}):
                        continue  # it matched there already
                    if judge.memory.alerts(rule, seen):
                        self._tell(number, seen, message, begins)

    def _tell(self, number: int, seen: Sighting, message: Message, place: Place) -> None:
        ends = [(_text(seen.src), seen.src_port), (_text(seen.dst), seen.dst_port)]
        client, server = ends if seen.from_client else ends[::-1]
        uid = f"{int(seen.uid) % (1 << 64):016x}"
        self._judge.tell(
            number, (place[0], uid, seen.protocol, *client, *server), message, *place[1:]
        )


def _sightings(gathered: Gathered, pieces: Records) -> Iterator[Sighting]:
    table, sides = gathered.table, pieces["side"]
    columns = [
        *(
            pieces["time"].tolist(),
            table.flows["uid"][sides >> 1].tolist(),
            pieces["protocol"].tolist(),
        ),
        *(_addresses(table.sides, sides), pieces["src_port"].tolist()),
        *(_addresses(table.sides, sides ^ 1), pieces["dst_port"].tolist()),
        *(pieces[name].tolist() for name in _MEASURES),
    ]
    return map(Sighting._make, zip(*columns, strict=True))


def _addresses(sides: Records, rows: Numbers) -> list[int]:
    highs, lows = (sides[half][rows].view(np.uint64).tolist() for half in ("high", "low"))
    return [high << 64 | low for high, low in zip(highs, lows, strict=True)]


@lru_cache(maxsize=1 << 12)
def _text(number: int) -> str:
    address = IPv6Address(number)
    return str(address.ipv4_mapped or address)
