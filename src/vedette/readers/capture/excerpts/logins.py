"""NTLM logins (MS-NLMP), in whichever protocol carries them. Only the account's name is read."""

from collections.abc import Hashable

import polars as pl

from vedette.readers.capture.excerpts.fields import little, name
from vedette.readers.capture.excerpts.rows import Place, Rows

_AUTHENTICATE = b"NTLMSSP\0\3\0\0\0"
_LDAP_OUTCOMES = {0: (True, None), 49: (False, "refused")}


def account_in(data: bytes) -> str | None:
    """The name in the last message of an NTLM login, if the bytes hold one under any wrapping."""
    if (start := data.find(_AUTHENTICATE)) < 0:
        return None
    at, size = start + little(data, start + 40, 4), little(data, start + 36, 2)
    raw = data[at : at + size]
    # Old clients leave out the flags that say how text is encoded.
    return name(raw, b"\0" in raw or bool(little(data, start + 60, 1) & 1 and not raw.isascii()))


class Logins:
    def __init__(self) -> None:
        self.rows = Rows(user=pl.String, success=pl.Boolean, error=pl.String)

    def offer(self, place: Place, key: Hashable, user: str | None) -> None:
        if user:
            self.rows.ask(place, key, user=user)

    def decide(self, place: Place, key: Hashable, success: bool | None, error: str | None) -> None:
        if facts := self.rows.answer(place, key):
            facts.update(success=success, error=error)

    def read_ldap(self, place: Place, message: bytes, is_reply: bool) -> None:
        """A bind or its result, whose first element is a code."""
        if not is_reply:
            self.offer(place, None, account_in(message))
            return
        number = _inside(message, 0)
        result = _inside(message, number + 2 + little(message, number + 1, 1))
        outcome = _LDAP_OUTCOMES.get(little(message, result + 2, 1), (None, "other"))
        if result + 2 < len(message):
            self.decide(place, None, *outcome)


def _inside(message: bytes, at: int) -> int:
    return at + 2 + max(little(message, at + 1, 1) - 0x80, 0)
