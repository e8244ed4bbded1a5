"""Words by which a message that nobody has seen before tells of trouble."""

import re

import polars as pl

# A crash, damage, or a defence that gave way.
GRAVE = re.compile(
    r"\b(?:segfault|segmentation fault|general protection|kernel panic|null pointer dereference"
    r"|core dumped|dumped core|code=dumped|out of memory|oom-killer|stack smashing|buffer overflow"
    r"|corrupt(?:ed|ion)|i/o error|read-only file system|remounting filesystem read-only"
    r"|no space left|not in sudoers|taint(?:s|ing) kernel|verification failed|tampered"
    r"|(?:rootkit|backdoor|malware) (?:found|detected))\b",
    re.I,
)
# An all-clear, or words that a user or an outsider chose.
_NOT_MEANT = r"(?i)\b(?:no|not|without) corrupt|\[preauth\]|invalid user|; COMMAND="
# Programs say these all day, so only many such lines count.
TROUBLE = re.compile(
    r"\b(?:errors?|fail(?:ed|s|ure|ing)?|fatal|critical|denied|refused|unable|cannot"
    r"|unauthori[sz]ed|abort(?:ed|ing)?|killed|timed out)\b|exception\b",
    re.I,
)


def is_grave(texts: pl.Series) -> pl.Series:
    is_meant = ~texts.str.contains(_NOT_MEANT) | texts.str.contains("NOT in sudoers", literal=True)
    return texts.str.contains(f"(?i){GRAVE.pattern}") & is_meant


def is_trouble(texts: pl.Series) -> pl.Series:
    return texts.str.contains(f"(?i){TROUBLE.pattern}")


def troubles(text: str) -> set[str]:
    return {word.lower() for pattern in (GRAVE, TROUBLE) for word in pattern.findall(text)}
