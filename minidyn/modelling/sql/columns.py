"""Gives the values of one attribute an SQL type that holds every one of them exactly.

    {"N": "12.5"}, {"N": "3"}        DECIMAL(19,1)
    {"N": "1e-100"}, {"N": "3"}      WIDE_NUMBER, as no DECIMAL has more than 38 digits
    {"N": "3"}, {"S": "three"}       UNION("N" DECIMAL(19,0), "S" VARCHAR)

Lists and maps take the same rule for what they hold. A missing value and a NULL are both NULL.
"""

from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from minidyn.modelling.sql.names import clashes, is_identifier, quoted
from minidyn.values import Item, Value
from minidyn.values.numbers import number_bytes

WIDE_NUMBER = "STRUCT(numeric_order BLOB, digits VARCHAR)"
"""It sorts, groups and joins as the number does."""
_MOST_DIGITS = 38
_FEWEST_DIGITS = 19
"""With fewer, DuckDB multiplies in 64 bits, and overflows. With all 38, it would round a column
to combine it with one that has more decimal places."""
_MOST_FIELDS = 100
"""Past this, the keys of a map are data and not the names of fields."""


class Column(NamedTuple):
    type: str
    values: list[Any]
    """JSON that DuckDB casts to that type."""


def column_of(values: Sequence[Value | None]) -> Column:
    kinds = sorted(set(chain.from_iterable(filter(None, values))) - {"NULL"}) or ["S"]
    members = {kind: _BUILDERS[kind]([v and v.get(kind) for v in values]) for kind in kinds}
    if len(members) == 1:
        return members[kinds[0]]
    tagged: list[Any] = [None] * len(values)
    for kind, member in members.items():
        for row, value in enumerate(member.values):
            if value is not None:
                tagged[row] = {kind: value}
    return Column(f"UNION({_declared(members)})", tagged)


def note_on(column: Column) -> str:
    """What a reader of the type would not guess."""
    notes = {
        "UNION(": "values of several types: .S has the strings, .N the numbers, and so on",
        WIDE_NUMBER: "numbers that fit no one DECIMAL: .digits has each as text",
    }
    return "; ".join(note for sign, note in notes.items() if sign in column.type)


def _numbers(numbers: list[str | None]) -> Column:
    parts = [number.lstrip("-0").partition(".") for number in set(numbers) if number]
    scale = max(len(fraction) for _, _, fraction in parts)
    digits = max(len(whole) for whole, _, _ in parts) + scale
    if digits <= _MOST_DIGITS:
        return Column(f"DECIMAL({max(digits, _FEWEST_DIGITS)},{scale})", numbers)
    wide = [n and {"numeric_order": _escaped(number_bytes(n)), "digits": n} for n in numbers]
    return Column(WIDE_NUMBER, wide)


def _binaries(encoded: list[str | None]) -> Column:
    return Column("BLOB", [text and _escaped(b64decode(text)) for text in encoded])


def _escaped(content: bytes) -> str:
    return f":{content.hex(':')}".replace(":", r"\x")


def _lists(build: Callable[[list[Any]], Column], lists: list[list[Any] | None]) -> Column:
    elements = build(list(chain.from_iterable(filter(None, lists))))
    rest = iter(elements.values)
    return Column(f"{elements.type}[]", [each and list(islice(rest, len(each))) for each in lists])


def _maps(maps: list[Item | None]) -> Column:
    names = dict.fromkeys(chain.from_iterable(filter(None, maps)))
    if 0 < len(names) <= _MOST_FIELDS and all(map(is_identifier, names)) and not clashes(names):
        fields = {name: column_of([m.get(name) if m else None for m in maps]) for name in names}
        rows = zip(*(field.values for field in fields.values()), strict=True)
        structs = [
            None if m is None else dict(zip(names, row, strict=True))
            for m, row in zip(maps, rows, strict=True)
        ]
        return Column(f"STRUCT({_declared(fields)})", structs)
    entries = column_of([value for m in filter(None, maps) for value in m.values()])
    rest = iter(entries.values)
    return Column(f"MAP(VARCHAR, {entries.type})", [m and {k: next(rest) for k in m} for m in maps])


def _declared(members: dict[str, Column]) -> str:
    return ", ".join(f"{quoted(name)} {member.type}" for name, member in members.items())


_BUILDERS: dict[str, Callable[[list[Any]], Column]] = {
    "S": partial(Column, "VARCHAR"),
    "N": _numbers,
    "B": _binaries,
    "BOOL": partial(Column, "BOOLEAN"),
    "SS": partial(_lists, partial(Column, "VARCHAR")),
    "NS": partial(_lists, _numbers),
    "BS": partial(_lists, _binaries),
    "L": partial(_lists, column_of),
    "M": _maps,
}
