"""The baseline file: a zip of a JSON card and a CSV file for each table."""

import os
import zipfile
import zlib
from pathlib import Path

import polars as pl
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from vedette.atomic import replacing
from vedette.baseline.log_profile import LogProfile
from vedette.baseline.profile import SCHEMAS, Baseline
from vedette.errors import BaselineError

FORMAT_VERSION = 1
_CARD = "baseline.json"
_MOST_BYTES = 1 << 30


class _Version(BaseModel, defer_build=True):
    format_version: int = FORMAT_VERSION


class _Card(_Version):
    start: AwareDatetime
    end: AwareDatetime
    measures: list[str]
    threshold: float = Field(ge=1, allow_inf_nan=False)


def write(baseline: Baseline, path: Path) -> None:
    """Only its owner may read it, for it tells whom each host talks to."""
    card = _Card.model_validate(baseline, from_attributes=True)
    members = {_CARD: card.model_dump_json(indent=1).encode()}
    members |= {f"{name}.csv": getattr(baseline, name).write_csv().encode() for name in SCHEMAS}
    members |= baseline.logs.members()
    _check_size(sum(map(len, members.values())), path)
    with replacing(path) as draft:
        draft.chmod(0o600)
        with zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def read(path: str | os.PathLike[str]) -> Baseline:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(each.file_size for each in archive.infolist()), path)
            text = archive.read(_CARD)
            if _Version.model_validate_json(text).format_version > FORMAT_VERSION:
                raise BaselineError("it was written by a later release of Vedette", path)
            card = _Card.model_validate_json(text)
            tables = {
                name: pl.read_csv(archive.read(f"{name}.csv"), schema=schema).drop_nulls()
                for name, schema in SCHEMAS.items()
            }
            logs = LogProfile.read(archive)
    except OSError as error:
        raise BaselineError(error.strerror or str(error), path) from error
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError),
        *(ValidationError, pl.exceptions.PolarsError),
    ) as error:
        raise BaselineError("not a file from `vedette baseline`, or damaged", path) from error
    return Baseline(card.start, card.end, card.measures, card.threshold, **tables, logs=logs)


def _check_size(size: int, path: object) -> None:
    if size > _MOST_BYTES:
        raise BaselineError(f"it holds more than {_MOST_BYTES >> 30} GiB", path)
