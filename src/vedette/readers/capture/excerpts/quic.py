"""The server name in a QUIC client's hello (RFC 9000, 9001 and 9369).

Initial packets are encrypted with keys that anyone can derive from their header.
"""

import hmac
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from vedette.readers.capture.excerpts.fields import escaped, little
from vedette.readers.capture.excerpts.rows import Place, Recent, Rows
from vedette.readers.capture.kernels.quic import VERSION_2, VERSION_2_DRAFT

_DRAFT, _MVFST = 0xFF000000, 0xFACEB000
_SALTS = {
    version: bytes.fromhex(salt)
    for salt, versions in {
        "38762cf7f55934b34d179ae6a4c80cadccbb7f0a": (1, _DRAFT + 33, _DRAFT + 34),
        "0dede3def700a6db819381be6e269dcbf9bd2ed9": (VERSION_2,),
        "a707c203a59b47184a1d62ca570406ea7ae3e5d3": (VERSION_2_DRAFT,),
        "afbfec289993d24c9e9786f19c6111e04390a899": range(_DRAFT + 29, _DRAFT + 33),
        "c3eef712c72ebb5a11a7d2432bb46365bef9f502": (
            *range(_DRAFT + 23, _DRAFT + 29),
            *range(_MVFST + 2, _MVFST + 32),
        ),
        "7fbcdb0e7c66bbe9193a96cd21519ebd7a02644a": (_DRAFT + 21, _DRAFT + 22, _MVFST + 1),
        "504574efd066fe2f9d945cfcdbd3a7f0d3b56b45": (int.from_bytes(b"Q050"),),
        "7ff579e5acd072915580304c43a2367c60488310": (int.from_bytes(b"T050"),),
        "7a4edef4e7ccee5fa4506c19124fc8ccda6e033d": (int.from_bytes(b"T051"),),
    }.items()
    for version in versions
}
_ACK, _ACK_WITH_ECN, _CRYPTO, _GOOGLE_CRYPTO = 2, 3, 6, 8
_FILLER = re.compile(rb"[\0\1]*")  # padding and pings
_MOST_UNFINISHED, _MOST_PIECES, _MOST_TAGS = 2048, 256, 64


@dataclass
class _Hello:
    place: Place
    first_id: bytes  # keys stay those of the first connection id, unless the server sends a Retry
    pieces: dict[int, bytes] = field(default_factory=dict)

    def start(self) -> bytes:
        """As much as has come without a hole."""
        joined = b""
        for offset in sorted(self.pieces):
            if offset > len(joined):
                break
            joined += self.pieces[offset][len(joined) - offset :]
        return joined


class Hellos:
    """One row for each flow."""

    def __init__(self) -> None:
        self.rows = Rows(server_name=pl.String)
        self._unfinished: Recent[_Hello] = Recent(_MOST_UNFINISHED)
        self._finished: Recent[bool] = Recent()

    def read(self, place: Place, datagram: bytes, _is_reply: bool) -> None:
        if place.uid in self._finished:
            return
        own_id = datagram[6 : 6 + datagram[5]]
        hello = self._unfinished.pop(place.uid, None) or _Hello(place, own_id)
        if datagram[0] & 0x80 and (version := int.from_bytes(datagram[1:5])) in _SALTS:
            for connection_id in dict.fromkeys((hello.first_id, own_id)):
                if frames := _decrypted(datagram, version, connection_id):
                    hello.first_id = connection_id
                    if len(hello.pieces) < _MOST_PIECES:
                        hello.pieces.update(_crypto_frames(frames))
                    break
            said = hello.start()
        else:
            said = datagram[datagram.find(b"CHLO", 0, 100) :]
        server = _google_name(said) if said.startswith(b"CHLO") else _server_name(said)
        if server is None:
            self._unfinished.put(place.uid, hello)
        else:
            self._finished.put(place.uid, True)
            self.rows.add(hello.place, server_name=escaped(server).lower() or None)


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A variable-length integer, and where it ends."""
    first = data[at] if at < len(data) else 0
    if first < 0x40:
        return first, at + 1
    size = 1 << (first >> 6)
    return int.from_bytes(data[at : at + size]) & ((1 << 8 * size - 2) - 1), at + size


def _derived(secret: bytes, label: bytes, size: int) -> bytes:
    label = b"tls13 " + label
    return hmac.digest(secret, bytes([0, size, len(label)]) + label + b"\0\1", "sha256")[:size]


_Opener = Callable[[int, bytes, bytes], bytes]


@lru_cache(maxsize=256)  # the packets of one hello come close together
def _keys(version: int, connection_id: bytes) -> tuple[Callable[[bytes], bytes], _Opener]:
    """What gives a header's mask for a sample, and what opens a packet or else gives nothing."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    prefix = b"quicv2 " if version in (VERSION_2, VERSION_2_DRAFT) else b"quic "
    secret = _derived(hmac.digest(_SALTS[version], connection_id, "sha256"), b"client in", 32)
    cipher = AESGCM(_derived(secret, prefix + b"key", 16))
    nonce = int.from_bytes(_derived(secret, prefix + b"iv", 12))

    def opened(number: int, sealed: bytes, header: bytes) -> bytes:
        try:
            return cipher.decrypt((nonce ^ number).to_bytes(12), sealed, header)
        except InvalidTag:
            return b""

    guard = algorithms.AES(_derived(secret, prefix + b"hp", 16))
    return Cipher(guard, modes.ECB()).encryptor().update, opened


