"""Numbers and names in untrusted bytes."""

import re

_LONGEST_NAME = 512
_UNPRINTABLE = re.compile(rb"[^ -\[\]-~]")


def little(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "little")


def guid(raw: bytes, is_little_endian: bool = True) -> str:
    if is_little_endian:
        raw = raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:]
    digits = raw.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def escaped(raw: bytes) -> str:
    """As the kernels write text."""
    return _UNPRINTABLE.sub(lambda byte: rb"\x%02x" % byte[0][0], raw[:_LONGEST_NAME]).decode()


def name(raw: bytes, is_wide: bool = True) -> str:
    """A Windows string up to its terminator, with slashes for backslashes."""
    if is_wide:
        raw = raw[: 2 * _LONGEST_NAME].decode("utf-16-le", "replace").encode()
    return escaped(raw.partition(b"\0")[0].replace(b"\\", b"/"))
