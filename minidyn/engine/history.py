"""A table's past, rebuilt from its present and the log that point-in-time recovery keeps.

Nothing is copied when recovery is turned on. To see an earlier moment, walk the log
backwards and give each item that has changed since the record that it had then.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from minidyn.storage.logs import ChangeLog, LogEntry
from minidyn.storage.rows import Record
from minidyn.storage.tables import Table


def history_log_name(table: Table) -> str:
    """The log exists, and the definition's `Logs` names it, while recovery is on."""
    return f"history/{table.id}"


def records_at(
    table: Table, history: ChangeLog, time: float, low: bytes = b"", high: bytes | None = None
) -> list[Record]:
    """The records in a range of positions, once every write up to `time` had been made."""
    later = takewhile(lambda entry: entry.time > time, reversed(history))
    earlier = {_position(table, entry): entry.old for entry in later}
    positions = {*table.rows.positions(low, high), *_within(earlier, low, high)}
    return list(filter(None, (earlier.get(at, table.rows.get(at)) for at in sorted(positions))))


def net_changes(
    table: Table, history: ChangeLog, start: float, end: float, low: bytes, high: bytes | None
) -> Iterator[LogEntry]:
    """For each item that differs between `start` and just before `end`, its writes as one."""
    changes: dict[bytes, LogEntry] = {}
    for entry in history:
        if start <= entry.time < end:
            at = _position(table, entry)
            changes[at] = entry._replace(old=changes.get(at, entry).old)
    for at in sorted(_within(changes, low, high)):
        change = changes[at]
        if (change.old and change.old.item()) != (change.new and change.new.item()):
            yield change


def _within(positions: Iterable[bytes], low: bytes, high: bytes | None) -> Iterator[bytes]:
    return (at for at in positions if low <= at and (high is None or at < high))


def _position(table: Table, entry: LogEntry) -> bytes:
    record = entry.new or entry.old
    assert record is not None
    return table.key.place(table.parts_of(record.item()))
