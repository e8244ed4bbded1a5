"""Which SMB commands are worth decoding, told from their first bytes. Views start at the header.

Those are logins, connections to shares, opens for writing, renames, the start of a program being
written, and DCE/RPC in pipes. Reading, listing and bulk writing go no further than here. A client's
`marks` tells which of its last 64 requests were such opens, so that their replies are cut out too.
"""

from vedette.readers.capture.kernels import rpc
from vedette.readers.capture.kernels.jit import Bytes, Record, step
from vedette.readers.capture.kernels.wire import little16, little32, u8, u16, u32, u64

SMB1, SMB2, SEALED, COMPRESSED = 0xFF534D42, 0xFE534D42, 0xFD534D42, 0xFC534D42
SETUP, TREE_CONNECT, CREATE, READ, WRITE, IOCTL, SET_INFO = 1, 3, 5, 8, 9, 11, 17
OLD_TRANSACT, OLD_OPEN, OLD_READ, OLD_WRITE = 0x25, 0x2D, 0x2E, 0x2F
OLD_SETUP, OLD_TREE_CONNECT, OLD_CREATE = 0x73, 0x75, 0xA2
WRITE_ACCESS = 0x52000006  # write or append data; generic write, generic all, maximum allowed
TELLING_BYTES = 160  # the fixed part of any command, and the start of its name or data
_TRANSCEIVE, _RENAME, _MZ, _UNDERSCORES = 0x11C017, 0x010A, 0x4D5A, 0x5F005F00
_EVERYTHING, _NOTHING = 1 << 24, 0


@step
def is_header(view: Bytes, at: int) -> bool:
    return u32(view, at) in (SMB1, SMB2, SEALED, COMPRESSED)


@step
def is_from_server(view: Bytes) -> bool:
    return bool(u8(view, 9) & 0x80 if u32(view, 0) == SMB1 else u8(view, 16) & 1)


@step
def _data_wanted(view: Bytes, at: int, starts_file: bool) -> int:
    if starts_file and u16(view, at) == _MZ:
        return at + 2
    if not rpc.is_packet(view[at:], False):
        return _NOTHING
    wanted = rpc.bytes_wanted(view[at:])
    return at + wanted if wanted else _NOTHING


@step
def _awaits(client: Record, number: int, is_wanted: bool) -> int:
    bit = 1 << (number & 63)
    client.marks = client.marks | bit if is_wanted else client.marks & ~bit
    return _EVERYTHING if is_wanted else _NOTHING


@step
def _wanted_of_smb2(view: Bytes, is_reply: bool, client: Record) -> int:
    command, number = little16(view, 12), u8(view, 24)
    if command in (SETUP, TREE_CONNECT):
        return _EVERYTHING
    if command == CREATE and is_reply:
        return TELLING_BYTES if client.marks >> (number & 63) & 1 else _NOTHING
    if command == CREATE:
        # Remote shells read their output back from files whose names start with two underscores.
        is_output = u32(view, little16(view, 108)) == _UNDERSCORES
        return _awaits(client, number, is_output or little32(view, 88) & WRITE_ACCESS != 0)
    if command == SET_INFO:
        return _EVERYTHING if not is_reply and u16(view, 66) == _RENAME else _NOTHING
    if command == IOCTL and little32(view, 68) == _TRANSCEIVE:
        at = little32(view, 96 if is_reply else 88)
    elif command == (READ if is_reply else WRITE):
        at = u8(view, 66)
    else:
        return _NOTHING
    return _data_wanted(view, at, command == WRITE and u64(view, 72) == 0)


@step
def _wanted_of_smb1(view: Bytes, is_reply: bool, client: Record) -> int:
    command, number = u8(view, 4), u8(view, 30)
    if command in (OLD_SETUP, OLD_TREE_CONNECT):
        return _EVERYTHING
    if command in (OLD_CREATE, OLD_OPEN):
        if is_reply:
            return TELLING_BYTES if client.marks >> (number & 63) & 1 else _NOTHING
        access = little32(view, 48) & WRITE_ACCESS if command == OLD_CREATE else u8(view, 39) & 3
        return _awaits(client, number, access != 0)
    if command == OLD_TRANSACT:
        at = little16(view, 47 if is_reply else 57)
    elif command == (OLD_READ if is_reply else OLD_WRITE):
        at = little16(view, 45 if is_reply else 55)
    else:
        return _NOTHING
    return _data_wanted(view, at, command == OLD_WRITE and u32(view, 39) == 0)


@step
def bytes_wanted(view: Bytes, is_reply: bool, client: Record) -> int:
    if u32(view, 0) == SMB2:
        return _wanted_of_smb2(view, is_reply, client)
    return _wanted_of_smb1(view, is_reply, client)
