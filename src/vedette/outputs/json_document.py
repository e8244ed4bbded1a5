"""The document that `scan --format json` prints."""

import json

from vedette.results import Report

FORMAT_VERSION = 1


def to_json(report: Report) -> str:
    document = {
        "format_version": FORMAT_VERSION,
        "inputs": [each.model_dump() for each in report.inputs],
        "passed_over": [each.model_dump() for each in report.passed_over],
        "notes": report.notes,
        "suppressed": [each.model_dump() for each in report.suppressed],
        "still_learning": report.still_learning and report.still_learning.model_dump(),
        "incidents": [incident.model_dump(mode="json") for incident in report.incidents],
    }
    return json.dumps(document, indent=2)
