"""A reader's account of one file."""

from dataclasses import dataclass


@dataclass
class Tally:
    records: int = 0
    skipped: int = 0
    lost_bytes: int = 0  # in which no record could be found
    unused: int = 0  # sound records of a kind that no table takes
    _first: tuple[int, str] | None = None

    def skip(self, number: int, position: int, problem: str) -> None:
        """Count skipped records. Of all problems, the one earliest in the file is kept."""
        self.skipped += number
        self._first = min(self._first or (position, problem), (position, problem))

    def add(self, other: "Tally") -> None:
        self.records += other.records
        self.lost_bytes += other.lost_bytes
        self.unused += other.unused
        if other._first:
            self.skip(other.skipped, *other._first)

    @property
    def problem(self) -> str | None:
        return self._first[1] if self._first else None
