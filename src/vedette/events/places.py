"""Where addresses are, by a database in MaxMind's format that the user supplies."""

from pathlib import Path
from typing import Any

import polars as pl

from vedette.errors import SettingsError

_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("src", "country"), pl.String),
        **dict.fromkeys(("latitude", "longitude", "radius"), pl.Float64),
    }
)


class Places:
    """Opens the database at once, before any evidence is read. With none, nothing is known."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._database = path, None
        if path is None:
            return
        import maxminddb

        try:  # the reader in C trusts the file more than one in Python has to
            self._database = maxminddb.open_database(path, maxminddb.MODE_MEMORY)
        except OSError as error:
            raise SettingsError(error.strerror or str(error), path) from error
        except Exception as error:  # damage shows as any of many errors
            raise SettingsError("not a database in MaxMind's format", path) from error

    def __bool__(self) -> bool:
        return self._database is not None

    def added(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the `country` of each `src`, and its `latitude`, `longitude` and `radius` in km."""
        sources = rows["src"].drop_nulls().unique().to_list() if self else []
        known = pl.DataFrame([self._of(each) for each in sources], _SCHEMA, orient="row")
        return rows.join(known, "src", "left", maintain_order="left")

    def _of(self, address: str) -> tuple[object, ...]:
        try:
            record = self._database.get(address) if self._database else None
        except ValueError:  # a host's name, or IPv6 in a database of IPv4
            record = None
        except Exception as error:
            raise SettingsError("the database is damaged", self._path) from error
        # MaxMind and DB-IP nest these; other makers of such files keep them flat.
        codes = (
            _at(record, "country", "iso_code"),
            _at(record, "country_code"),
            _at(record, "country"),
        )
        numbers = (
            _at(record, "location", name) or _at(record, name)
            for name in ("latitude", "longitude", "accuracy_radius")
        )
        country = next((code for code in codes if isinstance(code, str)), None)
        return (
            address,
            country,
            *(float(n) if isinstance(n, int | float) else None for n in numbers),
        )


def _at(record: Any, *keys: str) -> Any:
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record
