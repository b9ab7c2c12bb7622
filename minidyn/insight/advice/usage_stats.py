"""Gathers statistics on how each table and index is used, for advice to judge.

They are held by a weak reference to the table or index, so a new table of the same
name starts clean. Each collection here has a fixed bound. The first call after a
snapshot copies the statistics and journals the original, so the journal does not
grow with the number of reads either.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import orjson

from minidyn.dynamodb import limits
from minidyn.dynamodb.api.hooks import Exchange, InvocationId
from minidyn.dynamodb.api.request_tables import Subject, subjects
from minidyn.dynamodb.engine.accesses import Page
from minidyn.dynamodb.engine.capacity import Charge
from minidyn.dynamodb.engine.throttling import Throttled
from minidyn.dynamodb.expressions import Condition, Path
from minidyn.dynamodb.expressions.tree import FunctionCall as Function
from minidyn.dynamodb.expressions.tree import clauses
from minidyn.dynamodb.storage.journal import Journal, Mark
from minidyn.dynamodb.storage.rows import Record
from minidyn.dynamodb.storage.tables import Change, Table
from minidyn.dynamodb.values import SET_TYPES, Item
from minidyn.insight.advice.get_loops import GetLoop, GetRuns
from minidyn.insight.calls.failure_details import UNPROCESSED
from minidyn.insight.calls.log import Summary
from minidyn.insight.calls.origin import Origin
from minidyn.insight.text import Key, Source, clip

ENTRIES_KEPT = 512
"""The most that any one collection of one table or index holds."""

ENOUGH_ITEMS = 50
"""A smaller read says nothing of production."""

Load = tuple[int, int, float, float, Key | None]
"""Reads, writes, read units, write units, and a key if one was at hand. Plain, for speed."""

NO_LOAD: Load = (0, 0, 0.0, 0.0, None)

_NAMES_KEPT = 8
_AND_OR = frozenset({"AND", "OR"})

Entry = TypeVar("Entry")


class Filter(NamedTuple):
    is_scan: bool
    attributes: tuple[str, ...]
    equal: tuple[str, ...]


class ReadStats(NamedTuple):
    """One filtered read, over all of its pages."""

    read: int = 0
    returned: int = 0
    size: int = 0
    origin: Origin | None = None

    @property
    def waste(self) -> int:
        """How many items it discarded, if it read enough and discarded most. Otherwise 0."""
        is_enough = self.read >= ENOUGH_ITEMS or self.size >= limits.PAGE_SIZE
        return self.read - self.returned if is_enough and self.returned * 2 < self.read else 0


class Readings(NamedTuple):
    latest: ReadStats
    worst_before: ReadStats

    @property
    def worst(self) -> ReadStats:
        return max(self, key=lambda reading: reading.waste)


_NO_READINGS = Readings(ReadStats(), ReadStats())


class CutPage(NamedTuple):
    operation: str
    scanned: int
    origin: Origin | None


class Unprocessed(NamedTuple):
    """An entry that a batch gave back."""

    member: str
    """UnprocessedItems or UnprocessedKeys."""
    origin: Origin | None


class DeniedCall(NamedTuple):
    """A call of a function that its role did not allow."""

    invocation: InvocationId
    operation: str
    table: str
    """It need not exist. Empty if the call names none."""
    reason: str
    origin: Origin | None


@dataclass(slots=True)
class Usage:
    """The statistics of one table or index."""

    mark: Mark | None = None
    """The snapshot that was newest when this copy was made."""
    total: Load = NO_LOAD
    partitions: dict[bytes, Load] = field(default_factory=dict)
    """The busiest, by hash. One that was crowded out starts again from nothing."""
    has_crowded_out: bool = False
    """Whether any partition has been, so that the counts may be too low."""
    throttled_partition: bytes | None = None
    filters: dict[Filter, Readings] = field(default_factory=dict)
    cut_pages: dict[tuple[bytes, bool], CutPage] = field(default_factory=dict)
    """Those not yet followed, by where they stopped and their direction."""
    growing_lists: dict[bytes, dict[Path, int]] = field(default_factory=dict)
    """By item, how many writes have lengthened each list since it last did anything else."""
    get_loops: dict[Origin, GetLoop] = field(default_factory=dict)
    """The longest from each line."""
    unprocessed: dict[bytes, Unprocessed | None] = field(default_factory=dict)
    """The batch entries still to be done. None for one that has been sent again, in vain."""

    def copy_for(self, mark: Mark) -> "Usage":
        return replace(
            self,
            mark=mark,
            partitions=self.partitions.copy(),
            filters=self.filters.copy(),
            cut_pages=self.cut_pages.copy(),
            growing_lists=self.growing_lists.copy(),
            get_loops=self.get_loops.copy(),
            unprocessed=self.unprocessed.copy(),
        )

    def count(self, charge: Charge, key: Key | None) -> None:
        _, _, is_write, units, partition, _ = charge
        self.total = _plus(self.total, is_write, units, None)
        if partition is not None:
            load = self.partitions.get(partition, NO_LOAD)
            self.partitions[partition] = _plus(load, is_write, units, key)
            if len(self.partitions) >= ENTRIES_KEPT:
                self.has_crowded_out = True
                _trim(self.partitions, lambda load: load[0] + load[1])

    def watch_filter(self, page: Page, condition: Condition, origin: Origin | None) -> None:
        # No key or index can answer a search for a substring or a member.
        tests = clauses(condition.tree, _AND_OR)
        if all(isinstance(test, Function) and test.name == "contains" for test in tests):
            return
        named = _few_names(str(path[0]) for path in condition.paths)
        kind = Filter(not page.read.key_tests, named, _few_names(condition.equalities()))
        latest, worst = self.filters.get(kind, _NO_READINGS)
        # A later page goes on with a read, and so does a later segment of a parallel Scan.
        if not (any(page.read.low) if kind.is_scan else page.read.resumed_after):
            latest, worst = ReadStats(), Readings(latest, worst).worst
        read, returned, size, _ = latest
        latest = ReadStats(
            read + page.scanned, returned + len(page.items), size + page.size, origin
        )
        self.filters[kind] = Readings(latest, worst)
        _trim(self.filters, lambda readings: readings.worst.waste)

    def watch_paging(self, page: Page, call: Summary) -> None:
        read = page.read
        if read.resumed_after:
            self.cut_pages.pop((read.resumed_after, read.forward), None)
        # A caller who got all of its `Limit` was not cut short.
        if page.last_key and page.size >= limits.PAGE_SIZE and page.scanned != read.limit:
            cut = CutPage(call.operation, page.scanned, call.origin)
            self.cut_pages[read.position_of(page.last_key), read.forward] = cut
            _trim(self.cut_pages, lambda cut: cut.scanned)

    def watch_lists(self, change: Change) -> None:
        before = self.growing_lists.pop(change.position, {})
        if not (before or _may_have_longer_list(change.old, change.new)):
            return
        old, new = change.old_item, change.new_item
        if not (old and new):
            return
        runs = before.copy()
        for path, has_grown in _changed_lists(old, new, ()):
            if not has_grown:
                runs.pop(path, None)
            elif path in runs or len(runs) < _NAMES_KEPT:
                runs[path] = runs.get(path, 0) + 1
        if runs:
            self.growing_lists[change.position] = runs
            _trim(self.growing_lists, lambda runs: max(runs.values()))

    def watch_batches(self, table: Table, exchange: Exchange, origin: Origin | None) -> None:
        """Note the entries that a batch gave back, and those that any call has now sent again."""

        def entries(named: list[Subject]) -> set[bytes]:
            return {
                orjson.dumps([each.is_read, each.key(table.key.names)], option=orjson.OPT_SORT_KEYS)
                for each in named
                if each.table == table.name
            }

        retried = entries(exchange.subjects()) & self.unprocessed.keys()
        if exchange.error:
            self.unprocessed.update(dict.fromkeys(retried))
            return
        for entry in retried:
            del self.unprocessed[entry]
        if exchange.reply and (member := _unprocessed_member(exchange)):
            given_back = subjects(exchange.operation, {"RequestItems": exchange.reply[member]})
            for entry in entries(given_back):
                self.unprocessed[entry] = None if entry in retried else Unprocessed(member, origin)
            _trim(self.unprocessed, bool)


class UsageStats:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._usage: WeakKeyDictionary[Source, Usage] = WeakKeyDictionary()
        self._has_seen_shortfall = False
        self.get_runs = GetRuns()
        self.swallowed: dict[tuple[str, str, str], DeniedCall] = {}
        """The denials after which a function went on as usual, by function, operation and table."""
        self._denied: deque[DeniedCall] = deque(maxlen=ENTRIES_KEPT)
        """The latest, until it is known whether their handlers return."""

    def of(self, source: Source) -> Usage:
        """The statistics of a table or index, which the caller must not change."""
        return self._usage.get(source) or Usage()

    def gather(self, exchange: Exchange, call: Summary) -> None:
        context, error = exchange.context, exchange.error
        key = call.keys[0] if call.key_count == 1 else None
        for charge in context.charges:
            self._writable(charge.index or charge.table).count(charge, key)
        for change in context.changes:
            if change.old:
                self._writable(change.table).watch_lists(change)
        for page in context.pages:
            usage = self._writable(page.read.index or page.read.table)
            usage.watch_paging(page, call)
            if page.read.filter:
                usage.watch_filter(page, page.read.filter, call.origin)
        if isinstance(error, Throttled) and error.hot_partition:
            usage = self._writable(error.charge.index or error.charge.table)
            usage.throttled_partition = error.hot_partition
        self._watch_gets(exchange, call.origin)
        if call.invocation and call.authorisation and call.authorisation.denials:
            reason = clip(call.authorisation.denials[0], 300)
            self._denied.extend(
                DeniedCall(call.invocation, call.operation, table, reason, call.origin)
                for table in call.tables or [""]
            )
        self._has_seen_shortfall |= call.shortfall is not None
        if self._has_seen_shortfall:
            self._watch_batches(exchange, call)

    def note_return(self, invocation: InvocationId) -> None:
        # By identity, as a rollback gives an invocation's number out again.
        for denied in (each for each in self._denied if each.invocation is invocation):
            key = invocation.function, denied.operation, denied.table
            if key not in self.swallowed and len(self.swallowed) < ENTRIES_KEPT:
                self._journal.put(self.swallowed, key, denied)

    def _watch_batches(self, exchange: Exchange, call: Summary) -> None:
        for table in filter(None, map(exchange.context.namespace.tables.get, call.tables)):
            if self.of(table).unprocessed or _unprocessed_member(exchange):
                self._writable(table).watch_batches(table, exchange, call.origin)

    def _watch_gets(self, exchange: Exchange, origin: Origin | None) -> None:
        if exchange.operation != "GetItem":
            self.get_runs.end()
        elif origin:
            for lookup in exchange.context.lookups:
                if loop := self.get_runs.extend(lookup, origin, exchange.invocation):
                    loops = self._writable(lookup.get.table).get_loops
                    loops[origin] = max(loop, loops.get(origin, loop))
                    _trim(loops, lambda loop: loop.gets)

    def _writable(self, source: Source) -> Usage:
        try:
            usage = self._usage[source]
        except KeyError:
            usage = self._usage[source] = Usage()
        marks = self._journal.marks
        if marks and usage.mark is not marks[-1]:
            self._journal.remember(self.get_runs.end)
            self._journal.remember(self._usage.__setitem__, source, usage)
            usage = self._usage[source] = usage.copy_for(marks[-1])
        return usage


def _unprocessed_member(exchange: Exchange) -> str | None:
    """The member in which a batch's reply gives entries back, if it gives any."""
    member = UNPROCESSED.get(exchange.operation)
    return member if member and exchange.reply and exchange.reply[member] else None