def _decrypted(datagram: bytes, version: int, connection_id: bytes) -> bytes:
    """The frames of the datagram's first packet, or nothing if these are not its keys."""
    at = 6 + datagram[5]
    token, at = _number(datagram, at + 1 + datagram[at])
    size, at = _number(datagram, at + token)
    if size < 20 or at + size > len(datagram):
        return b""
    mask_for, opened = _keys(version, connection_id)
    mask = mask_for(datagram[at + 4 : at + 20])
    first = datagram[0] ^ mask[0] & 0x0F
    width = 1 + (first & 3)
    number = int.from_bytes(datagram[at : at + width]) ^ int.from_bytes(mask[1 : 1 + width])
    header = bytes([first]) + datagram[1:at] + number.to_bytes(width)
    return opened(number, datagram[at + width : at + size], header)


def _crypto_frames(frames: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while (filler := _FILLER.match(frames, at)) and (at := filler.end()) < len(frames):
        kind = frames[at]
        if kind in (_CRYPTO, _GOOGLE_CRYPTO):
            offset, at = _number(frames, at + 1)
            size, at = _number(frames, at)
            yield offset, frames[at : at + size]
            at = min(at + size, len(frames))
        elif kind in (_ACK, _ACK_WITH_ECN):
            at += 1
            for _ in range(3):
                ranges, at = _number(frames, at)
            for _ in range(min(1 + 2 * ranges + 3 * (kind == _ACK_WITH_ECN), len(frames) - at)):
                at = _number(frames, at)[1]
        else:
            return


def _server_name(hello: bytes) -> bytes | None:
    """Empty if the hello names no server; None while too little of it is there to tell."""
    if len(hello) < 44 or hello[0] != 1:
        return None
    at = 39 + hello[38]
    at += 2 + int.from_bytes(hello[at : at + 2])
    at += 3 + little(hello, at, 1)
    while at + 4 <= len(hello):
        end = at + 4 + (hello[at + 2] << 8 | hello[at + 3])
        if hello[at] == hello[at + 1] == 0:
            return hello[at + 9 : end] if end <= len(hello) else None
        at = end
    return b"" if len(hello) >= 4 + int.from_bytes(hello[1:4]) else None


def _google_name(hello: bytes) -> bytes | None:
    """Google's own hello is a table of tags, each with the offset at which its value ends."""
    values, start = 8 + 8 * min(little(hello, 4, 2), _MOST_TAGS), 0
    for at in range(8, values, 8):
        end = little(hello, at + 4, 4)
        if hello.startswith(b"SNI\0", at):
            return hello[values + start : values + end] if values + end <= len(hello) else None
        start = end
    return b"" if values <= len(hello) else None
