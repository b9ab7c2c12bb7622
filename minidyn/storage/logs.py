"""A numbered run of item changes. It backs a stream, a table's history and a backup."""

from collections.abc import Iterator
from typing import NamedTuple

from minidyn.storage.rows import Record
from minidyn.storage.tables import size_of


class LogEntry(NamedTuple):
    time: float
    old: Record | None
    new: Record | None
    by_service: bool = False
    """True when DynamoDB itself made the change, as it does for an expired item."""

    @property
    def size(self) -> int:
        return size_of(self.old) + size_of(self.new)


class ChangeLog:
    """Entries are numbered from `first` up to, but without, `end`. Any one is reached in O(1)."""

    def __init__(self, namespace: str, name: str, first: int = 0, trimmed_until: float = 0) -> None:
        self.namespace = namespace
        self.name = name
        self.first = self.end = first
        self.trimmed_until = trimmed_until
        """When the newest entry that has been trimmed was written."""
        self.size = 0
        self._entries: dict[int, LogEntry] = {}

    def __len__(self) -> int:
        return self.end - self.first

    def __getitem__(self, number: int) -> LogEntry:
        return self._entries[number]

    def __iter__(self) -> Iterator[LogEntry]:
        return map(self.__getitem__, range(self.first, self.end))

    def __reversed__(self) -> Iterator[LogEntry]:
        return map(self.__getitem__, reversed(range(self.first, self.end)))

    def append(self, entry: LogEntry) -> None:
        self._entries[self.end] = entry
        self.end += 1
        self.size += entry.size

    def drop_newest(self) -> None:
        self.end -= 1
        self.size -= self._entries.pop(self.end).size

    def drop_oldest(self) -> None:
        entry = self._entries.pop(self.first)
        self.first += 1
        self.size -= entry.size
        self.trimmed_until = entry.time

    def put_back_oldest(self, entry: LogEntry, trimmed_until: float) -> None:
        self.first -= 1
        self._entries[self.first] = entry
        self.size += entry.size
        self.trimmed_until = trimmed_until
