"""What a case remembers of its scans, beside inputs, events and incidents."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

from vedette.case.originals import file_of
from vedette.readers.evidence import Reading
from vedette.results import (
    Incident,
    Input,
    PassedOver,
    Provenance,
    Report,
    StillLearning,
    Suppressed,
)

_MOST_NOTES = 50  # a log that is scanned every hour may bring a new one each time


class Account(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    # Of all scans.
    passed_over: list[PassedOver] = []
    reading_notes: list[str] = []
    files: dict[str, str] = {}  # by SHA-256, the absolute path of each input or of its archive
    # Of the last one.
    notes: list[str] = []
    suppressed: list[Suppressed] = []
    still_learning: StillLearning | None = None
    provenance: Provenance | None = None
    tied: dict[str, str] = {}

    def after(self, reading: Reading, outcome: Report, tied: Mapping[str, str]) -> "Account":
        seen = {each.path for each in reading.inputs} | {each.path for each in reading.passed_over}
        earlier = [each for each in self.passed_over if each.path not in seen]
        files = {each.sha256: file_of(each.path) for each in reading.inputs}
        return Account(
            passed_over=earlier + reading.passed_over,
            reading_notes=list(dict.fromkeys(self.reading_notes[-_MOST_NOTES:] + reading.notes)),
            files=self.files | {digest: file for digest, file in files.items() if digest and file},
            notes=outcome.notes,
            suppressed=outcome.suppressed,
            still_learning=outcome.still_learning,
            provenance=outcome.provenance,
            tied=dict(tied),
        )

    def report(self, inputs: list[Input], incidents: list[Incident]) -> Report:
        return Report(
            *(inputs, self.passed_over, self.reading_notes + self.notes, incidents),
            suppressed=self.suppressed,
            still_learning=self.still_learning,
            provenance=self.provenance,
        )
