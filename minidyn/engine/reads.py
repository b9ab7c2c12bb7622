"""The read path: `fetch` for one item, and `read_page` for Query, Scan and PartiQL alike.

A page is a walk along one range of positions. It ends at `limit` items or at
1 MB, both counted before the filter, and is paid for whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from minidyn import limits
from minidyn.engine import key_checks
from minidyn.engine.capacity import Charge, billed_size, read_units
from minidyn.engine.context import Context
from minidyn.expressions import Condition, KeyTest, Projection
from minidyn.storage.indexes import Index
from minidyn.storage.keys import HASH_SIZE
from minidyn.storage.rows import Record
from minidyn.storage.tables import Table
from minidyn.values import Item


class Get(NamedTuple):
    table: Table
    key: Item
    position: bytes
    projection: Projection | None

    @classmethod
    def resolve(cls, table: Table, key: Item, projection: Projection | None = None) -> "Get":
        position = table.key.place(key_checks.key_parts(table, key))
        if projection:
            key_checks.check_paths_stop_at_keys(table, projection.paths)
        return cls(table, key, position, projection)

    def render(self, record: Record) -> Item | orjson.Fragment:
        if self.projection is None:
            return orjson.Fragment(record.json)
        return self.projection.apply(record.item())


class Lookup(NamedTuple):
    get: Get
    record: Record | None


@dataclass(slots=True)
class Read:
    table: Table
    index: Index | None = None
    low: bytes = b""
    high: bytes | None = None
    key_tests: Sequence[KeyTest] = ()
    """The condition behind `low` and `high`. A scan has none."""
    forward: bool = True
    consistent: bool = False
    limit: int | None = None
    size_limit: int = limits.PAGE_SIZE
    filter: Condition | None = None
    project: Callable[[Item], Item] | None = None
    fetches_items: bool = False
    """True to return what a local index does not project, at the price of reading the table."""
    resumed_after: bytes | None = None

    def resume_after(self, position: bytes) -> None:
        self.resumed_after = position
        if self.forward:
            self.low = position + b"\0"
        else:
            self.high = position

    def position_of(self, item: Item) -> bytes:
        """Where an item, or a key that fits both table and index, sits in this read's rows."""
        parts = self.table.parts_of(item)
        if self.index is None:
            return self.table.key.place(parts)
        return self.index.place(self.index.key.parts(item) or (), parts)

    @property
    def sort_test(self) -> KeyTest | None:
        """The condition on the last attribute of the sort key, if there is one."""
        schema = (self.index or self.table).key
        last = schema.sort[-1].name if schema.sort else None
        return next((test for test in self.key_tests if test.attribute == last), None)

    def ends_at(self, key: Item) -> bool:
        """Whether the key condition allows no later value than `key`'s, going this way."""
        if (test := self.sort_test) is None:
            return bool(self.key_tests) and not (self.index or self.table).key.sort
        closed = ("=", "BETWEEN", "<=") if self.forward else ("=", "BETWEEN", ">=", "begins_with")
        bound = test.values[-1 if self.forward else 0]
        return test.operator in closed and key[test.attribute] == bound

    def is_final(self, key: Item) -> bool:
        """Whether no row could follow `key`. Rows of an index share keys, so there one can."""
        return self.index is None and self.ends_at(key)


@dataclass(slots=True)
class Page:
    read: Read
    items: list[bytes]
    """What passed the filter, as JSON."""
    scanned: int
    size: int
    last_key: Item | None
    """Set when the page stopped at a limit. AWS does not look ahead, so nothing may follow."""


def fetch(context: Context, get: Get, *, consistent: bool) -> Record | None:
    record = context.view(get.table.rows, consistent).get(get.position)
    context.charge([fetch_charge(get, record, consistent=consistent)])
    context.lookups.append(Lookup(get, record))
    return record


def fetch_charge(get: Get, record: Record | None, *, consistent: bool, times: int = 1) -> Charge:
    units = read_units(billed_size(get.table, record), consistent) * times
    return Charge(get.table, None, False, units, get.position[:HASH_SIZE])


def read_page(context: Context, read: Read) -> Page:
    rows = context.view((read.index or read.table).rows, read.consistent)
    records = rows.between(read.low, read.high, read.forward)
    index = read.index if read.index and read.index.projected_names is not None else None
    fetching = index is not None and read.fetches_items
    if fetching:
        records = _fetched(context, read, records)

    walked, size = _walk(records, read, index if fetching else None)
    context.charge(_charges(read, walked, size, index if fetching else None))
    stopped = len(walked) == read.limit or size >= read.size_limit
    last_key = _key_of(read, walked[-1].item()) if stopped else None
    page = Page(read, _render(read, walked), len(walked), size, last_key)
    context.pages.append(page)
    return page


def _fetched(context: Context, read: Read, entries: Iterator[Record]) -> Iterator[Record]:
    """The table's records for those of an index."""
    table, rows = read.table, context.view(read.table.rows, read.consistent)
    return filter(None, (rows.get(table.key.place(table.parts_of(e.item()))) for e in entries))


def _walk(records: Iterator[Record], read: Read, via: Index | None) -> tuple[list[Record], int]:
    walked = []
    size = 0
    limit, size_limit = read.limit, read.size_limit
    for record in records:
        walked.append(record)
        size += record.size if via is None else _fetched_size(via, record)
        if size >= size_limit or len(walked) == limit:
            break
    return walked, size


def _fetched_size(index: Index, record: Record) -> int:
    """A fetch from the table fills the page by whole read units, beside the index's entry."""
    whole_units = int(read_units(record.size, consistent=True)) * limits.READ_UNIT_SIZE
    return index.projected_record(record).size + whole_units


def _charges(read: Read, walked: list[Record], size: int, via: Index | None) -> list[Charge]:
    table = read.table
    partition = read.low[:HASH_SIZE] if read.key_tests else None
    fetches = []
    if via:
        size = sum(via.projected_record(record).size for record in walked)
        units = sum(read_units(record.size, read.consistent) for record in walked)
        fetches = [Charge(table, None, False, units, partition)]
    elif table.vector_indexes and read.index is None:
        size = sum(billed_size(table, record) for record in walked)
    units = read_units(size, read.consistent)
    return [Charge(table, read.index, False, units, partition), *fetches]


def _render(read: Read, walked: list[Record]) -> list[bytes]:
    matches, project = read.filter and read.filter.matches, read.project
    if not matches and not project:
        return [record.json for record in walked]
    rendered = []
    for record in walked:
        item = record.item()
        if not matches or matches(item):
            rendered.append(Record.of(project(item), 0).json if project else record.json)
    return rendered


def _key_of(read: Read, item: Item) -> Item:
    index_key = read.index.key.key_of(item) if read.index else {}
    return index_key | read.table.key.key_of(item)


def json_array(items: Sequence[bytes]) -> orjson.Fragment:
    """Stored items go into a reply as they are, never decoded."""
    return orjson.Fragment(b"[%b]" % b",".join(items))
