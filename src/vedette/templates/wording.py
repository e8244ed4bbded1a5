"""Words by which a message that nobody has seen before tells of trouble."""

import re

# A crash, damage, or a defence that gave way.
GRAVE = re.compile(
    r"\b(?:segfault|segmentation fault|general protection|kernel panic|oops|core dumped"
    r"|dumped core|out of memory|oom-killer|stack smashing|buffer overflow|corrupt(?:ed|ion)"
    r"|i/o error|read-only file system|no space left|entered promiscuous mode|not in sudoers"
    r"|taint(?:s|ing) kernel|verification failed|tamper\w*|rootkit|backdoor|malware)\b",
    re.I,
)
# Programs say these all day, so only many such lines count.
TROUBLE = re.compile(
    r"\b(?:errors?|fail(?:ed|s|ure|ing)?|fatal|critical|denied|refused|unable|cannot"
    r"|unauthori[sz]ed|abort(?:ed|ing)?|killed|timed out)\b|exception\b",
    re.I,
)


def troubles(text: str) -> set[str]:
    return {word.lower() for pattern in (GRAVE, TROUBLE) for word in pattern.findall(text)}
