"""What protocol parsers share: their state, and how they write a message.

A message is a record of numbers plus one line of tab-separated text. Bytes that are not printable
ASCII are written as \\xNN, so evidence cannot forge a separator or steer a terminal.

An excerpt is the start of a message as it was sent, for `capture.excerpts` to decode.
"""

from typing import NamedTuple

import numpy as np

from vedette.readers.capture.kernels.jit import Bytes, Record, Records, layout, step
from vedette.readers.capture.kernels.reassembly import MAX_SEGMENT
from vedette.readers.capture.kernels.wire import copy, u8

SERVICES = (None, *"dns http tls ssh ftp dhcp icmp krb smb dce_rpc ldap quic".split())
DNS, HTTP, TLS, SSH, FTP, DHCP, ICMP_MESSAGE, KERBEROS, SMB, RPC, LDAP, QUIC = range(1, 13)
LONGEST_EXCERPT = 4096
TEXT_FIELDS = 6
FIELD, ITEM, LINE = 9, 31, 10  # what separates fields, the items of a list, and messages

# A parser returns how many bytes it used, which may be more than it was shown, or one of these.
NEED_MORE, NOT_MINE = 0, -1
# What a side's next bytes are taken to be.
ANYTHING, CHUNK_SIZE, FTP_LINES, SSH_PLAIN, SSH_ENCRYPTED, IGNORED = range(6)

MESSAGE = layout(
    time="i8",
    offset="i8",
    uid="i8",
    key="i8",  # a reply belongs to the last request before it with the same flow and key
    code="i8",
    detail="i8",
    file="i4",
    client="i4",  # its row in the flow table's sides
    service="i1",
    is_reply="?",
)
EXCERPT = layout(
    time="i8",
    offset="i8",
    uid="i8",
    file="i4",
    client="i4",
    start="i4",  # in the output's `cut`
    end="i4",
    service="i1",
    is_reply="?",
)
# The parsers' state for one side of a flow. Time and place are those of the current message.
READER = layout(
    time="i8",
    offset="i8",
    to_skip="i8",
    exchanges="i8",  # requests sent, or answered
    marks="i8",  # the protocol's own
    file="i4",
    side="i4",
    body_room="i4",  # how much more of an HTTP request's body is wanted
    carried="i4",  # bytes of an unfinished message that wait in a carry slot
    slot="i4",
    mode="i1",
    is_client="?",
    has_spoken="?",
    is_adrift="?",  # messages were lost, so `exchanges` is behind
    from_origin="?",
)
_COUNTS = layout(messages="i8", text="i8", excerpts="i8", cut="i8")
_CARRY_SLOTS = 2048
_MOST_MESSAGES_AT_ONCE, _MOST_TEXT_AT_ONCE = 8192, 4 << 20
_MOST_CUT_AT_ONCE = 4 * MAX_SEGMENT


class Output(NamedTuple):
    counts: Records
    messages: Records
    text: Bytes
    excerpts: Records
    cut: Bytes
    flows_only: bool  # then it is enough to know a flow's service and client


class Carry(NamedTuple):
    owners: Records  # one more than a side's row, or 0
    content: Bytes
    dropped: Records  # one number: the messages that lost their slot


def new_output(flows_only: bool) -> Output:
    return Output(
        np.zeros(1, _COUNTS),
        np.empty(1 << 17, MESSAGE),
        np.empty(16 << 20, np.uint8),
        np.empty(1 << 16, EXCERPT),
        np.empty(16 << 20, np.uint8),
        flows_only,
    )


def new_carry() -> Carry:
    content = np.empty((_CARRY_SLOTS, 2 * MAX_SEGMENT), np.uint8)
    return Carry(np.zeros(_CARRY_SLOTS, np.int64), content, np.zeros(1, np.int64))


@step
def has_room(out: Output) -> bool:
    """Whether all that one more segment says is sure to fit."""
    return bool(
        out.counts[0].messages + _MOST_MESSAGES_AT_ONCE < len(out.messages)
        and out.counts[0].text + _MOST_TEXT_AT_ONCE < len(out.text)
        and out.counts[0].excerpts + _MOST_MESSAGES_AT_ONCE < len(out.excerpts)
        and out.counts[0].cut + _MOST_CUT_AT_ONCE < len(out.cut)
    )


@step
def put(out: Output, byte: int) -> None:
    counts = out.counts[0]
    if counts.text < len(out.text):
        out.text[counts.text] = byte
        counts.text += 1


@step
def hex_digit(value: int) -> int:
    return value + (48 if value < 10 else 87)


@step
def put_text(out: Output, view: Bytes) -> None:
    counts = out.counts[0]
    target, size = out.text[counts.text :], 0
    for at in range(min(len(view), len(target) // 4)):
        byte = u8(view, at)
        if 32 <= byte < 127 and byte != 92:
            target[size] = byte
            size += 1
        else:
            target[size], target[size + 1] = 92, 120
            target[size + 2], target[size + 3] = hex_digit(byte >> 4), hex_digit(byte & 15)
            size += 4
    counts.text += size


@step
def put_field(out: Output, view: Bytes) -> None:
    put_text(out, view)
    put(out, FIELD)


@step
def finish(out: Output, flow: Record, reader: Record, service: int, is_reply: bool) -> Record:
    """End the line of text written so far and return its message, for its numbers to be set."""
    put(out, LINE)
    message = out.messages[out.counts[0].messages]
    out.counts[0].messages += 1
    message.time, message.file, message.offset = reader.time, reader.file, reader.offset
    message.uid, message.service, message.is_reply = flow.uid, service, is_reply
    message.client = reader.side ^ 1 if is_reply else reader.side
    message.key, message.code, message.detail = 0, -1, -1
    flow.service = flow.service or service
    return message


@step
def cut_out(out: Output, view: Bytes, flow: Record, reader: Record, is_reply: bool) -> None:
    counts = out.counts[0]
    excerpt = out.excerpts[counts.excerpts]
    excerpt.time, excerpt.file, excerpt.offset = reader.time, reader.file, reader.offset
    excerpt.uid, excerpt.service, excerpt.is_reply = flow.uid, flow.service, is_reply
    excerpt.client = reader.side ^ 1 if is_reply else reader.side
    excerpt.start = counts.cut
    counts.cut += copy(out.cut[counts.cut :], view[:LONGEST_EXCERPT])
    excerpt.end = counts.cut
    counts.excerpts += 1


@step
def set_role(flow: Record, reader: Record, is_client: bool) -> bool:
    """Note which side is the client. Return False if the flow has already shown otherwise."""
    client = 1 + (reader.side & 1 if is_client else ~reader.side & 1)
    flow.client = flow.client or client
    return bool(flow.client == client)
