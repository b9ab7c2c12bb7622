"""Eventually consistent reads that really are behind.

The view copies nothing. For each position written while it is open, it keeps
what was there before, and lays those few records over the present ones.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from itertools import groupby

from sortedcontainers import SortedDict

from minidyn.storage.journal import Journal
from minidyn.storage.rows import Readable, Record, Rows
from minidyn.storage.tables import Change

VERSIONS_KEPT = 100_000
"""A view that lags by some seconds catches up early beyond this, as it must on a frozen clock."""


class _Overlay:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.earlier: SortedDict[bytes, deque[Record | None]] = SortedDict()
        """What each hidden write replaced, oldest first."""

    def get(self, position: bytes) -> Record | None:
        earlier = self.earlier.get(position)
        return earlier[0] if earlier else self.rows.get(position)

    def between(self, low: bytes, high: bytes | None, forward: bool = True) -> Iterator[Record]:
        positions = heapq.merge(
            self.rows.positions(low, high, forward),
            self.earlier.irange(low, high, (True, False), not forward),
            reverse=not forward,
        )
        return filter(None, (self.get(position) for position, _ in groupby(positions)))


class StaleView:
    """Hides each write for `lag` seconds; by default until the view is closed."""

    def __init__(self, journal: Journal, lag: float = math.inf) -> None:
        self._journal = journal
        self._lag = lag
        self._overlays: dict[Rows, _Overlay] = {}
        self._hidden: deque[tuple[float, Rows, bytes]] = deque()
        self.closed = False

    def of(self, rows: Rows, now: float) -> Readable:
        self._catch_up(now)
        return rows if self.closed else self._overlays.get(rows, rows)

    def hide(self, change: Change, now: float) -> None:
        """Hide a change from readers. Those of one item must come in the order they were made."""
        if self.closed:
            return
        self._catch_up(now)
        self._hide(change.table.rows, change.position, change.old, now)
        for index, old, new in change.moves:
            for position in {entry.position for entry in (old, new) if entry}:
                was_here = old is not None and old.position == position
                self._hide(index.rows, position, change.old if was_here else None, now)

    def _hide(self, rows: Rows, position: bytes, replaced: Record | None, now: float) -> None:
        versions = self._versions(rows, position)
        if versions and self._lag == math.inf:
            return
        versions.append(replaced)
        self._hidden.append((now, rows, position))
        self._journal.remember(self._forget_newest)

    def _forget_newest(self) -> None:
        _, rows, position = self._hidden.pop()
        self._versions(rows, position).pop()
        self._tidy(rows, position)

    def _catch_up(self, now: float) -> None:
        if self._lag == math.inf:
            return
        while self._hidden and (
            self._hidden[0][0] + self._lag <= now or len(self._hidden) > VERSIONS_KEPT
        ):
            time, rows, position = self._hidden.popleft()
            record = self._versions(rows, position).popleft()
            self._journal.remember(self._hide_again, time, rows, position, record)
            self._tidy(rows, position)

    def _hide_again(self, time: float, rows: Rows, position: bytes, record: Record | None) -> None:
        self._hidden.appendleft((time, rows, position))
        self._versions(rows, position).appendleft(record)

    def _versions(self, rows: Rows, position: bytes) -> deque[Record | None]:
        if rows not in self._overlays:
            self._overlays[rows] = _Overlay(rows)
        return self._overlays[rows].earlier.setdefault(position, deque())

    def _tidy(self, rows: Rows, position: bytes) -> None:
        earlier = self._overlays[rows].earlier
        if not earlier[position]:
            del earlier[position]
        if not earlier:
            del self._overlays[rows]
