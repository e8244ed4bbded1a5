"""The layout of the SMB commands that the kernel cuts out (MS-SMB2, MS-CIFS).

Offsets count from the start of the header.
"""

from vedette.readers.capture.excerpts.fields import little, name
from vedette.readers.capture.excerpts.logins import account_in
from vedette.readers.capture.excerpts.rows import Place
from vedette.readers.capture.excerpts.shares import Shares
from vedette.readers.capture.kernels import smb

_PENDING, _OPEN_EXISTING, _FOLDER = 0x103, 1, 1
_PLAIN_LOGIN_WORDS = 13  # a session setup from before NTLM's messages were wrapped


def read_smb(shares: Shares, place: Place, message: bytes, is_reply: bool) -> None:
    if message[0] == smb.SMB2 >> 24:
        (_reply if is_reply else _request)(shares, place, message)
    else:
        (_old_reply if is_reply else _old_request)(shares, place, message)


def _buffer(message: bytes, at: int, width: int = 2) -> bytes:
    """What an offset and the length after it point to."""
    start = little(message, at, width)
    return message[start : start + little(message, at + width, width)]


def _request(shares: Shares, place: Place, message: bytes) -> None:
    command, number, tree = little(message, 12, 2), little(message, 24, 8), message[36:48]
    if command == smb.SETUP:
        shares.logins.offer(place, number, account_in(message))
    elif command == smb.TREE_CONNECT:
        shares.connect(place, number, name(_buffer(message, 68)))
    elif command == smb.CREATE:
        if not little(message, 104, 1) & _FOLDER:
            replaces = little(message, 100, 4) != _OPEN_EXISTING
            shares.open(place, number, tree, name(_buffer(message, 108)), replaces)
    elif command == smb.SET_INFO:
        at = little(message, 72, 2) + 20
        shares.rename(place, tree, name(message[at : at + little(message, at - 4, 4)]))
    elif command == smb.WRITE:
        shares.send(place, tree, message[80:96], message[little(message, 66, 1) :])
    else:
        shares.send(place, tree, message[72:88], _buffer(message, 88, 4))


def _reply(shares: Shares, place: Place, message: bytes) -> None:
    command, number, status = little(message, 12, 2), little(message, 24, 8), little(message, 8, 4)
    if status == _PENDING:
        return
    if command == smb.SETUP:
        shares.logged_in(place, number, status, bool(little(message, 66, 1) & 1))
    elif command == smb.TREE_CONNECT:
        shares.connected(place, number, status, message[36:48])
    elif command == smb.CREATE:
        shares.opened(place, number, status, message[128:144])
    elif command == smb.READ:
        shares.receive(place, message[little(message, 66, 1) :])
    else:
        shares.receive(place, _buffer(message, 96, 4))


def _old_name(message: bytes, at: int) -> str:
    is_wide = bool(little(message, 11, 1) & 0x80)
    return name(message[at + (is_wide and at % 2) :], is_wide)


def _old_request(shares: Shares, place: Place, message: bytes) -> None:
    command, number, tree = little(message, 4, 1), little(message, 30, 2), message[24:26]
    words = 32
    if command == smb.OLD_SETUP:
        if little(message, words, 1) == _PLAIN_LOGIN_WORDS:
            secrets = little(message, 47, 2) + little(message, 49, 2)
            shares.logins.offer(place, number, _old_name(message, 61 + secrets))
        else:
            shares.logins.offer(place, number, account_in(message))
        command, words = little(message, 33, 1), little(message, 35, 2)  # one may be chained to it
        if command != smb.OLD_TREE_CONNECT:
            return
    if command == smb.OLD_TREE_CONNECT:
        path = _old_name(message, words + 11 + little(message, words + 7, 2))
        shares.connect(place, number, path)
    elif command == smb.OLD_CREATE:
        if not little(message, 72, 1) & _FOLDER:
            replaces = little(message, 68, 4) != _OPEN_EXISTING
            shares.open(place, number, tree, _old_name(message, 83), replaces)
    elif command == smb.OLD_OPEN:
        replaces = little(message, 49, 1) != _OPEN_EXISTING
        shares.open(place, number, tree, _old_name(message, 65), replaces)
    elif command == smb.OLD_WRITE:
        shares.send(place, tree, message[37:39], message[little(message, 55, 2) :])
    else:
        shares.send(place, tree, message[63:65], message[little(message, 57, 2) :])


def _old_reply(shares: Shares, place: Place, message: bytes) -> None:
    command, number, status = little(message, 4, 1), little(message, 30, 2), little(message, 5, 4)
    if command == smb.OLD_SETUP:
        shares.logged_in(place, number, status, bool(little(message, 37, 1) & 1))
    if command in (smb.OLD_SETUP, smb.OLD_TREE_CONNECT):
        shares.connected(place, number, status, message[24:26])
    elif command in (smb.OLD_CREATE, smb.OLD_OPEN):
        at = 38 if command == smb.OLD_CREATE else 37
        shares.opened(place, number, status, message[at : at + 2])
    else:
        shares.receive(place, message[little(message, 45 if command == smb.OLD_READ else 47, 2) :])
