"""Gives the values of one attribute an SQL type that holds every one of them exactly.

    {"N": "12.5"}, {"N": "3"}        DECIMAL(19,1)
    {"N": "1e-100"}, {"N": "3"}      WIDE_NUMBER, as no DECIMAL has more than 38 digits
    {"N": "3"}, {"S": "three"}       UNION("N" DECIMAL(19,0), "S" VARCHAR)

Lists and maps take the same rule for what they hold. A missing value and a NULL are both NULL.

There are two passes, each over a few items at a time, since decoding them all at once takes
several times as long. The first finds a `ValueShape`, and the second converts the values to it.

DuckDB ignores case, even between quotes, and DynamoDB does not. So where `name` and `Name` meet,
each has an alias that spells out its bytes, in the relation and in the query alike. Results and
errors show the real name again.
"""

import re
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, Self

from minidyn.dynamodb.values import SET_TYPES, Item, Value
from minidyn.dynamodb.values.numbers import number_bytes

_ALIAS = re.compile(r"⟦((?:[0-9a-f]{2})*):\d+⟧")
_DIGITS = re.compile(r"DECIMAL\(\d+,\d+\)")

WIDE_NUMBER = "STRUCT(numeric_order BLOB, digits VARCHAR)"
"""It sorts, groups and joins as the number does."""
MOST_DIGITS = 38
_FEWEST_DIGITS = 19
"""With fewer, DuckDB multiplies in 64 bits, and overflows. With all 38, there would be no room
to combine a column with one that has more decimal places."""
_SHAPED_BY_CONTENT = SET_TYPES | {"N", "M", "L"}
_MOST_FIELDS = 100
"""Past this, the keys of a map are data and not the names of fields."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def alias_for(name: str, number: int = 0) -> str:
    return f"⟦{name.encode().hex()}:{number}⟧"


def revealed(text: str) -> str:
    return _ALIAS.sub(lambda match: bytes.fromhex(match[1]).decode(errors="replace"), text)


def is_identifier(name: str) -> bool:
    """Whether the name, between quotes, can be given to DuckDB as it is."""
    return "\0" not in name and not _ALIAS.search(name)


def clashes(names: Iterable[str]) -> set[str]:
    """In lower case, those of the names that differ from another only in case."""
    return {name for name, times in Counter(map(str.lower, names)).items() if times > 1}


class Spelling(NamedTuple):
    """How the columns of one query are named."""

    exact: frozenset[str]
    """In lower case, the names whose case matters."""

    @classmethod
    def for_names(cls, relations: Iterable[Iterable[str]]) -> Self:
        return cls(frozenset().union(*map(clashes, relations)))

    def of(self, name: str) -> str:
        return name if is_identifier(name) and name.lower() not in self.exact else alias_for(name)


@dataclass(slots=True)
class ValueShape:
    """What there is in one place, such as an attribute, or the elements of its lists.

    It is all counted, so that values can be taken away again: `times` is then -1.
    """

    kinds: Counter[str] = field(default_factory=Counter)
    digits: Counter[tuple[int, int]] = field(default_factory=Counter)
    """How many numbers have so many digits before the point, and after it."""
    elements: defaultdict[str, "ValueShape"] = field(
        default_factory=lambda: defaultdict(ValueShape)
    )
    """By the kind of list or set."""
    fields: defaultdict[str, "ValueShape"] = field(default_factory=lambda: defaultdict(ValueShape))

    def add(self, values: list[Value], times: int) -> None:
        for kind, number in Counter(chain.from_iterable(values)).items():
            self.kinds[kind] += times * number
            if kind in _SHAPED_BY_CONTENT:
                self._add_contents(kind, [value[kind] for value in values if kind in value], times)

    def add_maps(self, maps: Iterable[Item], times: int) -> None:
        # Most maps have the same names in the same order, and `zip` turns those into columns.
        alike = defaultdict(list)
        for members in maps:
            alike[tuple(members)].append(members.values())
        by_name: defaultdict[str, list[Value]] = defaultdict(list)
        for names, rows in alike.items():
            for name, column in zip(names, zip(*rows, strict=True), strict=True):
                by_name[name] += column
        for name, values in by_name.items():
            self.fields[name].add(values, times)
            if not self.fields[name].kinds.total():
                del self.fields[name]

    def merge(self, other: "ValueShape") -> None:
        self.kinds.update(other.kinds)
        self.digits.update(other.digits)
        for ours, theirs in (self.elements, other.elements), (self.fields, other.fields):
            for name, shape in theirs.items():
                ours[name].merge(shape)

    def _add_contents(self, kind: str, contents: list[Any], times: int) -> None:
        if kind == "N":
            for number, repeats in Counter(contents).items():
                whole, _, places = number.lstrip("-0").partition(".")
                self.digits[len(whole), len(places)] += times * repeats
        elif kind == "M":
            self.add_maps(contents, times)
        elif kind == "L":
            self.elements[kind].add(list(chain.from_iterable(contents)), times)
        elif kind in SET_TYPES:
            members = list(chain.from_iterable(contents))
            self.elements[kind].kinds[kind[0]] += times * len(members)
            self.elements[kind]._add_contents(kind[0], members, times)


class Column(NamedTuple):
    type: str
    convert: Callable[[list[Any]], list[Any]] = list
    """Turns values into JSON that DuckDB casts to the type. A missing one is empty, or None."""
    fields: Mapping[str, "Column"] = {}
    """If it is a struct."""

    def casts_to(self, other: "Column") -> bool:
        """Whether DuckDB's cast to the other type keeps every value that fits both."""
        if shared := self.fields.keys() & other.fields.keys():
            return all(self.fields[name].casts_to(other.fields[name]) for name in shared)
        return _DIGITS.sub("DECIMAL", self.type) == _DIGITS.sub("DECIMAL", other.type)

    @property
    def note(self) -> str:
        """What a reader of the type would not guess."""
        notes = {
            "UNION(": "values of several types: .S has the strings, .N the numbers, and so on",
            WIDE_NUMBER: "numbers that fit no one DECIMAL: .digits has each as text",
        }
        return "; ".join(note for sign, note in notes.items() if sign in self.type)


