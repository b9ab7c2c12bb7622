"""Immutable records, sorted by position. A table and each of its indexes is one `Rows`."""

from collections.abc import Iterator
from typing import Protocol

import orjson
from sortedcontainers import SortedList

from minidyn.dynamodb import limits
from minidyn.dynamodb.values import SCALAR_TYPES, Item, Value

# Python makes a new object for each integer above 256: 32 bytes for nearly every item.
_SHARED_SIZES = tuple(range(2048))
_BULKY = 8 * limits.KB


class Record:
    """An item as canonical JSON, ready to splice into a reply, and its DynamoDB size."""

    __slots__ = ("json", "size")

    def __init__(self, json: bytes, size: int) -> None:
        self.json = json
        self.size = _SHARED_SIZES[size] if size < len(_SHARED_SIZES) else size

    @staticmethod
    def of(item: Item, size: int) -> "Record":
        json = _encode(item)
        if len(json) >= _BULKY:
            scalars = _encode({name: each for name, each in item.items() if _may_be_key(each)})
            if len(scalars) <= len(json) // 10:  # Or they are not worth their memory.
                return _BulkyRecord(json, size, scalars)
        return Record(json, size)

    def item(self) -> Item:
        item: Item = orjson.loads(self.json)
        return item

    def possible_keys(self) -> Item:
        """The item, or at least each of its attributes that an index could be keyed on."""
        return self.item()

    def surely_differs(self, other: "Record") -> bool:
        """True only for different items. Unequal JSON is no proof, as order does not count."""
        return len(self.json) != len(other.json)


class _BulkyRecord(Record):
    """A record that is mostly documents or long values, which a write need not decode."""

    __slots__ = ("_scalars",)

    def __init__(self, json: bytes, size: int, scalars: bytes) -> None:
        super().__init__(json, size)
        self._scalars = scalars

    def possible_keys(self) -> Item:
        scalars: Item = orjson.loads(self._scalars)
        return scalars

    def surely_differs(self, other: Record) -> bool:
        return super().surely_differs(other) or (
            isinstance(other, _BulkyRecord) and self.possible_keys() != other.possible_keys()
        )


def _encode(item: Item) -> bytes:
    # orjson hands over its whole working buffer; the copy is only as long as the text.
    return bytes(memoryview(orjson.dumps(item)))


def _may_be_key(value: Value) -> bool:
    ((kind, content),) = value.items()
    # Twice the limit allows for base 64.
    return kind in SCALAR_TYPES and len(content) <= 2 * limits.PARTITION_KEY_SIZE


class Readable(Protocol):
    def get(self, position: bytes) -> Record | None: ...

    def between(self, low: bytes, high: bytes | None, forward: bool = True) -> Iterator[Record]:
        """Records from `low` up to, but without, `high`; None means to the end."""


class Rows:
    """`get` costs O(1); `move`, and the start of `between`, O(log n)."""

    __slots__ = ("__weakref__", "_is_reordering", "_order", "_records", "size", "version")

    def __init__(self) -> None:
        self._records: dict[bytes, Record] = {}
        self._order: SortedList[bytes] = SortedList()
        self._is_reordering = False
        self.size = 0
        self.version = 0
        """Rises with each move, an undo included."""

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Record]:
        return self.between(b"", None)

    def get(self, position: bytes) -> Record | None:
        return self._records.get(position)

    def positions(self, low: bytes, high: bytes | None, forward: bool = True) -> Iterator[bytes]:
        return self._order.irange(low, high, (True, False), not forward)

    def between(self, low: bytes, high: bytes | None, forward: bool = True) -> Iterator[Record]:
        return map(self._records.__getitem__, self.positions(low, high, forward))

    def contents(self) -> dict[bytes, Record]:
        """A copy, in no order: O(n)."""
        return self._records.copy()

    def restore(self, contents: dict[bytes, Record], size: int) -> None:
        """Go back to what `contents` gave, from any state."""
        self.version += 1
        self._records, self._order = contents.copy(), SortedList(contents)
        self._is_reordering = False
        self.size = size

    def move(
        self, source: bytes | None, target: bytes | None, record: Record | None, size: int
    ) -> None:
        """Take any row at `source` out, and put `record` at `target`. None skips that half.

        `size` is that of all the rows afterwards. A move that was cut short can be reversed.
        """
        self.version += 1
        records = self._records
        if self._is_reordering:
            # An exception inside a SortedList leaves it in no known state.
            self._order = SortedList(records)
        self._is_reordering = True
        if source != target and source in records:
            del records[source]
            self._order.remove(source)
        if target is not None and record is not None:
            if target not in records:
                self._order.add(target)
            records[target] = record
        self._is_reordering = False
        self.size = size
