"""What decoders remember, and the rows that they write."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from vedette.readers.capture import columns
from vedette.readers.capture.kernels.jit import Numbers

_MOST_REMEMBERED = 1 << 16
Value = TypeVar("Value")


class Place(NamedTuple):
    """When and where a message was seen. `src` is the client."""

    uid: int
    time: int
    file: int
    offset: int
    protocol: int
    src_high: int
    src_low: int
    src_port: int
    dst_high: int
    dst_low: int
    dst_port: int


class Recent(OrderedDict[Any, Value], Generic[Value]):
    """Forgets what was put in longest ago, once it is full."""

    def __init__(
        self, most: int = _MOST_REMEMBERED, on_leaving: Callable[[Value], None] | None = None
    ) -> None:
        super().__init__()
        self._most, self._on_leaving = most, on_leaving

    def put(self, key: Hashable, value: Value) -> None:
        left = self.pop(key, None)
        self[key] = value
        if len(self) > self._most:
            left = self.popitem(last=False)[1]
        if left is not None and self._on_leaving:
            self._on_leaving(left)


Row = tuple[Place, dict[str, Any]]


class Rows:
    """The rows of one table. A request's row waits for its reply, or for the end of its flow."""

    def __init__(self, **schema: type[pl.DataType]) -> None:
        self._schema = schema
        self._done: list[Row] = []
        self._waiting: Recent[Row] = Recent(on_leaving=self._done.append)

    def add(self, place: Place, **facts: Any) -> None:
        self._done.append((place, facts))

    def ask(self, place: Place, key: Hashable, **facts: Any) -> None:
        self._waiting.put((place.uid, key), (place, facts))

    def answer(self, place: Place, key: Hashable) -> dict[str, Any] | None:
        """The facts of the request that waited under this key, for the reply to add to."""
        if row := self._waiting.pop((place.uid, key), None):
            self._done.append(row)
            return row[1]
        return None

    def take(self, ending: Numbers, files: Sequence[str]) -> pl.DataFrame | None:
        if keys := list(self._waiting) if len(ending) else []:
            for at in np.flatnonzero(np.isin([uid for uid, _ in keys], ending)):
                self._done.append(self._waiting.pop(keys[at]))
        if not self._done:
            return None
        places, facts = zip(*self._done, strict=True)
        self._done.clear()
        numbers = dict(zip(Place._fields, np.array(places, np.int64).T.copy(), strict=True))
        src, dst = (
            {part: numbers[f"{side}_{part}"] for part in ("high", "low", "port")}
            for side in ("src", "dst")
        )
        return pl.DataFrame(
            {
                "time": numbers["time"],
                "uid": columns.uids(numbers["uid"]),
                "protocol": columns.protocols(numbers["protocol"]),
                **columns.ends(src, dst),
                **{
                    name: pl.Series([each.get(name) for each in facts], dtype=kind)
                    for name, kind in self._schema.items()
                },
                "file": columns.named(numbers["file"], files),
                "offset": numbers["offset"],
            }
        )
