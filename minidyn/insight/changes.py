"""What has changed in each table since advice last looked, so that it need not look at the rest.

A suite seeds a large table once and judges it after every test. The first look
reads all of it; later ones read what the test wrote.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from minidyn.engine.context import Context
from minidyn.insight.advice.findings import Inspection
from minidyn.insight.text import Source
from minidyn.insight.usage_stats import UsageStats
from minidyn.storage.tables import Table

_POSITIONS_KEPT = 5000
_SMALL_TABLE = 200


class _Look(NamedTuple):
    items: int
    indexes: tuple[str, ...]


class Changes:
    def __init__(self) -> None:
        self._whole_looks: WeakKeyDictionary[Table, _Look] = WeakKeyDictionary()
        self._written: WeakKeyDictionary[Source, set[bytes]] = WeakKeyDictionary()

    def note(self, context: Context) -> None:
        for change in context.changes:
            self._add(change.table, change.position)
            for index, _, new in change.moves:
                if new:
                    self._add(index, new.position)

    def next_inspection(self, table: Table, usage_stats: UsageStats) -> Inspection:
        sources: list[Source] = [table, *table.indexes.values()]
        written = {source: self._written.pop(source, set()) for source in sources}
        now, before = _Look(len(table.rows), tuple(table.indexes)), self._whole_looks.get(table)
        # Loading a file makes no calls, and shows only in the number of items.
        if (
            before is None
            or now.items <= _SMALL_TABLE
            or now.indexes != before.indexes
            or now.items > 1.1 * before.items + len(written[table])
            or len(written[table]) >= min(_POSITIONS_KEPT, now.items / 4)
        ):
            self._whole_looks[table] = now
            return Inspection(table, usage_stats)
        return Inspection(table, usage_stats, written)

    def _add(self, source: Source, position: bytes) -> None:
        positions = self._written.setdefault(source, set())
        if len(positions) < _POSITIONS_KEPT:
            positions.add(position)
