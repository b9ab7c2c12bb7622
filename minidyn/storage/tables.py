"""A table, and the change that is the only way to write to one.

A `Change` is worked out first and touches nothing. It holds the item before and
after, and the same for each index that cares, so it can be applied, billed,
streamed and reverted without looking anything up again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minidyn.storage.indexes import Entry, Index, IndexKind, VectorIndex
from minidyn.storage.journal import Journal
from minidyn.storage.keys import HASH_SIZE, KeySchema
from minidyn.storage.rows import Record, Rows
from minidyn.values import Item, Json


class Move(NamedTuple):
    """What a change does to one index. None means that the item is not in it."""

    index: Index  # type: ignore[assignment]
    old: Entry | None
    new: Entry | None


@dataclass(slots=True)
class Change:
    """None stands for no item: `old` on an insert, `new` on a delete."""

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
    """Items and indexes under a definition.

    The definition is JSON in the shape of DescribeTable's reply, with the
    table's other settings beside it. It is replaced whole, never edited.
    """

    def __init__(self, namespace: str, definition: Json, hash_seed: int) -> None:
        self.namespace = namespace
        self.id: str = definition["TableId"]
        self.name: str = definition["TableName"]
        self.arn: str = definition["TableArn"]
        self.key = KeySchema(definition["KeySchema"], _attribute_types(definition), hash_seed)
        self.rows = Rows()
        self.has_local_index = IndexKind.LOCAL.value in definition
        self.collection_sizes: dict[bytes, int] = {}
        self._hash_seed = hash_seed
        self.indexes: dict[str, Index] = {}
        self.define(definition, self.indexes_for(definition))

    def define(self, definition: Json, indexes: dict[str, Index]) -> None:
        self.definition = definition
        self.indexes = indexes
        self.vector_indexes = [i for i in indexes.values() if isinstance(i, VectorIndex)]

    def indexes_for(self, definition: Json) -> dict[str, Index]:
        """The indexes that `definition` lists, by name. New ones come backfilled: O(n log n)."""
        indexes = [
            self.indexes.get(listed["IndexName"]) or self._build_index(kind, listed, definition)
            for kind in IndexKind
            for listed in definition.get(kind.value, ())
        ]
        return {index.name: index for index in sorted(indexes, key=lambda index: index.name)}

    def definition_of(self, index: Index) -> Json:
        listed: list[Json] = self.definition[index.kind.value]
        return next(entry for entry in listed if entry["IndexName"] == index.name)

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
        """The journal is given positions and records. Decoded items would weigh ten times more."""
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

    def adopt(self, record: Record) -> None:
        """Take in a record that was committed in an earlier life, such as the data file's."""
        item = record.item()
        parts = self.parts_of(item)
        change = self.change(item, parts, self.key.place(parts), None, item, record.size)
        self.apply(change, Journal())

    def _build_index(self, kind: IndexKind, listed: Json, definition: Json) -> Index:
        types = _attribute_types(definition)
        index: Index
        if kind is IndexKind.VECTOR:
            elements = [
                {"AttributeName": e["AttributeName"], "KeyType": e["SearchSchemaElementType"]}
                for e in listed.get("SearchSchema", ())
            ]
            key = KeySchema(elements, types, self._hash_seed)
            index = VectorIndex(listed, key, self.key, types)
        else:
            key = KeySchema(listed["KeySchema"], types, self._hash_seed)
            index = Index(kind, listed, key, self.key)
        for record in self.rows:
            item = record.item()
            if entry := index.entry(item, record.size, self.parts_of(item)):
                index.rows.move(None, entry.position, record, entry.size)
        return index


def _attribute_types(definition: Json) -> dict[str, str]:
    return {a["AttributeName"]: a["AttributeType"] for a in definition["AttributeDefinitions"]}
