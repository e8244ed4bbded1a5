"""The attachments of a mail, from what an SMTP client sends."""

import email
import re
from itertools import islice

from vedette.rules.suricata.buffers import Message
from vedette.rules.suricata.http import BODY_BYTES

MAIL_BYTES = 1 << 20
_MOST_PARTS = 64
_HEADER = re.compile(rb"^[\w-]+:", re.M)


def mail_buffers(stream: bytes) -> tuple[Message, bool]:
    """From the start of a turn. Also says whether more of it could add anything."""
    if not (start := _HEADER.search(stream, 0, 1000)):  # a command
        return {}, False
    if b"\r\n.\r\n" not in stream and len(stream) < MAIL_BYTES:
        return {}, True
    try:
        parts = list(islice(email.message_from_bytes(stream[start.start() :]).walk(), _MOST_PARTS))
        files = [part.get_payload(decode=True) for part in parts if part.get_filename()]
    except (RecursionError, ValueError, TypeError, LookupError):  # what hostile headers cause
        return {}, False
    return {"file.data": [each[:BODY_BYTES] for each in files if isinstance(each, bytes)]}, False
