"""Numbers, lists and evidence, put the way a sentence needs them."""

from collections.abc import Sequence


def count(number: float, noun: str, plural: str | None = None) -> str:
    """`count(1200, "port")` is "1,200 ports"."""
    return f"{number:,.0f} {noun if round(number) == 1 else plural or noun + 's'}"


def span(seconds: float) -> str:
    """A length of time in the largest unit that keeps it readable."""
    if seconds < 1:
        return "under 1 s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    if seconds < 172_800:
        return f"{seconds / 3600:.0f} h"
    return f"{seconds / 86_400:,.0f} days"


def size(number_of_bytes: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if number_of_bytes >= scale:
            return f"{number_of_bytes / scale:,.1f} {unit}"
    return count(number_of_bytes, "byte")


def listing(items: Sequence[object], most: int = 3, total: int | None = None) -> str:
    """`listing("abcde")` is "a, b, c and 2 more"; give `total` when `items` is a sample."""
    words = [str(item) for item in items[:most]]
    if (rest := (len(items) if total is None else total) - len(words)) > 0:
        words.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def printable(text: str) -> str:
    """Evidence may hold control codes; a terminal must show them, not obey them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def one_or_count(items: Sequence[object], noun: str, total: int | None = None) -> str:
    """The item itself when there is one, otherwise how many there are."""
    total = len(items) if total is None else total
    return str(items[0]) if total == 1 else count(total, noun)
