"""What alsike raises. An unknown keyword, or an argument of the wrong type, is a plain `TypeError`."""


class Error(Exception):
    """The base of all the others."""


class InputError(Error, ValueError):
    """An argument, or the data in it, cannot be used. The message names the argument."""


class StorageError(Error, OSError):
    """A file, a bucket or the live state cannot be read or written."""


class NotFoundError(StorageError, FileNotFoundError):
    """There is no such file, model or version."""


class RefusedError(Error):
    """A version was written but not put in service, because it looks like an accident. `force=True` overrides that."""


class ServiceError(Error):
    """A server could not be reached, or refused a request.

    Attributes:
        status: That of its reply, if there was one.
        unsent: The events or items that are not known to be stored. Sending these again counts none twice.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.unsent: list[dict[str, object]] = []


class InternalError(Error, RuntimeError):
    """A bug in alsike. The interpreter, and every model in it, can go on being used."""


class AlsikeWarning(UserWarning):
    """The call worked, but perhaps not as you meant."""
