"""The relations of a table as it was at one moment: the whole, and one for each entity type."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, TypeVar

from minidyn.insight.entities import entity_type
from minidyn.modelling.sql.columns import Column, column_of, note_on
from minidyn.modelling.sql.names import quoted
from minidyn.modelling.sql.process import SqlError
from minidyn.storage.rows import Record
from minidyn.storage.tables import Table
from minidyn.values import Value

Found = TypeVar("Found")

_MOST_CELLS = 50_000_000
_NAMES_SUGGESTED = 20
_EMPTY_KEYS: dict[str, Value] = {"S": {"S": ""}, "N": {"N": "0"}, "B": {"B": ""}}


@dataclass(eq=False)
class Relation:
    path: tuple[str, ...]
    """The table, and then any entity type."""
    key_types: dict[str, str]
    records: list[Record] = field(default_factory=list)
    attributes: dict[str, object] = field(default_factory=dict)
    """An ordered set: the key, and then the other attributes in order of first sight."""

    def __post_init__(self) -> None:
        self.attributes.update(self.key_types)

    @property
    def name(self) -> str:
        """As a query would have it."""
        return ".".join(map(quoted, self.path))

    def columns(self) -> dict[str, Column]:
        if len(self.records) * len(self.attributes) > _MOST_CELLS:
            raise SqlError(
                f"{self.name} has {len(self.records):,} rows of {len(self.attributes):,} columns, "
                f"and the limit is {_MOST_CELLS:,} cells"
            )
        if not self.records:
            return {
                name: Column(column_of([_EMPTY_KEYS[kind]]).type, [])
                for name, kind in self.key_types.items()
            }
        items = list(map(Record.item, self.records))
        return {name: column_of([item.get(name) for item in items]) for name in self.attributes}

    @cached_property
    def description(self) -> list[tuple[str, str, str]]:
        """Each column's name, type and note."""
        values = defaultdict(list, {name: [_EMPTY_KEYS[k]] for name, k in self.key_types.items()})
        for record in self.records:
            for name, value in record.item().items():
                values[name].append(value)
        columns = ((name, column_of(present)) for name, present in values.items())
        return [(name, column.type, note_on(column)) for name, column in columns]


@dataclass
class TableCopy:
    """Equal to another if they have the very same records."""

    name: str
    key_types: dict[str, str]
    records: list[Record]

    @classmethod
    def of(cls, table: Table) -> Self:
        types = table.definition.attribute_types
        return cls(table.name, {name: types[name] for name in table.key.names}, list(table.rows))

    @cached_property
    def entities(self) -> dict[str, Relation]:
        return {name: self._groups[name] for name in sorted(filter(None, self._groups))}

    @cached_property
    def whole(self) -> Relation:
        whole = Relation((self.name,), self.key_types, self.records)
        for group in self._groups.values():
            whole.attributes.update(group.attributes)
        return whole

    @cached_property
    def _groups(self) -> dict[str, Relation]:
        """By entity type. The items that have none are under the empty name."""
        groups: dict[str, Relation] = {}
        key_names = tuple(self.key_types)
        for record in self.records:
            item = record.item()
            entity = entity_type(item, key_names)
            name = entity.name if entity else ""
            if name not in groups:
                groups[name] = Relation((self.name, name), self.key_types)
            groups[name].records.append(record)
            groups[name].attributes.update(item)
        return groups


def find_relation(tables: Mapping[str, TableCopy], path: tuple[str, ...]) -> Relation:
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
