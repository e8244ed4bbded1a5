"""The model file: a zip of a JSON card, ONNX graphs and plain arrays. Nothing is unpickled."""

import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from vedette.atomic import replacing
from vedette.errors import ModelError
from vedette.learning.card import FORMAT_VERSION, Card
from vedette.learning.parts import (
    algebra,
    combinations,
    distances,
    grams,
    graph,
    spelling,
    tables,
    views,
)
from vedette.learning.parts.part import Part
from vedette.learning.parts.sequences import NextEvent, TellingGrams, UsualSequences

_CARD, _PARTS, _GRAPH_OF_FORMAT_1 = "card.json", "parts.json", "model.onnx"
_MOST_JSON_BYTES, MOST_BYTES = 16 << 20, 1 << 30
_KINDS = {
    name: kind
    for module in (algebra, combinations, distances, grams, graph, spelling, tables, views)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Part)
}
_KINDS |= {kind.__name__: kind for kind in (NextEvent, TellingGrams, UsualSequences)}


def write(path: Path, card: Card, part: Part) -> None:
    """The same model always gives the same bytes."""
    members: dict[str, bytes] = {}
    card = card.model_copy(update={"format_version": FORMAT_VERSION})
    members[_CARD] = card.model_dump_json(indent=1).encode()
    members[_PARTS] = json.dumps(_described(part, members)).encode()
    _check_sizes({name: len(content) for name, content in members.items()}, path)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def read(path: str | Path) -> tuple[Card, Part]:
    with zipfile.ZipFile(path) as archive:
        _check_sizes({each.filename: each.file_size for each in archive.infolist()}, path)
        card = json.loads(archive.read(_CARD))
        if card["format_version"] > FORMAT_VERSION:
            raise ModelError("it was written by a later release of Vedette", path)
        if card["format_version"] == 1:
            return Card.model_validate(card), graph.Graph(archive.read(_GRAPH_OF_FORMAT_1))
        unread = set(archive.namelist())
        return Card.model_validate(card), _built(json.loads(archive.read(_PARTS)), archive, unread)


def read_card(path: Path) -> Card:
    """Of a file that is known to be sound."""
    with zipfile.ZipFile(path) as archive:
        return Card.model_validate_json(archive.read(_CARD))


def _check_sizes(sizes: dict[str, int], path: str | Path) -> None:
    if sum(sizes.values()) > MOST_BYTES:
        raise ModelError(f"it holds more than {MOST_BYTES >> 30} GiB", path)
    for name in (_CARD, _PARTS):
        if sizes.get(name, 0) > _MOST_JSON_BYTES:
            raise ModelError(f"its {name} is larger than {_MOST_JSON_BYTES >> 20} MiB", path)


def _described(value: Any, members: dict[str, bytes]) -> Any:
    """As JSON. A graph or an array goes into `members`, and its name stands for it."""
    if isinstance(value, Part):
        own = {each.name: _described(getattr(value, each.name), members) for each in fields(value)}
        return {"kind": type(value).__name__, **own}
    if isinstance(value, list):
        return [_described(each, members) for each in value]
    if isinstance(value, np.ndarray):
        stored = io.BytesIO()
        np.save(stored, value, allow_pickle=False)
        members[name := f"{len(members)}.npy"] = stored.getvalue()
        return name
    if isinstance(value, bytes):
        members[name := f"{len(members)}.onnx"] = value
        return name
    return value


def _built(value: Any, archive: zipfile.ZipFile, unread: set[str]) -> Any:
    if isinstance(value, dict):
        kind = _KINDS[value.pop("kind")]
        return kind(**{name: _built(each, archive, unread) for name, each in value.items()})
    if isinstance(value, list):
        return [_built(each, archive, unread) for each in value]
    if isinstance(value, str):
        unread.remove(value)  # naming one member many times would get round the limit on size
        content = archive.read(value)
        is_array = value.endswith(".npy")
        return np.load(io.BytesIO(content), allow_pickle=False) if is_array else content
    return value
