"""A row for each finding, with all that is needed to filter incidents and to place verdicts."""

import polars as pl

from vedette.incidents.parties import taken
from vedette.results import Finding, Incident

_TIME, _TEXTS = pl.Datetime("us", "UTC"), pl.List(pl.String)
# What a verdict or a note keeps of each finding, to know it again.
ANCHOR = pl.Schema(
    {"finding": pl.String, "detector": pl.String, "rule": pl.String, "severity": pl.Int8}
    | {"start": _TIME, "end": _TIME, "sources": _TEXTS, "targets": _TEXTS}
)
SCHEMA = pl.Schema(
    [
        *ANCHOR.items(),
        *{"incident": pl.String, "incident_severity": pl.Int8, "kind": pl.String}.items(),
        *(("parties", _TEXTS), ("words", pl.String)),
    ]
)


def outline_of(incidents: list[Incident]) -> pl.DataFrame:
    """In the incidents' order. Severities are ranks; `parties` and `words` are in lower case."""
    rows = [_row(finding, incident) for incident in incidents for finding in incident.findings]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def accounts(finding: Finding) -> list[str]:
    return [str(name) for name in finding.evidence.get("accounts") or ()]


def _row(finding: Finding, incident: Incident) -> tuple[object, ...]:
    parties = [*finding.sources, *finding.targets, *accounts(finding), *taken(finding)]
    parties += [incident.host_names[each] for each in parties if each in incident.host_names]
    words = [incident.id, incident.title, finding.id, finding.title, finding.reason]
    words += [finding.kind, finding.detector, finding.tactic, *finding.techniques, *parties]
    return (
        *(finding.id, finding.detector, finding.rule),
        *(finding.severity.rank, finding.start, finding.end, finding.sources, finding.targets),
        *(incident.id, incident.severity.rank, finding.kind),
        *([each.lower() for each in parties], "\n".join(words).lower()),
    )
