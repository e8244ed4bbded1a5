"""Vedette: captures and logs in, a few ranked and explained incidents out.

>>> import vedette
>>> result = vedette.scan("capture.pcap")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vedette.errors import VedetteError
    from vedette.pipeline import ScanResult, flows, open_case, scan, write_flows
    from vedette.progress import Progress
    from vedette.results import Finding, Incident, Severity
    from vedette.settings import Settings

__version__ = "0.1.0"
__all__ = [
    "Finding",
    "Incident",
    "Progress",
    "ScanResult",
    "Settings",
    "Severity",
    "VedetteError",
    "flows",
    "open_case",
    "scan",
    "write_flows",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `vedette --help` does not wait for Polars."""
    if name in __all__:
        for module in ("errors", "progress", "results", "settings", "pipeline"):
            if found := getattr(import_module(f"vedette.{module}"), name, None):
                return found
    raise AttributeError(f"module 'vedette' has no attribute {name!r}")
