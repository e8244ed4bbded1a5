"""Synthetic generated labels, so that the model learns more than the listed families' habits."""

import random
from string import ascii_lowercase, digits

_VOWELS, _CONSONANTS = "aeiouy", "bcdfghjklmnpqrstvwxz"


def _spelled(pick: random.Random) -> str:
    length = pick.randint(7, 16) if pick.random() < 0.7 else pick.randint(12, 32)
    some_letters = pick.sample(ascii_lowercase, pick.randint(8, 20))
    alphabets = [ascii_lowercase, ascii_lowercase + digits, digits + "abcdef", some_letters]
    kind = pick.randrange(len(alphabets) + 2)
    if kind < len(alphabets):
        return "".join(pick.choices(alphabets[kind], k=length))
    if kind == len(alphabets):
        turns = pick.sample([_VOWELS, _CONSONANTS], 2)
        return "".join(pick.choice(turns[at % 2]) for at in range(length))
    syllable = ((_CONSONANTS, 0.8), (_VOWELS, 1), (_CONSONANTS, 0.3))
    letters = (pick.choice(each) for each, chance in syllable * length if pick.random() < chance)
    return "".join(letters)[:length]


def of_characters(number: int, seed: int) -> list[str]:
    """Random characters from some alphabet, or random syllables."""
    pick = random.Random(seed)
    return [_spelled(pick) for _ in range(number)]


def of_words(number: int, words: list[str], seed: int) -> list[str]:
    pick = random.Random(seed)
    return ["".join(pick.choices(words, k=pick.randint(2, 5))) for _ in range(number)]