def _trim(entries: dict[Any, Entry], interest: Callable[[Entry], float]) -> None:
    """Drop the less interesting half of a full collection. Rare, so its cost per call is small."""
    if len(entries) >= ENTRIES_KEPT:
        for name in sorted(entries, key=lambda name: interest(entries[name]))[: ENTRIES_KEPT // 2]:
            del entries[name]


def _plus(load: Load, is_write: bool, units: float, key: Key | None) -> Load:
    reads, writes, read_units, write_units, known_key = load
    if is_write:
        return reads, writes + 1, read_units, write_units + units, known_key or key
    return reads + 1, writes, read_units + units, write_units, known_key or key


def _few_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({clip(name, 60) for name in names})[:_NAMES_KEPT])


def _may_have_longer_list(old: Record | None, new: Record | None) -> bool:
    """A test on the JSON, which spares decoding a batch's items again for a longer string."""
    if old is None or new is None or new.size <= old.size:
        return False
    # A comma comes before each element but the first.
    return any(new.json.count(mark) > old.json.count(mark) for mark in (b",", b"[{"))


def _changed_lists(old: Item, new: Item, parent: Path) -> Iterator[tuple[Path, bool]]:
    """Each list or set that a write changed, and whether it got longer."""
    for name, before in old.items():
        after = new.get(name, {})
        if before == after:
            continue
        ((kind, content),) = before.items()
        if kind == "L" or kind in SET_TYPES:
            yield (*parent, name), len(after.get(kind, ())) > len(content)
        elif kind == "M":
            yield from _changed_lists(content, after.get("M", {}), (*parent, name))
