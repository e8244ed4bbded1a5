"""Community ID version 1 with seed 0: the SHA-1 of a flow's ordered ends.

The input always fits one block, and `hashlib` would need a Python call for each flow.
"""

from vedette.readers.capture.kernels.jit import Bytes, Numbers, Record, Records, kernel, step

_WORD = 0xFFFFFFFF
_SIGN = -(1 << 63)
_INITIAL = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0)


@step
def _append(words: Numbers, at: int, value: int, size: int) -> int:
    for shift in range(8 * size - 8, -8, -8):
        words[at >> 2] |= (value >> shift & 255) << (24 - 8 * (at & 3))
        at += 1
    return at


@step
def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> (32 - bits)) & _WORD


@step
def _sha1(words: Numbers, digest: Bytes) -> None:
    for n in range(16, 80):
        words[n] = _rotated(words[n - 3] ^ words[n - 8] ^ words[n - 14] ^ words[n - 16], 1)
    a, b, c, d, e = _INITIAL
    for n in range(80):
        if n < 20:
            mixed = (d ^ (b & (c ^ d))) + 0x5A827999
        elif 40 <= n < 60:
            mixed = ((b & c) | (d & (b | c))) + 0x8F1BBCDC
        else:
            mixed = (b ^ c ^ d) + (0x6ED9EBA1 if n < 40 else 0xCA62C1D6)
        a, b, c, d, e = (_rotated(a, 5) + mixed + e + words[n]) & _WORD, a, _rotated(b, 30), c, d
    for n, word in enumerate((a, b, c, d, e)):
        for byte in range(4):
            digest[4 * n + byte] = (word + _INITIAL[n]) >> (24 - 8 * byte) & 255


@step
def _order(side: Record) -> tuple[int, int, int]:
    return side.high ^ _SIGN, side.low ^ _SIGN, side.port  # addresses compare as unsigned


@kernel
def community_digests(
    flows: Records, sources: Records, targets: Records, words: Numbers, digests: Bytes
) -> None:
    """`words` is room for 80 numbers."""
    for row in range(len(flows)):
        flow, one, other = flows[row], sources[row], targets[row]
        if not flow.is_one_way and _order(other) < _order(one):
            one, other = other, one
        for n in range(16):
            words[n] = 0
        at = 2
        for side in (one, other):
            if side.high == 0 and side.low >> 32 == 0xFFFF:
                at = _append(words, at, side.low, 4)
            else:
                at = _append(words, _append(words, at, side.high, 8), side.low, 8)
        at = _append(words, at, flow.protocol << 8, 2)
        if flow.has_ports:
            at = _append(words, at, one.port << 16 | other.port, 4)
        _append(words, at, 0x80, 1)
        words[15] = 8 * at
        _sha1(words, digests[row])
