"""What SMB's commands add up to, in either version: shares, files and pipes by their names."""

import polars as pl

from vedette.readers.capture.excerpts.logins import Logins
from vedette.readers.capture.excerpts.rows import Place, Recent, Rows
from vedette.readers.capture.excerpts.rpc import Calls
from vedette.readers.ntlm import OUTCOMES, UNDECIDED

_PIPES = "IPC$"
_MORE_PROCESSING = 0xC0000016
LATEST = b"\xff" * 16  # in a compound, the handle of the file that it has just opened


class Shares:
    """`number` is that of a request, which its reply repeats."""

    def __init__(self, logins: Logins, calls: Calls) -> None:
        self.rows = Rows(
            action=pl.String,
            share=pl.String,
            path=pl.String,
            is_program=pl.Boolean,
            success=pl.Boolean,
        )
        self.logins, self._calls = logins, calls
        self._trees: Recent[str] = Recent()
        self._files: Recent[str] = Recent()

    def logged_in(self, place: Place, number: int, status: int, is_guest: bool) -> None:
        if status == 0 and is_guest:  # which some servers grant to any name and password
            self.logins.decide(place, number, None, "guest")
        elif status != _MORE_PROCESSING:
            self.logins.decide(place, number, *OUTCOMES.get(status, UNDECIDED))

    def connect(self, place: Place, number: int, path: str) -> None:
        share = path.rpartition("/")[2].upper()
        self.rows.ask(place, ("tree", number), action="connect", share=share)

    def connected(self, place: Place, number: int, status: int, tree: bytes) -> None:
        if facts := self.rows.answer(place, ("tree", number)):
            facts["success"] = status == 0
            if status == 0:
                self._trees.put((place.uid, tree), facts["share"])

    def open(self, place: Place, number: int, tree: bytes, path: str, replaces: bool) -> None:
        share, path = self._trees.get((place.uid, tree)), path.lstrip("/")
        action = "write" if replaces and share != _PIPES else "open"
        self.rows.ask(place, number, action=action, share=share, path=path)
        self._files.put((place.uid, LATEST), path)

    def opened(self, place: Place, number: int, status: int, handle: bytes) -> None:
        if facts := self.rows.answer(place, number):
            facts["success"] = status == 0
            if status == 0:
                self._files.put((place.uid, handle), facts["path"])

    def rename(self, place: Place, tree: bytes, path: str) -> None:
        share = self._trees.get((place.uid, tree))
        self.rows.add(place, action="rename", share=share, path=path.lstrip("/"))

    def send(self, place: Place, tree: bytes, handle: bytes, data: bytes) -> None:
        share, path = self._trees.get((place.uid, tree)), self._files.get((place.uid, handle))
        if data.startswith(b"MZ"):
            self.rows.add(place, action="write", share=share, path=path, is_program=True)
        elif share in (_PIPES, None):
            self._calls.read(place, data, False, handle, path and path.lower())

    def receive(self, place: Place, data: bytes) -> None:
        self._calls.read(place, data, True)
