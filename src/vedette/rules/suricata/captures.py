"""Runs rules on a capture: Hyperscan and a kernel find candidates, and Python tries those."""

from collections.abc import Iterator
from functools import lru_cache
from ipaddress import IPv6Address
from itertools import pairwise
from operator import itemgetter

import numpy as np

from vedette.phrases import count
from vedette.readers.capture.kernels.jit import Numbers
from vedette.readers.capture.tap import Gathered
from vedette.rules.suricata import gates
from vedette.rules.suricata.buffers import PAYLOAD, Message
from vedette.rules.suricata.conversations import Conversations
from vedette.rules.suricata.http import Place
from vedette.rules.suricata.judge import Judge
from vedette.rules.suricata.pieces import Piece, pieces_of
from vedette.rules.suricata.prefilter import Searcher
from vedette.rules.suricata.rule import Rule, Sighting

_BYTES_A_FIND = 32  # with denser finds, asking for each piece's texts once is quicker
_RAW: Message = {}  # in place of a message: the rule is on the piece itself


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
            yield f"Too many waited at once, so rules missed {count(dropped, 'message')}."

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
        numbers, firsts = np.unique(pairs >> 32, return_index=True)
        rules, ends = (pairs & gates.MESSAGE).tolist(), [*firsts.tolist(), len(pairs)]
        for piece, (first, end) in zip(pieces_of(gathered, numbers), pairwise(ends), strict=True):
            self._try_on(piece, rules[first:end])

    def _try_on(self, piece: Piece, numbers: list[int]) -> None:
        judge, seen = self._judge, piece.seen
        trials = [(0, number, _RAW, piece.place) for number in numbers if number != gates.MESSAGE]
        if numbers[-1] == gates.MESSAGE:
            for turn, (message, place) in enumerate(self._conversations.messages(piece)):
                trials += [(turn, number, message, place) for number in judge.candidates(message)]
            trials.sort(key=itemgetter(0, 1))
        for _, number, message, place in trials:
            rule = judge.rule(number)
            if not (rule.admits(seen) and judge.memory.allows(rule, seen)):
                continue
            if message is _RAW:
                is_found = self._is_newly_in(rule, piece)
            else:
                is_found = rule.service in (None, piece.service) and judge.finds(rule, message)
            if is_found and judge.memory.alerts(rule, seen):
                self._tell(number, seen, message, place)

    def _is_newly_in(self, rule: Rule, piece: Piece) -> bool:
        """Whether the rule matches, other than in the bytes where it has been tried already."""
        data, repeated, opening = piece.data, piece.repeated, piece.opening

        def is_in(start: int, end: int | None = None) -> bool:
            return self._judge.finds(rule, {PAYLOAD: [data[start:end]]})

        if is_in(repeated):
            was_tried = opening and rule.is_anchored and not rule.on_streams
            return not (was_tried and is_in(repeated, repeated + opening))
        return repeated > 0 and not rule.is_anchored and is_in(0) and not is_in(0, repeated)

    def _tell(self, number: int, seen: Sighting, message: Message, place: Place) -> None:
        ends = [(_text(seen.src), seen.src_port), (_text(seen.dst), seen.dst_port)]
        client, server = ends if seen.from_client else ends[::-1]
        uid = f"{int(seen.uid) % (1 << 64):016x}"
        self._judge.tell(
            number, (place[0], uid, seen.protocol, *client, *server), message, *place[1:]
        )


@lru_cache(maxsize=1 << 12)
def _text(number: int) -> str:
    address = IPv6Address(number)
    return str(address.ipv4_mapped or address)
