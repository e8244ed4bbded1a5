"""Builds a QUIC client's Initial packets, with the library's own key derivation."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from vedette.demo.payloads import sized

VERSIONS = {
    1: (0xC0, b"quic ", "38762cf7f55934b34d179ae6a4c80cadccbb7f0a"),
    0x6B3343CF: (0xD0, b"quicv2 ", "0dede3def700a6db819381be6e269dcbf9bd2ed9"),
    0xFF00001D: (0xC0, b"quic ", "afbfec289993d24c9e9786f19c6111e04390a899"),
}
FIRST_ID = bytes.fromhex("8394c8f03e515708")  # that of RFC 9001's example


def keys(version, connection_id):
    def expand(secret, label, size):
        info = size.to_bytes(2) + sized(b"tls13 " + label, 1) + b"\0"
        return HKDFExpand(SHA256(), size, info).derive(secret)

    _, prefix, salt = VERSIONS[version]
    extract = HMAC(bytes.fromhex(salt), SHA256())
    extract.update(connection_id)
    secret = expand(extract.finalize(), b"client in", 32)
    return [
        expand(secret, prefix + name, n) for name, n in ((b"key", 16), (b"iv", 12), (b"hp", 16))
    ]


def crypto(offset, data):
    return b"\6" + (0x4000 | offset).to_bytes(2) + (0x4000 | len(data)).to_bytes(2) + data


def initial(frames, number=0, version=1, keyed_by=FIRST_ID, sent_to=None):
    key, nonce, guard = keys(version, keyed_by)
    frames = frames.ljust(1160, b"\0")
    header = bytes([VERSIONS[version][0] | 1]) + version.to_bytes(4) + sized(sent_to or keyed_by, 1)
    header += b"\0\0" + (0x4000 | len(frames) + 18).to_bytes(2) + number.to_bytes(2)
    sealed = AESGCM(key).encrypt((int.from_bytes(nonce) ^ number).to_bytes(12), frames, header)
    mask = Cipher(algorithms.AES(guard), modes.ECB()).encryptor().update(sealed[2:18])
    hidden = (number ^ int.from_bytes(mask[1:3])).to_bytes(2)
    return bytes([header[0] ^ mask[0] & 15]) + header[1:-2] + hidden + sealed
