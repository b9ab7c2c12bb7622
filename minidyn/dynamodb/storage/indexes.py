"""Secondary indexes: a table's items, in another order.

An index that projects everything points at the table's own records. Any other has small
records of its own, so that reading it costs the same whatever the items weigh.
"""

from collections.abc import Sequence
from hashlib import md5
from typing import NamedTuple

from minidyn.dynamodb.storage.definition import IndexDefinition, IndexKind, VectorIndexDefinition
from minidyn.dynamodb.storage.keys import KeySchema
from minidyn.dynamodb.storage.rows import Record, Rows
from minidyn.dynamodb.values import Item
from minidyn.dynamodb.values.numbers import COMPONENT_SIZE, vector_of
from minidyn.dynamodb.values.ordering import key_part
from minidyn.dynamodb.values.sizes import item_size, value_size


class Entry(NamedTuple):
    """An item as one index holds it."""

    position: bytes
    record: Record
    size: int

    @property
    def saving(self) -> int:
        """How much less a vector index counts than the record's own size."""
        return self.record.size - self.size


class Index:
    def __init__(self, definition: IndexDefinition, key: KeySchema, table_key: KeySchema):
        self.kind = definition.kind
        self._is_local = self.kind is IndexKind.LOCAL
        self.name = definition.name
        self.key = key
        self.rows = Rows()
        self.projected_names: frozenset[str] | None = None
        if definition.projection.projection_type != "ALL":
            included = definition.projection.non_key_attributes
            self.projected_names = frozenset((*table_key.names, *key.names, *included))

    def projects(self, name: str) -> bool:
        return self.projected_names is None or name in self.projected_names

    def project(self, item: Item) -> Item:
        names = self.projected_names
        return item if names is None else {n: value for n, value in item.items() if n in names}

    def place(self, parts: Sequence[bytes], table_parts: Sequence[bytes]) -> bytes:
        # Rows that tie on the index key come back in the order that AWS gives them.
        tied_on = table_parts[1:] if self._is_local else table_parts
        tie_break = md5(b"Outliers" + b"".join(tied_on), usedforsecurity=False).digest()[:6]
        return self.key.place(parts) + tie_break + b"".join(map(key_part, table_parts))

    def entry(
        self, item: Item, record: Record, table_parts: Sequence[bytes], at: bytes | None = None
    ) -> Entry | None:
        """None if the item stays out of this index: that is what makes an index sparse.

        `at` is the entry's position, if that is known.
        """
        if at is None:
            if (parts := self.key.parts(item)) is None:
                return None
            at = self.place(parts, table_parts)
        if self.projected_names is not None:
            projected = self.project(item)
            record = Record.of(projected, item_size(projected))
        return Entry(at, record, record.size)

    def stored_entry(self, keys: Item, table_parts: Sequence[bytes]) -> Entry | None:
        """The entry of an item that is in the table. `keys` has at least its possible keys."""
        if (parts := self.key.parts(keys)) is None:
            return None
        at = self.place(parts, table_parts)
        record = self.rows.get(at)
        return None if record is None else Entry(at, record, record.size)

    def is_current(self, entry: Entry, altered: Item) -> bool:
        """Whether an item's entry stays as it is, though the item has been altered."""
        return self.projected_names is not None and entry.record.item() == self.project(altered)

    def projected_record(self, record: Record) -> Record:
        projected = self.project(record.item())
        return Record.of(projected, item_size(projected))


class VectorIndex(Index):
    """Holds the items that have a fit vector, grouped by the HASH attribute if there is one."""

    def __init__(
        self,
        definition: VectorIndexDefinition,
        key: KeySchema,
        table_key: KeySchema,
        types: dict[str, str],
    ) -> None:
        super().__init__(definition, key, table_key)
        self.attribute = definition.vector_attribute.name
        self.dimensions = definition.dimensions
        self.distance_function = definition.distance_function
        names = [element.name for element in definition.key_schema]
        self.search_types = {name: types[name] for name in names}
        self.total_saving = 0
        """The sum of `saving` over the index's items."""
        if self.projected_names is not None:
            self.projected_names |= {self.attribute, *names}

    def entry(
        self, item: Item, record: Record, table_parts: Sequence[bytes], at: bytes | None = None
    ) -> Entry | None:
        mistyped = any(n in item and kind not in item[n] for n, kind in self.search_types.items())
        if mistyped or not self.holds_vector(item):
            return None
        entry = super().entry(item, record, table_parts, at)
        return entry and entry._replace(size=entry.size - self.saving(item))

    def stored_entry(self, keys: Item, table_parts: Sequence[bytes]) -> Entry | None:
        entry = super().stored_entry(keys, table_parts)
        return entry and entry._replace(size=entry.size - self.saving(entry.record.item()))

    def holds_vector(self, item: Item) -> bool:
        vector = vector_of(item[self.attribute]) if self.attribute in item else None
        return vector is not None and len(vector) == self.dimensions

    def saving(self, item: Item) -> int:
        """How much smaller the item is with its vector as 32-bit floats."""
        return value_size(item[self.attribute]) - COMPONENT_SIZE * self.dimensions
