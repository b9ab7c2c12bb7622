"""An error is raised with its cause, and gains its place on the way out.

template.yaml: Resources.Orders: TableName: the parameter Stage has no default; ...
"""

from collections.abc import Iterator
from contextlib import contextmanager
from reprlib import Repr

from minidyn.errors import DynamoError


class LoadError(ValueError):
    """A file cannot be loaded. The message gives the file, the place in it and the cause."""


LOAD_ERRORS = (LoadError, DynamoError, OSError, RecursionError, UnicodeEncodeError)


def located(place: object, error: Exception, hint: str = "") -> LoadError:
    """One of `LOAD_ERRORS`, as it reads from a step further out."""
    cause = str(error)
    if isinstance(error, DynamoError):
        cause = error.message or error.code
    elif isinstance(error, OSError):
        cause = error.strerror or cause
    elif isinstance(error, RecursionError):
        cause = "it is nested too deeply"
    elif isinstance(error, UnicodeEncodeError):
        cause = f"{error.object[error.start]!r} is only half of a character"
    return LoadError(f"{place}: {cause}{hint}")


@contextmanager
def at(place: object) -> Iterator[None]:
    try:
        yield
    except LOAD_ERRORS as error:
        raise located(place, error) from None


def shown(value: object) -> str:
    """A value from a file, short enough for a one-line message."""
    brief = Repr()
    brief.maxlevel, brief.maxstring, brief.maxother, brief.maxlist = 2, 60, 60, 12
    return brief.repr(value)
