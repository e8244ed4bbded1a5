"""The errors that Vedette raises on purpose. Each message is meant for the user as it stands."""


class VedetteError(Exception):
    """Something the user can put right, with the file that it concerns where there is one."""

    def __init__(self, message: str, path: object = None) -> None:
        super().__init__(message if path is None else f"{path}: {message}")
        self.reason = message


class InputError(VedetteError):
    """Evidence is missing, unreadable or holds no record."""


class SettingsError(VedetteError):
    """A setting or an option has no meaning."""


class ModelError(VedetteError):
    """A model file is damaged, unsafe or from a later release."""


class BaselineError(VedetteError):
    """A baseline file is damaged or from a later release."""


class RuleError(VedetteError):
    """Rules or indicators are missing, or none of them can be used."""


class CaseError(VedetteError):
    """A case folder cannot be opened or written."""


class NotFoundError(CaseError):
    """A case holds no such incident, finding, note or suppression."""


class QueryError(VedetteError):
    """A search or a filter has no meaning."""


class OutputError(VedetteError):
    """A result cannot be written."""
