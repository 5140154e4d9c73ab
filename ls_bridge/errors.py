"""Faults that the user can mend. Each message names the cause and the remedy."""


class LabelproofError(Exception):
    """A fault to show as one message, with no traceback."""


class InputError(LabelproofError, ValueError):
    """A file, setting or argument that can't be used."""


class ServerError(LabelproofError):
    """Label Studio could not be reached, or refused a request."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TokenError(ServerError):
    """Label Studio does not accept our token."""


class NotFoundError(ServerError):
    """Label Studio has no such project, task or row."""
