"""The text in a policy that is matched: its wildcards, its variables, and the fields of an ARN.

`fnmatch` does the matching. Its expressions never backtrack past a `*`, so the time that a match
takes grows at worst with the product of the two lengths.
"""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

Lookup = Callable[[str], Sequence[str]]
"""The values of a condition key in a request, by its name in lower case. Empty if it is absent."""

ARN_FIELDS = 6

_VARIABLE = re.compile(r"\$\{([^${},']++|\$)(?:,\s*+'([^']*+)'\s*+)?\}")
_SPECIAL = re.compile(r"[*?[]")


class Unknowable(Exception):
    """Only AWS could tell. The text names what it is that can't be told."""


class _Variable(NamedTuple):
    key: str
    default: str | None


class Pattern:
    def __init__(self, text: str, has_variables: bool = False) -> None:
        self.text = text
        first, *rest = _VARIABLE.split(text) if has_variables else [text]
        self._parts: list[str | _Variable] = [first]
        for key, default, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            self._parts += _Variable(key.strip().lower(), default), after
        self.is_constant = not rest

    def filled(self, lookup: Lookup) -> str | None:
        """The text with values for its variables, or None if one of them has no value."""
        return self._join(lookup, str, str)

    def matches(self, text: str, lookup: Lookup) -> bool:
        glob = self._glob(lookup)
        return glob is not None and fnmatchcase(text, glob)

    def matches_arn(self, arn: str, lookup: Lookup) -> bool:
        """Field by field, so that a wildcard spans a colon only in the last."""
        glob = self._glob(lookup)
        if glob is None or glob == "*":
            return glob is not None
        fields, globs = arn.split(":", ARN_FIELDS - 1), glob.split(":", ARN_FIELDS - 1)
        return len(fields) == ARN_FIELDS and all(map(fnmatchcase, fields, globs))

    def _glob(self, lookup: Lookup) -> str | None:
        # IAM has no character classes, and a `*` in a variable's value is no wildcard.
        return self._join(lookup, lambda text: text.replace("[", "[[]"), _escaped)

    def _join(
        self, lookup: Lookup, written: Callable[[str], str], given: Callable[[str], str]
    ) -> str | None:
        texts = []
        for part in self._parts:
            if isinstance(part, str):
                texts.append(written(part))
            elif (value := _value_of(part, lookup)) is not None:
                texts.append(given(value))
            else:
                return None
        return "".join(texts)


def _value_of(variable: _Variable, lookup: Lookup) -> str | None:
    if variable.key in ("*", "?", "$"):
        return variable.key
    values = lookup(variable.key)
    return values[0] if len(values) == 1 else variable.default


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"[\g<0>]", text)
