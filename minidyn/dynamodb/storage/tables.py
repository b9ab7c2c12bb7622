"""A table, and the change that is the only way to write to one.

A `Change` is worked out first and touches nothing. It holds the item before and
after, and the same for each index that cares, so it can be applied, billed,
streamed and reverted without looking anything up again.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from minidyn.dynamodb.storage.definition import (
    IndexDefinition,
    IndexKind,
    TableDefinition,
    VectorIndexDefinition,
)
from minidyn.dynamodb.storage.indexes import Entry, Index, VectorIndex
from minidyn.dynamodb.storage.journal import Journal
from minidyn.dynamodb.storage.keys import HASH_SIZE, KeySchema
from minidyn.dynamodb.storage.rows import Record, Rows
from minidyn.dynamodb.values import Item
from minidyn.dynamodb.values.sizes import item_size

_NO_ENTRY = None, None, 0
_NO_JOURNAL = Journal()
"""It is never marked, so it keeps nothing."""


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
    moves: list[Move]
    """Only for the indexes whose entry differs."""
    alters: bool
    decoded: tuple[Item | None, Item | None] | None
    """`old` and `new`, if at hand. Dropped where many changes are held, to save memory."""

    @property
    def old_item(self) -> Item | None:
        return (self.decoded and self.decoded[0]) or _item_of(self.old)

    @property
    def new_item(self) -> Item | None:
        return (self.decoded and self.decoded[1]) or _item_of(self.new)

    def streamed_images(self) -> tuple[Record | None, Record | None]:
        """`old` and `new`, with only the key left of one that the table's stream does not show."""
        stream = self.table.definition.stream_specification
        if stream is None or stream.view_type == "NEW_AND_OLD_IMAGES":
            return self.old, self.new
        key = self.table.key.key_of(self.key)
        bare = Record.of(key, item_size(key))
        return (
            self.old if stream.view_type == "OLD_IMAGE" else self.old and bare,
            self.new if stream.view_type == "NEW_IMAGE" else self.new and bare,
        )

    @property
    def collection_growth(self) -> int:
        """Bytes added to the item collection: the item, and its entries in local indexes."""
        local = [move for move in self.moves if move.index.kind is IndexKind.LOCAL]
        entries = sum(size_of(move.new) - size_of(move.old) for move in local)
        return size_of(self.new) - size_of(self.old) + entries


