"""Hands each excerpt to the decoder of its protocol, and their rows to the sink."""

from collections.abc import Callable, Sequence

import numpy as np

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import ntlm
from vedette.readers.capture.excerpts.logins import Logins
from vedette.readers.capture.excerpts.quic import Hellos
from vedette.readers.capture.excerpts.rows import Place
from vedette.readers.capture.excerpts.rpc import Calls
from vedette.readers.capture.excerpts.shares import Shares
from vedette.readers.capture.excerpts.smb import read_smb
from vedette.readers.capture.kernels import messages
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Numbers


class Excerpts:
    def __init__(self, sink: Sink, files: Sequence[str]) -> None:
        self._sink, self._files = sink, files
        logins, hellos = Logins(), Hellos()
        calls = Calls(logins)
        shares = Shares(logins, calls)
        self._decoders: dict[int, Callable[[Place, bytes, bool], None]] = {
            messages.SMB: lambda *excerpt: read_smb(shares, *excerpt),
            messages.RPC: calls.read,
            messages.LDAP: logins.read_ldap,
            messages.QUIC: hellos.read,
        }
        self._rows = {
            Table.AUTH: logins.rows,
            Table.SMB: shares.rows,
            Table.RPC: calls.rows,
            Table.TLS: hellos.rows,
        }

    def add(self, out: messages.Output, table: FlowTable, ending: Numbers) -> None:
        excerpts, cut = out.excerpts[: out.counts["excerpts"][0]], out.cut.data
        clients = excerpts["client"]
        places = np.column_stack(
            [
                *(excerpts[name] for name in ("uid", "time", "file", "offset")),
                table.flows["protocol"][clients >> 1],
                *(
                    table.sides[name][sides]
                    for sides in (clients, clients ^ 1)
                    for name in ("high", "low", "port")
                ),
            ]
        )
        said = excerpts[["start", "end", "service", "is_reply"]].tolist()
        for place, (start, end, service, is_reply) in zip(places.tolist(), said, strict=True):
            self._decoders[service](Place._make(place), bytes(cut[start:end]), is_reply)
        for name, rows in self._rows.items():
            if (frame := rows.take(ending, self._files)) is not None:
                self._sink(name, conform(name, ntlm.logins(frame) if name == Table.AUTH else frame))