def values_of(name: str, maps: Iterable[Item]) -> list[Value]:
    """Each map's value for a name, or an empty one."""
    return list(map(dict.get, maps, repeat(name), repeat({})))


def column_of(shape: ValueShape) -> Column:
    """The column for attribute values of that shape."""
    kinds = sorted((+shape.kinds).keys() - {"NULL"}) or ["S"]
    members = {kind: _contents(shape, kind) for kind in kinds}

    def convert_kind(kind: str, values: list[Value]) -> list[Any]:
        return members[kind].convert(list(map(dict.get, values, repeat(kind))))

    def convert_union(values: list[Value]) -> list[Any]:
        tagged: list[Any] = [None] * len(values)
        for kind in members:
            for row, content in enumerate(convert_kind(kind, values)):
                if content is not None:
                    tagged[row] = {kind: content}
        return tagged

    if len(members) > 1:
        return Column(f"UNION({_declared(members)})", convert_union)
    (only,) = members
    return members[only]._replace(convert=partial(convert_kind, only))


def _contents(shape: ValueShape, kind: str) -> Column:
    """The column for what the values of one kind hold: `"a"`, not `{"S": "a"}`."""
    match kind:
        case "S":
            return Column("VARCHAR")
        case "BOOL":
            return Column("BOOLEAN")
        case "B":
            return Column("BLOB", lambda texts: [t and _escaped(b64decode(t)) for t in texts])
        case "N":
            return _numbers(shape)
        case "M":
            return _structs(shape) if _has_fields(shape) else _maps(shape)
        case "L":
            return _lists(column_of(shape.elements[kind]))
    return _lists(_contents(shape.elements[kind], kind[0]))


def _numbers(shape: ValueShape) -> Column:
    def widen(numbers: list[str | None]) -> list[Any]:
        return [n and {"numeric_order": _escaped(number_bytes(n)), "digits": n} for n in numbers]

    whole_digits, places = map(max, zip((0, 0), *+shape.digits, strict=True))
    digits = whole_digits + places
    if digits > MOST_DIGITS:
        return Column(WIDE_NUMBER, widen)
    return Column(f"DECIMAL({max(digits, _FEWEST_DIGITS)},{places})")


def _lists(element: Column) -> Column:
    def convert(lists: list[list[Any] | None]) -> list[Any]:
        rest = iter(element.convert(list(chain.from_iterable(filter(None, lists)))))
        return [each and list(islice(rest, len(each))) for each in lists]

    return Column(f"{element.type}[]", convert)


def _has_fields(shape: ValueShape) -> bool:
    names = shape.fields
    return 0 < len(names) <= _MOST_FIELDS and all(map(is_identifier, names)) and not clashes(names)


def _structs(shape: ValueShape) -> Column:
    fields = {name: column_of(member) for name, member in shape.fields.items()}

    def convert(maps: list[Item | None]) -> list[Any]:
        present = [members for members in maps if members is not None]
        columns = [column.convert(values_of(name, present)) for name, column in fields.items()]
        rest = map(dict, map(zip, repeat(fields), zip(*columns, strict=True)))
        return [None if members is None else next(rest) for members in maps]

    return Column(f"STRUCT({_declared(fields)})", convert, fields)


def _maps(shape: ValueShape) -> Column:
    merged = ValueShape()
    for member in shape.fields.values():
        merged.merge(member)
    entry = column_of(merged)

    def convert(maps: list[Item | None]) -> list[Any]:
        rest = iter(entry.convert([value for m in filter(None, maps) for value in m.values()]))
        return [members and {name: next(rest) for name in members} for members in maps]

    return Column(f"MAP(VARCHAR, {entry.type})", convert)


def _escaped(content: bytes) -> str:
    return f":{content.hex(':')}".replace(":", r"\x")


def _declared(members: dict[str, Column]) -> str:
    return ", ".join(f"{quoted(name)} {member.type}" for name, member in members.items())
