"""A table, and the change that is the only way to write to one.

A `Change` is worked out first and touches nothing. It holds the item before and
after, and the same for each index that cares, so it can be applied, billed,
streamed and reverted without looking anything up again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from minidyn.storage.definition import (
    IndexDefinition,
    IndexKind,
    TableDefinition,
    VectorIndexDefinition,
)
from minidyn.storage.indexes import Entry, Index, VectorIndex
from minidyn.storage.journal import Journal
from minidyn.storage.keys import HASH_SIZE, KeySchema
from minidyn.storage.rows import Record, Rows
from minidyn.values import Item


class Move(NamedTuple):
    """What a change does to one index. None means that the item is not in it."""

    index: Index  # type: ignore[assignment]
    old: Entry | None
    new: Entry | None


@dataclass(slots=True)
class Change:
    """One item before and after a write. `old` is None on an insert, and `new` on a delete."""

    table: "Table"
    key: Item
    """The item's key, perhaps among its other attributes."""
    position: bytes
    old: Record | None
    new: Record | None
    old_item: Item | None
    new_item: Item | None
    moves: list[Move]

    @property
    def alters(self) -> bool:
        return self.old_item != self.new_item

    @property
    def collection_growth(self) -> int:
        """Bytes added to the item collection: the item, and its entries in local indexes."""
        local = [move for move in self.moves if move.index.kind is IndexKind.LOCAL]
        entries = sum(size_of(move.new) - size_of(move.old) for move in local)
        return size_of(self.new) - size_of(self.old) + entries


def size_of(stored: Record | Entry | None) -> int:
    return 0 if stored is None else stored.size


class Table:
    """Items and indexes under a definition, which is replaced whole and never edited."""

    def __init__(self, namespace: str, definition: TableDefinition, hash_seed: int) -> None:
        self.namespace = namespace
        self.id = definition.id
        self.name = definition.name
        self.arn = definition.arn
        self.key = KeySchema(definition.key_schema, definition.attribute_types, hash_seed)
        self.rows = Rows()
        self.has_local_index = bool(definition.local_indexes)
        self.collection_sizes: dict[bytes, int] = {}
        self._hash_seed = hash_seed
        self.indexes: dict[str, Index] = {}
        self.define(definition, self.indexes_for(definition))

    def define(self, definition: TableDefinition, indexes: dict[str, Index]) -> None:
        self.definition = definition
        self.indexes = indexes
        self.vector_indexes = [i for i in indexes.values() if isinstance(i, VectorIndex)]

    def indexes_for(self, definition: TableDefinition) -> dict[str, Index]:
        """The indexes that `definition` lists, by name. New ones come backfilled: O(n log n)."""
        return {
            index.name: self.indexes.get(index.name)
            or self._build_index(index, definition.attribute_types)
            for index in sorted(definition.indexes, key=attrgetter("name"))
        }

    def parts_of(self, item: Item) -> list[bytes]:
        """The key of an item that is known to have one."""
        parts = self.key.parts(item)
        assert parts is not None
        return parts

    def change(
        self,
        key: Item,
        parts: Sequence[bytes],
        position: bytes,
        old_item: Item | None,
        new_item: Item | None,
        new_size: int,
    ) -> Change:
        """Work out what replacing `old_item`, which is stored at `position`, would do."""
        old = self.rows.get(position)
        new = None if new_item is None else Record.of(new_item, new_size)
        moves = []
        for index in self.indexes.values():
            leaving = index.entry(old_item, size_of(old), parts) if old_item else None
            entering = index.entry(new_item, new_size, parts, leaving) if new_item else None
            if leaving or entering:
                moves.append(Move(index, leaving, entering))
        return Change(self, key, position, old, new, old_item, new_item, moves)

    def apply(self, change: Change, journal: Journal) -> None:
        """Make the change. Its undo keeps positions and records, a tenth of the decoded items."""
        old, new = change.old, change.new
        at = change.position
        steps = [(self.rows, at if old else None, at if new else None, size_of(new) - size_of(old))]
        for index, leaving, entering in change.moves:
            source = leaving.position if leaving else None
            target = entering.position if entering else None
            steps.append((index.rows, source, target, size_of(entering) - size_of(leaving)))
        for rows, source, target, growth in steps:
            rows.move(source, target, new, growth)
            journal.remember(Rows.move, rows, target, source, old, -growth)
        if self.has_local_index:
            size = self.collection_sizes.get(at[:HASH_SIZE], 0) + change.collection_growth
            journal.put(self.collection_sizes, at[:HASH_SIZE], size or None)

    def check(self) -> None:
        """The invariant, for tests: sizes and indexes equal a rebuild from the items."""
        rebuilt = Table(self.namespace, self.definition, self._hash_seed)
        for record in self.rows:
            rebuilt.adopt(record)
        assert self.collection_sizes == rebuilt.collection_sizes
        pairs = [(index.rows, rebuilt.indexes[name].rows) for name, index in self.indexes.items()]
        for ours, expected in [(self.rows, rebuilt.rows), *pairs]:
            assert list(ours.positions(b"", None)) == list(expected.positions(b"", None))
            assert [record.json for record in ours] == [record.json for record in expected]
            assert ours.size == expected.size

    def insertion(self, record: Record) -> Change:
        """The change that adds a record from elsewhere, such as a backup, under a new key."""
        item = record.item()
        parts = self.parts_of(item)
        return self.change(item, parts, self.key.place(parts), None, item, record.size)

    def adopt(self, record: Record) -> None:
        """Add a record for good, outside the journal, as when the data file is read."""
        self.apply(self.insertion(record), Journal())

    def _build_index(self, definition: IndexDefinition, types: dict[str, str]) -> Index:
        key = KeySchema(definition.key_schema, types, self._hash_seed)
        if isinstance(definition, VectorIndexDefinition):
            index: Index = VectorIndex(definition, key, self.key, types)
        else:
            index = Index(definition, key, self.key)
        for record in self.rows:
            item = record.item()
            if entry := index.entry(item, record.size, self.parts_of(item)):
                index.rows.move(None, entry.position, record, entry.size)
        return index
