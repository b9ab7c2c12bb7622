"""One look that spares most items of a file the three walks that check, normalise and size them.

Exports and scans are already canonical. This only ever confirms that: whatever it is unsure of
goes the usual way, so every error and every conversion stays in `minidyn.values`.
"""

from typing import Any

from minidyn import limits
from minidyn.errors import DynamoError
from minidyn.values.normalise import ALWAYS_SHORT_ENOUGH
from minidyn.values.numbers import canonical_number, number_size
from minidyn.values.sizes import DOCUMENT_OVERHEAD, text_size


def size_if_canonical(item: Any) -> int | None:
    try:
        return _size_of_members(item, limits.NESTING_LEVELS)
    except (AttributeError, DynamoError, TypeError, ValueError):
        return None


def _size_of_members(members: Any, levels: int) -> int:
    names = "".join(members.keys())
    if "" in members or len(names) > ALWAYS_SHORT_ENOUGH:
        raise ValueError
    return _size_of_values(members.values(), levels, [names])


def _size_of_values(values: Any, levels: int, texts: list[str]) -> int:
    size = 0
    for value in values:
        ((kind, content),) = value.items()
        if kind == "S" and type(content) is str:
            texts.append(content)
        elif kind == "N" and type(content) is str and canonical_number(content) == content:
            size += number_size(content)
        elif (kind == "BOOL" and type(content) is bool) or (kind == "NULL" and content is True):
            size += 1
        elif kind == "M" and levels > 1:
            size += DOCUMENT_OVERHEAD + len(content) + _size_of_members(content, levels - 1)
        elif kind == "L" and levels > 1 and type(content) is list:
            size += DOCUMENT_OVERHEAD + len(content) + _size_of_values(content, levels - 1, [])
        elif kind == "SS" and set(map(type, content)) == {str} and content == sorted(set(content)):
            texts += content
        else:
            raise ValueError
    return size + text_size("".join(texts))
