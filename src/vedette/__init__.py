"""Vedette: captures and logs in, a few ranked and explained incidents out.

>>> import vedette
>>> result = vedette.scan("capture.pcap")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vedette.case.investigation import Investigation
    from vedette.console.serving import serve
    from vedette.errors import VedetteError
    from vedette.lab.scoring import evaluate, predict, write_predictions
    from vedette.lab.sequences import mark_harmless
    from vedette.lab.templates import mine_templates
    from vedette.lab.training import Training, compare, train
    from vedette.lab.verdicts import learn_from_verdicts
    from vedette.lab.wrapping import wrap
    from vedette.learning.evaluation.results import Evaluation
    from vedette.learning.model import Model
    from vedette.pipeline.exporting import export, write_report
    from vedette.pipeline.flow_table import flows, write_flows
    from vedette.pipeline.scanning import ScanResult, learn_baseline, open_case, scan
    from vedette.progress import Progress
    from vedette.results import Finding, Incident, Severity, Verdict
    from vedette.settings import Settings

__version__ = "0.4.0"
__all__ = [
    "Evaluation",
    "Finding",
    "Incident",
    "Investigation",
    "Model",
    "Progress",
    "ScanResult",
    "Settings",
    "Severity",
    "Training",
    "VedetteError",
    "Verdict",
    "compare",
    "evaluate",
    "export",
    "flows",
    "learn_baseline",
    "learn_from_verdicts",
    "mark_harmless",
    "mine_templates",
    "open_case",
    "predict",
    "scan",
    "serve",
    "train",
    "wrap",
    "write_flows",
    "write_predictions",
    "write_report",
]
_HOMES = {
    "console.serving": ["serve"],
    "errors": ["VedetteError"],
    "progress": ["Progress"],
    "results": ["Finding", "Incident", "Severity", "Verdict"],
    "settings": ["Settings"],
    "case.investigation": ["Investigation"],
    "pipeline.exporting": ["export", "write_report"],
    "pipeline.flow_table": ["flows", "write_flows"],
    "pipeline.scanning": ["ScanResult", "learn_baseline", "open_case", "scan"],
    "lab.scoring": ["Evaluation", "Model", "evaluate", "predict", "write_predictions"],
    "lab.sequences": ["mark_harmless"],
    "lab.templates": ["mine_templates"],
    "lab.training": ["Training", "compare", "train"],
    "lab.verdicts": ["learn_from_verdicts"],
    "lab.wrapping": ["wrap"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `vedette --help` does not wait for Polars."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"vedette.{module}"), name)
    raise AttributeError(f"module 'vedette' has no attribute {name!r}")
