"""How long work tells its caller what it is doing."""


class Progress:
    """Says nothing. Subclass it to show progress; methods may be called from any thread."""

    def stage(self, description: str, total: int) -> None:
        """A new stretch of work begins, `total` units long (0 when that is not known)."""

    def advance(self, units: int) -> None:
        """Part of the current stage is done."""

    def note(self, message: str) -> None:
        """One line that the user should see now."""