def _item_of(record: Record | None) -> Item | None:
    return None if record is None else record.item()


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
        self._is_in_bulk = False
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
        new_item: Item | None,
        new: Record | None,
        old_item: Item | None = None,
    ) -> Change:
        """Work out what putting `new` at `position` would do.

        `old_item` is the item that is there, if the caller has had to decode it.
        """
        old = self.rows.get(position)
        if old and new and not old.surely_differs(new):
            old_item = old_item or old.item()
            alters = old_item != new_item
        else:
            alters = bool(old or new)
        moves = []
        if alters and self.indexes:
            old_keys = old_item or (old.possible_keys() if old else None)
            for index in self.indexes.values():
                leaving = index.stored_entry(old_keys, parts) if old_keys else None
                at = None
                if leaving and old_keys and new_item and index.key.agrees_on(old_keys, new_item):
                    if index.is_current(leaving, new_item):
                        continue
                    at = leaving.position
                entering = index.entry(new_item, new, parts, at) if new and new_item else None
                if leaving or entering:
                    moves.append(Move(index, leaving, entering))
        return Change(self, key, position, old, new, moves, alters, (old_item, new_item))

    def apply(self, change: Change, journal: Journal) -> None:
        """Make the change. Its undo keeps positions and records, a tenth of the decoded items."""
        at, space = change.position, self.namespace
        old = change.old and Entry(at, change.old, change.old.size)
        new = change.new and Entry(at, change.new, change.new.size)
        steps = [(self.rows, old, new)]
        steps += [(index.rows, leaving, entering) for index, leaving, entering in change.moves]
        for rows, leaving, entering in steps:
            source, replaced, freed = leaving or _NO_ENTRY
            target, record, taken = entering or _NO_ENTRY
            # An index that projects everything shares its records with the table.
            is_shared = rows is not self.rows and replaced is change.old
            size = 0 if replaced is None or is_shared else len(replaced.json)
            undo = rows, target, source, replaced, rows.size
            if not self._is_in_bulk:
                journal.remember(Rows.move, *undo, namespace=space, keeps=size)
            rows.move(source, target, record, rows.size + taken - freed)
        for index, leaving, entering in change.moves if self.vector_indexes else ():
            if isinstance(index, VectorIndex):
                growth = (entering.saving if entering else 0) - (leaving.saving if leaving else 0)
                journal.assign(index, "total_saving", index.total_saving + growth, namespace=space)
        if self.has_local_index:
            size = self.collection_sizes.get(at[:HASH_SIZE], 0) + change.collection_growth
            journal.put(self.collection_sizes, at[:HASH_SIZE], size or None, namespace=space)

    @contextmanager
    def in_bulk(self, journal: Journal) -> Iterator[None]:
        """Have one undo cover the rows of all the changes inside, which costs O(n) at the start.

        An undo for each would take as much memory as the items do, in among them, where the
        process could not give it back.
        """
        for rows in self.rows, *(index.rows for index in self.indexes.values()):
            undo = rows.contents(), rows.size
            journal.remember(rows.restore, *undo, namespace=self.namespace, keeps=rows.size)
        # This also runs if an interrupt keeps `finally` from it.
        journal.remember(setattr, self, "_is_in_bulk", False, namespace=self.namespace)
        self._is_in_bulk = True
        try:
            yield
        finally:
            self._is_in_bulk = False

    def in_key_order(self) -> list[Record]:
        contents = self.rows.contents()
        return [contents[at] for at in sorted(contents, key=lambda at: at[HASH_SIZE:])]

    def check(self) -> None:
        """The invariant, for tests: sizes and indexes equal a rebuild from the items."""
        rebuilt = Table(self.namespace, self.definition, self._hash_seed)
        for record in self.rows:
            assert record.size == item_size(record.item())
            rebuilt.adopt(record)
        assert self.collection_sizes == rebuilt.collection_sizes
        for index, expected_index in zip(self.vector_indexes, rebuilt.vector_indexes, strict=True):
            assert index.total_saving == expected_index.total_saving
        pairs = [(index.rows, rebuilt.indexes[name].rows) for name, index in self.indexes.items()]
        for ours, expected in [(self.rows, rebuilt.rows), *pairs]:
            assert list(ours.positions(b"", None)) == list(expected.positions(b"", None))
            assert [record.item() for record in ours] == [record.item() for record in expected]
            assert ours.size == expected.size

    def insertion(self, record: Record) -> Change:
        """The change that adds a record from elsewhere, such as a backup, under a new key."""
        item = record.item()
        parts = self.parts_of(item)
        return self.change(item, parts, self.key.place(parts), item, record)

    def adopt(self, record: Record) -> None:
        """Add a record for good, outside the journal, as when the data file is read."""
        self.apply(self.insertion(record), _NO_JOURNAL)

    def _build_index(self, definition: IndexDefinition, types: dict[str, str]) -> Index:
        key = KeySchema(definition.key_schema, types, self._hash_seed)
        if isinstance(definition, VectorIndexDefinition):
            index: Index = VectorIndex(definition, key, self.key, types)
        else:
            index = Index(definition, key, self.key)
        for record in self.rows:
            item = record.item()
            if entry := index.entry(item, record, self.parts_of(item)):
                index.rows.move(None, entry.position, entry.record, index.rows.size + entry.size)
                if isinstance(index, VectorIndex):
                    index.total_saving += entry.saving
        return index
