"""Putting new messages under templates that were mined earlier."""

from collections.abc import Sequence

from vedette.templates.drain import Tree, mined, words_of
from vedette.templates.masking import ANY
from vedette.templates.wording import troubles


def matched(shapes: Sequence[str], known: Sequence[str]) -> tuple[list[str], list[int]]:
    """The known templates followed by those of the other shapes, and each shape's number."""
    tree = Tree(known)
    found = [_known_number(shape, tree) for shape in shapes]
    new, numbers = mined([s for s, number in zip(shapes, found, strict=True) if number is None])
    later = iter(numbers)
    return [*known, *new], [len(known) + next(later) if n is None else n for n in found]


def _known_number(shape: str, tree: Tree) -> int | None:
    """Another word in one place is most often another name, but not if that word is "failed"."""
    words = words_of(shape)
    if (number := tree.find(words)) is None:
        return None
    pairs = zip(tree.templates[number], words, strict=True)
    changed = [word for own, word in pairs if own not in (ANY, word)]
    return None if changed and troubles(" ".join(changed)) else number
