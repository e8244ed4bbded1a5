"""Runs rules on a capture: Hyperscan and a kernel find candidates, and Python tries those."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from ipaddress import IPv6Address
from itertools import pairwise
from operator import itemgetter

import numpy as np

from vedette.phrases import count
from vedette.readers.capture.kernels.jit import Numbers
from vedette.readers.capture.kernels.payloads import SERVICE_NAMES
from vedette.readers.capture.tap import Gathered
from vedette.rules.suricata import gates
from vedette.rules.suricata.buffers import PAYLOAD, Message
from vedette.rules.suricata.conversations import Conversations, named_messages
from vedette.rules.suricata.http import Place
from vedette.rules.suricata.judge import Judge
from vedette.rules.suricata.pieces import Piece, pieces_of
from vedette.rules.suricata.prefilter import Searcher
from vedette.rules.suricata.rule import Rule, Sighting

_FINDS_A_PIECE = 2  # with more, asking each piece for its texts once is quicker
_PAIRS_AT_ONCE, _REMEMBERED = 1 << 18, 1 << 14
_RAW: Message = {}  # in place of a message: the rule is on the piece itself


class CaptureMatcher:
    """The meter's inspector."""

    def __init__(self, judge: Judge) -> None:
        self._judge, ruleset = judge, judge.ruleset
        once = next((each.database for each in ruleset.groups if each.buffer.name == PAYLOAD), b"")
        self._searchers = (Searcher(ruleset.raw_database), Searcher(once)) if once else None
        self._is_quiet = lru_cache(_REMEMBERED)(self._has_no_candidate)
        self._conversations = Conversations()

    def prepare(self, gathered: Gathered) -> Callable[[], None]:
        everything = np.arange(len(gathered.pieces)) << 32 | gates.ALL_WAYS
        return partial(self._inspect, gathered, self._paired(gathered, everything))

    def forget(self, uids: Numbers) -> None:
        ended = uids.tolist()
        self._judge.memory.forget(ended)
        self._conversations.forget(ended)

    def notes(self) -> Iterator[str]:
        if dropped := self._conversations.dropped:
            yield f"Too many waited at once, so rules missed {count(dropped, 'message')}."

    def _inspect(self, gathered: Gathered, by_header: Numbers) -> None:
        by_text = self._paired(gathered, self._finds(gathered))
        pairs = _distinct(np.concatenate([self._without_quiet(gathered, by_header), by_text]))
        for first in range(0, len(pairs), _PAIRS_AT_ONCE):
            self._try(gathered, pairs[first : first + _PAIRS_AT_ONCE])

    def _paired(self, gathered: Gathered, finds: Numbers) -> Numbers:
        index, sides = self._judge.ruleset.index, gathered.table.sides
        parts = [finds[:0]]
        while len(finds):
            pairs = np.empty(2 * len(index.gates) + _PAIRS_AT_ONCE, np.int64)
            done, size = gates.pair(index, gathered.pieces, gathered.text, sides, finds, pairs)
            finds = finds[done:]
            parts.append(pairs[:size])
        return np.concatenate(parts)

    def _without_quiet(self, gathered: Gathered, pairs: Numbers) -> Numbers:
        """Most names bring up no rule, and that takes only the name to see."""
        pieces, names = gathered.pieces, gathered.names.data
        starts, ends = pieces["names_start"][pairs >> 32], pieces["names_end"][pairs >> 32]
        named = np.flatnonzero((pairs & gates.LOWER == gates.MESSAGE) & (ends > starts))
        services = pieces["service"][pairs[named] >> 32].tolist()
        lines = map(
            bytes, map(names.__getitem__, map(slice, starts[named].tolist(), ends[named].tolist()))
        )
        return np.delete(pairs, named[np.fromiter(map(self._is_quiet, services, lines), bool)])

    def _has_no_candidate(self, service: int, names: bytes) -> bool:
        return not any(map(self._judge.candidates, named_messages(SERVICE_NAMES[service], names)))

    def _finds(self, gathered: Gathered) -> Numbers:
        if not self._searchers:
            return np.empty(0, np.int64)
        (everywhere, once), pieces, text = self._searchers, gathered.pieces, gathered.text.data
        places = everywhere.places(text, _FINDS_A_PIECE * len(pieces) + len(text) // 256)
        if places is None:
            spans = enumerate(pieces[["start", "end"]].tolist())
            found = [
                n << 32 | each
                for n, (start, end) in spans
                for each in once.numbers(text[start:end])
            ]
            return _distinct(np.array(found, np.int64))
        finds = np.array(places, np.int64)
        return _distinct(np.searchsorted(pieces["end"], finds >> 32) << 32 | finds & gates.LOWER)

    def _try(self, gathered: Gathered, pairs: Numbers) -> None:
        numbers, firsts = np.unique(pairs >> 32, return_index=True)
        rules, ends = (pairs & gates.LOWER).tolist(), [*firsts.tolist(), len(pairs)]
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


def _distinct(numbers: Numbers) -> Numbers:
    """Quicker than `np.unique` on what is nearly in order."""
    ordered = np.sort(numbers)
    return ordered.compress(np.diff(ordered, prepend=-1) != 0)


@lru_cache(maxsize=1 << 12)
def _text(number: int) -> str:
    address = IPv6Address(number)
    return str(address.ipv4_mapped or address)
