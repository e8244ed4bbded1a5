"""The settings that `vedette.toml` holds."""

import re
import tomllib
from datetime import date
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from vedette.errors import SettingsError

Network = Annotated[
    IPv4Network | IPv6Network, BeforeValidator(lambda text: ip_network(str(text), strict=False))
]
PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10")
_PRIVATE = tuple(map(ip_network, PRIVATE_NETWORKS))


def _domain(text: str) -> str:
    name = text.strip().lower().removeprefix("*").strip(".")
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
        raise ValueError(f"{text!r} is not a domain")
    return name.encode("idna").decode()


def _party(given: object) -> IPv4Network | IPv6Network | str:
    is_address = re.fullmatch(r"[\d./]+|.*:.*", text := str(given))
    return ip_network(text, strict=False) if is_address else _domain(text)


Party = Annotated[IPv4Network | IPv6Network | str, PlainValidator(_party)]


def _server(text: str) -> str:
    try:
        return str(ip_address(text))
    except ValueError:
        return _domain(text)


def _zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        raise ValueError(f"{name!r} is not a time zone like Europe/Berlin or UTC")
    return zones[name.lower()]


class Suppression(BaseModel):
    """Findings that meet all the conditions given are left out, and counted."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    reason: Annotated[str, Field(min_length=1)]
    expires: date | None = None  # the last day on which it holds
    kind: str | None = None  # or a detector
    host: Party | None = None
    target: Party | None = None
    domain: Annotated[str, AfterValidator(_domain)] | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.kind or self.host or self.target or self.domain):
            raise ValueError("give a kind, host, target or domain, or it would hide everything")
        return self


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    home_networks: tuple[Network, ...] = _PRIVATE
    disabled: tuple[str, ...] = ()
    thresholds: dict[str, dict[str, Annotated[float, Field(gt=0, le=1e9)]]] = {}
    suppress: tuple[Suppression, ...] = ()
    rules: tuple[Path, ...] = ()
    rule_variables: dict[str, str] = {}
    intel: tuple[Path, ...] = ()
    placeholders: dict[str, tuple[str, ...]] = {}
    log_year: Annotated[int, Field(ge=1970, le=2190)] | None = None
    log_zone: Annotated[str, AfterValidator(_zone)] | None = None
    geoip: Path | None = None
    trusted_proxies: tuple[Network, ...] = ()
    web_server: Annotated[str, AfterValidator(_server)] | None = None
    captured_exports: bool = True
    max_flows: Annotated[int, Field(ge=16, le=1 << 26)] = 1 << 18
    chunk_bytes: Annotated[int, Field(ge=1, le=1 << 28)] = 4 << 20
    event_memory_bytes: Annotated[int, Field(ge=0)] = 48 << 20

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise SettingsError(error.strerror or str(error), path) from error
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"not valid TOML: {error}", path) from error
        return cls._checked(values, path)

    @property
    def names_home(self) -> bool:
        """Whether the site's networks were given, so that they need not be inferred."""
        return self.home_networks != _PRIVATE

    def changed(self, **changes: Any) -> Self:
        """A copy with some settings replaced."""
        return self._checked(dict(self) | changes, None)

    @classmethod
    def _checked(cls, values: dict[str, Any], path: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(part for part in first["loc"] if isinstance(part, str))
            if first["type"] == "extra_forbidden":
                known = (Suppression if first["loc"][:-1] else cls).model_fields
                message = f"no setting is called {name}; there are {', '.join(known)}"
            else:
                message = f"{name}: {first['msg'].removeprefix('Value error, ')}"
            raise SettingsError(message, path) from error
