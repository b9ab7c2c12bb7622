"""Keys, items and counts as short lines. Whatever a user stored is clipped before it is shown."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from minidyn.dynamodb.expressions import KeyTest
from minidyn.dynamodb.expressions.display import describe
from minidyn.dynamodb.expressions.tree import Parameter
from minidyn.dynamodb.storage.indexes import Index
from minidyn.dynamodb.storage.tables import Table
from minidyn.dynamodb.values import Item, Value
from minidyn.terminal import printable

Key = Item | Sequence[KeyTest]
"""One item's key, or the key condition of a Query."""

Source = Table | Index
"""What has rows, a key and a bill of its own."""

_FIRST_LABEL = re.compile(r"[A-Za-z_]{1,30}")
_LABEL = re.compile(r"[A-Z_]{3,30}")
_CONSTANT = re.compile(r"[A-Z_]{4,30}")
_FIELDS_SHAPED = 6


def clip(text: str, width: int) -> str:
    """One printable line, of about `width` characters at most."""
    if len(text) > width:
        text = f"{text[: width - 3]}..."
    return printable(text)


def count(number: float, noun: str) -> str:
    return f"{amount(number)} {noun}{'' if number == 1 else 's'}"


def amount(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").removesuffix(".")


def some(names: Iterable[str], total: int, most: int) -> str:
    """The first few of `total` names."""
    shown = ", ".join(islice(names, most))
    return shown if total <= most else f"{shown} and {total - most:,} more"


def show_value(value: Value) -> str:
    return clip(describe(Parameter(""), {"": value}), 80)


def show_item(item: Item) -> str:
    pairs = (f"{clip(name, 40)}={show_value(value)}" for name, value in item.items())
    return some(pairs, len(item), 12)


def show_key(key: Key) -> str:
    if isinstance(key, dict):
        return show_item(key)
    return " AND ".join(show_test(test, map(show_value, test.values)) for test in key)


def show_test(test: KeyTest, operands: Iterable[str]) -> str:
    name, shown = clip(test.attribute, 40), " AND ".join(operands)
    if test.operator == "begins_with":
        return f"begins_with({name}, {shown})"
    return f"{name}={shown}" if test.operator == "=" else f"{name} {test.operator} {shown}"


def show_source(source: Source) -> str:
    return f"{'index' if isinstance(source, Index) else 'table'} {source.name}"


def exact_part(key: Key) -> Item:
    """The attributes to which a key gives one value."""
    if isinstance(key, dict):
        return key
    return {test.attribute: test.values[0] for test in key if test.operator == "="}


def key_shape(value: Value) -> str:
    """What keys of one kind share: `USER#*` for `USER#123`, `META` for itself, else `*`.

    Labels and values take turns, as in `DOC#*#COMMENT#*`.
    """
    return _text_shape(value.get("S", ""))


@lru_cache(maxsize=1024)
def _text_shape(text: str) -> str:
    lead = "#" if text.startswith("#") else ""
    first, *rest = text.removeprefix("#").split("#", _FIELDS_SHAPED - 1)
    if not (_FIRST_LABEL if rest else _CONSTANT).fullmatch(first):
        return "*"
    shape = [first]
    for part in rest:
        if shape[-1] != "*":
            shape.append("*")
        elif _LABEL.fullmatch(part):
            shape.append(part)
    return lead + "#".join(shape)
