"""The relations of a table: the whole, and one for each entity type.

Records never change, so what a write did is found by comparing which records there are.
"""

import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

from minidyn.data.sql.columns import Column, ValueShape, column_of, quoted
from minidyn.data.sql.process import SqlError
from minidyn.dynamodb.storage.rows import Record
from minidyn.dynamodb.storage.tables import Table
from minidyn.insight.entities import entity_type

Found = TypeVar("Found")

_NAMES_SUGGESTED = 20
_ITEMS_AT_ONCE = 40
"""Many more, once decoded, live long enough for the garbage collector to walk them again."""
_FEWEST_TO_PATCH = 1000
"""A smaller table is read again, so that the order of its rows and columns has no history."""


class Relation:
    def __init__(self, path: tuple[str, ...], key_types: Mapping[str, str]) -> None:
        """`path` is the table, and then any entity type."""
        self.path = path
        self.name = ".".join(map(quoted, path))
        self.key_names = tuple(key_types)
        self.records: dict[Record, None] = {}
        self.shape = _key_shape(key_types)
        self.version = 0
        self._columns: dict[str, Column] = {}

    @property
    def columns(self) -> dict[str, Column]:
        """The key, and then the other attributes in order of first sight."""
        if not self._columns:
            self._columns = {name: column_of(shape) for name, shape in self.shape.fields.items()}
        return self._columns

    def changed(self) -> None:
        self.version += 1
        self._columns = {}


class TableRelations:
    """`note` is called under the database's lock. The rest is worked out later, and without it."""

    def __init__(self, table: Table) -> None:
        self.name = table.name
        self._key_types = {name: table.definition.attribute_types[name] for name in table.key.names}
        self._source = weakref.ref(table.rows)
        self._version: int | None = None
        self._noted: list[Record] | None = None
        """The table's records, until the relations have caught up with them."""
        self._whole = Relation((self.name,), self._key_types)
        self._groups: dict[str, Relation] = {}
        """By entity type. The items that have none are under the empty name."""

    def is_of(self, table: Table) -> bool:
        return self._source() is table.rows

    def note(self, table: Table) -> None:
        if self._version != table.rows.version:
            self._noted = list(table.rows)
            self._version = table.rows.version

    def has(self, relation: Relation) -> bool:
        return relation is self._whole or relation is self._groups.get(relation.path[-1])

    @property
    def entities(self) -> dict[str, Relation]:
        self._catch_up()
        return {name: self._groups[name] for name in sorted(filter(None, self._groups))}

    @property
    def whole(self) -> Relation:
        self._catch_up()
        return self._whole

    def _catch_up(self) -> None:
        if self._noted is None:
            return
        # If this is interrupted, the next try finds nothing to patch, and starts afresh.
        old, self._whole.records = self._whole.records, {}
        records = dict.fromkeys(self._noted)
        added = [record for record in records if record not in old]
        removed = [record for record in old if record not in records]
        if not is_worth_patching(len(added) + len(removed), len(records)):
            self._groups, added, removed = {}, self._noted, []
        self._count(added, 1)
        self._count(removed, -1)
        self._groups = {name: group for name, group in self._groups.items() if group.records}
        self._whole.shape = _key_shape(self._key_types)
        for group in self._groups.values():
            self._whole.shape.merge(group.shape)
        self._whole.changed()
        self._whole.records, self._noted = records, None

    def _count(self, records: Collection[Record], times: int) -> None:
        """Add records to their groups, or with `times` of -1 take them away."""
        groups, key_names = self._groups, self._whole.key_names
        for chunk in chunks(records):
            items = defaultdict(list)
            for record in chunk:
                item = record.item()
                entity = entity_type(item, key_names)
                name = entity.name if entity else ""
                if name not in groups:
                    groups[name] = Relation((self.name, name), self._key_types)
                if times > 0:
                    groups[name].records[record] = None
                else:
                    del groups[name].records[record]
                items[name].append(item)
            for name, alike in items.items():
                groups[name].shape.add_maps(alike, times)
                groups[name].changed()


def _key_shape(key_types: Mapping[str, str]) -> ValueShape:
    """The shape of a relation with no rows."""
    shape = ValueShape()
    for name, kind in key_types.items():
        shape.fields[name].kinds[kind] = 1
    return shape


def is_worth_patching(changes: int, rows: int) -> bool:
    return rows >= _FEWEST_TO_PATCH and changes < rows


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    rest = iter(records)
    while chunk := list(islice(rest, _ITEMS_AT_ONCE)):
        yield chunk


def find_relation(tables: Mapping[str, TableRelations], path: tuple[str, ...]) -> Relation:
    if len(path) > 2:
        raise SqlError(
            f"{'.'.join(path)} is not TABLE or TABLE.TYPE; put a name with a dot in double quotes"
        )
    table = _find(tables, path[0], "table")
    if len(path) == 1:
        return table.whole
    return _find(table.entities, path[1], f"entity type of {table.name}")


def _find(known: Mapping[str, Found], name: str, what: str) -> Found:
    """The one that is spelt so, or else the only one that differs just in case."""
    alike = [name] if name in known else [each for each in known if each.lower() == name.lower()]
    if len(alike) == 1:
        return known[alike[0]]
    names = [quoted(each) for each in alike or known]
    if len(names) > _NAMES_SUGGESTED:
        names[_NAMES_SUGGESTED:] = ["..."]
    raise SqlError(f"{quoted(name)} is no {what}; there are: {', '.join(names) or 'none'}")
