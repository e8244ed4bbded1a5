"""Drain (He, Zhu, Zheng and Lyu 2017): a message joins the likest template of its length and start.

Two things differ. Values do not count towards likeness, and a group is split again where one place
holds only a few different words, as in "session opened" and "session closed".
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from vedette.templates.masking import ANY

LIKENESS = 0.7  # the share of a message's words that a template must have in the same places
FEW_WORDS = 3  # so many words in one place are wording; more are values
_MOST_COMPARED = 32  # templates for one message, so that text without any takes linear time
_MOST_WORDS = 100

Words = tuple[str, ...]


def words_of(shape: str) -> Words:
    return tuple(shape.split(" ", _MOST_WORDS))


class Tree:
    """Templates by their length and first word."""

    def __init__(self, templates: Iterable[str] = ()) -> None:
        self.templates: list[Words] = []
        self._leaves: dict[tuple[int, str], list[int]] = defaultdict(list)
        self._exact: dict[Words, int] = {}
        for template in templates:
            self._plant(words_of(template))

    def find(self, words: Words, most: int = 8 * _MOST_COMPARED) -> int | None:
        """The likest template. One that the message fits in every place comes first."""
        if (exact := self._exact.get(words)) is not None:
            return exact
        best, found = (False, 0.0), None
        for number in self._leaves.get((len(words), words[0]), ())[-most:]:
            same = different = unknown = 0
            for own, word in zip(self.templates[number], words, strict=True):
                if own == ANY:
                    unknown += word != ANY
                elif own == word:
                    same += 1
                else:
                    different += 1
            likeness = same / max(same + different + unknown, 1)
            if (likeness >= LIKENESS or not different) and (not different, likeness) > best:
                best, found = (not different, likeness), number
        return found

    def add(self, words: Words) -> int:
        if (number := self.find(words, _MOST_COMPARED)) is None:
            return self._plant(words)
        self.templates[number] = _common([self.templates[number], words])
        return number

    def _plant(self, words: Words) -> int:
        self._leaves[len(words), words[0]].append(number := len(self.templates))
        self._exact.setdefault(words, number)
        self.templates.append(words)
        return number


def mined(shapes: Sequence[str]) -> tuple[list[str], list[int]]:
    """Templates in order of first sight, and the number of each distinct shape's."""
    tree, words = Tree(), [words_of(shape) for shape in shapes]
    groups: dict[int, list[int]] = defaultdict(list)
    for place, each in enumerate(words):
        groups[tree.add(each)].append(place)
    numbers, templates = [0] * len(words), dict[str, int]()
    for members in sorted(part for group in groups.values() for part in _split(group, words)):
        template = " ".join(_common([words[member] for member in members]))
        number = templates.setdefault(template, len(templates))
        for member in members:
            numbers[member] = number
    return list(templates), numbers


def _common(members: list[Words]) -> Words:
    return tuple(each[0] if len(set(each)) == 1 else ANY for each in zip(*members, strict=True))


def _split(members: list[int], words: list[Words]) -> Iterator[list[int]]:
    columns = zip(*(words[member] for member in members), strict=True) if members[1:] else ()
    for column in columns:
        if 1 < len(seen := set(column)) <= FEW_WORDS and ANY not in seen:
            for word in seen:
                own = [m for m, each in zip(members, column, strict=True) if each == word]
                yield from _split(own, words)
            return
    yield members
