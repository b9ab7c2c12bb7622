"""How Terraform's functions are declared, paid for and called.

A function that is not here gives an unknown value rather than an error: `try` would swallow an
error, and go on with a fallback that Terraform would not have taken.
"""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from inspect import signature
from typing import Any, NamedTuple

from minidyn.app.templates.terraform.hcl.values import (
    EvaluationError,
    as_collection,
    is_collection,
    known,
    leaves,
    unknown_among,
    weight,
)
from minidyn.files.errors import LoadError, MissingExtraError
from minidyn.files.expansion import ExpansionLimit

Converter = Callable[[Any], Any]
Work = Callable[..., Any]


class Builtin(NamedTuple):
    work: Work
    converters: Sequence[Converter]
    """One for each argument. The last serves for any further ones."""
    reads_deeply: bool
    """It looks at all that its arguments hold, and so pays for all of it."""
    needs_all: bool
    """Its result is unknown if anything in its arguments is."""
    size: Callable[..., int] | None
    """For one that can make far more than it is given: the most that it will, as values."""

    def call(self, arguments: Sequence[Any], limit: ExpansionLimit) -> Any:
        limit.spend(sum(map(weight, arguments)))
        if self.reads_deeply or self.needs_all:
            unknown = unknown_among(leaves(list(arguments), limit))
            known(unknown if self.needs_all else None)
        last = len(self.converters) - 1
        given = [self.converters[min(n, last)](each) for n, each in enumerate(arguments)]
        try:
            _signature(self.work).bind(*given)
        except TypeError:
            raise LoadError(f"it does not take {len(given)} arguments") from None
        try:
            if self.size:
                limit.spend(self.size(*given))
            result = self.work(*given)
        except LoadError:
            raise
        except MissingExtraError as error:  # Or `try` would hide it.
            raise LoadError(str(error)) from None
        except (ArithmeticError, LookupError, ValueError) as error:
            raise EvaluationError(f"its arguments do not fit: {type(error).__name__}") from None
        limit.spend(weight(result))
        return result


BUILTINS: dict[str, Builtin] = {}
_signature = cache(signature)


def anything(value: Any) -> Any:
    """The converter that also takes an unknown value."""
    return value


def giving_collection(work: Work) -> Work:
    """A function whose result is a list or a map, and never a tuple or an object."""
    return wraps(work)(lambda *arguments: as_collection(work(*arguments)))


def keeping_type(work: Work) -> Work:
    """A function that gives a list or a map if it is given no tuple, object or null."""

    @wraps(work)
    def typed(*arguments: Any) -> Any:
        given = [each for each in arguments if not isinstance(each, int)]
        result = work(*arguments)
        return as_collection(result) if given and all(map(is_collection, given)) else result

    return typed


def define(
    name: str,
    work: Work,
    *converters: Converter,
    reads_deeply: bool = False,
    needs_all: bool = False,
    size: Callable[..., int] | None = None,
) -> None:
    BUILTINS[name] = Builtin(work, converters, reads_deeply, needs_all, size)
